"""The file with the installed SDK's answers to the opening of a session. Light: it imports nothing of the SDK.

The answers follow from the installed code alone, so they are kept as bytecode is: in its folder, and only for as long
as the source files keep their size and time. No store, project or setting has a say in them.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import PathFinder

from lore.base import files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    # By the kind of session and its protocol version, as `session_key` joins them, and then by method.
    # An answer is the text that follows its id.
    Answers = dict[str, dict[str, str]]

LIBRARIES = ("mcp", "mcp_types", "pydantic", "pydantic_core")
TOOL_SETS = ("lore", "engram")


def session_key(version: str, *, has_envelope: bool) -> str:
    return f"{'envelope' if has_envelope else 'handshake'} {version}"


def answers(tools: str) -> Answers:
    """Return the answers for a set of tools, recording them first if need be. Empty if they cannot be kept."""
    recorded = _load(tools)
    if recorded or not _can_save():
        return recorded
    import subprocess

    # In a process of its own, so that this one stays small. -P keeps the project's folder off the module path.
    command = [sys.executable, "-P", "-m", "lore.mcp.record_opening"]
    subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=False)
    return _load(tools)


def save(by_tool_set: dict[str, Answers], sources: Iterable[str], loaded_after: float) -> None:
    """Keep the answers that the code in `sources` gave, unless an upgrade has replaced some of it meanwhile."""
    stamps = {source: _stamp(source) for source in sources}
    if any(stamp is None or os.stat(source).st_ctime > loaded_after for source, stamp in stamps.items()):
        return
    if files.write_cache(path(), {"places": _places(), "stamps": stamps, "answers": by_tool_set}):
        os.chmod(path(), 0o644)  # an installation may serve several accounts


def path() -> str:
    return f"{os.path.splitext(__spec__.cached or __file__)[0]}.json"


def _load(tools: str) -> Answers:
    saved = files.read_cache(path())
    try:
        if saved["places"] != _places():
            return {}
        if any(_stamp(source) != stamp for source, stamp in saved["stamps"].items()):
            return {}
        return dict(saved["answers"][tools])
    except (AttributeError, LookupError, TypeError, ValueError):  # the file is missing or damaged
        return {}


def _can_save() -> bool:
    folder = os.path.dirname(path())
    while not os.path.exists(folder) and folder != os.path.dirname(folder):
        folder = os.path.dirname(folder)
    return os.access(folder, os.W_OK)


def _places() -> list[str | None]:
    """Return where lore and the libraries are imported from. Two environments may share one checkout of lore."""
    specs = [PathFinder.find_spec(library) for library in LIBRARIES]
    return [__file__, *(spec.origin if spec else None for spec in specs)]


def _stamp(source: str) -> list[int] | None:
    try:
        status = os.stat(source)
    except OSError:
        return None
    return [status.st_size, int(status.st_mtime)]
