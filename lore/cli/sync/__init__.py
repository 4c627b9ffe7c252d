"""lore sync"""

import click

from lore.cli.options import DefaultGroup
from lore.cli.sync import bundles, pairing, repair, rotate, run, status, undo_machine, what_syncs


@click.group(
    cls=DefaultGroup,
    commands=[
        run.now,
        status.status,
        pairing.init,
        pairing.invite,
        pairing.join,
        pairing.login,
        pairing.leave,
        run.bootstrap,
        what_syncs.exclude,
        what_syncs.include,
        run.serve,
        run.watch,
        bundles.export,
        bundles.import_bundle,
        rotate.rotate,
        undo_machine.undo,
        what_syncs.seed,
        repair.verify,
        repair.resign,
        repair.skip_gaps,
    ],
)
def sync() -> None:
    """Keep your machines' memory the same, encrypted end to end.

    Use it if you work on more than one machine. It is for one person: to give facts to your team, use `lore publish`.
    Once a machine has joined, it syncs by itself. With no command, this syncs now.

    \b
    Examples:
      lore sync join ssh://workstation   # pair with a machine over ssh
      lore sync init ~/Dropbox/lore      # or begin with a shared folder
      lore sync status
    """
