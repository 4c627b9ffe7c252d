"""Turns the facts' records into proposals: to drop a guard, and to add one."""

from contextlib import suppress

from lore.core import learning_lock
from lore.core.context import Context
from lore.core.store import learning_progress
from lore.core.store.learning_progress import LoggedRun
from lore.errors import Locked
from lore.history.what_models_may_see import ModelRole
from lore.learning import drop_guards, propose_guards
from lore.learning.learning_run import LearningRun


def run(ctx: Context, role: ModelRole | None, job: str = "review") -> list[LoggedRun]:
    """Make the proposals that are due, and return the runs that were logged. Without a role, no model is asked."""
    if not ctx.store.exists:
        return []
    with learning_lock.acquire(ctx):
        runs = _propose_drops(ctx, job)
        if role:
            runs += propose_guards.ask_and_propose(ctx, role, job)
    return runs


def run_for_worker(ctx: Context) -> None:
    """Do that, unless reviews are turned off or one is under way."""
    if ctx.settings["disable_review"] or ctx.settings["disable_beliefs"]:
        return
    with suppress(Locked):
        run(ctx, ModelRole(ctx, "deriver"))


def _propose_drops(ctx: Context, job: str) -> list[LoggedRun]:
    changes = drop_guards.mostly_overridden(ctx)
    if not changes:
        return []
    with ctx.store.journal().transaction():
        learning_run = LearningRun(ctx.store.writer(), propose_guards.PROPOSER, ctx.settings.caps)
        drop_guards.propose(learning_run, changes)
        if not learning_run.notes:
            return []
        logged = LoggedRun(learning_run.now, job, "", "", "", learning_run.notes)
        learning_progress.log_run(learning_run.db, logged)
    return [logged]
