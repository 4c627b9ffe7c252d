"""lore sync status"""

import click
import msgspec

from lore.cli.options import answering
from lore.cli.respond import Answer
from lore.core.context import Context
from lore.sync import render_sync, sync_status


@click.command()
@answering
def status(ctx: Context) -> Answer:
    """Show the remotes, and what is unsent, waiting or failing. It makes no network call."""
    state = sync_status.status(ctx)
    return Answer(msgspec.to_builtins(state), render_sync.status_lines(state))
