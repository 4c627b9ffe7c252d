"""The status of learning: its models, what waits for them, and what the person should know about that."""

import os
import shutil
from typing import NamedTuple

from lore.base import model_names
from lore.base.text import pluralize
from lore.core.context import Context
from lore.core.store import learning_progress
from lore.errors import InvalidValue
from lore.history import what_models_may_see
from lore.learning.by_model import retry


class LearningStatus(NamedTuple):
    """What `lore status` shows under "review". The fields are the keys of its JSON."""

    models: str
    queued: int  # conversations
    failing: int
    cause: str
    calls_today: int
    calls_per_day: int


def current(ctx: Context) -> LearningStatus:
    try:
        role = what_models_may_see.ModelRole(ctx, "deriver")
        budget = what_models_may_see.DailyCallBudget(ctx)
    except InvalidValue as error:
        return LearningStatus(models="", queued=0, failing=0, cause=str(error), calls_today=0, calls_per_day=0)
    queued = learning_progress.queued_cursors(ctx.store.db()) if role.models else []
    failing = [cursor for cursor in queued if cursor.failures]
    return LearningStatus(
        models=",".join(map(str, role.models)),
        queued=_count_conversations(queued),
        failing=_count_conversations(failing),
        cause=_cause_of_failure(failing),
        calls_today=budget.used,
        calls_per_day=budget.limit,
    )


def missing_model_advice(ctx: Context) -> str:
    """Return what to do if lore is learning without a model, and otherwise an empty string."""
    status = current(ctx)
    if status.models or status.cause or _is_disabled(ctx):
        return ""
    path = ctx.env.get("PATH", os.defpath)
    installed = [name for name in model_names.AGENT_CLIS if shutil.which(name, path=path)]
    suggestion = ",".join(installed) or "openai:MODEL"
    commands = f"`lore config set deriver_model {suggestion}`, then `lore backfill --all`"
    return f"No model is set, so lore learns little from your conversations. To change that, run {commands}."


def remarks_on_queue(ctx: Context) -> list[str]:
    """Return why the review queue may have less than it could."""
    advice = missing_model_advice(ctx)
    if advice:
        return [advice]
    status = current(ctx)
    queued = learning_progress.queued_cursors(ctx.store.db(), learning_progress.HISTORY)
    unread = _count_conversations(queued)
    if not status.models or not unread:
        return []
    backlog = f"A model has yet to read {pluralize(unread, 'conversation')}"
    if status.cause:
        return [f"{backlog}, and is failing. See `lore status`."]
    if _is_disabled(ctx):
        return [f"{backlog}. `lore backfill --all` goes on."]
    when = "tomorrow" if status.calls_today >= status.calls_per_day else "soon"
    return [f"{backlog}, so more cards may come {when}."]


def _cause_of_failure(failing: list[learning_progress.ReviewCursor]) -> str:
    for cursor in failing:
        if retry.is_given_up(cursor):
            return f"{cursor.cause} It was given up; `lore review {cursor.session}` tries again."
    if failing:
        return failing[0].cause
    return ""


def _is_disabled(ctx: Context) -> bool:
    return bool(ctx.settings["disable_review"] or ctx.settings["disable_beliefs"])


def _count_conversations(cursors: list[learning_progress.ReviewCursor]) -> int:
    return len({(cursor.engine, cursor.session) for cursor in cursors})
