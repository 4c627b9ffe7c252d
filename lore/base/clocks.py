"""Units of time in milliseconds, and telling a time that was stamped while a clock was ahead. Light: no imports."""

DAY = 86_400_000
MAX_TIME = 253402300799999  # the last millisecond of the year 9999
_MAX_SKEW = DAY  # a sound clock, here or on another machine, is ahead by less


def is_ahead(at: int, now: int) -> bool:
    """Return whether a stored time cannot be true. It then says nothing of what came first."""
    return at > now + _MAX_SKEW
