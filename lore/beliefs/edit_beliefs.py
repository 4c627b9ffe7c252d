"""The `lore belief` actions: add, list, search, show, archive and restore, report an outcome, and statistics."""

import sqlite3
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from lore.base import files, sqlite
from lore.base.text import short_id
from lore.beliefs import find_candidates, recall_ranking
from lore.beliefs.graph_walk import Graph, GraphEdge
from lore.core import find_by_name, learning_lock
from lore.core.context import Context
from lore.core.model.beliefs import RULE_KINDS, BeliefDraft
from lore.core.model.confidence_and_decay import StoredBelief
from lore.core.model.facts import clean_and_scrub
from lore.core.model.ops import ZERO_KEY, BeliefStatus, Cite, Hold, Outcome, OutcomeVerdict
from lore.core.scope import AGENT, Scope
from lore.core.store import beliefs_in_force, beliefs_query
from lore.core.store.beliefs_query import BeliefFilter
from lore.core.write import write_beliefs
from lore.core.write.write_beliefs import HoldResult
from lore.core.write.writer import origin_of
from lore.errors import InvalidValue

ENOUGH_OUTCOMES = 100
_CALIBRATION_BINS = 5
MAX_SEARCH_RESULTS = 400


class BeliefDetails(NamedTuple):
    """A belief with its current version, its evidence, its outcomes and its edges."""

    belief: StoredBelief
    version: Hold
    evidence: list[Cite]
    outcomes: list[tuple[int, Outcome]]
    edges: list[GraphEdge]


class CalibrationBin(NamedTuple):
    """The outcomes of the beliefs whose expected rate of success lay between `low` and `high`."""

    low: float
    high: float
    outcomes: int
    expected: float
    observed: float


class BeliefStats(NamedTuple):
    states: Counter[str]
    trusts: Counter[str]  # of the active ones
    kinds: Counter[str]
    outcomes: int
    bins: list[CalibrationBin]
    brier: float | None


class _Trial(NamedTuple):
    expected: float
    observed: int  # 1 if the belief was confirmed, and 0 if it was refuted


def add(ctx: Context, scope: str, draft: BeliefDraft, note: str = "", *, as_stated: bool = False) -> HoldResult:
    """Add a belief. Only a person can state one: from anyone else it is self-reported, whatever source they name."""
    learning_lock.require_beliefs(ctx)
    stated = as_stated and ctx.actor.role == "person"
    if draft.kind in RULE_KINDS and not stated:
        hint = "Propose it as a fact with `lore memory add`, and the person decides."
        raise InvalidValue(f"A {draft.kind} can come only from the person.", hint=hint)
    claim = draft.to_claim(stated=stated)
    author = origin_of(ctx.actor)
    cite = Cite(
        belief=ZERO_KEY,
        trust="user" if stated else "agent",
        at=ctx.clock(),
        quote=clean_and_scrub(note, "Evidence"),
        speaker=author.actor,
        engine=author.engine,
        session=author.session,
    )
    journal = ctx.store.journal()
    with journal.transaction():
        group = ctx.scopes.resolve_group(scope)
        return write_beliefs.hold(journal, group.scopes[0], claim, [cite], ctx.actor)


def find(ctx: Context, identifier: str) -> StoredBelief:
    """Return the one belief that the caller may read and whose id starts with `identifier`."""
    matching = beliefs_query.by_key_prefix(ctx.store.db(), find_by_name.parse_id_prefix(identifier))
    readable = [belief for belief in matching if ctx.actor.grant.includes(belief.scope)]
    what = f"belief has the id {identifier}"
    hint = "`lore belief list --all` shows the ids."
    return find_by_name.require_one(readable, what, lambda belief: (belief.key, belief.text), hint=hint)


def readable_scopes(ctx: Context, *, everywhere: bool, scope: str | None = None) -> list[str]:
    """Return the scopes whose beliefs the caller may read. `scope` narrows them to one kind, or to one agent's."""
    names_one_agent = scope != AGENT and Scope(scope or "").kind == AGENT
    if scope and names_one_agent:
        return ctx.scopes.resolve_group(scope).scopes
    names = beliefs_query.scopes(ctx.store.db()) if everywhere else ctx.scopes.belief_scopes()
    if scope is not None:
        names = [name for name in names if Scope(name).kind == scope]
    return [name for name in names if ctx.actor.grant.includes(name)]


def list_latest(
    ctx: Context, scopes: list[str], belief_filter: BeliefFilter, limit: int, offset: int = 0
) -> list[StoredBelief]:
    return beliefs_query.list_beliefs(ctx.store.db(), scopes, belief_filter, ctx.clock(), limit, offset)


def page(
    ctx: Context, text: str, belief_filter: BeliefFilter, limit: int, offset: int = 0, *, everywhere: bool = False
) -> list[StoredBelief]:
    """Return a page of the beliefs that match the text best, or of the latest if there is no text."""
    scopes = readable_scopes(ctx, everywhere=everywhere)
    if not text.strip():
        return list_latest(ctx, scopes, belief_filter, limit, offset)
    query = clean_and_scrub(text, "A query", 10_000)
    end = min(offset + limit, MAX_SEARCH_RESULTS)
    matches = search(ctx, query, scopes, belief_filter, end)
    return [match.candidate.belief for match in matches[offset:] if match.candidate.belief]


