"""What Cursor's hooks are told, and how they answer. Light: the hook imports it."""

from __future__ import annotations

import os

from lore.agents.description import HookSupport, Tool, ToolSupport
from lore.base import fast_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

HOOKS_FILE = "hooks.json"


def _translate(event: dict[str, Any]) -> dict[str, Any]:
    """Return the event with a session and a folder. Cursor mostly leaves `cwd` empty, and runs hooks in ~/.cursor."""
    arguments = event.get("tool_input")
    if not isinstance(arguments, dict):
        arguments = {}
    folder = arguments.get("working_directory") or arguments.get("cwd") or ""
    was_interrupted = event.get("status", "completed") != "completed"
    return event | {
        "session_id": event.get("conversation_id") or event.get("session_id"),
        "cwd": event.get("cwd") or _workspace_folder(event, str(arguments.get("file_path") or folder)),
        "tool_input": arguments | {"cwd": folder},
        # A turn that the person stopped is not held either.
        "stop_hook_active": bool(event.get("loop_count")) or was_interrupted,
    }


def _workspace_folder(event: Mapping[str, Any], path: str) -> str:
    """Return the open folder that holds the path, or else the first."""
    folders = [_native_path(str(root)) for root in event.get("workspace_roots") or ()]
    for folder in sorted(folders, key=len, reverse=True):
        if os.path.normcase(os.path.join(path, "")).startswith(os.path.normcase(os.path.join(folder, ""))):
            return folder
    return folders[0] if folders else ""


def _native_path(root: str) -> str:
    if root[:1] == "/" and root[2:3] == ":":  # on Windows it may write /C:/work
        return os.path.normpath(root[1:])
    return root


def _has_passed(event: Mapping[str, Any]) -> bool:
    try:
        return bool(fast_json.loads(event["tool_output"])["exitCode"] == 0)
    except (LookupError, TypeError, ValueError):
        return False


def _deny(reason: str) -> dict[str, Any]:
    return {"permission": "deny", "agent_message": reason, "user_message": reason}


def _follow_up(reason: str) -> dict[str, Any]:
    return {"followup_message": reason}


TOOL_CALLS = ToolSupport(
    tools={
        "Shell": Tool(command="command", folder="cwd"),
        "Write": Tool(edited_file="file_path", new_text="content"),  # every edit comes as the whole new file
        "Delete": Tool(edited_file="file_path"),
        "Read": Tool(read_path="file_path"),
        "Grep": Tool(read_path="file_path"),
        "Task": Tool(runs_unmarked_subagent=True),
    },
    has_passed=_has_passed,
    refuse=_deny,
    hold_turn=_follow_up,
    context_event="PostToolUse",
)
HOOKS = HookSupport(
    event_names=(
        ("SessionStart", "sessionStart"),
        ("PreToolUse", "preToolUse"),
        ("PostToolUse", "postToolUse"),
        ("Stop", "stop"),
        ("PreCompact", "preCompact"),
        ("SessionEnd", "sessionEnd"),
    ),
    unused_events=("UserPromptSubmit",),  # that hook can only allow or block a prompt
    launch_folder_variable="CURSOR_PROJECT_DIR",
    settings_file=HOOKS_FILE,
    tool_calls=TOOL_CALLS,
    translate_event=_translate,
    context_key="additional_context",
    message_key="user_message",
)
