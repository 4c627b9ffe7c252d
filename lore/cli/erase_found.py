"""lore erase --found"""

from collections.abc import Callable

import click

from lore.base.text import Line, counted, excerpt, visible
from lore.cli import output
from lore.cli.respond import Answer
from lore.core.context import Context
from lore.erasing import erase_secret, find_secrets
from lore.errors import PersonRequired


def offer(ctx: Context, erase: Callable[[str], Answer], *, apply: bool) -> Answer:
    """List the likely secrets in the log or, with `apply`, ask about each."""
    leaks = find_secrets.found(ctx)
    shape = {"applied": apply, "found": [leak.context for leak in leaks]}
    if not leaks:
        return Answer(shape, ["Nothing in the log looks like a secret."])
    if not apply:
        return Answer(shape, [*(leak.context for leak in leaks), "With --apply, lore asks about each."])
    if ctx.actor.role != "person":
        raise PersonRequired("Only a person can decide on each.", hint="Run this command in your own terminal.")
    erasures = []
    for leak in leaks:
        choice = _ask(ctx, leak)
        if choice == "erase":
            erasures.append(erase(leak.secret))
        elif choice == "keep":
            find_secrets.decline(ctx, leak.secret)
    lines: list[Line] = []
    remarks: list[str] = []
    for erased in erasures:
        lines += erased.lines
        remarks += erased.remarks
    distinct_remarks = list(dict.fromkeys(remarks))
    failed = any(erased.failed for erased in erasures)
    return Answer(shape, lines or ["Nothing was erased."], distinct_remarks, failed=failed)


def _ask(ctx: Context, leak: find_secrets.Leak) -> str:
    """Show what erasing a likely secret would destroy, and return the person's choice."""
    reach = erase_secret.run(ctx, leak.secret, apply=False)
    output.remark(visible(leak.context))
    output.remark(
        f'Erasing "{visible(excerpt(leak.secret))}" takes it out of {counted(len(reach.conversations), "conversation")}'
        f" and destroys the history of {counted(len(reach.holders), 'item')}, for good."
    )
    return str(click.prompt("Your choice", type=click.Choice(["erase", "keep", "skip"]), default="skip", err=True))
