"""What the declarations of all commands share."""

import functools
import json
import re
import sys
from collections.abc import Callable
from typing import Any

import click

from lore.cli.respond import Answer, has_terminal, respond

_MAX_SECRET_BYTES = 16 << 10
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
apply_option = click.option("--apply", is_flag=True, help="Do it. Without this, only say what would be done.")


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


def answering(function: Callable[..., Answer]) -> Callable[..., None]:
    """Gives a command its context and prints its answer, as text or as one JSON object."""

    @json_option
    @functools.wraps(function)
    def run(as_json: bool, **options: Any) -> None:
        if not respond(function, as_json, **options):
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
