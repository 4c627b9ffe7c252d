"""Whether two statements say the same, or one corrects the other (docs/beliefs.md, "The dreamer").

Word overlap alone cannot tell: "use pnpm, never npm" and "use npm, never pnpm" have the same words. So a statement is
read as clauses, each for or against its words. Where that leaves doubt, the answer is `related`, which changes nothing.
"""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

from lore.base.language import english
from lore.base.language.words import folded
from lore.base.text import fold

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
_RELATED = 0.5


class _Clause(NamedTuple):
    against: bool
    words: Words


class Reading(NamedTuple):
    clauses: tuple[_Clause, ...]
    sequence: tuple[str, ...]
    order_matters: bool
    words: Words
    pro: Words  # what it is for
    con: Words  # and against
    rivals: Words  # of its words
    is_one_of_many: bool  # as "support Python 3.11" is, beside which 3.12 can hold too


@lru_cache(4096)
def read(text: str) -> Reading:
    text = text.lower().replace("’", "'").replace("postgresql", "postgres").replace("node.js", "node")
    text = re.sub(
        r"\b(?:instead of|rather than)\b",
        ", not",
        re.sub(r"\b(prefer\w* [^,.;]{1,80}?) (?:over|to) ", r"\1, not ", text),
    )
    text = re.sub(r"\b(?:don't|do not|never) (?:forget|fail) to\b|^no[,.!]|\bv(?=\d)", " ", text)
    text = re.sub(_EVERYWHERE, " ", text)
    clauses: list[tuple[bool, list[str]]] = []
    every: list[str] = []
    for piece in re.split(_BREAK, text):
        every += (found := re.findall(_WORD, piece if piece.isascii() else folded(piece)))
        clauses.append((not _BANNED.isdisjoint(found), []))
        for word in found:
            if word.replace("'", "") in _AGAINST:
                clauses.append((True, []))
            elif word not in _FILLER and word not in _BANNED:
                clauses[-1][1].append(english.stem(word) if word.isalpha() else word)
    sequence = tuple(dict.fromkeys(word for _, words in clauses for word in words))
    pro, con = (frozenset(word for side, words in clauses if side == against for word in words) for against in (0, 1))
    return Reading(
        tuple(_Clause(against, frozenset(words)) for against, words in clauses if words),
        sequence,
        not _ORDERING.isdisjoint(every) or not text.isascii(),
        pro | con,
        pro,
        con,
        frozenset().union(*(group for group in _RIVALS if not group.isdisjoint(sequence))) - pro - con,
        bool(re.search(_ONE_OF_MANY, text)),
    )


def compare(one: str, other: str) -> Relation:
    a, b = read(one), read(other)
    if a.words.isdisjoint(b.words) and a.rivals.isdisjoint(b.words):
        return "same" if not a.words and not b.words and fold(one) == fold(other) else "distinct"
    if (a.pro, a.con) == (b.pro, b.con):
        is_turned = a.order_matters and b.order_matters and a.sequence != b.sequence
        return "related" if is_turned else "same"
    if _is_flipped(a, b) or _is_swapped(a, b) or _spurns(a, b) or _spurns(b, a):
        return "corrects"
    if not a.is_one_of_many and not b.is_one_of_many and _has_other_value(a, b):
        return "corrects"
    if _names_only_the_loser(a, b) or _names_only_the_loser(b, a):
        return "same"
    return "related" if overlap(a.words, b.words) >= _RELATED else "distinct"


def covers(known: str, new: str) -> bool:
    """Whether the known one says it already, perhaps as one of its sentences."""
    return any(compare(each, new) == "same" for each in {known, *re.split(r"(?<=[.;!]) ", known)})


def resembles(one: str, other: str) -> bool:
    """The same, but for a word in four that one has in addition. No word has taken another's place."""
    a, b = sorted([read(one), read(other)], key=lambda each: len(each.words))
    is_within = a.pro <= b.pro and a.con <= b.con and not _numbers(b.words - a.words)
    return covers(one, other) or (is_within and bool(a.words) and overlap(a.words, b.words) >= 0.75)


def overlap(a: Words, b: Words) -> float:
    return len(a & b) / len(a | b) if a or b else 1


def _is_flipped(a: Reading, b: Reading) -> bool:
    """One is against just what the other is for."""
    for x, y in ((x, y) for x in a.clauses for y in b.clauses if x.against != y.against):
        if x.words == y.words and x not in b.clauses and y not in a.clauses:
            # "In the docs, never use tabs" and "In Makefiles, use tabs" are about different places.
            rest, other = a.words - x.words - y.words, b.words - x.words - y.words
            if not rest or not other or overlap(rest, other) >= _RELATED or _are_rivals(rest, other):
                return True
    return False


def _is_swapped(a: Reading, b: Reading) -> bool:
    """As in "X, never Y" and "Y, never X"."""
    won, lost = (a.pro - a.con) & b.con, a.con & (b.pro - b.con)
    rest, other = a.words - won - lost, b.words - won - lost
    return bool(won and lost) and (rest <= other or other <= rest or overlap(rest, other) >= _RELATED)


def _spurns(new: Reading, old: Reading) -> bool:
    """As "fetch for requests, not axios" does "axios for requests"."""
    lost = (new.con - new.pro) & old.pro
    return bool(lost) and lost == new.con and not old.con and old.pro - lost < new.pro and len(new.pro - old.pro) == 1


def _has_other_value(a: Reading, b: Reading) -> bool:
    """The same words, but for a number or one of some rivals."""
    x, y = a.pro, b.pro
    old, new = x - y, y - x
    if _are_rivals(old, new):
        return True
    subject = (x & y) - _numbers(x)
    differ = (
        _numbers(old) and _numbers(new) and not any(_refines(each, _numbers(x | y)) for each in _numbers(old | new))
    )
    return bool(differ and subject) and overlap(x - _numbers(x), y - _numbers(y)) >= 0.75


def _refines(number: str, others: Words) -> bool:
    return any(number.startswith(f"{each}.") for each in others)


def _names_only_the_loser(longer: Reading, shorter: Reading) -> bool:
    """As "Use pnpm, never npm" does beside "Use pnpm"."""
    chosen, spurned = longer.pro, longer.con
    is_alternative = len(spurned) == 1 and any(spurned < group and chosen & group for group in _RIVALS)
    return is_alternative and chosen == shorter.pro and not shorter.con


def _are_rivals(a: Words, b: Words) -> bool:
    return len(a) == len(b) == 1 and a != b and any(a | b <= group for group in _RIVALS)


def numbers(text: str) -> Words:
    return _numbers(read(text).words)


def _numbers(words: Words) -> Words:
    return frozenset(word for word in words if word[0].isdigit())
