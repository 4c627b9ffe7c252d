"""Merges repeated beliefs and supersedes corrected ones. A changed belief is compared with its few nearest only."""

import sqlite3

from lore.base.language import compare_statements
from lore.base.language.compare_statements import Relation
from lore.base.text import comparison_key, short_id
from lore.beliefs import find_candidates
from lore.core.model.beliefs import BY_HISTORY, EVENT_KINDS
from lore.core.model.confidence_and_decay import StoredBelief
from lore.core.model.ops import Hold
from lore.core.scope import PROJECT, Scope
from lore.core.store import beliefs_in_force, beliefs_query, checkouts, log
from lore.history.search import query_terms
from lore.learning.learning_run import LearningRun
from lore.review import compare_with_facts

_MAX_NEAREST = 8
_MAX_POSTINGS = 1500


def settle(run: LearningRun, belief: StoredBelief, *, heeds_dates: bool = True) -> None:
    """Compare a changed belief with its nearest and with the facts, and merge, supersede or link as that shows.

    Without `heeds_dates`, a statement is set against a fact even if the fact is the later.
    """
    if belief.status != "active":
        return
    for other in nearest_beliefs(run, belief.text, own_scopes(run.db, belief.scope), belief):
        # Each step can change either of them.
        pair = both_active(run.db, belief.key, other.key)
        if pair:
            resolve(run, *pair, _relation(run.db, *pair))
    current = beliefs_in_force.get(run.db, belief.key)
    if current and current.status == "active":
        _settle_against_facts(run, current, heeds_dates=heeds_dates)


def resolve_similar(run: LearningRun, keys: tuple[str, str]) -> None:
    """Resolve two beliefs that are close in meaning. Opposites are closer still, so that only makes them `related`."""
    pair = both_active(run.db, *keys)
    if not pair:
        return
    first, second = pair
    relation = _relation(run.db, first, second)
    if relation in ("same", "corrects"):
        resolve(run, first, second, relation)
    elif first.kind not in EVENT_KINDS and second.kind not in EVENT_KINDS:
        resolve(run, first, second, "related")
        run.note("alike", first.text, f"It is close in meaning to {short_id(second.key)}.", first.key)


def both_active(db: sqlite3.Connection, first_key: str, second_key: str) -> tuple[StoredBelief, StoredBelief] | None:
    """Return two beliefs as they are now, unless one has been retired."""
    first = beliefs_in_force.get(db, first_key)
    second = beliefs_in_force.get(db, second_key)
    if first and second and first.status == second.status == "active":
        return first, second
    return None


def nearest_beliefs(
    run: LearningRun, text: str, scopes: list[str], belief: StoredBelief | None = None
) -> list[StoredBelief]:
    """Return the active beliefs that are nearest to a text. If it is a belief's, add the others on its topic."""

    def admits(other: StoredBelief) -> bool:
        return other.status == "active" and (belief is None or other.key != belief.key)

    rivals = sorted(compare_statements.parse(text).rivals)
    rival_terms = [query_terms.Term(word, f'"{word}"*', ()) for word in rivals]
    terms = [*find_candidates.search_terms(text), *rival_terms]
    nearest = find_candidates.shortlist(run.db, terms, scopes, admits, _MAX_NEAREST, _MAX_POSTINGS).beliefs
    if belief and belief.topic:
        nearest += filter(admits, beliefs_query.on_topic(run.db, belief))
    by_key = {other.key: other for other in nearest}
    return list(by_key.values())


def own_scopes(db: sqlite3.Connection, scope: str) -> list[str]:
    """Return a scope under each id that its project has had. What it reads through a link is another's to change."""
    if Scope(scope).kind != PROJECT:
        return [scope]
    return [Scope.of_project(alias) for alias in checkouts.aliases(db, Scope(scope).project)]


