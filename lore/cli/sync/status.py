"""lore sync status"""

import click

from lore.cli.options import prints_output
from lore.cli.run_command import CommandOutput
from lore.core.context import Context
from lore.sync import render_sync, sync_status


@click.command()
@prints_output
def status(ctx: Context) -> CommandOutput:
    """Show the remotes, and what is unsent, waiting or failing. It makes no network call."""
    state = sync_status.status(ctx)
    return CommandOutput(state, render_sync.status_lines(state))
