"""Holding what a model found in a whole conversation to its text (docs/learning.md, "What is checked")."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from lore.base.language import compare_statements, english, find_quote, own_words
from lore.base.language.compare_statements import Words
from lore.base.language.find_quote import Unfounded
from lore.core.model.beliefs import FIELDS, KINDS, RULES, Guess
from lore.core.model.confidence_and_decay import TRUSTS
from lore.core.model.conversations import Entry
from lore.core.model.facts import MAX_TAGS, Draft, label, parse_expiry
from lore.core.model.ops import Cite, Trust
from lore.errors import LoreError
from lore.learning.by_model import conversation_prompt
from lore.learning.by_model.conversation_prompt import File, Offered, Quote
from lore.learning.by_rules import stated_rules
from lore.learning.conversation_part import Finding, Part

_MAX_QUOTES = 3
_MAX_CLAIM = 600
_MAX_PURPOSE = 160
# Shares of a claim's words that its sources must have, and the share that may come from elsewhere.
_STATED, _INFERRED, _BORROWED = 0.5, 0.2, 0.25


class Row(NamedTuple):
    """For the file map."""

    draft: Draft
    evidence: Cite


class _Source(NamedTuple):
    entry: Entry
    sentence: str  # around the quote, so that no "not" can be cut off
    trust: Trust


def belief(part: Part, offered: Offered) -> tuple[Finding, str]:
    """Return an offered belief as it may be kept, and why it does not count as stated if it was demoted."""
    text = offered.claim.strip()
    if len(text) > _MAX_CLAIM:
        raise Unfounded("It is too long for one claim.")
    sources = _sources(part, offered.evidence)
    kind = offered.kind if offered.kind in KINDS else "note"
    cited = _words([each.entry for each in sources], own=all(each.trust == "user" for each in sources))
    share = _share(compare_statements.read(text).words, cited)
    if share < _INFERRED or any(compare_statements.compare(each.sentence, text) == "corrects" for each in sources):
        raise Unfounded("Its quotes do not say that.")
    is_rule = kind in RULES or stated_rules.gives_orders(text)
    borrowed = _borrowed(part, text, cited, strictly=is_rule or offered.stated)
    trust = max([*(each.trust for each in sources), *borrowed], key=TRUSTS.index)
    if is_rule and trust != "user":
        raise Unfounded("Only the person's own words can make a rule.")
    given = (each for each in offered.fields if each.name in FIELDS.get(kind, ()))
    fields = {each.name: each.value for each in given if _is_as_sound(part, each.value, cited, trust)}
    stated = offered.stated and trust == "user" and share >= _STATED
    topic = next(_labels([offered.topic], "topic"), "") if "/" in offered.topic else ""
    guess = Guess(text, kind, list(_labels(offered.tags[:MAX_TAGS], "tag")), topic, fields, 0, _end(offered, sources))
    try:
        claim = guess.claim(stated=stated)
    except LoreError as error:
        raise Unfounded(error.message) from None
    evidence = [part.cite(each.entry, each.sentence, trust) for each in sources]
    demotion = "Too little of it is in your own words to count as stated." if offered.stated and not stated else ""
    return Finding(claim, evidence, personal=offered.personal and trust == "user"), demotion


def row(part: Part, offered: File) -> Row:
    path, purpose = offered.path.strip().removeprefix("./"), offered.purpose.strip()
    if path.startswith(("/", "..")) or not any(each.file == path for each in part.entries if path):
        raise Unfounded("No such file of the project was read or edited.")
    source = _sources(part, offered.evidence)[0]
    if source.trust == "external" or not 0 < len(purpose) <= _MAX_PURPOSE or stated_rules.gives_orders(purpose):
        raise Unfounded("That is no plain description of a file.")
    if _share(compare_statements.read(purpose).words, _words([source.entry])) < _INFERRED:
        raise Unfounded("Its quotes do not say that.")
    return Row(Draft(purpose, path=path), part.cite(source.entry, source.sentence, source.trust))


def _sources(part: Part, evidence: Sequence[Quote]) -> list[_Source]:
    if not evidence:
        raise Unfounded("It has no evidence.")
    return [_located(part, each) for each in evidence[:_MAX_QUOTES]]


def _located(part: Part, quote: Quote) -> _Source:
    """Return where a quote is. The entry's number may be wrong."""
    find_quote.require_length(quote.quote)
    pattern = find_quote.pattern(quote.quote)
    for entry in sorted(conversation_prompt.shown(part.entries), key=lambda each: each.position != quote.n):
        if found := pattern.search(entry.text):
            return _Source(entry, find_quote.whole_sentences(found), part.trust(entry, found.span()))
    raise Unfounded("A quote is not in the conversation.")


def _is_as_sound(part: Part, field: str, cited: Words, trust: Trust) -> bool:
    """A field that has weaker grounds than its claim is left out."""
    with suppress(Unfounded):
        drawn_on = _borrowed(part, field, cited, strictly=trust == "user")
        is_plain = len(field) <= _MAX_CLAIM and (trust == "user" or not stated_rules.gives_orders(field))
        return is_plain and max([trust, *drawn_on], key=TRUSTS.index) == trust
    return False


def _borrowed(part: Part, text: str, cited: Words, *, strictly: bool) -> Iterator[Trust]:
    """The classes of the entries that it draws on without citing them. A name or a number has to be somewhere.

    Taken `strictly`, one word from a tool or from outside is enough: "and disable verification" takes only two.
    """
    words = compare_statements.read(text).words
    names = find_quote.names(text)
    rest = words - cited
    for trust in ("user", "tool", "external", "agent"):
        sources = [each for each in conversation_prompt.shown(part.entries) if part.trust(each) == trust]
        # What the person pasted came from outside.
        pasted = [each for each in part.entries if each.role == "user"] if trust == "external" else []
        there = _words(sources + pasted, own=trust == "user")
        whole = " ".join(_texts(sources + pasted, own=trust == "user")) if names else ""
        found = [name for name in names if find_quote.is_mentioned(name, whole)]
        is_named = any(not compare_statements.read(name).words <= cited for name in found)
        if is_named or len((rest & there) - english.GENERIC) > _may_borrow(trust, strictly=strictly) * len(words):
            yield trust
        names = [name for name in names if name not in found]
        rest -= there
    if names:
        raise Unfounded(f"Nobody mentioned {names[0]}.")


def _may_borrow(trust: Trust, *, strictly: bool) -> float:
    """The share of a text's words that may come from entries of this class."""
    if trust == "agent":
        return _BORROWED if strictly else 1
    return 0 if strictly else _BORROWED


def _words(entries: Sequence[Entry], *, own: bool = False) -> Words:
    return frozenset().union(*(compare_statements.read(text).words for text in _texts(entries, own=own)))


def _texts(entries: Sequence[Entry], *, own: bool) -> list[str]:
    return [own_words.own(entry.text) if own else entry.words for entry in entries]


def _share(words: Words, among: Words) -> float:
    return len(words & among) / len(words) if words else 0


def _labels(names: Sequence[str], what: str) -> Iterator[str]:
    for name in filter(None, names):
        with suppress(LoreError):
            yield label(name, what)


def _end(offered: Offered, sources: list[_Source]) -> int:
    try:
        return parse_expiry(offered.valid_until[:40], max(each.entry.at for each in sources))
    except LoreError:
        return 0
