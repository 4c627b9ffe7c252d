"""From what a person typed to FTS5 expressions. Only letters and digits reach SQLite, so no query is a syntax error."""

import math
import re
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

from lore.base.language import english, words
from lore.errors import TooLarge

MAX_CHARS = 10_000
_MAX_TERMS = 60
_MAX_PHRASE = 64  # words
_JOINERS = "_-.'’"
_ELIDED = ("l", "d", "qu", "un", "dell", "all", "nell")  # l'erreur
_INFLECTED = 6  # letters, from which a word that is not English may have an ending


class Term(NamedTuple):
    label: str
    match: str
    marks: tuple[str, ...]  # the words to highlight; with a star, by their start
    looser: str = ""  # counts for less
    required: bool = False
    is_pair: bool = False  # two terms that stood side by side


def parse(text: str, *, phrases: bool = True, pairs: bool = True) -> list[Term]:
    if len(text) > MAX_CHARS:
        raise TooLarge(f"A query can have at most {MAX_CHARS:,} characters.", hint="Give its most telling line.")
    terms: list[Term] = []
    for number, piece in enumerate(re.split(r'["“„«]([^"“”„«»]*)["”“»]', text) if phrases else [text]):
        terms += _quoted(piece) if number % 2 else _loose(piece, pairs)
    if not all((each.label in english.STOP_WORDS and not each.required) or each.is_pair for each in terms):
        terms = [each for each in terms if each.required or each.is_pair or each.label not in english.STOP_WORDS]
    distinct = list({each.match: each for each in sorted(terms, key=lambda each: each.required)}.values())
    return sorted(distinct, key=lambda each: (not each.required, each.is_pair))[:_MAX_TERMS]


def rarity(count: int, total: int) -> float:
    """The weight of a term that so many texts have."""
    return math.log(1 + (max(total - count, 0) + 0.5) / (count + 0.5))


def _quoted(text: str) -> Iterator[Term]:
    if tokens := _tokens(text):
        units = list(_units(text))
        name = _term(units[0]) if len(units) == 1 else None  # in any of its spellings
        term = name or Term(text.strip(), _phrase(tokens), tuple(tokens))
        yield term._replace(looser="", required=True)


def _loose(text: str, pairs: bool) -> Iterator[Term]:
    units = [term for unit in _units(text) if (term := _term(unit))]
    yield from units
    if not pairs:
        return
    for first, second in pairwise(units):
        if first.label not in english.STOP_WORDS and second.label not in english.STOP_WORDS:
            left, right = _tokens(first.label), _tokens(second.label)
            overlap = len(left) == 2 and words.is_unspaced(left[1][0]) and left[1] == right[0]
            joined = [[*left[:-1], left[-1] + right[0], *right[1:]]] if right[0].isdigit() else []  # python3.11
            yield Term(f"{first.label} {second.label}", _any(left + right[overlap:], *joined), (), is_pair=True)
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
            run = run.strip(_JOINERS).replace("’", "'").removesuffix("'s")
            article, _, rest = run.partition("'")
            yield rest if rest and article.lower() in _ELIDED else run


def _term(unit: str) -> Term | None:
    tokens, label = _tokens(unit), unit.lower()
    if not tokens:
        return None
    word, exact = tokens[0], _phrase(tokens)
    if language := next((name for name in words.LANGUAGES if label.rstrip("0123456789") == name), None):
        return Term(label, _phrase([words.LANGUAGES[language]]), (language,), looser=exact)
    if unit.endswith("*"):
        return Term(label, _by_start(tokens), (*tokens[:-1], f"{tokens[-1]}*"))
    if len(tokens) == 1 and words.is_hash(word):
        shorter = [f'"{word[:size]}"' for size in range(words.SHORTEST_HASH + 1, min(len(word), 13))]
        return Term(label, " OR ".join([f"{exact}*", *shorter]), (word[: words.SHORTEST_HASH],))
    if re.fullmatch(r"v?\d+(?:\.\d+)+", label):
        bare = [word.removeprefix("v"), *tokens[1:]]
        return Term(label, _any(bare, [f"v{bare[0]}", *bare[1:]]), (".".join(bare),))
    split = _tokens(" ".join(part for piece in re.split(r"[\W_]", unit) for part in words.parts(piece)))
    if len(split) > 1 and not words.is_unspaced(word[0]):
        # get_user, getUser and "get user" are one name.
        apart = " AND ".join(_phrase([each]) for each in split[:8]) if all(map(str.isalpha, split)) else ""
        return Term(label, _any(tokens, split, ["".join(split)]), (*tokens, *split), looser=apart)
    if forms := english.forms(word):
        return Term(label, _any(*([each] for each in forms)), tuple(forms))
    if len(word) >= _INFLECTED and not label.isascii():
        return Term(label, exact, (word, word[:-2]), looser=f'"{word[:-2]}"*')
    return Term(label, exact, ("".join(tokens),))


def _by_start(tokens: list[str]) -> str:
    """The index has stems, which can be shorter than what was typed, and SQLite stems that too."""
    *first, start = tokens
    starts = [start, f"{start}e"] if start.endswith("y") else [start]  # with an e, the y is not turned into an i
    whole = [
        start + ending[size:] for ending in english.ENDINGS for size in range(1, 7) if start.endswith(ending[:size])
    ]
    whole += [f"{start}ing"]  # runn*
    return " OR ".join(
        [*(f"{_phrase([*first, each])}*" for each in starts), *(_phrase([*first, each]) for each in whole)]
    )


def _any(*spellings: list[str]) -> str:
    return " OR ".join(dict.fromkeys(map(_phrase, spellings)))


def _tokens(text: str) -> list[str]:
    return "".join(char if words.is_letter(char) else " " for char in words.folded(text).lower()).split()


def _phrase(tokens: list[str]) -> str:
    return f'"{" ".join(tokens[:_MAX_PHRASE])}"'
