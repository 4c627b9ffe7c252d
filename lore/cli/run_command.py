"""Running a command for its caller, and printing what it returns. Light: it needs no click."""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from lore.admin.open_context import open_context
from lore.agents import detect_caller
from lore.base import files
from lore.base.settings import Settings
from lore.base.text import OutputLine
from lore.cli import output
from lore.core.context import Context
from lore.errors import BadFile, InvalidValue


class CommandOutput(NamedTuple):
    """What a command returns, to be printed as text or as JSON."""

    shape: object  # for --json: a struct, or a dict that may hold structs
    lines: Sequence[OutputLine]  # for stdout, without --json
    remarks: Sequence[str] = ()  # for stderr, either way
    failed: bool = False  # makes the exit status 1
    verbatim: bool = False  # when piped, invisible characters are passed on as they are

    def with_keys(self, **keys: object) -> "CommandOutput":
        """Return this with more keys at the end of its JSON."""
        return self._replace(shape=output.struct_to_dict(self.shape) | keys)


def uncoloured(texts: Iterable[str]) -> list[OutputLine]:
    """Return lines of stored text so that they get no colour, however they begin."""
    return [(text, []) for text in texts]


def has_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def working_folder() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:
        raise BadFile("The current folder no longer exists.", hint="Change to one that does.") from None


def shell_context(*, confirmed: bool = False, for_agent: bool = False, cwd: Path | None = None) -> Context:
    """Return the context of whoever runs this process.

    `for_agent` guards the environment although it has no agent's marker, as an MCP server's may not.
    """
    env = dict(os.environ)
    cwd = cwd or working_folder()
    if for_agent or detect_caller.has_agent_markers(env, terminal=has_terminal()):
        from lore.admin import guarded_environment

        guarded_environment.guard_process(env, cwd)
    try:
        settings = Settings(Path(files.store_root(env)), os.environ)
        gate = settings["write_gate"]
        engine = settings["engine"]
    except (BadFile, InvalidValue) as error:
        # The strictest reading, so that `doctor` and `config set` still run.
        gate = "on"
        engine = ""
        if isinstance(error, InvalidValue):  # a file that cannot be read stops whatever needs it, later
            output.print_remark(f"{error} Until then the write gate is on.")
    actor = detect_caller.actor_at_shell(env, terminal=has_terminal(), gate=gate, engine=engine, confirmed=confirmed)
    return open_context(env, cwd, actor)


def run_and_print(function: Callable[..., CommandOutput], as_json: bool, **options: Any) -> bool:
    """Run a command's function, print what it returns, and return whether it succeeded."""
    with shell_context(confirmed=bool(options.get("yes"))) as ctx:
        result = function(ctx, **options)
    if as_json:
        output.print_json(result.shape)
    elif result.verbatim and not sys.stdout.isatty():
        output.write("\n".join(map(str, result.lines)))
    else:
        output.print_lines(result.lines)
    for remark in result.remarks:
        output.print_remark(remark)
    return not result.failed
