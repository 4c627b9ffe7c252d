"""How learning stands: its models, what waits for them, and what the person should know about that."""

import os
import shutil
from typing import NamedTuple

from lore.base import model_names
from lore.base.text import counted
from lore.core.context import Context
from lore.core.store import learning_progress
from lore.errors import InvalidValue
from lore.history import what_models_may_see
from lore.learning.by_model import retry


class Standing(NamedTuple):
    models: str
    queued: int  # conversations
    failing: int
    cause: str
    calls_today: int
    calls_per_day: int


def standing(ctx: Context) -> Standing:
    try:
        role, budget = what_models_may_see.Role(ctx, "deriver"), what_models_may_see.Budget(ctx)
    except InvalidValue as error:
        return Standing("", 0, 0, str(error), 0, 0)
    queued = learning_progress.queued(ctx.store.db()) if role.models else []
    failing = [mark for mark in queued if mark.failures]
    cause = failing[0].cause if failing else ""
    if given_up := next(filter(retry.is_given_up, failing), None):
        cause = f"{given_up.cause} It was given up; `lore review {given_up.session}` tries again."
    names = ",".join(map(str, role.models))
    return Standing(names, _conversations(queued), _conversations(failing), cause, budget.used, budget.limit)


def missing_model(ctx: Context) -> str:
    """Return what to do if lore is learning without a model, and otherwise an empty string."""
    found = standing(ctx)
    if found.models or found.cause or _is_off(ctx):
        return ""
    path = ctx.env.get("PATH", os.defpath)
    logins = ",".join(name for name in model_names.LOGINS if shutil.which(name, path=path)) or "openai:MODEL"
    commands = f"`lore config set deriver_model {logins}`, then `lore backfill --all`"
    return f"No model is set, so lore learns little from your conversations. To change that, run {commands}."


def remarks_on_queue(ctx: Context) -> list[str]:
    """Return why the review queue may have less than it could."""
    if advice := missing_model(ctx):
        return [advice]
    found = standing(ctx)
    unread = _conversations(learning_progress.queued(ctx.store.db(), learning_progress.HISTORY))
    if not found.models or not unread:
        return []
    left = f"A model has yet to read {counted(unread, 'conversation')}"
    if found.cause:
        return [f"{left}, and is failing. See `lore status`."]
    if _is_off(ctx):
        return [f"{left}. `lore backfill --all` goes on."]
    when = "tomorrow" if found.calls_today >= found.calls_per_day else "soon"
    return [f"{left}, so more cards may come {when}."]


def _is_off(ctx: Context) -> bool:
    return bool(ctx.settings["disable_review"] or ctx.settings["disable_beliefs"])


def _conversations(marks: list[learning_progress.Mark]) -> int:
    return len({(mark.engine, mark.session) for mark in marks})
