"""The entry point, which turns any failure into a named error."""

import gc
import io
import os
import sys
from importlib import import_module

# Commands that can run without click, which is slow to import. Each module has `run(arguments)`, which takes the words
# after the command's name. It returns the exit status, or None to leave the command line to click.
_FAST_PATHS = {
    "mcp": "lore.cli.mcp_fast_path",
    "search": "lore.cli.search_fast_path",
    "statusline": "lore.cli.statusline_fast_path",
}


def main() -> None:
    # Collecting after every 700 objects, as Python does, slows the imports, a search and a first index alike.
    gc.set_threshold(100_000)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    status = _run(sys.argv[1:])
    if sys.argv[1:2] == ["search"]:
        # Its output is flushed and its files are closed. Taking Python apart would be a thirtieth of its time.
        os._exit(status)
    gc.freeze()  # spares the exit a last collection
    sys.exit(status)


def _asks_for_json(arguments: list[str]) -> bool:
    """Return whether --json is among the options. This works even if the command line cannot be parsed."""
    if "--" in arguments:
        arguments = arguments[: arguments.index("--")]
    return "--json" in arguments


def _run(arguments: list[str]) -> int:
    """Run a command line, and return its exit status."""
    as_json = _asks_for_json(arguments)
    try:
        if arguments and arguments[0] in _FAST_PATHS:
            status: int | None = import_module(_FAST_PATHS[arguments[0]]).run(arguments[1:])
            if status is not None:
                return status
        from lore.cli.command_table import run

        return run(arguments, as_json=as_json)
    except KeyboardInterrupt:
        from lore.cli import output

        output.print_remark("")
        return 130
    except BrokenPipeError:  # as in `lore search x | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except Exception as error:
        from lore.agents.detect_caller import may_be_sandboxed
        from lore.base import files
        from lore.base.sqlite_errors import to_lore_error
        from lore.cli import output

        failure = to_lore_error(error, files.store_root(os.environ), sandboxed=may_be_sandboxed(os.environ))
        output.print_error(failure.code, failure.message, failure.hint, failure.details, as_json=as_json)
        return 1
