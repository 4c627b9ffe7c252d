"""Reading dates and times as people and programs write them."""

from datetime import UTC, datetime

from lore.base.clocks import DAY, MAX_TIME


def milliseconds(time: object) -> int | None:
    """From ISO 8601, which is UTC without a zone, or from seconds or milliseconds since 1970."""
    try:
        if isinstance(time, str) and "-" in time:
            moment = datetime.fromisoformat(time.strip())
            at = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() * 1000
        elif isinstance(time, str | int | float):
            at = float(time) * (1000 if float(time) < 1e11 else 1)
        else:
            return None
        return round(at) if 0 < at < MAX_TIME - 2 * DAY else None
    except (ValueError, OverflowError):
        return None
