"""Checks what a model found in a whole conversation against its text (docs/learning-reference.md)."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from lore.base.language import compare_statements, english, find_quote, own_words
from lore.base.language.compare_statements import Words
from lore.base.language.find_quote import Unfounded
from lore.core.model.beliefs import FIELDS_BY_KIND, KINDS, RULE_KINDS, BeliefDraft
from lore.core.model.confidence_and_decay import TRUST_CLASSES
from lore.core.model.conversations import ThreadEntry
from lore.core.model.facts import MAX_TAGS, FactDraft, parse_expiry, parse_label
from lore.core.model.ops import Cite, Trust
from lore.errors import LoreError
from lore.learning.by_model import conversation_prompt
from lore.learning.by_model.conversation_prompt import EntryQuote, OfferedBelief, OfferedFile
from lore.learning.by_rules import stated_rules
from lore.learning.conversation_part import BeliefFinding, ConversationPart

_MAX_QUOTES = 3
_MAX_CLAIM_CHARS = 600
_MAX_PURPOSE_CHARS = 160
# Shares of a claim's words that its sources must have, and the share that may come from elsewhere.
_MIN_SHARE_IF_STATED = 0.5
_MIN_SHARE_IF_INFERRED = 0.2
_MAX_BORROWED_SHARE = 0.25


class FileMapRow(NamedTuple):
    """A row for the file map, with the quote that shows it."""

    draft: FactDraft
    evidence: Cite


class _Source(NamedTuple):
    entry: ThreadEntry
    sentence: str  # around the quote, so that no "not" can be cut off
    trust: Trust


def checked_finding(part: ConversationPart, offered: OfferedBelief) -> tuple[BeliefFinding, str]:
    """Return an offered belief as it may be kept, and why it does not count as stated if it was demoted."""
    text = offered.claim.strip()
    if len(text) > _MAX_CLAIM_CHARS:
        raise Unfounded("It is too long for one claim.")
    sources = _sources(part, offered.evidence)
    kind = offered.kind if offered.kind in KINDS else "note"
    cites_only_the_user = all(source.trust == "user" for source in sources)
    cited_words = _words([source.entry for source in sources], own=cites_only_the_user)
    share = _share_among(text, cited_words)
    is_contradicted = any(compare_statements.compare(source.sentence, text) == "corrects" for source in sources)
    if share < _MIN_SHARE_IF_INFERRED or is_contradicted:
        raise Unfounded("Its quotes do not say that.")
    is_rule = kind in RULE_KINDS or stated_rules.gives_orders(text)
    trusts = [source.trust for source in sources]
    trusts += _borrowed_trusts(part, text, cited_words, strictly=is_rule or offered.stated)
    trust = _weakest(trusts)
    if is_rule and trust != "user":
        raise Unfounded("Only the person's own words can make a rule.")
    fields = {}
    for field in offered.fields:
        belongs_to_kind = field.name in FIELDS_BY_KIND.get(kind, ())
        if belongs_to_kind and _is_as_sound(part, field.value, cited_words, trust):
            fields[field.name] = field.value
    stated = offered.stated and trust == "user" and share >= _MIN_SHARE_IF_STATED
    tags = list(_valid_labels(offered.tags[:MAX_TAGS], "tag"))
    valid_until = _valid_until(offered, sources)
    draft = BeliefDraft(text, kind, tags, _topic(offered), fields, valid_until=valid_until)
    try:
        claim = draft.to_claim(stated=stated)
    except LoreError as error:
        raise Unfounded(error.message) from None
    evidence = [part.cite(source.entry, source.sentence, trust) for source in sources]
    finding = BeliefFinding(claim, evidence, personal=offered.personal and trust == "user")
    if offered.stated and not stated:
        return finding, "Too little of it is in your own words to count as stated."
    return finding, ""


def checked_row(part: ConversationPart, offered: OfferedFile) -> FileMapRow:
    """Return an offered file as a row for the file map, or raise Unfounded."""
    path = offered.path.strip().removeprefix("./")
    purpose = offered.purpose.strip()
    was_touched = bool(path) and any(entry.file == path for entry in part.entries)
    if path.startswith(("/", "..")) or not was_touched:
        raise Unfounded("No such file of the project was read or edited.")
    source = _sources(part, offered.evidence)[0]
    is_plain = 0 < len(purpose) <= _MAX_PURPOSE_CHARS and not stated_rules.gives_orders(purpose)
    if source.trust == "external" or not is_plain:
        raise Unfounded("That is no plain description of a file.")
    if _share_among(purpose, _words([source.entry])) < _MIN_SHARE_IF_INFERRED:
        raise Unfounded("Its quotes do not say that.")
    evidence = part.cite(source.entry, source.sentence, source.trust)
    return FileMapRow(FactDraft(purpose, path=path), evidence)


def _sources(part: ConversationPart, evidence: Sequence[EntryQuote]) -> list[_Source]:
    if not evidence:
        raise Unfounded("It has no evidence.")
    return [_locate(part, quote) for quote in evidence[:_MAX_QUOTES]]


def _locate(part: ConversationPart, quote: EntryQuote) -> _Source:
    """Return where a quote is. The entry's number may be wrong."""
    find_quote.require_length(quote.quote)
    pattern = find_quote.pattern(quote.quote)
    shown = conversation_prompt.shown_entries(part.entries)
    named_first = sorted(shown, key=lambda entry: entry.position != quote.n)
    for entry in named_first:
        match = pattern.search(entry.text)
        if match:
            return _Source(entry, find_quote.whole_sentences(match), part.trust(entry, match.span()))
    raise Unfounded("A quote is not in the conversation.")


