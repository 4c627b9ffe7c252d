"""lore completion"""

import click
from click.shell_completion import get_completion_class

from lore.cli.options import prints_output
from lore.cli.run_command import CommandOutput
from lore.core.context import Context


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@prints_output
def completion(ctx: Context, shell: str) -> CommandOutput:
    """Print the script that completes commands in a shell.

    Load it from your shell's start-up file, such as ~/.bashrc. The Tab key then offers every command that
    `lore --help-all` lists.

    \b
    Examples:
      eval "$(lore completion bash)"
    """
    completer = get_completion_class(shell)
    assert completer
    root_command = click.get_current_context().find_root().command
    script = completer(root_command, {}, "lore", "_LORE_COMPLETE").source()
    return CommandOutput({"script": script}, script.splitlines(), verbatim=True)
