"""lore completion"""

import click
from click.shell_completion import get_completion_class

from lore.cli.options import answering
from lore.cli.respond import Answer
from lore.core.context import Context


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@answering
def completion(ctx: Context, shell: str) -> Answer:
    """Print the script that completes commands in a shell.

    For bash, add this to ~/.bashrc: eval "$(lore completion bash)"
    """
    completer = get_completion_class(shell)
    assert completer
    root_command = click.get_current_context().find_root().command
    script = completer(root_command, {}, "lore", "_LORE_COMPLETE").source()
    return Answer({"script": script}, script.splitlines(), exact=True)
