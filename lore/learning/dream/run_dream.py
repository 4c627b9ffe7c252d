"""`lore dream`: settles the beliefs that changed, asks a model about what is left, proposes, and audits."""

import math
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from lore.base import files, sqlite, sqlite_errors
from lore.base.clocks import DAY
from lore.base.model_names import ModelName
from lore.core import learning_lock
from lore.core.context import Context
from lore.core.gate import Actor
from lore.core.store import beliefs_query, learning_progress
from lore.core.store.learning_progress import LoggedRun, RunNote
from lore.errors import BudgetSpent, Locked, LoreError, ModelFailed
from lore.history import what_models_may_see
from lore.history.semantic import embed
from lore.learning import drop_guards, follow_up_facts, propose_facts
from lore.learning.dream import audit_facts, judge_pairs, merge_and_supersede, similar_beliefs
from lore.learning.learning_run import LearningRun
from lore.review.project_lines import ProjectLines

_DREAMER = Actor("job", "dream")
_LAST_DREAM_KEY = "dreamt_at"
_BATCH_SIZE = 100  # beliefs in one transaction
_PREVIEW_SIZE = 10 * _BATCH_SIZE  # A preview holds the write lock throughout.
_PAIRS_LOOKED_AT = 200
_MAX_LOGGED_NOTES = 500


class DreamReport(NamedTuple):
    notes: list[RunNote]
    settled: int  # beliefs that had changed
    complete: bool
    model: str = ""
    pairs: int = 0  # that a model was asked about, or would be
    error: LoreError | None = None


class _RollBack(Exception):
    pass


def preview(ctx: Context) -> DreamReport:
    """Take a dream's real steps, and roll them back. No model is asked."""
    learning_lock.require_beliefs(ctx)
    if not ctx.store.exists:
        return DreamReport([], settled=0, complete=True)
    failing_facts = audit_facts.check_all_checkouts(ctx)
    project_lines = _instruction_files(ctx)
    journal = ctx.store.journal()
    failure_notes: list[RunNote] = []
    similar = similar_beliefs.SimilarBatch([], [])
    with _vector_failure_noted(ctx, failure_notes):
        similar = similar_beliefs.next_batch(ctx, _PREVIEW_SIZE)
    with suppress(_RollBack), journal.transaction():
        run = LearningRun(ctx.store.writer(), _DREAMER, ctx.settings.caps)
        _note_uses(ctx)
        settled = _settle(run, _PREVIEW_SIZE)
        _resolve_similar(run, similar)
        _finish(run, failing_facts, project_lines)
        drop_guards.propose(run, drop_guards.mostly_overridden(ctx))
        _, pairs = _pairs_for_a_model(ctx, what_models_may_see.ModelRole(ctx, "dreamer"))
        raise _RollBack
    journal.has_ops_to_send = False
    journal.has_new_proposals = False
    complete = settled < _PREVIEW_SIZE
    return DreamReport(run.notes + failure_notes, settled, complete, pairs=len(pairs))


def dream(ctx: Context, seconds: float = math.inf) -> DreamReport:
    """Run the dreamer for about so many seconds. If that is not enough, the next run goes on from there."""
    learning_lock.require_beliefs(ctx)
    if not ctx.store.exists:
        return DreamReport([], settled=0, complete=True)
    notes: list[RunNote] = []
    deadline = time.monotonic() + seconds
    with learning_lock.acquire(ctx):
        with _step(ctx, notes):
            _note_uses(ctx)
        settled, complete = _settle_until(ctx, notes, deadline)
        if complete:
            with _vector_failure_noted(ctx, notes):
                complete = _compare_paraphrases(ctx, notes, deadline)
        report = DreamReport(notes, settled, complete)
        if complete:
            report = _ask_about_pairs(ctx, report)
            failing_facts = audit_facts.check_all_checkouts(ctx)
            project_lines = _instruction_files(ctx)
            with _step(ctx, notes) as run:
                _finish(run, failing_facts, project_lines)
        if notes or report.model:
            logged = LoggedRun(ctx.clock(), "dream", "", "", report.model, notes[-_MAX_LOGGED_NOTES:])
            learning_progress.log_run(ctx.store.db(), logged)
    if complete:
        role = None if report.error else what_models_may_see.ModelRole(ctx, "dreamer")
        for follow_up in follow_up_facts.run(ctx, role, "dream"):
            notes.extend(follow_up.notes)
    return report


def dream_if_due(ctx: Context, seconds: float) -> float | None:
    """Dream once a day, from the day after the first. Return 0, for the worker, if there is more to do at once."""
    if not ctx.store.exists or ctx.settings["disable_beliefs"] or ctx.settings["disable_review"]:
        return None
    last_dream = sqlite.get_meta(ctx.store.db(), _LAST_DREAM_KEY)
    if not last_dream:
        sqlite.set_meta(ctx.store.db(), _LAST_DREAM_KEY, str(ctx.clock()))
    elif abs(ctx.clock() - int(last_dream)) >= DAY:
        with suppress(Locked):
            if not dream(ctx, seconds).complete:
                return 0
    return None


@contextmanager
def _step(ctx: Context, notes: list[RunNote]) -> Iterator[LearningRun]:
    """Open a transaction, and add its notes to `notes` once it has committed."""
    with ctx.store.journal().transaction():
        run = LearningRun(ctx.store.writer(), _DREAMER, ctx.settings.caps)
        yield run
    notes.extend(run.notes)


