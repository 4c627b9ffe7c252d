"""Parsing a search query into FTS5 expressions. Only letters and digits reach SQLite, so no query is a syntax error."""

import math
import re
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

from lore.base.language import english, words
from lore.errors import TooLarge

MAX_CHARS = 10_000
_MAX_TERMS = 60
_MAX_PHRASE_WORDS = 64
_MAX_IDENTIFIER_PARTS = 8  # that are looked for one by one
_OPENING_QUOTES = '"“„«'
_QUOTED = rf'[{_OPENING_QUOTES}]([^"“”„«»]*)["”“»]'
_JOINERS = "_-.'’"  # within a word or an identifier
_WORD_SYMBOLS = _JOINERS + "+#*"  # c++, c#, auth*
_ELIDED_ARTICLES = ("l", "d", "qu", "un", "dell", "all", "nell")  # l'erreur
_MIN_INFLECTED = 6  # letters, from which a word that is not English may have an ending


class Term(NamedTuple):
    """A word, an identifier or a phrase of a query."""

    label: str  # as `--explain` shows it
    match: str  # its FTS5 expression
    highlights: tuple[str, ...]  # the words to highlight; with a star, by their start
    loose_match: str = ""  # another expression, which counts for less
    required: bool = False
    pair_of: tuple[str, ...] = ()  # the labels of the terms that stood side by side, if it is made of those
    share: float = 1  # of its weight that counts; less for a word that was not in the query itself

    @property
    def is_pair(self) -> bool:
        return bool(self.pair_of)


def parse(text: str, *, phrases: bool = True, pairs: bool = True) -> list[Term]:
    """Return a query's distinct terms: the required ones first, and the pairs last.

    With `phrases`, what stands in quotes is required. With `pairs`, neighbouring words make a further term.
    """
    if len(text) > MAX_CHARS:
        raise TooLarge(f"A query can have at most {MAX_CHARS:,} characters.", hint="Give its most telling line.")
    pieces = [text]
    if phrases and any(quote in text for quote in _OPENING_QUOTES):
        pieces = re.split(_QUOTED, text)
    terms: list[Term] = []
    for index, piece in enumerate(pieces):
        is_quoted = index % 2 == 1
        if is_quoted:
            terms += _quoted_terms(piece)
        else:
            terms += _unquoted_terms(piece, pairs)
    terms = _without_stop_words(terms)
    # Of two terms with the same expression, the required one stays.
    by_match = {term.match: term for term in sorted(terms, key=lambda term: term.required)}
    return sorted(by_match.values(), key=lambda term: (not term.required, term.is_pair))[:_MAX_TERMS]


def rarity(count: int, total: int) -> float:
    """Return the weight of a term that `count` of `total` texts have, which is BM25's inverse document frequency."""
    return math.log(1 + (max(total - count, 0) + 0.5) / (count + 0.5))


def _without_stop_words(terms: list[Term]) -> list[Term]:
    """Drop words such as "the", unless the query has no others."""
    kept = [term for term in terms if term.required or term.is_pair or term.label not in english.STOP_WORDS]
    if all(term.is_pair for term in kept):
        return terms
    return kept


def _quoted_terms(text: str) -> list[Term]:
    """Return the one term for what stands in quotes, or none if that has no words."""
    tokens = _tokens(text)
    if not tokens:
        return []
    term = Term(text.strip(), _phrase(tokens), tuple(tokens))
    units = list(_units(text))
    if len(units) == 1:
        term = _term(units[0]) or term  # a single name, in any of its spellings
    return [term._replace(loose_match="", required=True)]


def _unquoted_terms(text: str, with_pairs: bool) -> Iterator[Term]:
    terms = list(filter(None, map(_term, _units(text))))
    yield from terms
    if not with_pairs:
        return
    for first, second in pairwise(terms):
        if first.label not in english.STOP_WORDS and second.label not in english.STOP_WORDS:
            yield _pair(first, second)
    # Several terms with no space between them, as in a path, also count as one phrase.
    stripped = text.strip()
    if len(terms) > 1 and not any(map(str.isspace, stripped)):
        tokens = _tokens(text)
        if tokens:
            yield Term(stripped, _phrase(tokens), (), pair_of=tuple(term.label for term in terms))


def _pair(first: Term, second: Term) -> Term:
    left = _tokens(first.label)
    right = _tokens(second.label)
    # In a script without spaces, two neighbouring terms share a character.
    shares_a_character = len(left) == 2 and words.is_unspaced(left[1][0]) and left[1] == right[0]
    spellings = [left + right[1:] if shares_a_character else left + right]
    if right[0].isdigit():
        spellings.append([*left[:-1], left[-1] + right[0], *right[1:]])  # python3.11
    return Term(f"{first.label} {second.label}", _any_of(spellings), (), pair_of=(first.label, second.label))


def _units(text: str) -> Iterator[str]:
    """Yield a text's words and identifiers. A script without spaces gives every two characters that stand together."""
    for kind, chars in groupby(text, _kind_of_char):
        run = "".join(chars)
        if kind == "word":
            yield _bare_word(run)
        elif kind == "unspaced" and len(run) == 1:
            yield run
        elif kind == "unspaced":
            yield from map("".join, pairwise(run))


def _kind_of_char(char: str) -> str:
    if words.is_unspaced(char):
        return "unspaced"
    if words.is_letter(char) or char in _WORD_SYMBOLS:
        return "word"
    return "other"


def _bare_word(word: str) -> str:
    """Return a word without the punctuation around it, a possessive ending or an elided article."""
    word = word.strip(_JOINERS).replace("’", "'").removesuffix("'s")
    article, _, rest = word.partition("'")
    if rest and article.lower() in _ELIDED_ARTICLES:
        return rest
    return word


def _term(unit: str) -> Term | None:
    """Return the term for a word or an identifier, in all the spellings that count as the same."""
    tokens = _tokens(unit)
    if not tokens:
        return None
    label = unit.lower()
    word = tokens[0]
    exact = _phrase(tokens)
    language = label.rstrip("0123456789")  # c++17
    if language in words.LANGUAGES:
        return Term(label, _phrase([words.LANGUAGES[language]]), (language,), loose_match=exact)
    if unit.endswith("*"):
        return Term(label, _prefix_match(tokens), (*tokens[:-1], f"{tokens[-1]}*"))
    if len(tokens) == 1 and words.is_hash(word):
        return _hash_term(label, word)
    if "." in label and re.fullmatch(r"v?\d+(?:\.\d+)+", label):
        return _version_term(label, tokens)
    parts = _identifier_parts(unit)
    if len(parts) > 1 and not words.is_unspaced(word[0]):
        return _identifier_term(label, tokens, parts)
    forms = english.irregular_forms(word)
    if forms:
        return Term(label, _any_of([[form] for form in forms]), tuple(forms))
    if len(word) >= _MIN_INFLECTED and not label.isascii():
        stem = word[:-2]
        return Term(label, exact, (word, stem), loose_match=f'"{stem}"*')
    return Term(label, exact, ("".join(tokens),))


def _hash_term(label: str, digits: str) -> Term:
    """Return a term that finds a hash also where it is written longer, or shorter."""
    longer = f"{_phrase([digits])}*"
    shorter = [f'"{digits[:size]}"' for size in range(words.SHORTEST_HASH + 1, min(len(digits), 13))]
    return Term(label, " OR ".join([longer, *shorter]), (digits[: words.SHORTEST_HASH],))


def _version_term(label: str, tokens: list[str]) -> Term:
    """Return a term that finds a version with or without its v."""
    bare = [tokens[0].removeprefix("v"), *tokens[1:]]
    with_v = [f"v{bare[0]}", *bare[1:]]
    return Term(label, _any_of([bare, with_v]), (".".join(bare),))


def _identifier_parts(unit: str) -> list[str]:
    parts: list[str] = []
    pieces = "".join(char if char.isalnum() else " " for char in unit).split()
    for piece in pieces:
        parts += words.identifier_parts(piece)
    return _tokens(" ".join(parts))


def _identifier_term(label: str, tokens: list[str], parts: list[str]) -> Term:
    """Return a term for which get_user, getUser and "get user" are one name."""
    parts_anywhere = ""
    if all(map(str.isalpha, parts)):
        parts_anywhere = " AND ".join(_phrase([part]) for part in parts[:_MAX_IDENTIFIER_PARTS])
    joined = ["".join(parts)]
    return Term(label, _any_of([tokens, parts, joined]), (*tokens, *parts), loose_match=parts_anywhere)


def _prefix_match(tokens: list[str]) -> str:
    """Return an expression for these tokens, of which the last is only the start of a word.

    The index has stems, which can be shorter than what was typed, and SQLite stems what was typed too.
    """
    *before, start = tokens
    prefixes = [start]
    if start.endswith("y"):
        prefixes.append(f"{start}e")  # with an e, the y is not turned into an i
    completed = []  # where what was typed reaches into an ending
    for ending in english.ENDINGS:
        for size in range(1, 7):
            if start.endswith(ending[:size]):
                completed.append(start + ending[size:])
    completed.append(f"{start}ing")  # runn*
    matches = [f"{_phrase([*before, prefix])}*" for prefix in prefixes]
    matches += [_phrase([*before, word]) for word in completed]
    return " OR ".join(matches)


def _any_of(spellings: list[list[str]]) -> str:
    return " OR ".join(dict.fromkeys(map(_phrase, spellings)))


def _tokens(text: str) -> list[str]:
    """Return the runs of letters and digits in a text, without case or accents."""
    plain = words.folded(text).lower()
    return "".join(char if words.is_letter(char) else " " for char in plain).split()


def _phrase(tokens: list[str]) -> str:
    joined = " ".join(tokens[:_MAX_PHRASE_WORDS])
    return f'"{joined}"'
