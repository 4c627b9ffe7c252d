"""Dates in a search: the period that a query names, and the filters --since and --until."""

import re
from datetime import date
from itertools import pairwise
from typing import NamedTuple

from lore.base import parse_dates
from lore.base.clocks import MAX_TIME
from lore.base.language.english import MONTHS
from lore.base.language.words import folded
from lore.base.text import excerpt, normalized
from lore.core.model.conversations import Thread
from lore.errors import InvalidValue

_HALF_LIFE_DAYS = 7


class Period(NamedTuple):
    """A year, a month or a day that a query names. A part that is 0 was not said."""

    year: int
    month: int = 0
    day: int = 0

    def nearness(self, thread: Thread) -> float:
        """Return 1 for a thread within the period, and less the further away it is.

        It falls off slowly, since people misremember, and talk of things afterwards.
        """
        first = date.fromtimestamp(thread.first_at / 1000)
        last = date.fromtimestamp(thread.last_at / 1000)
        years = [self.year] if self.year else range(first.year - 1, last.year + 2)
        return max(self._nearness_in_year(year, first.toordinal(), last.toordinal()) for year in years)

    def _nearness_in_year(self, year: int, first_day: int, last_day: int) -> float:
        try:
            start = date(year, self.month or 1, self.day or 1).toordinal()
            after = date(year + 1, 1, 1) if self.month in (0, 12) else date(year, self.month + 1, 1)
        except ValueError:
            return 0.0
        end = start if self.day else after.toordinal() - 1
        days_away = max(start - last_day, first_day - end, 0)
        return float(0.5 ** (days_away / _HALF_LIFE_DAYS))


def period_mentioned(text: str) -> Period | None:
    """Return the period that a query names, as in 2026-03-04, March 4, 4 March 2026, in March, or in 2026."""
    text = folded(text)  # full-width digits and dashes become plain ones
    if "20" not in text and not any(month in text.lower() for month in MONTHS):
        return None  # which spares most searches the compiling of these patterns
    iso = re.search(r"\b(20\d\d)-(\d\d)(?:-(\d\d))?\b", text)
    if iso:
        return Period(int(iso[1]), int(iso[2]), int(iso[3] or 0))
    plain = re.sub(r"(?<=\d)(?:st|nd|rd|th)\b|,", " ", text.lower())
    words = [word.strip(".?!:;()") for word in plain.split()]
    words = ["", "", *words, "", ""]  # so that every word has two neighbours on each side
    year, word_before_year = _first_year(words)
    for index, word in enumerate(words):
        if word not in MONTHS:
            continue
        before = words[index - 1]
        if before == "of":  # the 4th of March
            before = words[index - 2]
        after = words[index + 1]
        day = _day_among(before, after)
        is_surely_a_date = bool(day) or after.isdecimal() or before in ("in", "last", "since", "during")
        if word != "may" or is_surely_a_date:
            return Period(year, MONTHS.index(word) + 1, day)
    if word_before_year in ("in", "during"):
        return Period(year)
    return None


def _first_year(words: list[str]) -> tuple[int, str]:
    """Return the first year among these words and the word before it, or 0 and nothing."""
    for before, word in pairwise(words):
        if re.fullmatch(r"20\d\d", word):
            return int(word), before
    return 0, ""


def _day_among(*words: str) -> int:
    for word in words:
        if word.isdecimal() and len(word) < 3:
            return int(word)
    return 0


def between(since: str | None, until: str | None, now: int) -> tuple[int, int]:
    """Return the first and the last time that --since and --until let through."""
    first = _parse_filter(since, now, end=False) if since else 0
    last = _parse_filter(until, now, end=True) if until else MAX_TIME
    if since and first > last:
        raise InvalidValue("--since is later than --until.", hint="Swap them.")
    return first, last


def _parse_filter(text: str, now: int, *, end: bool) -> int:
    try:
        return parse_dates.past(text, now, end=end)
    except ValueError:
        shown = excerpt(normalized("NFKC", text).strip())
        hint = "Give a date such as 2026-03-04, today, yesterday, or a span such as 12h, 7d, 8w, 6mo or 1y."
        raise InvalidValue(f"'{shown}' is not a date.", hint=hint) from None
