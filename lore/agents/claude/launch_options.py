"""The options that Claude Code was started with. Light: the hook imports it."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping


def may_turn_files_off(env: Mapping[str, str]) -> bool:
    """Return whether the client that runs this hook has an option with which it may load no instruction files."""
    try:
        arguments = _arguments_of(int(env["CLAUDE_PID"]))
    except (KeyError, ValueError, OSError):
        return False
    words = [word for argument in arguments for word in argument.split("=")]
    if "--settings" in words:
        return True
    if "--setting-sources" not in words[:-1]:
        return False
    sources = words[words.index("--setting-sources") + 1].split(",")
    return not {"user", "project", "local"}.issubset(sources)


def _arguments_of(pid: int) -> list[str]:
    if sys.platform == "linux":  # which spares the import
        with open(f"/proc/{pid}/cmdline", "rb") as file:
            return os.fsdecode(file.read()).split("\0")
    else:
        import psutil

        try:
            return psutil.Process(pid).cmdline()
        except psutil.Error as error:
            raise OSError(error) from error
