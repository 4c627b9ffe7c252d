"""lore sync"""

import click

from lore.cli.load_command import load_command
from lore.cli.options import DefaultGroup

# Each command, and the module of this package that defines it.
_MODULES = {
    "now": "run",
    "status": "status",
    "init": "pairing",
    "invite": "pairing",
    "join": "pairing",
    "login": "pairing",
    "leave": "pairing",
    "bootstrap": "run",
    "exclude": "what_syncs",
    "include": "what_syncs",
    "serve": "run",
    "watch": "run",
    "export": "bundles",
    "import": "bundles",
    "rotate": "rotate",
    "undo": "undo_machine",
    "seed": "what_syncs",
    "verify": "repair",
    "resign": "repair",
    "skip-gaps": "repair",
}


class _LazyGroup(DefaultGroup):
    """The sync commands. A command's module is imported only when it is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            for name in _MODULES:  # click suggests a similar one among those that it has
                self.get_command(ctx, name)
            return None
        self.add_command(load_command(f"{__name__}.{_MODULES[cmd_name]}", cmd_name))
        return self.commands[cmd_name]


@click.group(cls=_LazyGroup)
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
