"""Turning an agent's event about a tool into a `ToolAction`. Light: the hook imports it."""

from __future__ import annotations

import os

from lore.guards.tool_action import FileEdit, ToolAction

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from lore.agents.description import Tool


def read_action(tool: Tool, event: dict[str, Any]) -> ToolAction:
    """Return what a call of this tool does. An argument that is missing, or is no text, counts as empty."""
    arguments = event.get("tool_input")
    cwd = str(event.get("cwd") or os.getcwd())
    cwd = os.path.abspath(os.path.join(cwd, _text(arguments, tool.folder)))
    reads = []
    if _text(arguments, tool.read_path):
        reads.append(_path(arguments, tool.read_path))
    return ToolAction(cwd, command=_text(arguments, tool.command), edits=_edits(tool, arguments), reads=reads)


def _edits(tool: Tool, arguments: Any) -> list[FileEdit]:
    if tool.patch:
        from lore.guards.read_patch import edits_of_patch

        return edits_of_patch(_text(arguments, tool.patch))
    path = _path(arguments, tool.edited_file)
    if not tool.old_text:
        return [FileEdit(path, _text(arguments, tool.new_text), None)] if path else []
    replacements = arguments.get(tool.replacements) if isinstance(arguments, dict) else None
    if not isinstance(replacements, list) or not replacements:
        replacements = [arguments]
    edits = []
    for item in replacements:
        item_path = path or _path(item, tool.edited_file)
        if item_path:
            edits.append(FileEdit(item_path, _text(item, tool.new_text), _text(item, tool.old_text)))
    return edits


def _path(arguments: Any, name: str) -> str:
    path = _text(arguments, name)
    if path.startswith("~/"):
        return os.path.expanduser(path)
    return path


def _text(arguments: Any, name: str) -> str:
    if not name or not isinstance(arguments, dict) or not isinstance(arguments.get(name), str):
        return ""
    return str(arguments[name])
