"""lore memory"""

import click

from lore.cli.memory import change, edit, history, show
from lore.cli.options import DefaultGroup

_COMMANDS = [
    show.show,
    change.add,
    edit.edit,
    change.replace,
    change.remove,
    change.move,
    show.report,
    history.show_history,
    history.undo,
    history.redo,
]


@click.group(cls=DefaultGroup, commands=_COMMANDS)
def memory() -> None:
    """Show and change the facts that agents are told.

    Alone, it lists the facts. To decide on what agents have proposed, use `lore approve`.

    \b
    Examples:
      lore memory
      lore memory add "Use pnpm, never npm"
      lore memory edit
    """