def search(
    ctx: Context, text: str, scopes: list[str], belief_filter: BeliefFilter, limit: int
) -> list[recall_ranking.ScoredCandidate]:
    """Return the beliefs in these scopes that match the text, the best first. It follows no links."""
    now = ctx.clock()

    def admits(belief: StoredBelief) -> bool:
        return belief_filter.matches(belief, now)

    terms = find_candidates.search_terms(text)
    request = recall_ranking.RankingRequest(
        terms, scopes, admits, now, hops=0, limit=max(limit, 30), stop_words=find_candidates.stop_words(text)
    )
    db = ctx.store.db()
    with sqlite.transaction(db, write=False):
        return recall_ranking.rank(db, request, Graph(db, scopes, admits, {}))[:limit]


def details(ctx: Context, identifier: str) -> BeliefDetails:
    belief = find(ctx, identifier)
    db = ctx.store.db()
    graph = Graph(db, list({belief.scope, *ctx.scopes.belief_scopes()}), lambda _: True, {})
    return BeliefDetails(
        belief=belief,
        version=beliefs_query.current_version(db, belief),
        evidence=beliefs_query.evidence(db, belief),
        outcomes=beliefs_query.outcomes(db, belief),
        edges=graph.edges(belief.key),
    )


def set_status(ctx: Context, identifier: str, status: BeliefStatus, reason: str = "") -> tuple[StoredBelief, bool]:
    """Set a belief's status, and return it with whether it changed. Restoring a dormant one restarts its decay."""
    find(ctx, identifier)  # so that a wrong id fails before the store is opened for writing
    journal = ctx.store.journal()
    with journal.transaction():
        belief = find(ctx, identifier)
        if belief.state(ctx.clock()) == status:
            return belief, False
        if status == "active" and belief.status == "active" and belief.state(ctx.clock()) != "dormant":
            raise InvalidValue(f"{short_id(belief.key)} is outside its dates.", hint="Add it again in other words.")
        # A restored belief still names what it was parted from, so that the dreamer does not do the same again.
        successor = belief.successor if status == "active" else ""
        changed = write_beliefs.set_status(journal, belief, status, ctx.actor, successor=successor, reason=reason)
        return changed, True


def report_outcome(ctx: Context, identifier: str, verdict: OutcomeVerdict, note: str) -> tuple[StoredBelief, bool]:
    """Record how a belief turned out. Return the belief as it is now, and whether the outcome is new."""
    key = find(ctx, identifier).key
    journal = ctx.store.journal()
    with journal.transaction():
        belief = beliefs_in_force.get_after_merges(journal.db, key) or find(ctx, key)
        is_new = write_beliefs.report_outcome(journal, belief, verdict, note, ctx.actor)
    return find(ctx, belief.key), is_new


def note_use(ctx: Context, used: Iterable[StoredBelief]) -> None:
    """Record that these beliefs were used. That only delays decay, so it is not worth a wait or a failure."""
    keys = [belief.key for belief in used if belief.state(ctx.clock()) == "active"]
    if not keys:
        return
    db = ctx.store.db()
    db.execute("PRAGMA busy_timeout = 100")
    with suppress(sqlite3.OperationalError), sqlite.transaction(db):
        beliefs_query.record_uses(db, keys, ctx.clock())
    db.execute(f"PRAGMA busy_timeout = {files.LOCK_TIMEOUT * 1000:.0f}")


def stats(ctx: Context, scopes: list[str]) -> BeliefStats:
    """Count the beliefs, and set what was expected of each, before any outcome, against its outcomes."""
    states: Counter[str] = Counter()
    trusts: Counter[str] = Counter()
    kinds: Counter[str] = Counter()
    for state, trust, kind, count in beliefs_query.count_by_state(ctx.store.db(), scopes, ctx.clock()):
        states[state] += count
        if state == "active":
            trusts[trust] += count
            kinds[kind] += count
    trials = []
    for belief in beliefs_query.with_outcomes(ctx.store.db(), scopes):
        trials += [_Trial(belief.expected, 1)] * belief.confirmed
        trials += [_Trial(belief.expected, 0)] * belief.refuted
    return BeliefStats(states, trusts, kinds, len(trials), _calibration_bins(trials), _brier_score(trials))


def _calibration_bins(trials: list[_Trial]) -> list[CalibrationBin]:
    bins = []
    for number in range(_CALIBRATION_BINS):
        inside = [trial for trial in trials if _bin_number(trial.expected) == number]
        if not inside:
            continue
        expected = sum(trial.expected for trial in inside) / len(inside)
        observed = sum(trial.observed for trial in inside) / len(inside)
        low = number / _CALIBRATION_BINS
        high = (number + 1) / _CALIBRATION_BINS
        bins.append(CalibrationBin(low, high, len(inside), expected, observed))
    return bins


def _bin_number(expected: float) -> int:
    return min(int(round(expected * _CALIBRATION_BINS, 6)), _CALIBRATION_BINS - 1)


def _brier_score(trials: list[_Trial]) -> float | None:
    if not trials:
        return None
    return sum((trial.expected - trial.observed) ** 2 for trial in trials) / len(trials)
