"""An expiry takes the same spans as a search does."""

import pytest

from lore.base.clocks import DAY
from lore.core.model.facts import parse_expiry
from lore.errors import InvalidValue

NOW = 1_800_000_000_000


@pytest.mark.parametrize(("text", "expires"), [("never", 0), ("30d", NOW + 30 * DAY), ("6mo", NOW + 180 * DAY)])
def test_a_span_counts_from_now(text, expires):
    assert parse_expiry(text, NOW) == expires


@pytest.mark.parametrize(
    ("text", "cause"), [("soon", "not an expiry"), ("2020-01-01", "in the past"), ("999999y", "too far off")]
)
def test_a_refusal_says_why(text, cause):
    with pytest.raises(InvalidValue, match=cause):
        parse_expiry(text, NOW)
