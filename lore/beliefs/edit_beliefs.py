"""Beliefs by hand: add, list, read, put away and bring back, and say how they turned out."""

import sqlite3
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from lore.base import files, sqlite
from lore.base.text import short
from lore.beliefs import candidates, ranking
from lore.beliefs.graph_walk import Edge, Graph
from lore.core import find_by_name, learning_lock
from lore.core.context import Context
from lore.core.gate import AGENT
from lore.core.model.beliefs import RULES, Guess
from lore.core.model.confidence_and_decay import Belief
from lore.core.model.facts import safe
from lore.core.model.ops import ZERO_KEY, Cite, Hold, Outcome, Status, Verdict
from lore.core.store import beliefs_in_force, beliefs_query
from lore.core.store.beliefs_query import Choice
from lore.core.write import write_beliefs
from lore.core.write.write_beliefs import Held
from lore.core.write.writer import origin
from lore.errors import InvalidValue

ENOUGH_OUTCOMES = 100
_BINS = 5
_MOST_FOUND = 400


class Dossier(NamedTuple):
    belief: Belief
    version: Hold
    evidence: list[Cite]
    outcomes: list[tuple[int, Outcome]]
    edges: list[Edge]


class Bin(NamedTuple):
    low: float
    high: float
    outcomes: int
    expected: float
    observed: float


class Stats(NamedTuple):
    states: Counter[str]
    trusts: Counter[str]  # of the active ones
    kinds: Counter[str]
    outcomes: int
    bins: list[Bin]
    brier: float | None


def add(ctx: Context, scope: str, guess: Guess, note: str = "", *, as_stated: bool = False) -> Held:
    """Only a person can state something. From anyone else it is self-reported, whatever they say of its source."""
    learning_lock.require_beliefs(ctx)
    stated = as_stated and ctx.actor.role == "person"
    if guess.kind in RULES and not stated:
        hint = "Propose it as a fact with `lore memory add`, and the person decides."
        raise InvalidValue(f"A {guess.kind} can come only from the person.", hint=hint)
    claim, by = guess.claim(stated=stated), origin(ctx.actor)
    cite = Cite(
        ZERO_KEY, "user" if stated else "agent", ctx.clock(), safe(note, "Evidence"), by.actor, by.engine, by.session
    )
    with (journal := ctx.store.journal()).transaction():
        return write_beliefs.hold(journal, ctx.scopes.space(scope).scopes[0], claim, [cite], ctx.actor)


def find(ctx: Context, identifier: str) -> Belief:
    found = [
        each
        for each in beliefs_query.by_key(ctx.store.db(), find_by_name.id_prefix(identifier))
        if ctx.actor.grant.admits(each.scope)
    ]
    hint = "`lore belief list --all` shows the ids."
    return find_by_name.only(found, f"belief has the id {identifier}", lambda each: (each.key, each.text), hint=hint)


def scopes(ctx: Context, *, everywhere: bool, scope: str | None = None) -> list[str]:
    if scope and scope.startswith(AGENT):
        return ctx.scopes.space(scope).scopes
    found = beliefs_query.scopes(ctx.store.db()) if everywhere else ctx.scopes.belief_scopes()
    return [each for each in found if scope in (None, each.partition(":")[0]) and ctx.actor.grant.admits(each)]


def listed(ctx: Context, where: list[str], choice: Choice, limit: int, offset: int = 0) -> list[Belief]:
    return beliefs_query.listed(ctx.store.db(), where, choice, ctx.clock(), limit, offset)


def page(
    ctx: Context, text: str, choice: Choice, limit: int, offset: int = 0, *, everywhere: bool = False
) -> list[Belief]:
    """The best for the text, or with none the latest."""
    where = scopes(ctx, everywhere=everywhere)
    if not text.strip():
        return listed(ctx, where, choice, limit, offset)
    found = search(ctx, safe(text, "A query", 10_000), where, choice, min(offset + limit, _MOST_FOUND))
    return [belief for each in found[offset:] if (belief := each.candidate.belief)]


