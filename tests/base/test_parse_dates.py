from datetime import UTC, datetime

import pytest

from lore.base import parse_dates
from lore.base.clocks import DAY

NOW = 1_780_000_000_000
SPELLINGS = ["2026-01-31", "20260131", "２０２６-01-31", "31.01.2026", "1/31/2026", "January 31, 2026", "31-Jan-2026"]


def at(*parts, zone=None):
    return int(datetime(*parts, tzinfo=zone).timestamp() * 1000)


@pytest.mark.parametrize(
    ("span", "length"),
    [("3s", 3000), ("12h", DAY // 2), ("7 D", 7 * DAY), ("8w", 56 * DAY), ("6mo", 180 * DAY), ("1y", 365 * DAY)],
)
def test_a_span_is_as_long_backwards_as_forwards(span, length):
    assert parse_dates.past(span, NOW) == NOW - length
    assert parse_dates.future(span, NOW) == NOW + length


@pytest.mark.parametrize("text", SPELLINGS)
def test_a_day_is_local_in_a_filter_and_in_utc_elsewhere(text):
    assert parse_dates.past(text, NOW) == at(2026, 1, 31)
    assert parse_dates.past(text, NOW, end=True) == at(2026, 2, 1) - 1
    assert parse_dates.future(text, NOW) == parse_dates.recorded(text) == at(2026, 1, 31, zone=UTC)


@pytest.mark.parametrize("text", ["2026-01-31T10:30+01:00", "2026-01-31 09:30 UTC", "Sat, 31 Jan 2026 09:30:00 +0000"])
def test_a_time_with_a_zone_is_the_same_everywhere(text):
    times = {parse_dates.past(text, NOW, end=True), parse_dates.future(text, NOW), parse_dates.recorded(text)}
    assert times == {at(2026, 1, 31, 9, 30, zone=UTC)}


def test_a_month_and_a_named_day_count_whole():
    assert parse_dates.past("2024-02", NOW) == at(2024, 2, 1)
    assert parse_dates.past("2024-02", NOW, end=True) == at(2024, 3, 1) - 1
    assert parse_dates.past("Yesterday", NOW, end=True) == parse_dates.past("today", NOW) - 1


@pytest.mark.parametrize("text", ["", "soon", "2026", "6m", "2026-13", "03/04/2026", "31.02.2026", "-1d"])
def test_what_names_no_one_time_is_refused(text):
    for parse in (parse_dates.past, parse_dates.future):
        with pytest.raises(ValueError, match="Write it as 2026-01-31"):
            parse(text, NOW)


@pytest.mark.parametrize("text", ["6mo", "today", "1969-01-01"])
def test_a_record_has_no_relative_date_and_none_before_1970(text):
    assert parse_dates.recorded_or_zero(text) == 0
