"""lore sync"""

import click

from lore.cli.base import Group
from lore.cli.sync import local, pairing, revoking, running


@click.group(
    cls=Group,
    commands=[
        running.now,
        local.status,
        pairing.init,
        pairing.invite,
        pairing.join,
        pairing.login,
        pairing.leave,
        running.bootstrap,
        local.exclude,
        local.include,
        running.serve,
        running.watch,
        local.export,
        local.import_bundle,
        pairing.rotate,
        revoking.undo,
        local.seed,
        local.verify,
        local.resign,
        local.skip_gaps,
    ],
)
def sync() -> None:
    """Keep your machines' memory the same, encrypted end to end.

    Once a machine has joined, it syncs by itself. With no command, this syncs now.
    """
