"""The dreamer's run: settle what changed, ask a model about what is left, propose, and audit."""

import math
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import NamedTuple

from lore.base import files, sqlite, sqlite_errors
from lore.base.clocks import DAY
from lore.base.model_names import Model
from lore.core import learning_lock
from lore.core.context import Context
from lore.core.gate import Actor
from lore.core.store import beliefs_query, learning_progress
from lore.core.store.learning_progress import Note, Run
from lore.errors import BudgetSpent, Locked, LoreError, ModelFailed
from lore.history import what_models_may_see
from lore.history.semantic import embed
from lore.learning import propose_facts
from lore.learning.dream import ask_model, audit, merge_and_supersede, similar_beliefs
from lore.learning.run_log import Ledger

_DREAMER = Actor("job", "dream")
_DREAMT_AT = "dreamt_at"
_BATCH = 100  # beliefs in one transaction
_PREVIEW = 10  # batches. A preview holds the write lock throughout.
_PAIRS_LOOKED_AT = 200
_NOTES_KEPT = 500
_Step = Callable[[Callable[[Ledger], None]], int]  # does that work in a transaction of its own


class Dream(NamedTuple):
    notes: list[Note]
    settled: int  # beliefs that had changed
    complete: bool
    model: str = ""
    pairs: int = 0  # that a model was asked about, or would be
    error: LoreError | None = None


class _Undone(Exception):
    pass


def preview(ctx: Context) -> Dream:
    """The real steps, rolled back. No model is asked."""
    learning_lock.require_beliefs(ctx)
    if not ctx.store.exists:
        return Dream([], 0, True)
    flags, journal = audit.unasked(ctx), ctx.store.journal()
    failures: list[Note] = []
    close = similar_beliefs.Batch([], [])
    with _failure_noted(ctx, failures):
        close = similar_beliefs.next_batch(ctx, _PREVIEW * _BATCH)
    with suppress(_Undone), journal.transaction():
        ledger = Ledger(ctx.store.writer(), _DREAMER, ctx.settings.caps)
        _note_uses(ctx)
        settled = _settle(ledger, _PREVIEW * _BATCH)
        _meet(ledger, close)
        _finish(ledger, flags)
        pairs = len(_doubtful(ctx, what_models_may_see.Role(ctx, "dreamer"))[1])
        raise _Undone
    journal.has_news = journal.has_proposals = False
    return Dream(ledger.notes + failures, settled, settled < _PREVIEW * _BATCH, pairs=pairs)


def dream(ctx: Context, seconds: float = math.inf) -> Dream:
    learning_lock.require_beliefs(ctx)
    if not ctx.store.exists:
        return Dream([], 0, True)
    notes: list[Note] = []

    def step(work: Callable[[Ledger], int | None]) -> int:
        with ctx.store.journal().transaction():
            count = work(ledger := Ledger(ctx.store.writer(), _DREAMER, ctx.settings.caps))
        notes.extend(ledger.notes)
        return count or 0

    deadline, done = time.monotonic() + seconds, Dream(notes, 0, False)
    with learning_lock.taking(ctx):
        step(lambda _: _note_uses(ctx))
        while time.monotonic() < deadline and not done.complete:
            count = step(partial(_settle, most=_BATCH))
            done = done._replace(settled=done.settled + count, complete=count < _BATCH)
        if done.complete:
            with _failure_noted(ctx, notes):
                done = done._replace(complete=_paraphrases(ctx, step, deadline))
        if done.complete:
            done = _judge(ctx, done, step)
            step(partial(_finish, flags=audit.unasked(ctx)))
        if notes or done.model:
            learning_progress.log(ctx.store.db(), Run(ctx.clock(), "dream", "", "", done.model, notes[-_NOTES_KEPT:]))
    return done


def when_due(ctx: Context, seconds: float) -> float | None:
    """For the worker: once a day, from the day after the first."""
    if not ctx.store.exists or ctx.settings["disable_beliefs"] or ctx.settings["disable_review"]:
        return None
    if not (last := sqlite.get_meta(ctx.store.db(), _DREAMT_AT)):
        sqlite.set_meta(ctx.store.db(), _DREAMT_AT, str(ctx.clock()))
    elif abs(ctx.clock() - int(last)) >= DAY:
        with suppress(Locked):
            return None if dream(ctx, seconds).complete else 0
    return None


