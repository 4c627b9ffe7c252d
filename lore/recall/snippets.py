"""The part of a text that shows why it was found."""

import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from lore.model import words
from lore.recall.query import Term

WIDTH = 240
_LEAD = 60
_ENDINGS = ("ations", "ation", "ments", "ment", "ings", "ing", "ies", "ied", "ed", "es", "ly", "e", "s", "y")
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

    first = found[max(range(len(found)), key=variety)][0] if found else 0
    start = max(min(first - _LEAD, len(text) - width), 0)
    start = text.find(" ", start, first) + 1 or start if start else 0
    end = start + width
    end = max(text.rfind(" ", end - 20, end), 0) or end if end < len(text) else len(text)
    lead = "…" if start else ""
    marks: list[tuple[int, int]] = []
    for begin, stop, _ in found:
        if start <= begin < end:
            span = begin - start + len(lead), min(stop, end) - start + len(lead)
            joined = marks.pop() if marks and marks[-1][1] >= span[0] else span
            marks.append((joined[0], max(joined[1], span[1])))
    return Snippet(lead + text[start:end] + ("…" if end < len(text) else ""), marks)


def _spans(text: str, plain: str, mark: str) -> Iterator[tuple[int, int]]:
    """Close to what the index matches, without its stemmer."""
    mark = mark.translate(_PLAIN)
    stem = next((mark[: -len(each)] for each in _ENDINGS if mark[_SHORTEST_STEM:].endswith(each)), mark)
    for spelling in {stem, stem.replace("ss", "ß")}:
        at, count = plain.find(spelling), 0
        while at >= 0 and count < _MAX_MARKS:
            end = at + len(spelling)
            while not _is_edge(text, end) and end < at + 64:
                end += 1
            if _is_edge(text, at) and (
                len(stem) >= _SHORTEST_STEM or plain[at + len(spelling) : end] in ("", *_ENDINGS)
            ):
                count += 1
                yield at, end
            at = plain.find(spelling, end)


def _is_edge(text: str, index: int) -> bool:
    if not 0 < index < len(text):
        return True
    before, after = text[index - 1], text[index]
    if (
        not (words.is_letter(before) and words.is_letter(after))
        or words.is_unspaced(before)
        or words.is_unspaced(after)
    ):
        return True
    return after.isupper() and (before.islower() or text[index + 1 : index + 2].islower())


class _Plain(dict[int, str]):
    """Without case or accent, and always one character for one."""

    def __missing__(self, code: int) -> str:
        char = chr(code)
        self[code] = char if words.is_unspaced(char) else unicodedata.normalize("NFKD", char.lower())[0]
        return self[code]


_PLAIN = _Plain()
