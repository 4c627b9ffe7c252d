"""lore sync status"""

import click

from lore.cli.options import prints_output
from lore.cli.run_command import CommandOutput
from lore.core.context import Context
from lore.sync import render_sync, sync_status


@click.command()
@prints_output
def status(ctx: Context) -> CommandOutput:
    """Show the remotes, and what is unsent, waiting or failing.

    Use it when a change has not reached another machine. It makes no network call: to try the remotes now, use
    `lore sync`.

    The count of unsent ops is of those that a remote is not known to hold, so after a failed sync it can be too high.
    """
    state = sync_status.status(ctx)
    return CommandOutput(state, render_sync.status_lines(state))
