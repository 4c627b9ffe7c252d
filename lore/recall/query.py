"""From what a person typed to FTS5 expressions. Only letters and digits reach SQLite, so no query is a syntax error."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

from lore.errors import TooLarge
from lore.model import words
from lore.recall import english

MAX_CHARS = 10_000
_MAX_TERMS = 60
_ERROR_LINES = 3
_MAX_PHRASE = 64  # words
_JOINERS = "_-.'’"
_SHORTEST_HASH = 7
_INFLECTED = 6  # letters, from which a word that is not English may have an ending


class Term(NamedTuple):
    label: str
    match: str
    marks: tuple[str, ...]  # the words to highlight
    looser: str = ""  # counts for less
    required: bool = False
    is_pair: bool = False  # two terms that stood side by side


def parse(text: str, *, phrases: bool = True) -> list[Term]:
    if len(text) > MAX_CHARS:
        raise TooLarge(f"A query can have at most {MAX_CHARS:,} characters.", hint="Give its most telling line.")
    terms: list[Term] = []
    for number, piece in enumerate(re.split(r'["“„«]([^"“”„«»]*)["”“»]', text) if phrases else [text]):
        if number % 2 and (tokens := _tokens(piece)):
            terms.append(Term(piece.strip(), _phrase(tokens), tuple(tokens), required=True))
        elif not number % 2:
            terms += _loose(piece)
    if not all(each.label in english.STOP_WORDS or each.is_pair for each in terms):
        terms = [each for each in terms if each.required or each.is_pair or each.label not in english.STOP_WORDS]
    distinct = list({each.match: each for each in sorted(terms, key=lambda each: each.required)}.values())
    return sorted(distinct, key=lambda each: (not each.required, each.is_pair))[:_MAX_TERMS]


def parse_error(text: str) -> list[Term]:
    """Without what differs from one time to the next: folders, line numbers and addresses."""
    lines = [line for line in text.strip().splitlines() if line.strip()]
    telling = [line for line in lines if any(map(line.lower().__contains__, words.TROUBLE))]
    text = "\n".join((telling or lines)[-_ERROR_LINES:])[-MAX_CHARS:]
    text = " ".join(word.rpartition("/")[2] if word.lstrip("\"'(").startswith("/") else word for word in text.split())
    return parse(re.sub(r"\b0x[0-9a-fA-F]+|(?<=:)\d+\b|\bline \d+", " ", text), phrases=False)


def _loose(text: str) -> Iterator[Term]:
    units = [term for unit in _units(text) if (term := _term(unit))]
    yield from units
    for first, second in pairwise(units):
        if first.label not in english.STOP_WORDS and second.label not in english.STOP_WORDS:
            left, right = _tokens(first.label), _tokens(second.label)
            overlap = len(left) == 2 and words.is_unspaced(left[1][0]) and left[1] == right[0]
            yield Term(f"{first.label} {second.label}", _phrase(left + right[overlap:]), (), is_pair=True)
    if len(units) > 1 and not any(map(str.isspace, text.strip())) and (whole := _tokens(text)):
        yield Term(text.strip(), _phrase(whole), (), is_pair=True)


def _units(text: str) -> Iterator[str]:
    """Words and identifiers. A script without spaces gives every two characters that stand together."""

    def kind(char: str) -> int:
        return 2 if words.is_unspaced(char) else words.is_letter(char) or char in _JOINERS + "+#*"

    for found, group in groupby(text, kind):
        run = "".join(group)
        if found == 2:
            yield from map("".join, pairwise(run)) if len(run) > 1 else [run]
        elif found:
            yield run.strip(_JOINERS).replace("’", "'").removesuffix("'s")


def _term(unit: str) -> Term | None:
    tokens, label = _tokens(unit), unit.lower()
    if not tokens:
        return None
    word, exact = tokens[0], _phrase(tokens)
    if language := next((name for name in words.LANGUAGES if label.rstrip("0123456789") == name), None):
        return Term(label, _phrase([words.LANGUAGES[language]]), (language,), looser=exact)
    if unit.endswith("*"):
        return Term(label, f"{exact}*", tuple(tokens))
    split = _tokens(" ".join(part for piece in re.split(r"[\W_]", unit) for part in words.parts(piece)))
    if len(split) > 1 and not words.is_unspaced(word[0]):
        # get_user, getUser and "get user" are one name.
        spellings = dict.fromkeys([exact, _phrase(split), _phrase(["".join(split)])])
        apart = " AND ".join(_phrase([each]) for each in split[:8])
        return Term(label, " OR ".join(spellings), (*tokens, *split), looser=apart)
    if (
        re.fullmatch(r"[0-9a-f]{6,64}", word)
        and not word.isalpha()
        and (len(word) >= _SHORTEST_HASH or not word.isdigit())
    ):
        shorter = [f'"{word[:size]}"' for size in range(_SHORTEST_HASH, min(len(word), 13))]
        return Term(label, " OR ".join([f"{exact}*", *shorter]), (word[:_SHORTEST_HASH],))
    if forms := english.forms(word):
        return Term(label, " OR ".join(f'"{each}"' for each in forms), tuple(forms))
    if len(word) >= _INFLECTED and not word.isascii():
        return Term(label, exact, (word, word[:-2]), looser=f'"{word[:-2]}"*')
    return Term(label, exact, ("".join(tokens),))


def _tokens(text: str) -> list[str]:
    return "".join(char if words.is_letter(char) else " " for char in words.folded(text).lower()).split()


def _phrase(tokens: list[str]) -> str:
    return f'"{" ".join(tokens[:_MAX_PHRASE])}"'
