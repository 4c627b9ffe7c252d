"""The decorators, classes and options that the declarations of all commands share."""

import functools
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

import click

from lore.base import text_encoding
from lore.cli.run_command import CommandOutput, has_terminal, run_and_print

_MAX_SECRET_BYTES = 16 << 10
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
apply_option = click.option("--apply", is_flag=True, help="Do it. Without this, only say what would be done.")


def read_secret(prompt: str) -> str:
    """Ask for a secret unseen at a terminal, or read it from stdin: so it is in no shell's history or process list."""
    if has_terminal():
        return str(click.prompt(prompt, hide_input=True, err=True))
    data = sys.stdin.buffer.read(_MAX_SECRET_BYTES) if sys.stdin else b""
    return data.decode(text_encoding.detect(data), "replace")


def secret_reader() -> Callable[[str], str]:
    """Return a function like `read_secret`, for a command that may need several: each takes the next line of stdin."""

    @functools.cache
    def piped_lines() -> Iterator[str]:
        return (line for line in read_secret("").splitlines() if line.strip())

    def read(prompt: str) -> str:
        if has_terminal():
            return read_secret(prompt)
        return next(piped_lines(), "")

    return read


def wants_json() -> bool:
    return bool(click.get_current_context().params["as_json"])


def prints_output(function: Callable[..., CommandOutput]) -> Callable[..., None]:
    """Give a command its context and print what it returns, as text or as one JSON object."""

    @json_option
    @functools.wraps(function)
    def run(as_json: bool, **given: Any) -> None:
        if not run_and_print(function, as_json, **given):
            click.get_current_context().exit(1)

    return run


class DefaultGroup(click.Group):
    """A group that runs its first subcommand if none is named, as `git remote` does."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        lacks_subcommand = not args or (args[0].startswith("--") and args[0] != "--help")
        if lacks_subcommand and not ctx.resilient_parsing:
            first_subcommand = self.list_commands(ctx)[0]
            args = [first_subcommand, *args]
        return super().parse_args(ctx, args)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


class TextCommand(click.Command):
    """A command whose text may begin with a dash, as in "--no-verify is banned". One such word is a mistyped option."""

    ignore_unknown_options = True

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ends_options = "--" in args  # looked for first, since parsing empties the list
        rest = super().parse_args(ctx, args)
        if not ends_options:
            for parameter in self.params:
                if isinstance(parameter, click.Argument):
                    _refuse_options(ctx, ctx.params.get(parameter.name or ""))
        return rest


def _refuse_options(ctx: click.Context, value: object) -> None:
    """Raise if an argument's value, or one of its several, looks like an option."""
    words = value if isinstance(value, tuple) else (value,)
    for word in map(str, words):
        if re.fullmatch(r"--?[\w-]+(=\S*)?", word):
            raise click.NoSuchOption(word.partition("=")[0], ctx=ctx)


def combine_options(*decorators: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Return one decorator that does what these would, written above a command in this order."""

    def decorate(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate
