"""Whether two statements say the same, or one corrects the other (docs/learning-reference.md, "The dreamer").

Word overlap alone cannot tell: "use pnpm, never npm" and "use npm, never pnpm" have the same words. So a statement is
read as clauses, each for or against its words. Where that leaves doubt, the answer is `related`, which changes nothing.
"""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

from lore.base.language import english
from lore.base.language.words import folded
from lore.base.text import comparison_key

Relation = Literal["same", "corrects", "related", "distinct"]
Words = frozenset[str]

_AGAINST = frozenset("not never no dont doesnt isnt arent cannot cant shouldnt mustnt wont avoid stop without".split())  # noqa: SIM905
_BANNED = frozenset(["banned", "forbidden", "prohibited", "disallowed"])  # these follow what they are against
_MEANINGFUL = frozenset("before after only until over up down out off above below more less all any both".split())  # noqa: SIM905
_FILLER = (english.STOP_WORDS - _MEANINGFUL) | frozenset(
    """always ever please use uses used using prefer prefers preferred must need needs want wants like now anymore
    longer again here going forward future remember make sure actually really project repo repository codebase user
    we're we've it's you're let's moved switched upgraded version runs stick keep instead rather allowed""".split()  # noqa: SIM905
)
_ORDERING = frozenset("before after then from to into than over by".split())  # noqa: SIM905
# To name one of these in the place of another is to correct it.
_RIVALS = [
    frozenset(english.stem(word) if word.isalpha() else word for word in group.split())
    for group in """npm pnpm yarn bun, pip uv poetry conda pipenv pdm, jest vitest mocha, pytest unittest, tabs spaces,
    postgres mysql sqlite mongodb mariadb, rebase merge squash, single double, before after, enable disable, true false,
    main master develop, ruff flake8 pylint, mypy pyright, eslint biome, maven gradle, docker podman,
    playwright cypress selenium, webpack vite esbuild, british american, english german french spanish,
    camelcase snake_case, lowercase uppercase,
    required optional, monday tuesday wednesday thursday friday""".split(",")  # noqa: SIM905
]
_WORD = r"\d+(?:\.\d+)*(?!\w)|(?<!\w)--?\w[\w-]*|\w+(?:['./+#-]\w+)*[+#]*|[<>!=]=?"
_BREAK = r"[,;:()–—]|[.!?](?:\s|$)| - |\b(?:but|because|since)\b|\b(?=instead of|rather than)"
_ONE_OF_MANY = (
    r"\b(?:also|too|as well|supports?|retry|retries|handle|allows?|accepts?|includes?|ignores?)\b"
    r"|\b(?:test|build|check)\w* (?:it )?(?:on|against|for)\b|\b\d+ (?:is|has|runs|was)\b"
)
# That is its scope, which is kept apart from what it says.
_EVERYWHERE = r"\b(?:in|for|across|on) (?:all|every|any)(?: of)?(?: my| our| their)? (?:project|repo)s?\b"
_RELATED = 0.5  # the share of words in common from which two statements are about one thing
_NEARLY_SAME = 0.75


class _Clause(NamedTuple):
    is_against: bool
    words: Words


class ParsedStatement(NamedTuple):
    """A statement as clauses, and the stems of the words in them that carry meaning."""

    clauses: tuple[_Clause, ...]
    sequence: tuple[str, ...]  # its words in order
    order_matters: bool
    words: Words
    affirmed: Words  # what it is for
    denied: Words  # and against
    rivals: Words  # of its words
    is_one_of_many: bool  # as "support Python 3.11" is, beside which 3.12 can hold too


@lru_cache(4096)
def parse(text: str) -> ParsedStatement:
    text = _reworded(text)
    clauses: list[_Clause] = []
    sequence: list[str] = []
    order_matters = not text.isascii()
    affirmed: set[str] = set()
    denied: set[str] = set()
    for phrase in re.split(_BREAK, text):
        phrase_words = re.findall(_WORD, folded(phrase))
        if not _ORDERING.isdisjoint(phrase_words):
            order_matters = True
        for is_against, stems in _split_at_negations(phrase_words):
            clauses.append(_Clause(is_against, frozenset(stems)))
            sequence += stems
            if is_against:
                denied.update(stems)
            else:
                affirmed.update(stems)
    words = frozenset(sequence)
    rival_groups = [group for group in _RIVALS if not group.isdisjoint(words)]
    return ParsedStatement(
        tuple(clauses),
        tuple(dict.fromkeys(sequence)),
        order_matters,
        words,
        frozenset(affirmed),
        frozenset(denied),
        frozenset().union(*rival_groups) - words,
        bool(re.search(_ONE_OF_MANY, text)),
    )


def _reworded(text: str) -> str:
    """Return the text in lower case, with each way of rejecting an alternative as ", not"."""
    text = text.lower().replace("’", "'").replace("postgresql", "postgres").replace("node.js", "node")
    text = re.sub(r"\b(prefer\w* [^,.;]{1,80}?) (?:over|to) ", r"\1, not ", text)
    text = re.sub(r"\b(?:instead of|rather than)\b", ", not", text)
    text = re.sub(r"\b(?:don't|do not|never) (?:forget|fail) to\b|^no[,.!]|\bv(?=\d)", " ", text)
    return re.sub(_EVERYWHERE, " ", text)


def _split_at_negations(words: list[str]) -> list[tuple[bool, list[str]]]:
    """Return the stems in each clause of a phrase, and whether the clause is against them."""
    stems: list[str] = []
    clauses = [(not _BANNED.isdisjoint(words), stems)]
    for word in words:
        if word.replace("'", "") in _AGAINST:
            stems = []
            clauses.append((True, stems))
        elif word not in _FILLER and word not in _BANNED:
            stems.append(english.stem(word) if word.isalpha() else word)
    return [(is_against, stems) for is_against, stems in clauses if stems]


def compare(first: str, second: str) -> Relation:
    """Return how two statements relate."""
    a = parse(first)
    b = parse(second)
    if not a.words and not b.words and comparison_key(first) == comparison_key(second):
        return "same"
    if a.words.isdisjoint(b.words) and a.rivals.isdisjoint(b.words):
        return "distinct"
    if (a.affirmed, a.denied) == (b.affirmed, b.denied):
        is_reordered = a.order_matters and b.order_matters and a.sequence != b.sequence
        return "related" if is_reordered else "same"
    if _is_flipped(a, b) or _is_swapped(a, b) or _replaces_choice(a, b) or _replaces_choice(b, a):
        return "corrects"
    if not a.is_one_of_many and not b.is_one_of_many and _has_other_value(a, b):
        return "corrects"
    if _only_adds_rejected_rival(a, b) or _only_adds_rejected_rival(b, a):
        return "same"
    return "related" if overlap(a.words, b.words) >= _RELATED else "distinct"


def covers(known: str, new: str) -> bool:
    """Return whether the known statement says the new one already, perhaps as one of its sentences."""
    parts = {known, *re.split(r"(?<=[.;!]) ", known)}
    return any(compare(part, new) == "same" for part in parts)


def resembles(first: str, second: str) -> bool:
    """Return whether they are the same, but for a word in four that one has in addition and not in another's place."""
    if covers(first, second):
        return True
    shorter, longer = sorted([parse(first), parse(second)], key=lambda statement: len(statement.words))
    is_within = shorter.affirmed <= longer.affirmed and shorter.denied <= longer.denied
    if not shorter.words or not is_within or _numbers(longer.words - shorter.words):
        return False
    return overlap(shorter.words, longer.words) >= _NEARLY_SAME


def overlap(a: Words, b: Words) -> float:
    """Return the share of all their words that both have."""
    if not a and not b:
        return 1
    return len(a & b) / len(a | b)


def _is_flipped(a: ParsedStatement, b: ParsedStatement) -> bool:
    """Return whether one is against just what the other is for."""
    for clause in a.clauses:
        opposite = _Clause(not clause.is_against, clause.words)
        if opposite in b.clauses and clause not in b.clauses and opposite not in a.clauses:
            # "In the docs, never use tabs" and "In Makefiles, use tabs" are about different places.
            rest_of_a = a.words - clause.words
            rest_of_b = b.words - clause.words
            if not rest_of_a or not rest_of_b:
                return True
            if overlap(rest_of_a, rest_of_b) >= _RELATED or _are_rivals(rest_of_a, rest_of_b):
                return True
    return False


def _is_swapped(a: ParsedStatement, b: ParsedStatement) -> bool:
    """Return whether they are as "X, never Y" and "Y, never X"."""
    chosen_by_a = (a.affirmed - a.denied) & b.denied
    chosen_by_b = (b.affirmed - b.denied) & a.denied
    if not chosen_by_a or not chosen_by_b:
        return False
    rest_of_a = a.words - chosen_by_a - chosen_by_b
    rest_of_b = b.words - chosen_by_a - chosen_by_b
    return rest_of_a <= rest_of_b or rest_of_b <= rest_of_a or overlap(rest_of_a, rest_of_b) >= _RELATED


def _replaces_choice(new: ParsedStatement, old: ParsedStatement) -> bool:
    """Return whether they are as "fetch for requests, not axios" and "axios for requests"."""
    rejected = (new.denied - new.affirmed) & old.affirmed
    if not rejected or rejected != new.denied or old.denied:
        return False
    return old.affirmed - rejected < new.affirmed and len(new.affirmed - old.affirmed) == 1


def _has_other_value(a: ParsedStatement, b: ParsedStatement) -> bool:
    """Return whether they have the same words, but for a number or one of some rivals."""
    only_in_a = a.affirmed - b.affirmed
    only_in_b = b.affirmed - a.affirmed
    if _are_rivals(only_in_a, only_in_b):
        return True
    if not _numbers(only_in_a) or not _numbers(only_in_b):
        return False
    all_numbers = _numbers(a.affirmed | b.affirmed)
    if any(_refines(number, all_numbers) for number in _numbers(only_in_a | only_in_b)):
        return False
    subject_of_a = a.affirmed - all_numbers
    subject_of_b = b.affirmed - all_numbers
    return bool(subject_of_a & subject_of_b) and overlap(subject_of_a, subject_of_b) >= _NEARLY_SAME


def _refines(number: str, others: Words) -> bool:
    """Return whether it is to one of the others as 3.11.2 is to 3.11."""
    return any(number.startswith(f"{other}.") for other in others)


def _only_adds_rejected_rival(longer: ParsedStatement, shorter: ParsedStatement) -> bool:
    """Return whether they are as "Use pnpm, never npm" and "Use pnpm"."""
    chosen = longer.affirmed
    rejected = longer.denied
    is_alternative = len(rejected) == 1 and any(rejected < group and chosen & group for group in _RIVALS)
    return is_alternative and chosen == shorter.affirmed and not shorter.denied


def _are_rivals(a: Words, b: Words) -> bool:
    return len(a) == len(b) == 1 and a != b and any(a | b <= group for group in _RIVALS)


def numbers(text: str) -> Words:
    return _numbers(parse(text).words)


def _numbers(words: Words) -> Words:
    return frozenset(word for word in words if word[0].isdigit())
