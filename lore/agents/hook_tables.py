"""Editing the table of hooks, which has the same shape in the settings of Claude Code, Codex and Gemini CLI.

Under `hooks`, each event has a list of groups, and each group has its own `hooks`: a list of handlers.
The editors have a flat table, in which each event has a list of handlers.
"""

import re
from pathlib import Path
from typing import Any

from lore.agents import hook_commands
from lore.agents.config_files.edit_config import Data, ensure_list, ensure_member


def is_lore_handler(handler: Any) -> bool:
    """Return whether a handler runs lore-hook, even inside another command."""
    try:
        words = hook_commands.split(handler["command"])
        return any(Path(word).name.lower() in ("lore-hook", "lore-hook.exe") for word in words)
    except (LookupError, TypeError, ValueError, AttributeError):
        return False


def handlers_of(data: Data, event: str, *, tool: str = "") -> list[Data]:
    """Return the handlers of an event's groups: of all, or of those for `tool`. A table of the wrong shape has none."""
    try:
        groups = [group for group in data["hooks"][event] if not tool or _is_for_tool(group, tool)]
        return [handler for group in groups for handler in group.get("hooks", [])]
    except (LookupError, TypeError, AttributeError):
        return []


def _is_for_tool(group: Data, tool: str) -> bool:
    matcher = group.get("matcher") or "*"
    try:
        return matcher == "*" or bool(re.fullmatch(matcher, tool))
    except re.error:
        return False


def set_lore_hooks(data: Data, wanted: Data, *, leave_gaps: bool) -> None:
    """Make lore's hooks in these settings the `wanted` ones, which are lists of groups by event."""
    hooks = ensure_member(data, "hooks")
    for event in dict.fromkeys([*hooks, *wanted]):
        if event in wanted or any(map(is_lore_handler, handlers_of(data, event))):
            hooks[event] = _replace_groups(ensure_list(hooks, event), wanted.get(event, []), leave_gaps=leave_gaps)


def _replace_groups(groups: list[Any], wanted: list[Data], *, leave_gaps: bool) -> list[Any]:
    """Return the groups with `wanted` in place of lore's, or last if lore had none.

    With `leave_gaps`, a group that goes leaves an empty one behind, so that no other hook changes its position.
    """
    new_groups = []
    for group in groups:
        handlers = group.get("hooks") if isinstance(group, dict) else None
        if not isinstance(handlers, list) or not any(map(is_lore_handler, handlers)):
            new_groups.append(group)
            continue
        foreign_handlers = [handler for handler in handlers if not is_lore_handler(handler)]
        if foreign_handlers:
            new_groups.append(group | {"hooks": foreign_handlers})
        elif wanted:
            new_groups += wanted
            wanted = []
        elif leave_gaps and group is not groups[-1]:
            new_groups.append({"hooks": []})
    return new_groups + wanted


def lore_commands(data: Data, event: str, *, tool: str = "") -> list[str]:
    """Return the commands of lore's handlers of an event in a flat table: of all, or of those for `tool`."""
    try:
        handlers = filter(is_lore_handler, data["hooks"][event])
        return [handler["command"] for handler in handlers if not tool or _is_for_tool(handler, tool)]
    except (LookupError, TypeError):
        return []


def set_lore_handlers(data: Data, wanted: Data) -> None:
    """Make lore's handlers in a flat table the `wanted` ones, of which an event has one."""
    hooks = ensure_member(data, "hooks")
    for event in dict.fromkeys([*hooks, *wanted]):
        if event not in wanted and not lore_commands(data, event):
            continue
        handlers = ensure_list(hooks, event)
        positions = [index for index, handler in enumerate(handlers) if is_lore_handler(handler)]
        hooks[event] = [handler for handler in handlers if not is_lore_handler(handler)]
        if event in wanted:
            hooks[event].insert(min(positions, default=len(handlers)), wanted[event])
