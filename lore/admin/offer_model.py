"""Setup's offer to let each agent's own login read that agent's history."""

from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from lore.admin import change_settings, setup_and_teardown
from lore.base import model_names, wake_worker
from lore.core.context import Context
from lore.core.model.conversations import Thread
from lore.core.store.learning_progress import HISTORY
from lore.errors import BadFile
from lore.learning import review_cursors, review_schedule
from lore.learning.by_model.review_prompts import BacklogSize, PromptReview
from lore.learning.review_context import ReviewContext


class ModelOffer(NamedTuple):
    logins: str  # as a value of deriver_model
    threads: list[Thread]  # that they would read
    size: BacklogSize


def undecided_logins(ctx: Context, connecting: Collection[str] = ()) -> str:
    """Return the clients that could review their own conversations, unless the person has decided that.

    They are those that are connected, and those named in `connecting`.
    """
    ctx.reload_settings()
    is_off = ctx.settings["disable_review"] or ctx.settings["disable_beliefs"]
    if is_off or ctx.actor.role != "person" or ctx.settings.source("deriver_model") != "default":
        return ""
    logins = []
    for setup in setup_and_teardown.agent_setups(ctx):
        if setup.name not in model_names.AGENT_CLIS or not setup.program:
            continue
        with suppress(BadFile, OSError):  # setup names such a file
            if setup.name in connecting or setup.is_connected():
                logins.append(setup.name)
    return ",".join(logins)


def prepare(ctx: Context, logins: str) -> ModelOffer:
    """Return what these logins would be sent of the indexed history."""
    review = ReviewContext(ctx)
    review.role.models = model_names.parse(logins)
    threads = list(filter(review.is_for_a_model, review_schedule.own_threads(ctx)))
    return ModelOffer(logins, threads, PromptReview(review).backlog_size(threads))


def accept(ctx: Context, offer: ModelOffer) -> None:
    """Save the models, and have the worker read the history."""
    change_settings.change(ctx, "deriver_model", offer.logins)
    if offer.size.prompts:
        with ctx.store.journal().transaction():
            for thread in offer.threads:
                review_cursors.enqueue(ctx, thread, HISTORY)
        wake_worker.wake(str(ctx.root), ctx.env)


def decline(ctx: Context) -> None:
    """Save that no model is wanted, so that setup does not ask again."""
    change_settings.change(ctx, "deriver_model", model_names.NONE)
