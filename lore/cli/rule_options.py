"""The options that give a fact its paths and its guards."""

import functools
from collections.abc import Callable
from typing import Any

import click

from lore.cli import output
from lore.cli.options import combine_options
from lore.cli.run_command import shell_context
from lore.core.model.guard_kinds import DENY_COMMAND, DENY_EDIT, DENY_TEXT, REQUIRE
from lore.core.model.ops import Guard

_RULE_OPTIONS = ("paths", "deny_command", "deny_edit", "deny_text", "require")


def _warn_of_missing_hooks(command: Callable[..., None]) -> Callable[..., None]:
    """After a command that was given a guard or a glob, name the connected agents in which that cannot act."""

    @functools.wraps(command)
    def run(**given: Any) -> None:
        command(**given)
        if not any(given.get(name) for name in _RULE_OPTIONS):
            return
        from lore.admin.doctor import check_guards

        with shell_context() as ctx:
            for remark in check_guards.missing_hooks_remarks(ctx):
                output.print_remark(remark)

    return run


path_option = click.option(
    "--path",
    "paths",
    multiple=True,
    metavar="GLOB",
    help="Only for these files, as in .gitignore; repeat for more. An empty one clears them.",
)
guard_options = combine_options(
    click.option("--deny-command", multiple=True, metavar="COMMAND", help="Stop a command, such as 'git push -f'."),
    click.option("--deny-edit", multiple=True, metavar="GLOB", help="Stop any change to these files."),
    click.option("--deny-text", multiple=True, metavar="TEXT", help="Stop an edit that adds this text."),
    click.option("--require", multiple=True, metavar="COMMAND", help="A command that has to pass after the last edit."),
    click.option("--before", multiple=True, metavar="COMMAND|finish", help="What the required command comes before."),
    _warn_of_missing_hooks,
)


def given_guards(
    deny_command: tuple[str, ...],
    deny_edit: tuple[str, ...],
    deny_text: tuple[str, ...],
    require: tuple[str, ...],
    before: tuple[str, ...],
) -> list[Guard]:
    """Return the guards that the options ask for. Each --require holds before each --before."""
    if bool(require) != bool(before):
        raise click.UsageError("--require and --before go together, as in --require 'make test' --before 'git push'.")
    guards = [Guard(DENY_COMMAND, command) for command in deny_command]
    guards += [Guard(DENY_EDIT, glob) for glob in deny_edit]
    guards += [Guard(DENY_TEXT, text) for text in deny_text]
    guards += [Guard(REQUIRE, required, later) for required in require for later in before]
    return guards