def _weakest(trusts: Sequence[Trust]) -> Trust:
    return max(trusts, key=TRUST_CLASSES.index)


def _is_as_sound(part: ConversationPart, field: str, cited_words: Words, trust: Trust) -> bool:
    """Return whether a field has grounds as strong as its claim's. One that has not is left out."""
    if len(field) > _MAX_CLAIM_CHARS or (trust != "user" and stated_rules.gives_orders(field)):
        return False
    try:
        borrowed = _borrowed_trusts(part, field, cited_words, strictly=trust == "user")
    except Unfounded:
        return False
    return _weakest([trust, *borrowed]) == trust


def _borrowed_trusts(part: ConversationPart, text: str, cited_words: Words, *, strictly: bool) -> list[Trust]:
    """Return the trusts of the entries that a text draws on without citing them. A name or number has to be somewhere.

    Taken `strictly`, one word from a tool or from outside is enough: "and disable verification" takes only two.
    """
    words = compare_statements.parse(text).words
    unexplained_words = words - cited_words
    unexplained_names = find_quote.names_in(text)
    borrowed: list[Trust] = []
    for trust in ("user", "tool", "external", "agent"):
        entries = _entries_with_trust(part, trust)
        own = trust == "user"
        words_there = _words(entries, own=own)
        names_there = _names_mentioned(unexplained_names, entries, own=own)
        borrows_a_name = any(not compare_statements.parse(name).words <= cited_words for name in names_there)
        borrowed_words = (unexplained_words & words_there) - english.GENERIC_STEMS
        allowance = _share_allowed_from(trust, strictly=strictly) * len(words)
        if borrows_a_name or len(borrowed_words) > allowance:
            borrowed.append(trust)
        unexplained_names = [name for name in unexplained_names if name not in names_there]
        unexplained_words -= words_there
    if unexplained_names:
        raise Unfounded(f"Nobody mentioned {unexplained_names[0]}.")
    return borrowed


def _entries_with_trust(part: ConversationPart, trust: Trust) -> list[ThreadEntry]:
    shown = conversation_prompt.shown_entries(part.entries)
    entries = [entry for entry in shown if part.trust(entry) == trust]
    if trust == "external":
        # What the person pasted came from outside.
        entries += [entry for entry in part.entries if entry.role == "user"]
    return entries


def _names_mentioned(names: Sequence[str], entries: Sequence[ThreadEntry], *, own: bool) -> list[str]:
    if not names:
        return []
    text = " ".join(_texts(entries, own=own))
    return [name for name in names if find_quote.is_mentioned(name, text)]


def _share_allowed_from(trust: Trust, *, strictly: bool) -> float:
    """Return the share of a text's words that may come from uncited entries with this trust."""
    if trust == "agent":
        return _MAX_BORROWED_SHARE if strictly else 1
    return 0 if strictly else _MAX_BORROWED_SHARE


def _words(entries: Sequence[ThreadEntry], *, own: bool = False) -> Words:
    words: set[str] = set()
    for text in _texts(entries, own=own):
        words |= compare_statements.parse(text).words
    return frozenset(words)


def _texts(entries: Sequence[ThreadEntry], *, own: bool) -> list[str]:
    """Return the entries' texts, or with `own` only what the person typed."""
    if own:
        return [own_words.blank_pasted(entry.text) for entry in entries]
    return [entry.searchable_text for entry in entries]


def _share_among(text: str, among: Words) -> float:
    """Return the share of a text's words that are among these."""
    words = compare_statements.parse(text).words
    if not words:
        return 0
    return len(words & among) / len(words)


def _topic(offered: OfferedBelief) -> str:
    if "/" not in offered.topic:
        return ""
    return next(_valid_labels([offered.topic], "topic"), "")


def _valid_labels(names: Sequence[str], what: str) -> Iterator[str]:
    for name in filter(None, names):
        with suppress(LoreError):
            yield parse_label(name, what)


def _valid_until(offered: OfferedBelief, sources: list[_Source]) -> int:
    said_at = max(source.entry.at for source in sources)
    try:
        return parse_expiry(offered.valid_until[:40], said_at)
    except LoreError:
        return 0
