"""Reading dates, times and spans as people and programs write them. Light: a search imports it.

Every result is in milliseconds since 1970. What cannot be read raises ValueError, with the cause as a sentence.
"""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

from lore.base.clocks import DAY, MAX_TIME
from lore.base.text import normalized

_MAX_CHARS = 100
_SPAN = r"(\d{1,6}) ?([shdwy]|mo)"
_SPAN_UNITS = {"s": 1000, "h": DAY // 24, "d": DAY, "w": 7 * DAY, "mo": 30 * DAY, "y": 365 * DAY}
_DAYS_AGO = {"today": 0, "yesterday": 1}
_DAY_AND_TIME = (
    r"(?P<day>.+?)(?:[ T]+(?:at )?(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d))? ?(?P<half>[ap]m)?)?"
)
_DAY_FORMATS = (
    *("%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d", "%d.%m.%Y"),
    *("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d-%b-%Y"),
)


class _Date(NamedTuple):
    moment: datetime
    is_whole_day: bool  # no time of day was given


def past(text: str, now: int, *, end: bool = False) -> int:
    """Return the time that a filter such as --since names. A span counts back from now, and the zone is the local one.

    With `end`, a day or a month stands for its last millisecond.
    """
    text = _tidied(text)
    span = _span(text)
    if span is not None:
        return max(now - span, 1)
    return _parse(_day_by_name(text, now), local=True, end=end)


def future(text: str, now: int) -> int:
    """Return the time that an expiry names. A span counts on from now, and the zone is UTC."""
    text = _tidied(text)
    span = _span(text)
    if span is not None:
        return now + span
    return _parse(_day_by_name(text, now))


def recorded(value: object) -> int:
    """Return the time in a field of an imported record, or 0 if it is empty. It can be a number. The zone is UTC."""
    text = "" if value is None else _tidied(str(value))
    if not text:
        return 0
    if re.fullmatch(r"(19|20)\d{6}", text):  # a date, though it looks like a number of seconds
        text = f"{text[:4]}-{text[4:6]}-{text[6:]}"
    at = milliseconds(text) or _parse(text)
    if not _is_in_range(at):
        raise _not_a_date(text)
    return at


def recorded_or_zero(value: object) -> int:
    """Return what `recorded` does, or 0 for what is no date."""
    with suppress(ValueError):
        return recorded(value)
    return 0


def milliseconds(time: object) -> int | None:
    """Return a program's timestamp, or None if it is none. This is the quick way, for the lines of a transcript.

    It is in ISO 8601, which is UTC without a zone, or in seconds or milliseconds since 1970.
    """
    try:
        if isinstance(time, str) and "-" in time:
            moment = datetime.fromisoformat(time.strip())
            if moment.tzinfo is None:
                moment = moment.replace(tzinfo=UTC)
            at = moment.timestamp() * 1000
        elif isinstance(time, str | int | float):
            at = float(time)
            if at < 1e11:
                at *= 1000
        else:
            return None
    except (ValueError, OverflowError):
        return None
    return round(at) if _is_in_range(at) else None


def _is_in_range(at: float) -> bool:
    return 0 < at < MAX_TIME - 2 * DAY


def _tidied(text: str) -> str:
    """Return the text with single spaces, and with full-width digits and signs as plain ones."""
    return " ".join(normalized("NFKC", text.strip()[:_MAX_CHARS]).split())


def _span(text: str) -> int | None:
    match = re.fullmatch(_SPAN, text.lower())
    if not match:
        return None
    return int(match[1]) * _SPAN_UNITS[match[2]]


def _day_by_name(text: str, now: int) -> str:
    """Return the local date for `today` and `yesterday`, and any other text as it is."""
    if text.lower() not in _DAYS_AGO:
        return text
    return date.fromtimestamp((now - _DAYS_AGO[text.lower()] * DAY) / 1000).isoformat()


def _parse(text: str, *, local: bool = False, end: bool = False) -> int:
    """Return the time of a date in any spelling. Without a zone of its own it is in UTC, or with `local` local."""
    try:
        moment, is_whole_day = _month(text, end=end) or _iso(text) or _spelled_out(text) or _as_in_email(text)
        if moment.tzinfo is None and not local:
            moment = moment.replace(tzinfo=UTC)
        at = round(moment.timestamp() * 1_000_000) // 1000
    except (ValueError, OverflowError, OSError):
        raise _not_a_date(text) from None
    if end and is_whole_day:
        return at + DAY - 1
    return at


def _not_a_date(text: str) -> ValueError:
    if re.match(r"\d\d?[/-]\d\d?[/-]\d{2,4}\b", text):
        return ValueError(f"In the date '{text}', day and month cannot be told apart. Write it as 2026-01-31.")
    return ValueError(f"'{text}' is not a date. Write it as 2026-01-31.")


def _month(text: str, *, end: bool) -> _Date | None:
    """Return the first day of a month such as 2026-03, or with `end` its last."""
    if not re.fullmatch(r"\d{4}-\d\d", text):
        return None
    day = datetime.fromisoformat(f"{text}-01")
    if end:
        next_month = (day + timedelta(days=31)).replace(day=1)
        day = next_month - timedelta(days=1)
    return _Date(day, is_whole_day=True)


def _iso(text: str) -> _Date | None:
    try:
        moment = datetime.fromisoformat(text.removesuffix(" UTC"))
    except ValueError:
        return None
    if text.endswith(" UTC") and moment.tzinfo is None:
        moment = moment.replace(tzinfo=UTC)
    return _Date(moment, is_whole_day=len(text.removesuffix(" UTC")) <= len("2026-03-04"))


def _spelled_out(text: str) -> _Date | None:
    """Read such as `31.01.2026` and `January 31, 2026 at 9:30 pm`."""
    match = re.fullmatch(_DAY_AND_TIME, text.replace(",", ""), re.IGNORECASE)
    if not match:
        return None
    hour = int(match["hour"] or 0)
    if match["half"]:
        hour %= 12
        if match["half"].lower() == "pm":
            hour += 12
    minute = int(match["minute"] or 0)
    second = int(match["second"] or 0)
    for day_format in _day_formats(match["day"]):
        with suppress(ValueError):
            day = datetime.strptime(match["day"], day_format)
            moment = day.replace(hour=hour, minute=minute, second=second)
            return _Date(moment, is_whole_day=match["hour"] is None)
    return None


def _day_formats(day: str) -> tuple[str, ...]:
    """Return the formats to try. There is none for such as 03/04/2026, where day and month cannot be told apart."""
    match = re.fullmatch(r"(\d\d?)([/-])(\d\d?)\2\d{4}", day)
    if not match:
        return _DAY_FORMATS
    first, separator, second = match.groups()
    if int(first) > 12 or int(first) == int(second):
        return (f"%d{separator}%m{separator}%Y",)
    if int(second) > 12:
        return (f"%m{separator}%d{separator}%Y",)
    return ()


def _as_in_email(text: str) -> _Date:
    from email.utils import parsedate_to_datetime  # slow to import

    return _Date(parsedate_to_datetime(text), is_whole_day=False)
