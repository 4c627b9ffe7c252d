"""How learning stands: its models, what waits for them, and what the person should know about that."""

import os
import shutil
from typing import NamedTuple

from lore.errors import InvalidValue
from lore.model import models
from lore.model.text import counted
from lore.service import retries, roles
from lore.service.context import Context
from lore.store import reviews


class Standing(NamedTuple):
    models: str
    queued: int  # conversations
    failing: int
    cause: str
    calls_today: int
    calls_per_day: int


def standing(ctx: Context) -> Standing:
    try:
        role, budget = roles.Role(ctx, "deriver"), roles.Budget(ctx)
    except InvalidValue as error:
        return Standing("", 0, 0, str(error), 0, 0)
    queued = reviews.queued(ctx.db) if role.models else []
    failing = [mark for mark in queued if mark.failures]
    cause = failing[0].cause if failing else ""
    if given_up := next(filter(retries.is_given_up, failing), None):
        cause = f"{given_up.cause} It was given up; `lore review {given_up.session}` tries again."
    names = ",".join(map(str, role.models))
    return Standing(names, _conversations(queued), _conversations(failing), cause, budget.used, budget.limit)


def missing_model(ctx: Context) -> str:
    """Return what to do if lore is learning without a model, and otherwise an empty string."""
    found = standing(ctx)
    if found.models or found.cause or _is_off(ctx):
        return ""
    path = ctx.env.get("PATH", os.defpath)
    logins = ",".join(name for name in models.LOGINS if shutil.which(name, path=path)) or "openai:MODEL"
    commands = f"`lore config set deriver_model {logins}`, then `lore backfill --all`"
    return f"No model is set, so lore learns little from your conversations. To change that, run {commands}."


def remarks_on_queue(ctx: Context) -> list[str]:
    """Return why the review queue may have less than it could."""
    if advice := missing_model(ctx):
        return [advice]
    found = standing(ctx)
    unread = _conversations(reviews.queued(ctx.db, reviews.HISTORY))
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


def _conversations(marks: list[reviews.Mark]) -> int:
    return len({(mark.engine, mark.session) for mark in marks})
