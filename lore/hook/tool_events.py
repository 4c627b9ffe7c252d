"""Answering the events before and after a tool call, and at the end of a turn. Light: the hook imports it."""

from __future__ import annotations

import os

from lore.guards.check_action import CheckedAction
from lore.guards.tool_action import FileEdit, ToolAction
from lore.hook import enforce_guards, path_delivery
from lore.hook.rule_store import RuleStore
from lore.hook.sent_state import SentState

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from lore.agents.description import Tool, ToolSupport
    from lore.hook.hook_call import HookCall


def answer(call: HookCall, root: str) -> dict[str, Any]:
    """Return what the store at `root` has to say to the event. Only the conversation's own store tells path facts."""
    support = call.hooks.tool_calls
    assert support
    with RuleStore(call, root) as store:
        if not store.exists():
            return {}
        if call.event_name == "Stop":
            return enforce_guards.at_end_of_turn(call, store, support)
        return _answer_tool_event(call, store, support)


def _answer_tool_event(call: HookCall, store: RuleStore, support: ToolSupport) -> dict[str, Any]:
    tool = support.tools[call.event["tool_name"]]
    if tool.runs_unmarked_subagent:
        # The subagent has been told nothing, and its parent nothing of what the subagent was told.
        SentState(store.root, call.conversation).forget_paths()
        return {}
    action = read_action(tool, call.event)
    checked = CheckedAction(action, store.top)
    is_before = call.event_name == "PreToolUse"
    tells_paths = store.root == call.root and not call.is_silenced and store.settings["inject"]
    if is_before:
        refusal = enforce_guards.refusal(call, store, support, action, checked)
        if refusal:
            return refusal
    else:
        enforce_guards.after_call(call, store, support, action, checked)
    if is_before and tells_paths and tool.can_be_refused:
        facts = path_delivery.before_edit(call, store, checked)
        if facts:
            return support.refuse(facts)
    if is_before:
        enforce_guards.before_call(call, store, action, checked)
    if not tells_paths or call.event_name != support.context_event:
        return {}
    context = path_delivery.at_tool_call(call, store, checked)
    if not context:
        return {}
    return {"hookSpecificOutput": {"hookEventName": call.event["hook_event_name"], "additionalContext": context}}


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
    if not path:
        return []
    if not tool.old_text:
        return [FileEdit(path, _text(arguments, tool.new_text), None)]
    replacements = arguments.get(tool.replacements)
    if not isinstance(replacements, list) or not replacements:
        replacements = [arguments]
    return [FileEdit(path, _text(item, tool.new_text), _text(item, tool.old_text)) for item in replacements]


def _path(arguments: Any, name: str) -> str:
    path = _text(arguments, name)
    if path.startswith("~/"):
        return os.path.expanduser(path)
    return path


def _text(arguments: Any, name: str) -> str:
    if not name or not isinstance(arguments, dict) or not isinstance(arguments.get(name), str):
        return ""
    return str(arguments[name])
