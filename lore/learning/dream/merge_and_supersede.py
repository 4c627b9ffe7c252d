"""Merging repeats and superseding what was corrected. Each changed belief meets only its few nearest, never all."""

import sqlite3

from lore.base.language import compare_statements
from lore.base.language.compare_statements import Relation
from lore.base.text import fold, short
from lore.beliefs import candidates
from lore.core.model.beliefs import BY_HISTORY, EVENTS
from lore.core.model.confidence_and_decay import Belief
from lore.core.model.ops import Hold
from lore.core.store import beliefs_in_force, beliefs_query, checkouts, log
from lore.history.search import query
from lore.learning.run_log import Ledger
from lore.review import compare_with_facts

_NEAREST = 8
_POSTINGS = 1500


def settle(ledger: Ledger, belief: Belief, *, heeds_dates: bool = True) -> None:
    """Without `heeds_dates`, a statement is set against a fact even if the fact is the later."""
    if belief.status != "active":
        return
    for other in neighbours(ledger, belief.text, own_scopes(ledger.db, belief.scope), belief):
        # Each step can change either of them.
        if pair := both_active(ledger.db, belief.key, other.key):
            resolve(ledger, *pair, _relation(ledger.db, *pair))
    if (left := beliefs_in_force.get(ledger.db, belief.key)) and left.status == "active":
        _against_facts(ledger, left, heeds_dates)


def meet(ledger: Ledger, keys: tuple[str, str]) -> None:
    """Two that are close in meaning. Opposites are closer still, so that alone makes them no more than `related`."""
    if not (pair := both_active(ledger.db, *keys)):
        return
    one, other = pair
    relation = _relation(ledger.db, one, other)
    if relation in ("same", "corrects"):
        resolve(ledger, one, other, relation)
    elif one.kind not in EVENTS and other.kind not in EVENTS:
        resolve(ledger, one, other, "related")
        ledger.note("alike", one.text, f"It is close in meaning to {short(other.key)}.", one.key)


def both_active(db: sqlite3.Connection, key: str, other_key: str) -> tuple[Belief, Belief] | None:
    """The two as they are now, unless one has been retired."""
    one, other = beliefs_in_force.get(db, key), beliefs_in_force.get(db, other_key)
    return (one, other) if one and other and one.status == other.status == "active" else None


def neighbours(ledger: Ledger, text: str, scopes: list[str], belief: Belief | None = None) -> list[Belief]:
    def admits(other: Belief) -> bool:
        return other.status == "active" and (belief is None or other.key != belief.key)

    rivals = [query.Term(each, f'"{each}"*', ()) for each in sorted(compare_statements.read(text).rivals)]
    terms = [*candidates.terms(text), *rivals]
    found = candidates.find(ledger.db, terms, scopes, admits, _NEAREST, _POSTINGS).beliefs
    on_topic = filter(admits, beliefs_query.on_topic(ledger.db, belief)) if belief and belief.topic else ()
    return list({each.key: each for each in [*found, *on_topic]}.values())


def own_scopes(db: sqlite3.Connection, scope: str) -> list[str]:
    """Under each id that the project has had. What it merely reads through a link is another project's to change."""
    kind, _, project = scope.partition(":")
    return [f"project:{each}" for each in checkouts.aliases(db, project)] if kind == "project" else [scope]


def _relation(db: sqlite3.Connection, one: Belief, other: Belief) -> Relation:
    relation = compare_statements.compare(one.text, other.text)
    if one.stated and other.stated and _were_apart(db, one, other) and _are_one_rule(db, one, other):
        return "same"
    if relation != "same" and (one.kind in EVENTS or other.kind in EVENTS):
        return "distinct"
    return "corrects" if relation != "same" and one.topic and one.topic == other.topic else relation


def _were_apart(db: sqlite3.Connection, one: Belief, other: Belief) -> bool:
    """Return whether they are two cards that no model saw together: from two agents' logins, or from two machines."""
    ops = log.get_all(db, [one.op, other.op])
    if not all(isinstance(op.body, Hold) and op.body.origin.via == BY_HISTORY for op in ops):
        return False
    engines, other_engines = ({engine for engine, _ in beliefs_query.sources(db, belief)} for belief in (one, other))
    return engines.isdisjoint(other_engines) or len({op.frame.by for op in ops}) > 1


def _are_one_rule(db: sqlite3.Connection, one: Belief, other: Belief) -> bool:
    quotes, other_quotes = (
        {fold(cite.quote) for cite in beliefs_query.evidence(db, belief)} for belief in (one, other)
    )
    return compare_with_facts.is_one_rule(one.text, other.text, said_alike=not quotes.isdisjoint(other_quotes))


def resolve(ledger: Ledger, one: Belief, other: Belief, relation: Relation) -> None:
    def recency(belief: Belief) -> tuple[int, int, int]:
        return ledger.last_said(belief), belief.said, belief.number if one.scope == other.scope else 0

    older, newer = sorted([one, other], key=recency)
    if any(0 < a.valid_until <= max(b.valid_from, ledger.last_said(b)) for a, b in ((one, other), (other, one))):
        return  # they are about different times
    if one.successor == other.key or other.successor == one.key:
        return  # someone has parted them
    if relation == "related" and one.stated == other.stated:
        beliefs_query.note_undecided(ledger.db, newer, older)
    elif relation == "same" and (one.stated, one.scope) == (other.stated, other.scope):
        # The same choice on every machine. One that has a proposal, or may get one, must not lose that.
        kept, merged = sorted([one, other], key=lambda each: _claim_to_stay(ledger, each), reverse=True)
        ledger.retire(merged, "merged", f"It says the same as {short(kept.key)}, which has its evidence now.", kept.key)
    elif relation == "same" and one.stated == other.stated and newer.authority >= older.authority:
        ledger.retire(older, "superseded", "It was said again, under the project's new id.", newer.key)
    elif relation == "corrects" and _outranks(ledger, newer, older):
        ledger.retire(older, "superseded", f"Corrected by {short(newer.key)}.", newer.key)
    elif relation == "corrects":
        ledger.link(newer, "contradicts", older.key)


def _outranks(ledger: Ledger, newer: Belief, older: Belief) -> bool:
    is_hearsay = older.stated and ledger.is_headless(newer) and not ledger.is_headless(older)
    return newer.authority >= older.authority and newer.valid_from <= ledger.now and not is_hearsay


def _claim_to_stay(ledger: Ledger, belief: Belief) -> tuple[object, ...]:
    lasting = beliefs_query.version(ledger.db, belief).claim.lasting
    return belief.authority, beliefs_in_force.is_proposed(ledger.db, belief.key), lasting, len(belief.text), belief.key


def _against_facts(ledger: Ledger, belief: Belief, heeds_dates: bool) -> None:
    if any(belief.successor == each.item.key for each in ledger.facts(belief.scope)):
        return
    if fact := ledger.fact_covering(belief.scope, belief.text):
        ledger.retire_as(belief, fact)
    elif belief.kind not in EVENTS and (fact := ledger.fact_corrected_by(belief)):
        if heeds_dates and ledger.last_said(belief) < ledger.said_at(fact):
            ledger.retire(belief, "superseded", f"The fact {short(fact.item.key)} is later.", fact.item.key)
        elif not belief.stated:
            ledger.link(belief, "contradicts", fact.item.key)
