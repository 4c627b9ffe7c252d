"""The part of a text that shows why it was found."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from lore.base.language import words
from lore.base.language.english import ENDINGS
from lore.history.search.query import Term

WIDTH = 240
_LEAD = 60
_SHORTEST_STEM = 4
_MAX_MARKS = 50  # for each word


class Snippet(NamedTuple):
    text: str
    marks: list[tuple[int, int]]  # the spans that matched


def cut(text: str, terms: Iterable[Term], width: int = WIDTH) -> Snippet:
    """On one line, around the stretch that has the most different terms."""
    text = " ".join(text.split())
    plain = text.lower() if text.isascii() else text.translate(_PLAIN)
    found = sorted((*span, term.label) for term in terms for mark in term.marks for span in _spans(text, plain, mark))

    def variety(index: int) -> tuple[int, int]:
        near = [each for each in found[index : index + 30] if each[1] <= found[index][0] + width - _LEAD]
        return len({(label, plain[start : start + 3]) for start, _, label in near}), -index

    start, end = _window(text, found[max(range(len(found)), key=variety)][0] if found else 0, width)
    lead = "…" if start else ""
    marks: list[tuple[int, int]] = []
    for begin, stop, _ in found:
        if start <= begin < end:
            span = begin - start + len(lead), min(stop, end) - start + len(lead)
            joined = marks.pop() if marks and marks[-1][1] >= span[0] else span
            marks.append((joined[0], max(joined[1], span[1])))
    return Snippet(lead + text[start:end] + ("…" if end < len(text) else ""), marks)


def _window(text: str, first: int, width: int) -> tuple[int, int]:
    """From a little before `first`, and cut between words where that is possible."""
    start = max(min(first - _LEAD, len(text) - width), 0)
    if start and (space := text.find(" ", start, first)) >= 0:
        start = space + 1
    end = min(start + width, len(text))
    if end < len(text) and (space := text.rfind(" ", end - 20, end)) > 0:
        end = space
    return start, end


def _spellings(mark: str, *, by_start: bool) -> tuple[set[str], set[str]]:
    """How the words start that the index takes for this one; and, where that says too little, the words themselves.

    A stem, such as `english.stem` gives, need not be the start of its word, so it cannot be looked for in a text.
    """
    root = next((mark[: -len(each)] for each in ENDINGS if mark[_SHORTEST_STEM:].endswith(each)), mark)
    if len(root) >= _SHORTEST_STEM or by_start:
        return {root, root.replace("ss", "ß")}, set()
    bases = (root, root.removesuffix("e"), root + root[-1:])  # use, using; run, running
    forms = {root, *(base + ending for base in bases for ending in ("s", "ed", "ing"))}
    return {root.removesuffix("e"), root.replace("ss", "ß")}, forms


def _spans(text: str, plain: str, mark: str) -> Iterator[tuple[int, int]]:
    mark, by_start = mark.removesuffix("*").translate(_PLAIN), mark.endswith("*")
    starts, forms = _spellings(mark, by_start=by_start)
    for start in starts - {""}:
        at, count = plain.find(start), 0
        while at >= 0 and count < _MAX_MARKS:
            end = at + len(start)
            while not _is_edge(text, end, of_word=words.is_hash(mark)) and end < at + 64:
                end += 1
            if _is_edge(text, at) and (not forms or plain[at:end] in forms):
                count += 1
                yield at, end
            at = plain.find(start, end)


def _is_edge(text: str, index: int, *, of_word: bool = False) -> bool:
    """Of a word, or of a part of an identifier."""
    joined = 0 < index < len(text) and all(
        words.is_letter(char) and not words.is_unspaced(char) for char in text[index - 1 : index + 1]
    )
    return not joined or (not of_word and words.opens_part(text, index))


class _Plain(dict[int, str]):
    """Without case or accent, and always one character for one."""

    def __missing__(self, code: int) -> str:
        char = chr(code)
        self[code] = (char if char == "ß" else words.folded(char).lower().strip() or char)[0]
        return self[code]


_PLAIN = _Plain()
