"""Answering the events before and after a tool call, and at the end of a turn.

Light: every tool call runs this. What most calls do not need is imported where it is used.
"""

from __future__ import annotations

import os

from lore.hook.guard_state import GuardState
from lore.hook.read_tool_call import read_action
from lore.hook.sent_state import SentState

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from lore.agents.description import ToolSupport
    from lore.guards.check_action import CheckedAction
    from lore.guards.tool_action import ToolAction
    from lore.hook.hook_call import HookCall
    from lore.hook.rule_store import RuleStore


def answer(call: HookCall, root: str) -> dict[str, Any]:
    """Return what the store at `root` has to say to the event."""
    support = call.hooks.tool_calls
    assert support
    if call.event_name == "Stop":
        return _at_end_of_turn(call, root, support)
    tool = support.tools[call.event["tool_name"]]
    if tool.runs_unmarked_subagent:
        # The subagent has been told nothing, and its parent nothing of what the subagent was told.
        SentState(root, call.conversation).forget_paths()
        return {}
    action = read_action(tool, call.event)
    if call.event_name == "PostToolUse" and action.command:
        _note_end_of_command(call, root, support, action)
    if call.event_name == "PostToolUse" and not action.edits and support.context_event != call.event_name:
        return {}
    from lore.guards.check_action import CheckedAction
    from lore.hook.rule_store import RuleStore

    with RuleStore(call, root) as store:
        if not store.exists():
            return {}
        checked = CheckedAction(action, store.top)
        if call.event_name == "PreToolUse" and tool.can_be_refused:
            refusal = _before_call(call, store, support, action, checked)
            if refusal:
                return refusal
        elif action.edits and checked.edited_files():
            GuardState(root, call.session).note_edit()
        return _with_path_facts(call, store, support, checked)


def _at_end_of_turn(call: HookCall, root: str, support: ToolSupport) -> dict[str, Any]:
    has_edits = GuardState(root, call.session).end_turn()
    was_held = call.event.get("stop_hook_active")
    if not has_edits or was_held:
        return {}
    from lore.hook import enforce_guards
    from lore.hook.rule_store import RuleStore

    with RuleStore(call, root) as store:
        return enforce_guards.at_end_of_turn(call, store, support)


def _note_end_of_command(call: HookCall, root: str, support: ToolSupport, action: ToolAction) -> None:
    state = GuardState(root, call.session)
    run = state.end_run(call.tool_call_id(action.command))
    if run and support.has_passed(call.event):
        state.note_passed(run)


def _before_call(
    call: HookCall, store: RuleStore, support: ToolSupport, action: ToolAction, checked: CheckedAction
) -> dict[str, Any]:
    """Return the answer that refuses the call, if a guard stops it or it would edit a file without its facts."""
    is_guarded = bool(store.rules_for(action))
    if is_guarded:
        from lore.hook import enforce_guards

        refusal = enforce_guards.refusal(call, store, support, action, checked)
        if refusal:
            return refusal
    if _tells_paths(call, store) and store.path_facts_for(checked):
        from lore.hook import path_delivery

        facts = path_delivery.before_edit(call, store, checked)
        if facts:
            return support.refuse(facts)
    if is_guarded:
        enforce_guards.before_call(call, store, action, checked)
    return {}


def _with_path_facts(call: HookCall, store: RuleStore, support: ToolSupport, checked: CheckedAction) -> dict[str, Any]:
    """Return the answer that adds path facts to the history. It is empty if that lacks none."""
    if call.event_name != support.context_event or not _tells_paths(call, store):
        return {}
    is_at_top = os.path.realpath(call.cwd) == store.settings["top"]
    if is_at_top and not store.path_facts_for(checked) and not call.tells_path_changes_at_tools:
        return {}
    from lore.hook import path_delivery

    context = path_delivery.at_tool_call(call, store, checked)
    if not context:
        return {}
    return call.hooks.context_answer(call.event["hook_event_name"], context)


def _tells_paths(call: HookCall, store: RuleStore) -> bool:
    """Return whether this is the conversation's own store, and that gives it memory."""
    return store.root == call.root and not call.is_silenced and store.settings["inject"]
