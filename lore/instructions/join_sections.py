"""Putting headings before a section's facts, and letting short sections share the long headings above them."""

from collections.abc import Iterator
from typing import NamedTuple

from lore.instructions.flatten_blocks import Part
from lore.instructions.group_blocks import MAX_CHARS

_TEXT_PER_HEADING = 30  # how many times longer than its shared headings a fact may grow
_SHORT_HEADINGS_CHARS = 20  # these cost little, so sections under them stay apart


class Section(NamedTuple):
    """A fact's worth of what stands under a heading."""

    headings: tuple[str, ...]  # the outermost first
    body: Part


def headings_text(headings: tuple[str, ...]) -> str:
    if not headings:
        return ""
    return " > ".join(headings) + ": "


def join_sections(sections: list[Section]) -> Iterator[Section]:
    """Yield the sections in order. Neighbours that would each repeat long headings become one."""
    run: list[Section] = []
    for section in sections:
        if run and not _may_join(run, section):
            yield _joined(run)
            run = []
        run.append(section)
    if run:
        yield _joined(run)


def _may_join(run: list[Section], section: Section) -> bool:
    if section.headings == run[-1].headings:  # the pieces of one section are apart for a reason
        return False
    joined = _joined([*run, section])
    shared_chars = len(headings_text(joined.headings))
    if shared_chars <= _SHORT_HEADINGS_CHARS:
        return False
    return len(joined.body.text) <= min(_TEXT_PER_HEADING * shared_chars, MAX_CHARS - shared_chars)


def _joined(run: list[Section]) -> Section:
    """Return sections as one, under the headings that they share. A § begins each, with its own headings."""
    shared = run[0].headings
    for section in run:
        while section.headings[: len(shared)] != shared:
            shared = shared[:-1]
    texts: list[str] = []
    for section in run:
        own = headings_text(section.headings[len(shared) :])
        mark = "§ " if own or texts else ""
        texts.append(mark + own + section.body.text)
    return Section(shared, Part(" ".join(texts), run[0].body.first_line, run[-1].body.last_line))
