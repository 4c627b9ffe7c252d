"""Snippets: the part of a text that shows why it was found, with the matching words highlighted."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from lore.base.language import words
from lore.base.language.english import ENDINGS
from lore.history.search.query_terms import Term

WIDTH = 240
_LEAD_CHARS = 60  # that are shown before the first match
_SHORTEST_STEM = 4
_LONGEST_WORD = 64
_MAX_HIGHLIGHTS = 50  # for each word
_MAX_IN_STRETCH = 30  # matches that count in judging one stretch

_Match = tuple[int, int, str]  # its start, its end, and the label of its term


class Snippet(NamedTuple):
    text: str
    highlights: list[tuple[int, int]]  # the spans that matched


def cut(text: str, terms: Iterable[Term], width: int = WIDTH) -> Snippet:
    """Return the stretch of a text that has the most different terms, on one line."""
    text = " ".join(text.split())
    plain = _plain(text)
    matches = _find_matches(text, plain, terms)
    start, end = _window(text, _start_of_best_stretch(matches, plain, width), width)
    shown = text[start:end]
    shift = -start
    if start:
        shown = "…" + shown
        shift += 1
    if end < len(text):
        shown += "…"
    spans = []
    for match_start, match_end, _ in matches:
        if start <= match_start < end:
            spans.append((match_start + shift, min(match_end, end) + shift))
    return Snippet(shown, _merged(spans))


def highlight(text: str, terms: Iterable[Term]) -> tuple[list[tuple[int, int]], int]:
    """Return the spans of a whole text that match, and where the stretch with the most different terms starts."""
    plain = _plain(text)
    matches = _find_matches(text, plain, terms)
    spans = _merged([(start, end) for start, end, _ in matches])
    return spans, _start_of_best_stretch(matches, plain, WIDTH)


def _plain(text: str) -> str:
    """Return a text of the same length, without case and accents."""
    return text.lower() if text.isascii() else text.translate(_TO_PLAIN)


def _find_matches(text: str, plain: str, terms: Iterable[Term]) -> list[_Match]:
    matches = []
    for term in terms:
        for word in term.highlights:
            matches += [(start, end, term.label) for start, end in _spans(text, plain, word)]
    return sorted(matches)


def _start_of_best_stretch(matches: list[_Match], plain: str, width: int) -> int:
    """Return the start of the match from which the most different words fit in a snippet. Of equals, the first."""
    if not matches:
        return 0

    def variety(index: int) -> int:
        limit = matches[index][0] + width - _LEAD_CHARS
        following = matches[index : index + _MAX_IN_STRETCH]
        return len({(label, plain[start : start + 3]) for start, end, label in following if end <= limit})

    best = max(range(len(matches)), key=variety)
    return matches[best][0]


def _window(text: str, first_match: int, width: int) -> tuple[int, int]:
    """Return a span from a little before the first match, cut between words where that is possible."""
    start = max(min(first_match - _LEAD_CHARS, len(text) - width), 0)
    if start:
        space = text.find(" ", start, first_match)
        if space >= 0:
            start = space + 1
    end = min(start + width, len(text))
    if end < len(text):
        space = text.rfind(" ", end - 20, end)
        if space > 0:
            end = space
    return start, end


def _merged(spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Join those of these sorted spans that touch or overlap."""
    merged: list[tuple[int, int]] = []
    for start, end in spans:
        if merged and merged[-1][1] >= start:
            start, previous_end = merged.pop()
            end = max(previous_end, end)
        merged.append((start, end))
    return merged


def _spellings(word: str, *, is_prefix: bool) -> tuple[set[str], set[str]]:
    """Return how the words start that the index takes for this one; and, where that says too little, those words.

    A stem, such as `english.stem` gives, need not be the start of its word, so it cannot be looked for in a text.
    """
    root = _without_ending(word)
    if len(root) >= _SHORTEST_STEM or is_prefix:
        return {root, root.replace("ss", "ß")}, set()
    bases = (root, root.removesuffix("e"), root + root[-1:])  # use, using; run, running
    forms = {base + ending for base in bases for ending in ("s", "ed", "ing")}
    return {root.removesuffix("e"), root.replace("ss", "ß")}, {root, *forms}


def _without_ending(word: str) -> str:
    past_the_stem = word[_SHORTEST_STEM:]
    for ending in ENDINGS:
        if past_the_stem.endswith(ending):
            return word[: -len(ending)]
    return word


def _spans(text: str, plain: str, word: str) -> Iterator[tuple[int, int]]:
    """Yield where a text has a word, in any of its forms. A word that ends with a star is only the start of one."""
    is_prefix = word.endswith("*")
    word = word.removesuffix("*").translate(_TO_PLAIN)
    is_hash = words.is_hash(word)
    prefixes, forms = _spellings(word, is_prefix=is_prefix)
    for prefix in prefixes - {""}:
        count = 0
        start = plain.find(prefix)
        while start >= 0 and count < _MAX_HIGHLIGHTS:
            end = start + len(prefix)
            while not _is_edge(text, end, only_of_word=is_hash) and end < start + _LONGEST_WORD:
                end += 1
            if _is_edge(text, start) and (not forms or plain[start:end] in forms):
                count += 1
                yield start, end
            start = plain.find(prefix, end)


def _is_edge(text: str, index: int, *, only_of_word: bool = False) -> bool:
    """Return whether a word, or a part of an identifier, begins or ends before this character."""
    if not 0 < index < len(text):
        return True
    for char in text[index - 1 : index + 1]:
        if not words.is_letter(char) or words.is_unspaced(char):
            return True
    return not only_of_word and words.starts_part(text, index)


class _PlainTable(dict[int, str]):
    """A table for `str.translate` that takes away case and accents, and always gives one character for one."""

    def __missing__(self, code: int) -> str:
        char = chr(code)
        plain = char
        if char != "ß":
            plain = words.folded(char).lower().strip() or char
        self[code] = plain[0]
        return plain[0]


_TO_PLAIN = _PlainTable()
