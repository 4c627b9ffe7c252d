"""lore sync undo"""

import click

from lore.cli.options import answering, apply_option
from lore.cli.respond import Answer
from lore.core.context import Context
from lore.sync import render_sync, undo_machine


@click.command()
@click.argument("machine")
@click.option("--since", required=True, help="A date or a time, today, yesterday, or a span such as 12h or 7d.")
@apply_option
@click.option("--yes", is_flag=True, help="Confirm from a script, which has no terminal.")
@answering
def undo(ctx: Context, machine: str, since: str, apply: bool, yes: bool) -> Answer:
    """Show what another machine changed since a date, and take it back. `lore sync status` lists the machines."""
    undone = undo_machine.undo(ctx, machine, since, apply=apply)
    return Answer(render_sync.undo_shape(undone, applied=apply), render_sync.undo_lines(undone, applied=apply))
