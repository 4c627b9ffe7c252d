"""How text becomes words, for the index and for a query alike. SQLite then splits at punctuation, and stems."""

import re
import unicodedata
from functools import cache, lru_cache
from itertools import filterfalse

# An index made under another version is rebuilt.
VERSION = 1
# Scripts that put no space between words, or join endings to them, are indexed character by character.
_UNSPACED = (
    (0x0E00, 0x0EFF),  # Thai, Lao
    (0x1000, 0x109F),  # Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x3041, 0x30FA),  # kana
    (0x30FC, 0x30FF),
    (0x3400, 0x9FFF),  # Han
    (0xAC00, 0xD7A3),  # Hangul
    (0x20000, 0x323AF),
)
TROUBLE = ("error", "fail", "exception", "fatal", "panic", "denied")  # a line with one may say what went wrong
LANGUAGES = {"c++": "cplusplus", "c#": "csharp", "f#": "fsharp", "g++": "gplusplus"}
# Leaves capitals, and any other character of a word as a small letter.
_CASES = bytes(code if chr(code).isalnum() or code > 127 else 32 for code in range(256))
_LONGEST_IDENTIFIER = 100


def searchable(text: str) -> str:
    """The text, and after it the other spellings that should find it."""
    mixed = filterfalse(bytes.islower, text.encode().translate(_CASES).split())
    extra = list(filter(None, map(_parts_of, mixed)))
    if "++" in text or "#" in text:
        extra += (LANGUAGES[name.lower()] for name in _languages().findall(text))
    return folded(" ".join([text, *extra]))


def folded(text: str) -> str:
    if text.isascii():
        return text
    return unicodedata.normalize("NFKC", text).casefold().translate(_SPACING)


def comparable(text: str) -> str:
    """For finding a piece of text in another, whatever its case and spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def parts(word: str) -> list[str]:
    """`parseHTTPHeader2` has parse, HTTP and Header2."""
    starts = [
        index
        for index in range(1, len(word))
        if word[index].isupper() and (word[index - 1].islower() or _opens_word(word[index + 1 : index + 3]))
    ]
    return [word[start:end] for start, end in zip([0, *starts], [*starts, len(word)], strict=True)]


def _opens_word(following: str) -> bool:
    return following[:1].islower() and (following[0] != "s" or following[1:].islower())  # not the plural in `URLs`


@lru_cache(1 << 16)
def _parts_of(word: bytes) -> str:
    if len(word) > _LONGEST_IDENTIFIER or word.isupper() or word[1:].islower() or word.isdigit():
        return ""
    found = parts(word.decode())
    return " ".join(found) if len(found) > 1 else ""


def is_unspaced(char: str) -> bool:
    code = ord(char)
    return code >= _UNSPACED[0][0] and any(first <= code <= last for first, last in _UNSPACED)


def is_letter(char: str) -> bool:
    """Whether it can be part of a word."""
    return char.isalnum() or (unicodedata.category(char) in ("Mn", "Mc") and not "\ufe00" <= char <= "\ufe0f")


class _Spacing(dict[int, str]):
    def __missing__(self, code: int) -> str:
        char = chr(code)
        # SQLite's own tables are older than most emoji, and would take those for letters.
        self[code] = " " if not is_letter(char) else f" {char} " if is_unspaced(char) else char
        return self[code]


_SPACING = _Spacing({ord("ё"): "е"})


@cache
def _languages() -> re.Pattern[str]:
    return re.compile(r"\b(?:[cg]\+\+|[cf]#)", re.IGNORECASE | re.ASCII)
