"""The description of VS Code. Light: the hook imports it."""

from __future__ import annotations

from lore.agents.description import (
    Agent,
    HookSupport,
    McpSupport,
    ShellMarkers,
    Tool,
    ToolSupport,
    block,
    deny_permission,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from lore.agents.agent_setup import AgentSetup


def _load_setup() -> type[AgentSetup]:
    from lore.agents.vscode.setup import VSCodeSetup

    return VSCodeSetup


def _has_passed(event: Mapping[str, Any]) -> bool:
    """Return whether a command ended well. Only the text for the model says that it did not, or has not ended."""
    arguments = event["tool_input"]
    if arguments.get("isBackground") or arguments.get("mode") == "async":
        return False
    response = str(event.get("tool_response") or "")
    return not any(sign in response for sign in _NOT_PASSED)


def _hold_turn(reason: str) -> dict[str, Any]:
    return {"hookSpecificOutput": {"hookEventName": "Stop", **block(reason)}}


_NOT_PASSED = ("Command exited with code ", "Command timed out", "was moved to the background")
_TOOL_CALLS = ToolSupport(
    tools={
        "run_in_terminal": Tool(command="command"),
        "create_file": Tool(edited_file="filePath", new_text="content"),
        "replace_string_in_file": Tool(edited_file="filePath", new_text="newString", old_text="oldString"),
        "multi_replace_string_in_file": Tool(
            replacements="replacements", edited_file="filePath", new_text="newString", old_text="oldString"
        ),
        "insert_edit_into_file": Tool(edited_file="filePath", new_text="code"),
        "edit_notebook_file": Tool(edited_file="filePath", new_text="newCode"),
        "apply_patch": Tool(patch="input"),
        "read_file": Tool(read_path="filePath"),
        "list_dir": Tool(read_path="path"),
        "runSubagent": Tool(runs_unmarked_subagent=True),
    },
    has_passed=_has_passed,
    refuse=deny_permission,
    hold_turn=_hold_turn,
)

VSCODE = Agent(
    name="vscode",
    title="VS Code",
    markers=ShellMarkers(names=("COPILOT_AGENT",)),
    # A prompt's hook can add no context, and no event says that a conversation has ended.
    hooks=HookSupport(tool_calls=_TOOL_CALLS, unused_events=("UserPromptSubmit", "SessionEnd")),
    mcp=McpSupport(starts_in_unrelated_folder=True),
    load_setup=_load_setup,
)