def search(ctx: Context, text: str, where: list[str], choice: Choice, limit: int) -> list[ranking.Recalled]:
    now = ctx.clock()

    def admits(belief: Belief) -> bool:
        return choice.admits(belief, now)

    request = ranking.Request(candidates.terms(text), where, admits, now, hops=0, limit=max(limit, 30))
    with sqlite.transaction(ctx.store.db(), write=False):
        return ranking.recall(ctx.store.db(), request, Graph(ctx.store.db(), where, admits, {}))[:limit]


def show(ctx: Context, identifier: str) -> Dossier:
    belief, db = find(ctx, identifier), ctx.store.db()
    graph = Graph(db, list({belief.scope, *ctx.scopes.belief_scopes()}), lambda _: True, {})
    found = beliefs_query.version(db, belief), beliefs_query.evidence(db, belief), beliefs_query.outcomes(db, belief)
    return Dossier(belief, *found, graph.edges(belief.key))


def change(ctx: Context, identifier: str, status: Status, reason: str = "") -> tuple[Belief, bool]:
    """The belief as it is now, and whether it changed. Restoring a dormant one starts its decay afresh."""
    find(ctx, identifier)
    with (journal := ctx.store.journal()).transaction():
        belief = find(ctx, identifier)
        if belief.state(ctx.clock()) == status:
            return belief, False
        if status == "active" and belief.status == "active" and belief.state(ctx.clock()) != "dormant":
            raise InvalidValue(f"{short(belief.key)} is outside its dates.", hint="Add it again in other words.")
        # A restored belief still names what it was parted from, so that the dreamer does not do the same again.
        successor = belief.successor if status == "active" else ""
        return write_beliefs.set_status(journal, belief, status, ctx.actor, successor=successor, reason=reason), True


def report(ctx: Context, identifier: str, verdict: Verdict, note: str) -> tuple[Belief, bool]:
    """The belief as it is now, and whether the outcome is new."""
    key = find(ctx, identifier).key
    with (journal := ctx.store.journal()).transaction():
        belief = beliefs_in_force.standing_for(journal.db, key) or find(ctx, key)
        is_new = write_beliefs.report(journal, belief, verdict, note, ctx.actor)
    return find(ctx, belief.key), is_new


def note_use(ctx: Context, used: Iterable[Belief]) -> None:
    """It only delays decay, so it is not worth a wait or a failure."""
    if keys := [each.key for each in used if each.state(ctx.clock()) == "active"]:
        ctx.store.db().execute("PRAGMA busy_timeout = 100")
        with suppress(sqlite3.OperationalError), sqlite.transaction(ctx.store.db()):
            beliefs_query.note_uses(ctx.store.db(), keys, ctx.clock())
        ctx.store.db().execute(f"PRAGMA busy_timeout = {files.PATIENCE * 1000:.0f}")


def stats(ctx: Context, where: list[str]) -> Stats:
    """Calibration sets what was expected of each belief, before any outcome, against its outcomes."""
    states, trusts, kinds = Counter[str](), Counter[str](), Counter[str]()
    for state, trust, kind, count in beliefs_query.tally(ctx.store.db(), where, ctx.clock()):
        states[state] += count
        if state == "active":
            trusts[trust] += count
            kinds[kind] += count
    trials = [
        (each.expected, held)
        for each in beliefs_query.with_outcomes(ctx.store.db(), where)
        for held in [1] * each.confirmed + [0] * each.refuted
    ]
    bins = []
    for number in range(_BINS):
        if inside := [each for each in trials if min(int(round(each[0] * _BINS, 6)), _BINS - 1) == number]:
            expected, observed = (sum(column) / len(inside) for column in zip(*inside, strict=True))
            bins.append(Bin(number / _BINS, (number + 1) / _BINS, len(inside), expected, observed))
    brier = sum((expected - held) ** 2 for expected, held in trials) / len(trials) if trials else None
    return Stats(states, trusts, kinds, len(trials), bins, brier)
