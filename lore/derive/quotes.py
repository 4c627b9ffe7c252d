"""Finding a quote in a text, and the names that a claim uses."""

import re

from lore.derive import speech
from lore.derive.parts import MAX_QUOTE_CHARS
from lore.model import entities

_SHORTEST_QUOTE = 8  # bytes
_LONGEST_QUOTE = 4000  # characters
_QUOTE_MARKS = "['‘’\"“”`]"
_SPOKEN_SIGNS = ("dot", "slash", "dash", "underscore")  # as dictation writes those in a name

Span = tuple[int, int]


class Unfounded(Exception):
    """What a model offered does not rest on the conversation. The message says why."""


def pattern(quote: str, shortest: int = _SHORTEST_QUOTE) -> re.Pattern[str]:
    """Return a pattern for a quote. Case, spacing and the kind of quotation marks may differ; the words may not."""
    wanted = quote.strip().strip(".…")
    if len(wanted.encode(errors="replace")) < shortest:
        raise Unfounded("A quote is too short to show anything.")
    words = [re.sub(_QUOTE_MARKS, _QUOTE_MARKS, re.escape(word)) for word in wanted[:_LONGEST_QUOTE].split()]
    return re.compile(r"\s+".join(words), re.IGNORECASE)


def whole_sentences(text: str, span: Span) -> str:
    """Return the sentences that a span touches, so that no "not" can be cut off a quote."""
    start, end = span
    touched = [(first, last) for first, last in speech.sentences(text) if last > start and first < end]
    starts, ends = zip(span, *touched, strict=True)
    return text[max(min(starts), start - MAX_QUOTE_CHARS // 3) : max(ends)][: 2 * MAX_QUOTE_CHARS]


def names(text: str) -> list[str]:
    """Return the files, symbols, packages, addresses and numbers in a text, and the words of its `code`."""
    found = [name.partition(":")[2] for name in entities.named(text)]
    for code in re.findall(r"`([^`]+)`", text):
        found += re.sub(r"<[^<>]*>|\{[^{}]*\}", " ", code).split()
    found += re.findall(r"(?<![\w.])\d+(?:\.\d+)*", text)
    return [name for name in dict.fromkeys(found) if spelling(name)]


def spelling(text: str) -> str:
    """Return only a text's letters and digits, so that "daisyUI" is in "daisy ui" and "AGENTS.md" in "agents MD"."""
    words = re.findall(r"[^\W_]+", text.casefold())
    return "".join(word for word in words if word not in _SPOKEN_SIGNS)


def is_mentioned(name: str, text: str) -> bool:
    """Return whether a text has a name, however it is spaced or dictated. A number has to be the same number."""
    if re.fullmatch(r"[\d.]+", name):
        return bool(re.search(rf"(?<![\d.]){re.escape(name)}(?!\d)", text))
    return spelling(name) in spelling(text)
