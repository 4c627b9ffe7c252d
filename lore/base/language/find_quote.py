"""Finding a quote in a text, and the names that a claim uses."""

import re

from lore.base.language import entities, own_words

QUOTATION_MARKS = "'‘’‚\"“”„«»‹›`「」『』"
_SHORTEST_QUOTE = 8  # bytes
_LONGEST_QUOTE = 4000  # characters
_CONTEXT_CHARS = 200
_SPOKEN_SIGNS = ("dot", "slash", "dash", "underscore")  # as dictation writes those in a name


class Unfounded(Exception):
    """What a model offered does not rest on the conversation. The message says why."""


def trim(quote: str) -> str:
    """Return a quote without what is put around it, or at its end."""
    return quote.strip().strip(f" .…,;:!。{QUOTATION_MARKS}")[:_LONGEST_QUOTE]


def require_length(quote: str, shortest: int = _SHORTEST_QUOTE) -> None:
    if len(trim(quote).encode(errors="replace")) < shortest:
        raise Unfounded("A quote is too short to show anything.")


def pattern(quote: str) -> re.Pattern[str]:
    """Return a pattern for a quote's words and signs, in any case and whatever spaces and quotation marks part them."""
    pieces = re.findall(rf"\w+|[^\w\s{QUOTATION_MARKS}]", trim(quote))
    if not pieces:
        return re.compile("(?!)", re.IGNORECASE)  # matches nothing
    gap = rf"[\s{QUOTATION_MARKS}]*"
    return re.compile(gap.join(map(re.escape, pieces)), re.IGNORECASE)


def whole_sentences(found: re.Match[str]) -> str:
    """Return a quote that was found with the rest of its sentences, so that no "not" can be cut off it."""
    text = found.string
    start, end = found.span()
    first = start
    last = end
    for sentence_start, sentence_end in own_words.sentence_spans(text):
        if sentence_end > start and sentence_start < end:
            first = min(first, sentence_start)
            last = max(last, sentence_end)
    before = "…" if first < start - _CONTEXT_CHARS else ""
    after = "…" if last > end + _CONTEXT_CHARS else ""
    sentences = text[max(first, start - _CONTEXT_CHARS) : min(last, end + _CONTEXT_CHARS)]
    return before + " ".join(sentences.split()) + after


def names_in(text: str) -> list[str]:
    """Return the files, symbols, packages, addresses and numbers in a text, and the words of its `code`."""
    candidates = [name.partition(":")[2] for name in entities.find_all(text)]
    for code in re.findall(r"`([^`]+)`", text):
        candidates += re.sub(r"<[^<>]*>|\{[^{}]*\}", " ", code).split()
    candidates += re.findall(r"(?<![\w.])\d+(?:\.\d+)*", _without_separators(text))
    return [name for name in dict.fromkeys(candidates) if letters_and_digits(name)]


def letters_and_digits(text: str) -> str:
    """Return only a text's letters and digits, so that "daisyUI" is in "daisy ui" and "AGENTS.md" in "agents MD"."""
    words = re.findall(r"[^\W_]+", text.casefold())
    return "".join(word for word in words if word not in _SPOKEN_SIGNS)


def is_mentioned(name: str, text: str) -> bool:
    """Return whether a text has a name, however it is spaced or dictated. A number has to be the same number."""
    if re.fullmatch(r"[\d.]+", name):
        return bool(re.search(rf"(?<![\d.]){re.escape(name)}(?!\d)", _without_separators(text)))
    return letters_and_digits(name) in letters_and_digits(text)


def _without_separators(text: str) -> str:
    """Return the text with 1,000 as 1000."""
    return re.sub(r"(?<=\d),(?=\d{3}\b)", "", text)
