"""Whatever arrives, a parser reads it or names an error, and allocates little."""

import tracemalloc
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lore.errors import LoreError
from tests.wire.targets import TARGETS

# Lengths that promise far more than follows, deep nesting, and text that is not.
TRAPS = [
    b"\xdd\xff\xff\xff\xff",
    b"\xdf\x7f\xff\xff\xff",
    b"\xc6\xff\xff\xff\xff",
    b"\xff" * 4,
    b"\x91" * 5000,
    b"[" * 5000,
]
EDITS = st.lists(
    st.tuples(st.integers(0, 5000), st.integers(0, 8) | st.just(5000), st.binary(max_size=8) | st.sampled_from(TRAPS)),
    min_size=1,
    max_size=4,
)
each_parser = pytest.mark.parametrize("parser", TARGETS, ids=lambda parser: parser.__name__)


@each_parser
def test_valid_input_is_read(parser):
    assert [parser(sample) for sample in TARGETS[parser]] == [None] * len(TARGETS[parser])


@each_parser
@pytest.mark.usefixtures("sweep")
@given(choices=st.data())
def test_mangled_input_is_read_or_named_in_little_memory(parser, choices):
    data = choices.draw(st.sampled_from(TARGETS[parser]))
    for at, dropped, added in choices.draw(EDITS):
        at %= len(data) + 1
        data = data[:at] + added + data[at + dropped :]

    # A first call may also import modules, and another test's thread may allocate meanwhile.
    assert any(peak_memory(parser, data) < 8 << 20 for _ in range(2))


def peak_memory(parser, data):
    tracemalloc.start()
    try:
        with suppress(LoreError):
            parser(data)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