def _settle(ledger: Ledger, most: int) -> int:
    for count in range(most):
        any_left, belief = beliefs_query.next_unsettled(ledger.db)
        if not any_left:
            return count
        if belief:
            merge_and_supersede.settle(ledger, belief)
    return most


def _paraphrases(ctx: Context, step: _Step, deadline: float) -> bool:
    """Returns whether every belief has met those that are close to it in meaning."""
    if not ctx.settings["embedding_model"]:
        return True
    if not embed.run(ctx, deadline - time.monotonic(), conversations=False):
        return False
    while (batch := similar_beliefs.next_batch(ctx, _BATCH)).beliefs:
        step(partial(_meet, batch=batch))
        similar_beliefs.note_met(ctx, batch)
        if time.monotonic() > deadline:
            return False
    return True


def _meet(ledger: Ledger, batch: similar_beliefs.Batch) -> None:
    for keys in batch.pairs:
        merge_and_supersede.meet(ledger, keys)


@contextmanager
def _failure_noted(ctx: Context, notes: list[Note]) -> Iterator[None]:
    """A dream goes on without vectors."""
    try:
        yield
    except (LoreError, OSError, sqlite3.Error) as error:
        why = "Paraphrases wait for the next dream."
        notes.append(Note("failed", str(sqlite_errors.named(error, str(ctx.root))), why))


def _finish(ledger: Ledger, flags: list[audit.Flag]) -> None:
    for scope in beliefs_query.scopes(ledger.db):
        propose_facts.promote(ledger, scope)
    for each in flags:
        audit.flag(ledger, each)
    for belief in beliefs_query.faded(ledger.db, int(sqlite.get_meta(ledger.db, _DREAMT_AT) or 0), ledger.now):
        ledger.note("dormant", belief.text, "It was not used. `lore belief restore` brings it back.", belief.key)
    sqlite.set_meta(ledger.db, _DREAMT_AT, str(ledger.now))


def _note_uses(ctx: Context) -> None:
    """The hook writes to no database, so what it gave to prompts is taken from its notes."""
    for path in (ctx.root / files.SESSIONS).glob(f"*/{files.BELIEFS_TOLD}"):
        if isinstance(keys := files.read_cache(path), list) and (stamp := files.stamp(str(path))):
            beliefs_query.note_uses(ctx.store.db(), map(str, keys), stamp[2] // 1_000_000)


def _judge(ctx: Context, done: Dream, step: _Step) -> Dream:
    role = what_models_may_see.Role(ctx, "dreamer")
    chosen, pairs = _doubtful(ctx, role)
    if not pairs:
        return done
    try:
        answer, model = role.roster(chosen).ask(ask_model.question(pairs), ask_model.Answer)
    except (ModelFailed, BudgetSpent) as error:
        done.notes.append(Note("failed", error.message, "Those pairs wait for the next dream."))
        return done._replace(error=error if isinstance(error, ModelFailed) else None)
    step(partial(ask_model.heed, pairs=pairs, answer=answer))
    return done._replace(model=model, pairs=len(pairs))


def _doubtful(ctx: Context, role: what_models_may_see.Role) -> tuple[list[Model], list[ask_model.Pair]]:
    """Some pairs for one call, and the models that may see all of them."""
    chosen: list[Model] = []
    pairs: list[ask_model.Pair] = []
    if not role.models:
        return chosen, pairs
    for pair in _undecided(ctx):
        allowed = [each for each in chosen or role.models if all(role.may_see_belief(each, one) for one in pair)]
        if allowed and len(pairs) < ask_model.PAIRS:
            chosen = allowed
            pairs.append(pair)
    return chosen, pairs


def _undecided(ctx: Context) -> Iterator[ask_model.Pair]:
    for keys in beliefs_query.undecided(ctx.store.db(), _PAIRS_LOOKED_AT):
        if pair := merge_and_supersede.both_active(ctx.store.db(), *keys):
            yield pair
        else:
            beliefs_query.note_asked(ctx.store.db(), [keys])
