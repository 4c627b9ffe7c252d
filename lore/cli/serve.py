"""lore serve, mcp and tui: the other ways in."""

import importlib.util
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from lore.cli import mcp_fast_path, output
from lore.cli.options import combine_options, json_option
from lore.cli.run_command import has_terminal, shell_context
from lore.core.context import Context
from lore.errors import BadFile, MissingExtra, PersonRequired
from lore.mcp.front import Opening


def _listen_options(port: int) -> Callable[[Any], Any]:
    return combine_options(
        click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on."),
        click.option(
            "--port",
            type=click.IntRange(0, 65535),
            metavar="N",
            default=port,
            show_default=True,
            help="0 picks a free one.",
        ),
        click.option(
            "--allow-host", "names", metavar="NAME", multiple=True, help="Another name that it is reached by."
        ),
        click.option(
            "--rate",
            type=click.IntRange(1),
            metavar="N",
            default=50,
            show_default=True,
            help="Requests a second, per token.",
        ),
        json_option,
    )


def _listen(ctx: Context, *, only_mcp: bool, as_json: bool, **given: Any) -> None:
    from lore.web import server

    def announce(url: str, link: str) -> None:
        if as_json:
            output.print_json({"url": url, "link": link or None})
        elif link:
            output.print_lines([link])
            output.print_remark("That link lets its holder approve, until Ctrl+C.")
        else:
            output.print_lines([url])
            output.print_remark("Callers need a `lore token`.")
        if not server.is_loopback(given["host"]):
            output.print_remark(
                "Other machines can reach this, and it is not encrypted. Put TLS in front, or use ssh -L."
            )

    server.run(ctx, server.ListenOptions(**given), announce, only_mcp=only_mcp)


@click.command()
@_listen_options(7767)
def serve(**given: Any) -> None:
    """Browse and review your memory on a web page.

    Use it to see proposals, facts, beliefs and history side by side. To stay in the terminal, use `lore tui`.

    At a terminal it prints a link that signs you in. It also serves the REST API and MCP over HTTP, whose callers need
    a token from `lore token create`.
    """
    with shell_context() as ctx:
        _listen(ctx, only_mcp=False, **given)


@click.command()
@click.option("--engine", default="", help="The agent's name, recorded with each proposal.")
@click.option(
    "--folder",
    type=click.Path(),
    help="The project's folder, for a client that does not say which one it has open.",
)
@click.option(
    "--tools",
    type=click.Choice(["lore", "engram"]),
    default="lore",
    help="With engram, answer to Engram's mem_* tools instead. They save beliefs.",
)
@click.option("--http", is_flag=True, help="Serve streamable HTTP at /mcp, to callers with a token.")
@_listen_options(7768)
def mcp(engine: str, folder: str | None, tools: str, http: bool, **given: Any) -> None:
    """Serve lore's tools to an agent, over stdio or HTTP.

    Agents start this themselves once `lore setup` has connected them. Name it by hand only in the settings of an MCP
    client that setup does not know. For the web page and the REST API too, use `lore serve`.
    """
    if http and tools != "lore":
        raise click.UsageError(f"--tools {tools} is served only over stdio. Leave out --http.")
    with shell_context(for_agent=True) as ctx:
        fixed_folder = None if folder is None else _project_folder(ctx, folder)
        if http:
            ctx.cwd = fixed_folder or ctx.cwd
            _listen(ctx, only_mcp=True, **given)
        else:
            mcp_fast_path.serve_with_sdk(ctx, Opening({}), engine, fixed_folder, tools)


def _project_folder(ctx: Context, name: str) -> Path:
    folder = ctx.cwd / ctx.settings.expand_home(name)  # a client runs no shell that would expand ~
    if not name or not folder.is_dir():
        raise BadFile(f"--folder '{name}' is not a folder.", hint="Give the full path of the project's folder.")
    return folder.resolve()


@click.command()
def tui() -> None:
    """Browse, search and review in the terminal.

    Use it to look around without a web browser; `lore serve` is the web page. To only decide on proposals, use
    `lore approve`.
    """
    if not importlib.util.find_spec("textual"):
        hint = "Install lore with its `tui` extra, as `./task install` does."
        raise MissingExtra("The terminal browser needs the package textual.", hint=hint)
    if not has_terminal():
        raise PersonRequired("The browser needs a terminal.", hint="Run it in one.")
    from lore.tui.app import Browser

    with shell_context() as ctx:
        Browser(ctx.env, ctx.cwd, ctx.actor._replace(via="tui")).run()
