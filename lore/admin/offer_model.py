"""Setup's offer to let each agent's own login read that agent's history."""

from typing import NamedTuple

from lore.admin import change_settings, setup
from lore.base import model_names, wake_worker
from lore.core.context import Context
from lore.core.model.conversations import Thread
from lore.core.store.learning_progress import HISTORY
from lore.learning import next_part, schedule
from lore.learning.by_model.review_prompts import HistoryReview, Size
from lore.learning.review_session import ReviewRun


class Offer(NamedTuple):
    logins: str  # as a value of deriver_model
    threads: list[Thread]  # that they would read
    size: Size


def undecided_logins(ctx: Context) -> str:
    """Return the connected clients that could review their own conversations, unless the person has decided that."""
    ctx.reload_settings()
    is_off = ctx.settings["disable_review"] or ctx.settings["disable_beliefs"]
    if is_off or ctx.actor.role != "person" or ctx.settings.source("deriver_model") != "default":
        return ""
    usable = (agent for agent in setup.agents(ctx) if agent.name in model_names.LOGINS and agent.program)
    return ",".join(agent.name for agent in usable if agent.is_connected())


def offer(ctx: Context, logins: str) -> Offer:
    """Return what these logins would be sent of the indexed history."""
    run = ReviewRun(ctx)
    run.role.models = model_names.parse(logins)
    threads = list(filter(run.is_for_a_model, schedule.own_threads(ctx)))
    return Offer(logins, threads, HistoryReview(run).size(threads))


def accept(ctx: Context, accepted: Offer) -> None:
    """Save the models, and have the worker read the history."""
    change_settings.change(ctx, "deriver_model", accepted.logins)
    if accepted.size.prompts:
        with ctx.store.journal().transaction():
            for thread in accepted.threads:
                next_part.enqueue(ctx, thread, HISTORY)
        wake_worker.wake(str(ctx.root), ctx.env)


def decline(ctx: Context) -> None:
    change_settings.change(ctx, "deriver_model", model_names.NONE)
