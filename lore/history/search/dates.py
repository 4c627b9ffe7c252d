"""Dates in a question, and in a filter."""

import re
from datetime import date, datetime, timedelta
from typing import NamedTuple

from lore.base.clocks import DAY, MAX_TIME
from lore.base.language.english import MONTHS
from lore.base.language.words import folded
from lore.base.text import excerpt, normalized
from lore.core.model.conversations import Thread
from lore.errors import InvalidValue

_HALF_LIFE_DAYS = 7
_UNITS = {"h": DAY // 24, "d": DAY, "w": 7 * DAY, "mo": 30 * DAY, "y": 365 * DAY}


class Period(NamedTuple):
    """A part that is 0 was not said."""

    year: int
    month: int = 0
    day: int = 0

    def nearness(self, thread: Thread) -> float:
        """1 within the period. It falls off slowly, since people misremember, and talk of things afterwards."""
        first, last = (date.fromtimestamp(at / 1000) for at in (thread.first_at, thread.last_at))
        years = [self.year] if self.year else range(first.year - 1, last.year + 2)
        return max(self._nearness(year, first.toordinal(), last.toordinal()) for year in years)

    def _nearness(self, year: int, first: int, last: int) -> float:
        try:
            start = date(year, self.month or 1, self.day or 1).toordinal()
            after = date(year + 1, 1, 1) if self.month in (0, 12) else date(year, self.month + 1, 1)
        except ValueError:
            return 0.0
        end = start if self.day else after.toordinal() - 1
        return float(0.5 ** (max(start - last, first - end, 0) / _HALF_LIFE_DAYS))


def mentioned(text: str) -> Period | None:
    """2026-03-04, March 4, 4 March 2026, in March, in 2026."""
    text = folded(text)  # full-width digits and dashes become plain ones
    if iso := re.search(r"\b(20\d\d)-(\d\d)(?:-(\d\d))?\b", text):
        return Period(int(iso[1]), int(iso[2]), int(iso[3] or 0))
    plain = re.sub(r"(?<=\d)(?:st|nd|rd|th)\b|,", " ", text.lower())
    tokens = ["", "", *(each.strip(".?!:;()") for each in plain.split()), "", ""]
    year_at = next((index for index, token in enumerate(tokens) if re.fullmatch(r"20\d\d", token)), 0)
    year = int(tokens[year_at] or 0)
    for index, token in enumerate(tokens):
        if token in MONTHS:
            before, after = tokens[index - 1 - (tokens[index - 1] == "of")], tokens[index + 1]
            day = next((int(each) for each in (before, after) if each.isdecimal() and len(each) < 3), 0)
            if token != "may" or day or after.isdecimal() or before in ("in", "last", "since", "during"):
                return Period(year, MONTHS.index(token) + 1, day)
    return Period(year) if year and tokens[year_at - 1] in ("in", "during") else None


def between(since: str | None, until: str | None, now: int) -> tuple[int, int]:
    first, last = _bound(since, now, end=False) if since else 0, _bound(until, now, end=True) if until else MAX_TIME
    if since and first > last:
        raise InvalidValue("--since is later than --until.", hint="Swap them.")
    return first, last


def _bound(text: str, now: int, *, end: bool) -> int:
    """ISO 8601, local unless it names a zone, or a span back from now. A day or a month counts whole."""
    text = normalized("NFKC", text).strip()
    if span := re.fullmatch(r"(\d{1,5}) ?([hdwy]|mo)", text.lower()):
        return max(now - int(span[1]) * _UNITS[span[2]], 1)
    try:
        if (back := {"today": 0, "yesterday": DAY}.get(text.lower())) is not None:
            text = date.fromtimestamp((now - back) / 1000).isoformat()
        if re.fullmatch(r"\d{4}-\d\d", text):
            start = date.fromisoformat(f"{text}-01")
            text = str((start + timedelta(31)).replace(day=1) - timedelta(1) if end else start)
        at = int(datetime.fromisoformat(text).timestamp() * 1000)
    except (ValueError, OverflowError, OSError):
        hint = "Give a date such as 2026-03-04, today, yesterday, or a span such as 12h, 7d, 8w, 6mo or 1y."
        raise InvalidValue(f"'{excerpt(text)}' is not a date.", hint=hint) from None
    return at + DAY - 1 if end and len(text) <= len("2026-03-04") else at
