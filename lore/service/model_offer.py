"""Setup's offer to let each agent's own login read that agent's history."""

from typing import NamedTuple

from lore import background
from lore.model import models
from lore.model.sources import Thread
from lore.service import catching_up, marks, settings, setup
from lore.service.context import Context
from lore.service.history_review import HistoryReview, Size
from lore.service.review_run import ReviewRun
from lore.store.reviews import HISTORY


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
    usable = (agent for agent in setup.agents(ctx) if agent.name in models.LOGINS and agent.program)
    return ",".join(agent.name for agent in usable if agent.is_connected())


def offer(ctx: Context, logins: str) -> Offer:
    """Return what these logins would be sent of the indexed history."""
    run = ReviewRun(ctx)
    run.role.models = models.parse(logins)
    threads = list(filter(run.is_for_a_model, catching_up.own_threads(ctx)))
    return Offer(logins, threads, HistoryReview(run).size(threads))


def accept(ctx: Context, accepted: Offer) -> None:
    """Save the models, and have the worker read the history."""
    settings.change(ctx, "deriver_model", accepted.logins)
    if accepted.size.prompts:
        with ctx.journal().transaction():
            for thread in accepted.threads:
                marks.enqueue(ctx, thread, HISTORY)
        background.wake(str(ctx.root), ctx.env)


def decline(ctx: Context) -> None:
    settings.change(ctx, "deriver_model", models.NONE)
