"""The table of hooks, which has the same shape in the settings of Claude Code, Codex and Gemini CLI."""

import shlex
from pathlib import Path
from typing import Any

from lore.agents.config_files.edit_config import Data, ensure_member


def is_ours(handler: Any) -> bool:
    try:
        return any(Path(word).name in ("lore-hook", "lore-hook.exe") for word in shlex.split(handler["command"]))
    except (LookupError, TypeError, ValueError, AttributeError):
        return False


def handlers_of(data: Data, event: str) -> list[Data]:
    try:
        return [handler for group in data["hooks"][event] for handler in group.get("hooks", [])]
    except (LookupError, TypeError, AttributeError):
        return []


def set_ours(data: Data, wanted: Data, *, gaps: bool) -> None:
    """No foreign hook changes its position: ours stay where they are, go last, or with `gaps` leave an empty group."""
    hooks = ensure_member(data, "hooks")
    for event in dict.fromkeys([*hooks, *wanted]):
        if event not in wanted and not any(map(is_ours, handlers_of(data, event))):
            continue
        before = ensure_member(hooks, event, list)
        groups, ours = [], wanted.get(event, [])
        for group in before:
            handlers = group.get("hooks") if isinstance(group, dict) else None
            if not isinstance(handlers, list) or not any(map(is_ours, handlers)):
                groups.append(group)
            elif foreign := [handler for handler in handlers if not is_ours(handler)]:
                groups.append(group | {"hooks": foreign})
            elif ours:
                groups, ours = groups + ours, []
            elif gaps and group is not before[-1]:
                groups.append({"hooks": []})
        hooks[event] = groups + ours