def resolve(run: LearningRun, first: StoredBelief, second: StoredBelief, relation: Relation) -> None:
    """Act on how two active beliefs relate: merge them, supersede one, link them, or leave the pair to a model."""
    if _ends_before(run, first, second) or _ends_before(run, second, first):
        return  # they are about different times
    if first.successor == second.key or second.successor == first.key:
        return  # someone has parted them
    share_scope = first.scope == second.scope
    equally_stated = first.stated == second.stated

    def recency(belief: StoredBelief) -> tuple[int, int, int]:
        return run.last_said(belief), belief.said, belief.number if share_scope else 0

    older, newer = sorted([first, second], key=recency)
    if relation == "related" and equally_stated:
        beliefs_query.record_undecided(run.db, newer, older)
    elif relation == "same" and equally_stated and share_scope:
        kept, merged = sorted([first, second], key=lambda belief: _survival_rank(run, belief), reverse=True)
        run.merge(merged, into=kept)
    elif relation == "same" and equally_stated and newer.authority >= older.authority:
        run.retire(older, "superseded", "It was said again, under the project's new id.", newer.key)
    elif relation == "corrects" and _outranks(run, newer, older):
        run.retire(older, "superseded", f"Corrected by {short_id(newer.key)}.", newer.key)
    elif relation == "corrects":
        run.link(newer, "contradicts", older.key)


def _relation(db: sqlite3.Connection, first: StoredBelief, second: StoredBelief) -> Relation:
    relation = compare_statements.compare(first.text, second.text)
    if relation == "same":
        return "same"
    both_stated = first.stated and second.stated
    if both_stated and _were_made_apart(db, first, second) and _are_one_rule(db, first, second):
        return "same"
    if first.kind in EVENT_KINDS or second.kind in EVENT_KINDS:
        return "distinct"
    if first.topic and first.topic == second.topic:
        return "corrects"
    return relation


def _were_made_apart(db: sqlite3.Connection, first: StoredBelief, second: StoredBelief) -> bool:
    """Return whether they are two cards that no model saw together: from two agents' logins, or from two machines."""
    ops = log.get_all(db, [first.op, second.op])
    if not all(isinstance(op.body, Hold) and op.body.origin.via == BY_HISTORY for op in ops):
        return False
    machines = {op.frame.by for op in ops}
    return len(machines) > 1 or _engines_of(db, first).isdisjoint(_engines_of(db, second))


def _engines_of(db: sqlite3.Connection, belief: StoredBelief) -> set[str]:
    return {engine for engine, _ in beliefs_query.sources(db, belief)}


def _are_one_rule(db: sqlite3.Connection, first: StoredBelief, second: StoredBelief) -> bool:
    shared_quotes = _folded_quotes(db, first) & _folded_quotes(db, second)
    return compare_with_facts.is_one_rule(first.text, second.text, said_alike=bool(shared_quotes))


def _folded_quotes(db: sqlite3.Connection, belief: StoredBelief) -> set[str]:
    return {comparison_key(cite.quote) for cite in beliefs_query.evidence(db, belief)}


def _ends_before(run: LearningRun, belief: StoredBelief, other: StoredBelief) -> bool:
    """Return whether a belief's last date comes before the other's first, or before the other was last said."""
    return 0 < belief.valid_until <= max(other.valid_from, run.last_said(other))


def _outranks(run: LearningRun, newer: StoredBelief, older: StoredBelief) -> bool:
    is_hearsay = older.stated and run.is_headless(newer) and not run.is_headless(older)
    return newer.authority >= older.authority and newer.valid_from <= run.now and not is_hearsay


def _survival_rank(run: LearningRun, belief: StoredBelief) -> tuple[object, ...]:
    """Return what decides, alike on every machine, which of two merged beliefs stays.

    One that has a proposal, or may get one, must not lose that.
    """
    is_proposed = beliefs_in_force.is_proposed(run.db, belief.key)
    is_lasting = beliefs_query.current_version(run.db, belief).claim.lasting
    return belief.authority, is_proposed, is_lasting, len(belief.text), belief.key


def _settle_against_facts(run: LearningRun, belief: StoredBelief, *, heeds_dates: bool) -> None:
    if any(belief.successor == fact.item.key for fact in run.facts(belief.scope)):
        return  # someone has parted it from that fact
    covering = run.fact_covering(belief.scope, belief.text)
    if covering:
        run.retire_as_fact(belief, covering)
        return
    if belief.kind in EVENT_KINDS:
        return
    corrected = run.fact_corrected_by(belief)
    if not corrected:
        return
    if heeds_dates and run.last_said(belief) < run.fact_last_said(corrected):
        key = corrected.item.key
        run.retire(belief, "superseded", f"The fact {short_id(key)} is later.", key)
    elif not belief.stated:
        run.link(belief, "contradicts", corrected.item.key)
