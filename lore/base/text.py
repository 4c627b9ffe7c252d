"""Rules for users' text: its stored form, when two texts count as the same, and how it is shown."""

import re
import unicodedata
from functools import cache, lru_cache
from typing import Literal

OutputLine = (
    str | tuple[str, list[tuple[int, int]]]
)  # of output; a pair is from a conversation, with spans to highlight
# Stored text holds a control character's picture (␛), so no reader can be steered by it.
_PICTURES = {code: 0x2400 + code for code in range(0x20)} | {0x7F: 0x2421} | dict.fromkeys(range(0x80, 0xA0), 0xFFFD)
_ESCAPES = r"\x1b(?:\[[0-?]{0,64}[ -/]{0,4}[@-~]|\][^\x07\x1b\n]{0,2048}(?:\x07|\x1b\\)|[()][A-Z0-9])"
# Emoji, Persian and French need these. Where nothing is approved, they can hide nothing that matters.
HARMLESS_INVISIBLES = "\u00a0\u200c\u200d\u202f\u3000\ufe0f"
_BLANK_LOOKING = frozenset("\u034f\u115f\u1160\u17b4\u17b5\u2800\u3164\uffa0")
_MEANINGFUL_PUNCTUATION = frozenset("#%&@")


def clean(text: str) -> str:
    """Return the text as it is stored: one line, NFC, with no control characters and no lone surrogates."""
    if text.isascii() and text.isprintable():
        return " ".join(text.split())
    line = " ".join(_well_formed(text).split())
    return unicodedata.normalize("NFC", line.translate(_PICTURES))


def clean_lines(text: str) -> str:
    """Return a document without control characters and lone surrogates. Its lines and indents stay as they are."""
    lines = []
    for line in re.split(r"\r*\n|[\r\u2028\u2029]", _well_formed(text)):
        lines.append("\t".join(part.translate(_PICTURES) for part in line.split("\t")))
    return "\n".join(lines)


def _well_formed(text: str) -> str:
    """Return the text with surrogate pairs joined, lone surrogates replaced and byte-order marks removed."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").replace("\ufeff", "")


def normalized(form: Literal["NFC", "NFKC"], text: str) -> str:
    """Normalize Unicode a piece at a time, since a long run of combining marks takes quadratic time."""
    if text.isascii():
        return text
    pieces = re.findall(r"(?s).{1,256}\S{0,256}", text)
    return "".join([unicodedata.normalize(form, piece) for piece in pieces])


def without_escapes(text: str) -> str:
    """Return the text without a terminal's colours and other commands."""
    if "\x1b" not in text:
        return text
    return re.sub(_ESCAPES, "", text)


def is_one_line(text: str) -> bool:
    return text.isprintable() or re.search(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", text) is None


def is_invisible(char: str) -> bool:
    code = ord(char)
    is_variation_selector = 0xFE00 <= code <= 0xFE0F or 0xE0100 <= code <= 0xE01EF
    return is_variation_selector or char in _BLANK_LOOKING or not char.isprintable()


def visible(text: str, *, keep: str = "") -> str:
    """Spell out whatever would be unseen or would move the cursor, for a terminal or a review."""
    if text.isascii() and text.isprintable():
        return text
    shown = []
    for char in text:
        if is_invisible(char) and char not in keep:
            shown.append(f"<U+{ord(char):04X}>")
        else:
            shown.append(char)
    return "".join(shown)


def comparison_key(text: str) -> str:
    """Return what is left of a text without case, spacing and punctuation, to tell whether two are the same.

    `C++` and `C`, `-1` and `1`, `!=` and `=` stay apart.
    """
    text = unicodedata.normalize("NFKC", text).casefold().replace("!=", "≠")
    # A sign that is part of a number or of a relative path becomes one that is kept.
    text = re.sub(r"[.,:/-](?:(?<=\d.)(?=\d)|(?<=[.-])(?<!\w.)(?=\d)|(?<=\.)(?=/))", "∙", text)
    if text.isascii():
        return text.encode().translate(None, _insignificant_ascii()).decode() or text
    return "".join(filter(_is_significant, text)) or text


@cache
def _insignificant_ascii() -> bytes:
    return bytes(code for code in range(128) if not _is_significant(chr(code)))


@lru_cache(4096)
def _is_significant(char: str) -> bool:
    if char.isalnum() and char not in _BLANK_LOOKING:
        return True
    is_ignored = char in " `" or is_invisible(char) or unicodedata.category(char).startswith("P")
    return not is_ignored or char in _MEANINGFUL_PUNCTUATION


def digest(*parts: str) -> str:
    """Return 128 bits, in hex, that name something the same way on every machine."""
    import hashlib  # slow to load, and a search has no use for it

    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:32]


def short_id(identifier: str) -> str:
    return identifier[:8]


def excerpt(text: str, limit: int = 60) -> str:
    """Return the text, cut to `limit` characters with an ellipsis if it is longer."""
    if len(text) <= limit:
        return text
    return text[: limit - 1] + "…"


def one_line(text: str, limit: int = 120) -> str:
    """Return an excerpt with single spaces in the place of all white space."""
    return excerpt(" ".join(text[: 4 * limit].split()), limit)


def pluralize(count: int, noun: str) -> str:
    """Return such as `1 fact` or `1,200 facts`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
