"""Rules for users' text: its stored form, when two texts count as the same, and how it is shown."""

import re
import unicodedata
from functools import lru_cache
from typing import Literal

Line = str | tuple[str, list[tuple[int, int]]]  # of output; a pair is from a conversation, with spans to highlight
# Stored text holds a control character's picture (␛), so no reader can be steered by it.
_PICTURES = {code: 0x2400 + code for code in range(0x20)} | {0x7F: 0x2421} | dict.fromkeys(range(0x80, 0xA0), 0xFFFD)
_ESCAPES = r"\x1b(?:\[[0-?]{0,64}[ -/]{0,4}[@-~]|\][^\x07\x1b\n]{0,2048}(?:\x07|\x1b\\)|[()][A-Z0-9])"
# Emoji, Persian and French need these. Where nothing is approved, they can hide nothing that matters.
ORDINARY = "\u00a0\u200c\u200d\u202f\u3000\ufe0f"
_BLANK_LOOKING = frozenset("\u034f\u115f\u1160\u17b4\u17b5\u2800\u3164\uffa0")
_MEANINGFUL_PUNCTUATION = frozenset("#%&@")


def clean(text: str) -> str:
    """One line, NFC, with no control characters and no lone surrogates."""
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return unicodedata.normalize("NFC", " ".join(text.replace("\ufeff", "").split()).translate(_PICTURES))


def clean_lines(text: str) -> str:
    """As `clean`, for a document: its lines and indents stay as they are."""
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").replace("\ufeff", "")
    lines = re.split(r"\r*\n|[\r\u2028\u2029]", text)
    return "\n".join("\t".join(part.translate(_PICTURES) for part in line.split("\t")) for line in lines)


def normalized(form: Literal["NFC", "NFKC"], text: str) -> str:
    """A piece at a time, since a long run of combining marks takes quadratic time."""
    return "".join([unicodedata.normalize(form, each) for each in re.findall(r"(?s).{1,256}\S{0,256}", text)])


def without_escapes(text: str) -> str:
    """Without a terminal's colours and other commands."""
    return re.sub(_ESCAPES, "", text) if "\x1b" in text else text


def is_one_line(text: str) -> bool:
    return text.isprintable() or re.search(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", text) is None


def is_invisible(char: str) -> bool:
    code = ord(char)
    selector = 0xFE00 <= code <= 0xFE0F or 0xE0100 <= code <= 0xE01EF
    return selector or char in _BLANK_LOOKING or not char.isprintable()


def visible(text: str, *, but: str = "") -> str:
    """For a terminal or a review: spells out whatever would be unseen, or would move the cursor."""
    if text.isascii() and text.isprintable():
        return text
    return "".join(f"<U+{ord(char):04X}>" if is_invisible(char) and char not in but else char for char in text)


def fold(text: str) -> str:
    """What is left without case, spacing and punctuation. `C++` and `C`, `-1` and `1`, `!=` and `=` stay apart."""
    text = unicodedata.normalize("NFKC", text).casefold().replace("!=", "≠")
    text = re.sub(r"(?=[.,:/-])(?:(?<=\d).(?=\d)|(?<!\w)[.-](?=\d)|\.(?=/))", "∙", text)
    return "".join(filter(_counts, text)) or text


@lru_cache(4096)
def _counts(char: str) -> bool:
    if char.isalnum() and char not in _BLANK_LOOKING:
        return True
    ignored = char in " `" or is_invisible(char) or unicodedata.category(char).startswith("P")
    return not ignored or char in _MEANINGFUL_PUNCTUATION


def digest(*parts: str) -> str:
    """128 bits that name something the same way on every machine."""
    import hashlib  # slow to load, and a search has no use for it

    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:32]


def short(identifier: str) -> str:
    return identifier[:8]


def excerpt(text: str, limit: int = 60) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def one_line(text: str, limit: int = 120) -> str:
    return excerpt(" ".join(text[: 4 * limit].split()), limit)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
