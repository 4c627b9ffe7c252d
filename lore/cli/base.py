"""What every command shares: a context for the caller, and --json."""

import functools
import json
import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click

from lore import files
from lore.agents import callers
from lore.cli import output
from lore.config import Settings
from lore.errors import BadFile, InvalidValue
from lore.model.text import Line
from lore.service.context import Context

_MAX_SECRET_BYTES = 16 << 10
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
apply_option = click.option("--apply", is_flag=True, help="Do it. Without this, only say what would be done.")


class Answer(NamedTuple):
    shape: Mapping[str, object]
    lines: Sequence[Line]
    remarks: Sequence[str] = ()
    failed: bool = False
    exact: bool = False  # when piped, invisible characters are passed on as they are


def has_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def read_secret(prompt: str) -> str:
    """Unseen at a terminal, else from stdin, so that it is in no shell's history and no process list."""
    if has_terminal():
        return str(click.prompt(prompt, hide_input=True, err=True))
    data = sys.stdin.buffer.read(_MAX_SECRET_BYTES) if sys.stdin else b""
    return data.decode(json.detect_encoding(data), "replace")


def secret_lines() -> Callable[[str], str]:
    """Like `read_secret`, for a command that may need several: each takes the next line of stdin."""
    piped = functools.cache(lambda: iter(filter(str.strip, read_secret("").splitlines())))
    return lambda prompt: read_secret(prompt) if has_terminal() else next(piped(), "")


def wants_json() -> bool:
    return bool(click.get_current_context().params["as_json"])


def working_folder() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:
        raise BadFile("The current folder no longer exists.", hint="Change to one that does.") from None


def open_context(*, confirmed: bool = False) -> Context:
    env = dict(os.environ)
    try:
        settings = Settings(Path(files.store_root(env)), env)
        gate, engine = settings["write_gate"], settings["engine"]
    except (BadFile, InvalidValue) as error:
        # The strictest reading, so that `doctor` and `config set` still run.
        gate, engine = "on", ""
        if isinstance(error, InvalidValue):  # a file that cannot be read stops whatever needs it, later
            output.remark(f"{error} Until then the write gate is on.")
    actor = callers.at_shell(env, terminal=has_terminal(), gate=gate, engine=engine, confirmed=confirmed)
    return Context(env, working_folder(), actor)


def answering(function: Callable[..., Answer]) -> Callable[..., None]:
    """Gives a command its context and prints its answer, as text or as one JSON object."""

    @json_option
    @functools.wraps(function)
    def run(as_json: bool, **options: Any) -> None:
        with open_context(confirmed=bool(options.get("yes"))) as ctx:
            answer = function(ctx, **options)
        if as_json:
            output.as_json_object(answer.shape)
        elif answer.exact and not sys.stdout.isatty():
            click.echo("\n".join(map(str, answer.lines)))
        else:
            output.lines(answer.lines)
        for remark in answer.remarks:
            output.remark(remark)
        if answer.failed:
            click.get_current_context().exit(1)

    return run


class Group(click.Group):
    """With no subcommand it runs its first, as `git remote` does."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing and (not args or (args[0].startswith("--") and args[0] != "--help")):
            args = [next(iter(self.commands)), *args]
        return super().parse_args(ctx, args)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


class TakesText(click.Command):
    """Its text may begin with a dash, as in "--no-verify is banned". A single such word is a mistyped option."""

    ignore_unknown_options = True

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        literal = "--" in args
        rest = super().parse_args(ctx, args)
        for parameter in self.params if not literal else []:
            value = ctx.params.get(parameter.name or "")
            for word in value if isinstance(value, tuple) else [value]:
                if isinstance(parameter, click.Argument) and re.fullmatch(r"--?[\w-]+(=\S*)?", str(word)):
                    raise click.NoSuchOption(str(word).partition("=")[0], ctx=ctx)
        return rest


def options(*decorators: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda function: functools.reduce(lambda each, decorate: decorate(each), reversed(decorators), function)
