import pytest
from hypothesis import given
from hypothesis import strategies as st

from lore.core.model.conversations import MAX_ENTRY_CHARS
from lore.history.indexing.what_is_kept import KEPT_CHARS, TextCleaner

RANDOM = "a1B2c3D4e5" * 4
KEY = "-----BEGIN PRIVATE KEY-----\n" + f"{RANDOM}\n" * 30 + "-----END PRIVATE KEY-----"
HIDDEN = [f"ghp_{RANDOM}", f"password={RANDOM}", KEY, f"<private>{RANDOM}\n{RANDOM}</private>", f"gh\x1b[1mp_{RANDOM}"]


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("a <private>b</private> c <PRIVATE >d</Private>", "a [private] c [private]"),
        ("a <private>b <private>c</private> d</private> e", "a [private] e"),
        ("a </private> b <private>never closed", "a </private> b [private]"),
        ("Use `<private>` tags", "Use `<private>` tags"),
        ("Use `<private>`b`</private>` c", "Use `[private]` c"),
        ("<system-reminder> <private></system-reminder> b</private>", "<system-reminder> [private]"),
        ("List<privateKey> stays", "List<privateKey> stays"),
    ],
)
def test_private_spans_go(text, kept):
    assert TextCleaner(str).clean_and_split("user", text) == [kept]


@pytest.mark.usefixtures("sweep")
@given(
    st.sampled_from(HIDDEN), st.sampled_from(["xy ", "xy\n"]), st.integers(0, 900), st.booleans(), st.integers(0, 1500)
)
def test_no_part_of_a_secret_survives_wherever_an_output_is_cut(secret, filler, near, at_end, far):
    ends = [(filler * 500)[:near], filler * far]
    text = f" {secret} ".join(ends[::-1] if at_end else ends)

    (kept,) = TextCleaner(str).clean_and_split("output", text)

    assert not any(RANDOM[start : start + 4] in kept for start in range(10))
    assert len(kept) < sum(KEPT_CHARS["output"]) + 500


def test_long_prose_is_kept_whole_in_pieces():
    words = [f"w{number}" for number in range(20_000)]

    pieces = TextCleaner(str).clean_and_split("user", " ".join(words))

    assert " ".join(pieces).split() == words and max(map(len, pieces)) <= MAX_ENTRY_CHARS


@pytest.mark.parametrize("role", ["error", "output"])
def test_a_long_output_keeps_its_ends_and_the_errors_between(role):
    noise = "collecting\n" * 2000

    (kept,) = TextCleaner(str).clean_and_split(role, f"start\n{noise}ImportError: no yaml\n{noise}end")

    assert kept.startswith("start") and "ImportError: no yaml" in kept and kept.endswith("end") and len(kept) < 6000
