import pytest
from hypothesis import given
from hypothesis import strategies as st

from lore.base.text import clean, comparison_key, is_one_line, visible
from lore.core.caps_and_overflow import apply_cap

ANY_TEXT = st.text(st.characters(exclude_categories=()))


@given(ANY_TEXT)
def test_clean_text_is_one_encodable_line_and_stays_as_it_is(text):
    cleaned = clean(text)

    assert is_one_line(cleaned) and cleaned.encode().decode() == cleaned == clean(cleaned)


@given(ANY_TEXT)
def test_visible_text_is_printable(text):
    assert visible(text).isprintable()


@pytest.mark.parametrize(
    ("one", "other"), [("Use pnpm.", "use  PNPM"), ("Straße", "STRASSE"), ("用 pnpm。", "用pnpm"), ("a\u200bb", "ab")]
)
def test_case_spacing_and_punctuation_do_not_make_a_new_text(one, other):
    assert comparison_key(one) == comparison_key(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("C++", "C"),
        ("C#", "C"),
        ("to -1", "to 1"),
        ("wait .5 s", "wait 5 s"),
        ("rm ./build", "rm /build"),
        ("Node 1.5", "Node 15"),
        ("a != b", "a = b"),
        ("कम", "काम"),
        ("?", "!"),
    ],
)
def test_a_different_meaning_does(one, other):
    assert comparison_key(one) != comparison_key(other)


@given(st.lists(st.text("ab", min_size=1, max_size=9)), st.integers(0, 60), st.integers(0, 60))
def test_a_larger_cap_shows_a_superset(texts, cap, more):
    def shown(limit):
        return [row[0] for row, in_force in apply_cap([[text] for text in texts], limit) if in_force]

    assert shown(cap) == shown(cap + more)[: len(shown(cap))]
    assert sum(len(text) + 3 for text in shown(cap)) <= cap
