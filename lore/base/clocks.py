"""Telling a time that was stamped while a clock was ahead. Light: it imports nothing."""

_SKEW_MS = 86_400_000  # a sound clock, here or on another machine, is ahead by less


def is_ahead(at: int, now: int) -> bool:
    """Return whether a stored time cannot be true. It then says nothing of what came first."""
    return at > now + _SKEW_MS


MAX_TIME = 253402300799999  # the last millisecond of the year 9999


DAY = 86_400_000
