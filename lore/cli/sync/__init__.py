"""lore sync"""

import click

from lore.cli.options import Group
from lore.cli.sync import keys_and_bundles, pairing, run, undo_machine


@click.group(
    cls=Group,
    commands=[
        run.now,
        keys_and_bundles.status,
        pairing.init,
        pairing.invite,
        pairing.join,
        pairing.login,
        pairing.leave,
        run.bootstrap,
        keys_and_bundles.exclude,
        keys_and_bundles.include,
        run.serve,
        run.watch,
        keys_and_bundles.export,
        keys_and_bundles.import_bundle,
        pairing.rotate,
        undo_machine.undo,
        keys_and_bundles.seed,
        keys_and_bundles.verify,
        keys_and_bundles.resign,
        keys_and_bundles.skip_gaps,
    ],
)
def sync() -> None:
    """Keep your machines' memory the same, encrypted end to end.

    Once a machine has joined, it syncs by itself. With no command, this syncs now.
    """
