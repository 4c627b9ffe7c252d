"""lore mcp and completion: commands that other programs run."""

import os

import click
from click.shell_completion import get_completion_class

from lore.cli.answers import Answer, working_folder
from lore.cli.base import answering
from lore.service.context import Context


@click.command()
@click.option("--engine", default="", help="The agent's name, recorded with each proposal.")
def mcp(engine: str) -> None:
    """Serve lore's tools to an agent over stdio."""
    from lore.mcp.server import build

    env = dict(os.environ)
    build(env, working_folder(), engine or env.get("LORE_ENGINE", "")).run()


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@answering
def completion(ctx: Context, shell: str) -> Answer:
    """Print the script that completes commands in a shell.

    For bash, add this to ~/.bashrc: eval "$(lore completion bash)"
    """
    completer = get_completion_class(shell)
    assert completer
    script = completer(click.get_current_context().find_root().command, {}, "lore", "_LORE_COMPLETE").source()
    return Answer({"script": script}, script.splitlines(), exact=True)