def _settle_until(ctx: Context, notes: list[RunNote], deadline: float) -> tuple[int, bool]:
    """Settle changed beliefs in batches. Return how many were settled, and whether that was all."""
    settled = 0
    while time.monotonic() < deadline:
        with _step(ctx, notes) as run:
            count = _settle(run, _BATCH_SIZE)
        settled += count
        if count < _BATCH_SIZE:
            return settled, True
    return settled, False


def _settle(run: LearningRun, limit: int) -> int:
    """Settle at most so many changed beliefs, and return how many there were."""
    for count in range(limit):
        any_left, belief = beliefs_query.pop_unsettled(run.db)
        if not any_left:
            return count
        if belief:
            merge_and_supersede.settle(run, belief)
    return limit


def _compare_paraphrases(ctx: Context, notes: list[RunNote], deadline: float) -> bool:
    """Compare beliefs with those that are close to them in meaning, and return whether all have been."""
    if not ctx.settings["embedding_model"]:
        return True
    if not embed.run(ctx, deadline - time.monotonic(), conversations=False):
        return False
    while True:
        batch = similar_beliefs.next_batch(ctx, _BATCH_SIZE)
        if not batch.beliefs:
            return True
        with _step(ctx, notes) as run:
            _resolve_similar(run, batch)
        similar_beliefs.mark_compared(ctx, batch)
        if time.monotonic() > deadline:
            return False


def _resolve_similar(run: LearningRun, batch: similar_beliefs.SimilarBatch) -> None:
    for keys in batch.pairs:
        merge_and_supersede.resolve_similar(run, keys)


@contextmanager
def _vector_failure_noted(ctx: Context, notes: list[RunNote]) -> Iterator[None]:
    """Turn a failure into a note, since a dream goes on without vectors."""
    try:
        yield
    except (LoreError, OSError, sqlite3.Error) as error:
        why = "Paraphrases wait for the next dream."
        notes.append(RunNote("failed", str(sqlite_errors.to_lore_error(error, str(ctx.root))), why))


def _instruction_files(ctx: Context) -> ProjectLines:
    project_lines = ProjectLines(ctx)
    propose_facts.read_files_ahead(ctx.store.db(), beliefs_query.scopes(ctx.store.db()), project_lines)
    return project_lines


def _finish(run: LearningRun, failing_facts: list[audit_facts.FactCheck], project_lines: ProjectLines) -> None:
    """Update the queue, flag the failing facts, and note which beliefs have gone dormant since the last dream."""
    for scope in beliefs_query.scopes(run.db):
        propose_facts.propose_best(run, scope, project_lines)
    for check in failing_facts:
        audit_facts.apply_check(run, check)
    last_dream = int(sqlite.get_meta(run.db, _LAST_DREAM_KEY) or 0)
    for belief in beliefs_query.became_dormant(run.db, last_dream, run.now):
        why = "It was not used. `lore belief restore` brings it back."
        run.note("dormant", belief.text, why, belief.key)
    sqlite.set_meta(run.db, _LAST_DREAM_KEY, str(run.now))


def _note_uses(ctx: Context) -> None:
    """Record the beliefs that the hook gave to prompts as used. It writes to no database, so this reads its files."""
    for path in (ctx.root / files.SESSIONS_CACHE).glob(f"*/{files.BELIEFS_SHOWN}"):
        keys = files.read_cache(path)
        stamp = files.change_stamp(str(path))
        if isinstance(keys, list) and stamp:
            modified_at = stamp[2] // 1_000_000
            beliefs_query.record_uses(ctx.store.db(), map(str, keys), modified_at)


def _ask_about_pairs(ctx: Context, report: DreamReport) -> DreamReport:
    """Have a model judge some undecided pairs, and return the report with how that went."""
    role = what_models_may_see.ModelRole(ctx, "dreamer")
    models, pairs = _pairs_for_a_model(ctx, role)
    if not pairs:
        return report
    try:
        answer, model = role.model_chain(models).ask(judge_pairs.question(pairs), judge_pairs.PairsAnswer)
    except (ModelFailed, BudgetSpent) as error:
        report.notes.append(RunNote("failed", error.message, "Those pairs wait for the next dream."))
        if isinstance(error, ModelFailed):
            return report._replace(error=error)
        return report
    with _step(ctx, report.notes) as run:
        judge_pairs.apply_verdicts(run, pairs, answer)
    return report._replace(model=model, pairs=len(pairs))


def _pairs_for_a_model(
    ctx: Context, role: what_models_may_see.ModelRole
) -> tuple[list[ModelName], list[judge_pairs.BeliefPair]]:
    """Return the models for one call, and some undecided pairs that all of those models may see."""
    if not role.models:
        return [], []
    models = list(role.models)
    pairs: list[judge_pairs.BeliefPair] = []
    for pair in _undecided_pairs(ctx):
        allowed = [model for model in models if all(role.may_see_belief(model, belief) for belief in pair)]
        if allowed and len(pairs) < judge_pairs.MAX_PAIRS:
            models = allowed
            pairs.append(pair)
    return models, pairs


def _undecided_pairs(ctx: Context) -> Iterator[judge_pairs.BeliefPair]:
    """Yield the pairs that wait for a model. One with a retired belief is taken off the list."""
    for keys in beliefs_query.undecided_pairs(ctx.store.db(), _PAIRS_LOOKED_AT):
        pair = merge_and_supersede.both_active(ctx.store.db(), *keys)
        if pair:
            yield pair
        else:
            beliefs_query.record_asked(ctx.store.db(), [keys])
