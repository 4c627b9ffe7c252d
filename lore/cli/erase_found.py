"""lore erase --found"""

from collections.abc import Callable

import click

from lore.base.text import counted, excerpt, visible
from lore.cli import output
from lore.cli.respond import Answer
from lore.core.context import Context
from lore.erasing import erase_secret, find_secrets
from lore.errors import PersonRequired


def offer(ctx: Context, erase: Callable[[str], Answer], *, apply: bool) -> Answer:
    """List the likely secrets in the log or, with `apply`, ask about each."""
    found = find_secrets.found(ctx)
    shape = {"applied": apply, "found": [leak.context for leak in found]}
    if not found:
        return Answer(shape, ["Nothing in the log looks like a secret."])
    if not apply:
        return Answer(shape, [*(leak.context for leak in found), "With --apply, lore asks about each."])
    if ctx.actor.role != "person":
        raise PersonRequired("Only a person can decide on each.", hint="Run this command in your own terminal.")
    answers = []
    for leak in found:
        choice = _ask(ctx, leak)
        if choice == "erase":
            answers.append(erase(leak.secret))
        elif choice == "keep":
            find_secrets.decline(ctx, leak.secret)
    lines = [line for answer in answers for line in answer.lines]
    remarks = list(dict.fromkeys(remark for answer in answers for remark in answer.remarks))
    return Answer(shape, lines or ["Nothing was erased."], remarks, any(answer.failed for answer in answers))


def _ask(ctx: Context, leak: find_secrets.Leak) -> str:
    reach = erase_secret.run(ctx, leak.secret, apply=False)
    output.remark(visible(leak.context))
    output.remark(
        f'Erasing "{visible(excerpt(leak.secret))}" takes it out of {counted(len(reach.conversations), "conversation")}'
        f" and destroys the history of {counted(len(reach.holders), 'item')}, for good."
    )
    return str(click.prompt("Your choice", type=click.Choice(["erase", "keep", "skip"]), default="skip", err=True))
