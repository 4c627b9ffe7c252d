"""lore erase --found"""

from collections.abc import Callable

import click

from lore.base.text import OutputLine, excerpt, pluralize, visible
from lore.cli import output
from lore.cli.run_command import CommandOutput
from lore.core.context import Context
from lore.erasing import erase_secret, find_secrets
from lore.errors import PersonRequired


def offer_to_erase(ctx: Context, erase: Callable[[str], CommandOutput], *, apply: bool) -> CommandOutput:
    """List the likely secrets in the log or, with `apply`, ask about each."""
    leaks = find_secrets.likely_secrets(ctx)
    shape = {"applied": apply, "found": [leak.context for leak in leaks]}
    if not leaks:
        return CommandOutput(shape, ["Nothing in the log looks like a secret."])
    if not apply:
        return CommandOutput(shape, [*(leak.context for leak in leaks), "With --apply, lore asks about each."])
    if ctx.actor.role != "person":
        raise PersonRequired("Only a person can decide on each.", hint="Run this command in your own terminal.")
    erasures = []
    for leak in leaks:
        choice = _ask(ctx, leak)
        if choice == "erase":
            erasures.append(erase(leak.secret))
        elif choice == "keep":
            find_secrets.keep_secret(ctx, leak.secret)
    lines: list[OutputLine] = []
    remarks: list[str] = []
    for erased in erasures:
        lines += erased.lines
        remarks += erased.remarks
    distinct_remarks = list(dict.fromkeys(remarks))
    failed = any(erased.failed for erased in erasures)
    return CommandOutput(shape, lines or ["Nothing was erased."], distinct_remarks, failed=failed)


def _ask(ctx: Context, leak: find_secrets.LikelySecret) -> str:
    """Show what erasing a likely secret would destroy, and return the person's choice."""
    erasure = erase_secret.run(ctx, leak.secret, apply=False)
    conversations = pluralize(len(erasure.conversations), "conversation")
    items = pluralize(len(erasure.affected_items), "item")
    output.print_remark(visible(leak.context))
    output.print_remark(
        f'Erasing "{visible(excerpt(leak.secret))}" takes it out of {conversations}'
        f" and destroys the history of {items}, for good."
    )
    return str(click.prompt("Your choice", type=click.Choice(["erase", "keep", "skip"]), default="skip", err=True))
