"""lore sync undo"""

import click

from lore.cli.answers import Answer
from lore.cli.base import answering, apply_option
from lore.present import sync as present
from lore.service import revoking
from lore.service.context import Context


@click.command()
@click.argument("machine")
@click.option("--since", required=True, help="A date or a time, today, yesterday, or a span such as 12h or 7d.")
@apply_option
@click.option("--yes", is_flag=True, help="Confirm from a script, which has no terminal.")
@answering
def undo(ctx: Context, machine: str, since: str, apply: bool, yes: bool) -> Answer:
    """Show what another machine changed since a date, and take it back. `lore sync status` lists the machines."""
    undone = revoking.undo(ctx, machine, since, apply=apply)
    return Answer(present.undo_shape(undone, applied=apply), present.undo_lines(undone, applied=apply))
