"""How text becomes words, for the index and for a query alike. SQLite knows only ASCII here, and stems."""

import re
import unicodedata
from functools import cache, lru_cache
from itertools import chain, filterfalse

from lore.base.text import normalized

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
ERROR_WORDS = ("error", "fail", "exception", "fatal", "panic", "denied")  # a line with one may say what went wrong
LANGUAGES = {"c++": "cplusplus", "c#": "csharp", "f#": "fsharp", "g++": "gplusplus"}
SHORTEST_HASH = 6
# Latin, Greek, Hebrew and Arabic, whose accents and vowel marks are often left out.
_OPTIONAL_ACCENTS = ((0x00C0, 0x03FF), (0x0591, 0x06FF), (0x1E00, 0x1FFF))
_STROKED = str.maketrans("łøđıё", "lodiе")
_WORDS_ONLY = bytes(code if chr(code).isalnum() or code > 127 else 32 for code in range(256))
_LONGEST_IDENTIFIER = 100


def searchable(text: str) -> str:
    """Return the text as it is indexed, and after it the other spellings that should find it."""
    words = text.encode().translate(_WORDS_ONLY).split()
    # Only a word with capitals or digits can have parts. For speed, the loops over all words stay in C.
    identifiers = dict.fromkeys(chain(filterfalse(bytes.islower, words), filterfalse(bytes.isalpha, words)))
    extra = list(filter(None, map(_parts_of, identifiers)))
    if "++" in text or "#" in text:
        extra += (LANGUAGES[name.lower()] for name in _languages().findall(text))
    return folded(" ".join([text, *extra]))


def folded(text: str) -> str:
    """Return text beyond ASCII without case, accents and signs, and with spaces in a script that has none."""
    if text.isascii():
        return text
    return normalized("NFKC", text).casefold().translate(_FOLDING)


def comparable(text: str) -> str:
    """Return the form in which a piece of text is found in another, whatever its case and spacing."""
    return " ".join(normalized("NFKC", text).casefold().split())


def identifier_parts(word: str) -> list[str]:
    """Split an identifier. `parseHTTP2Header` has parse, HTTP, 2 and Header."""
    starts = [index for index in range(1, len(word)) if starts_part(word, index)]
    return [word[start:end] for start, end in zip([0, *starts], [*starts, len(word)], strict=True)]


def starts_part(text: str, index: int) -> bool:
    """Return whether a part of an identifier begins at this index."""
    before = text[index - 1]
    char = text[index]
    if not char.isupper():
        return before.isdigit() != char.isdigit()
    following = text[index + 1 : index + 3]
    is_plural = following[:1] == "s" and not following[1:].islower()  # as in `URLs`
    return not before.isupper() or (following[:1].islower() and not is_plural)


def is_hash(word: str) -> bool:
    return len(word) >= SHORTEST_HASH and not word.strip("0123456789abcdef") and not word.isalpha()


@lru_cache(1 << 16)
def _parts_of(data: bytes) -> str:
    """Return an identifier's parts with spaces between them, or an empty string if it has only one."""
    word = data.decode()
    if len(word) > _LONGEST_IDENTIFIER or word.isdigit():
        return ""
    if (word.isalpha() and word[1:].islower()) or is_hash(word):
        return ""
    pieces = identifier_parts(word)
    if len(pieces) < 2:
        return ""
    if len(pieces) > 2 and len(pieces[0]) == 1:
        pieces += [pieces[0] + pieces[1], *pieces[2:]]  # OAuth2Client
    return " ".join(pieces)


def is_unspaced(char: str) -> bool:
    """Return whether a character is of a script that is indexed character by character."""
    code = ord(char)
    return code >= _UNSPACED[0][0] and any(first <= code <= last for first, last in _UNSPACED)


def is_letter(char: str) -> bool:
    """Return whether a character can be part of a word."""
    if char.isalnum():
        return True
    is_variation_selector = "\ufe00" <= char <= "\ufe0f"
    return unicodedata.category(char) in ("Mn", "Mc") and not is_variation_selector


def without_accents(char: str) -> str:
    if any(first <= ord(char) <= last for first, last in _OPTIONAL_ACCENTS):
        char = "".join(filterfalse(unicodedata.combining, unicodedata.normalize("NFD", char)))
    return char.translate(_STROKED)


class _FoldingTable(dict[int, str]):
    """A table for `str.translate` that works out each character when it is first met."""

    def __missing__(self, code: int) -> str:
        char = chr(code)
        if not is_letter(char):
            self[code] = " "
        elif is_unspaced(char):
            self[code] = f" {char} "
        else:
            self[code] = without_accents(char)
        return self[code]


_FOLDING = _FoldingTable()


@cache
def _languages() -> re.Pattern[str]:
    return re.compile(r"\b(?:[cg]\+\+|[cf]#)", re.IGNORECASE | re.ASCII)
