"""lore sync undo"""

import click

from lore.cli.options import apply_option, prints_output
from lore.cli.run_command import CommandOutput
from lore.core.context import Context
from lore.sync import render_sync, undo_machine


@click.command()
@click.argument("machine")
@click.option("--since", required=True, help="A date or a time, today, yesterday, or a span such as 12h or 7d.")
@apply_option
@click.option("--yes", is_flag=True, help="Confirm from a script, which has no terminal.")
@prints_output
def undo(ctx: Context, machine: str, since: str, apply: bool, yes: bool) -> CommandOutput:
    """Take back what another machine changed since a date.

    Use it after a machine was lost or misused. `lore sync status` lists the machines. To take back a single change, use
    `lore memory undo`.
    """
    undone = undo_machine.undo(ctx, machine, since, apply=apply)
    shape = render_sync.undo_json(undone, applied=apply)
    lines = render_sync.undo_lines(undone, applied=apply)
    return CommandOutput(shape, lines)
