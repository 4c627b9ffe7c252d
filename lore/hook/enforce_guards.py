"""Refusing a tool call, or holding the end of a turn, that would break a guard. Light: the hook imports it."""

from __future__ import annotations

from lore.agents.description import RULES_CLOSING, RULES_OPENING
from lore.core.model.guard_kinds import REQUIRE
from lore.guards import rules_in_force
from lore.guards.check_action import Breach
from lore.hook.guard_state import GuardState

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from lore.agents.description import ToolSupport
    from lore.guards.check_action import CheckedAction
    from lore.guards.rules_in_force import Rule
    from lore.guards.tool_action import ToolAction
    from lore.hook.hook_call import HookCall
    from lore.hook.rule_store import RuleStore

_MAX_NAMED = 3  # of the facts that one call breaks
_SHORT_ID = 8
_MAX_EXCERPT = 80


def refusal(
    call: HookCall, store: RuleStore, support: ToolSupport, action: ToolAction, checked: CheckedAction
) -> dict[str, Any]:
    """Return the answer that refuses a call. It is empty if no guard stops it."""
    state = GuardState(store.root, call.session)
    rules = store.rules_for(action)
    breaches = checked.broken_guards(rules)
    if action.command:
        breaches += _unmet_requirements(state, checked, rules)
    breaches = [breach for breach in breaches if not state.is_lifted(breach.rule.key)]
    if not breaches:
        return {}
    _count(call, store, breaches)
    reason = _reason(call, "This call was refused, and nothing of it ran.", breaches)
    return support.refuse(reason) | {call.hooks.message_key: _line_for_person(call, "stopped a call", breaches)}


def before_call(call: HookCall, store: RuleStore, action: ToolAction, checked: CheckedAction) -> None:
    """Record what a command that goes ahead means for the required commands."""
    if not action.command or not _required_commands(store.rules_for(action)):
        return
    state = GuardState(store.root, call.session)
    if checked.edited_files():  # now, since a command can edit and then fail, which not every client reports
        state.note_edit()
    proven = checked.proven_commands(store.rules_for(action))
    if proven:
        state.begin_run(call.tool_call_id(action.command), proven)


def at_end_of_turn(call: HookCall, store: RuleStore, support: ToolSupport) -> dict[str, Any]:
    """Return the answer that holds the end of a turn that edited files. It is empty if no command is missing."""
    if not support.hold_turn:
        return {}
    state = GuardState(store.root, call.session)
    breaches = []
    for rule in rules_in_force.for_finish(store.db, store.groups, store.now):
        if not state.is_lifted(rule.key):
            breaches += [Breach(rule, guard) for guard in rule.guards if not state.has_passed(guard.pattern)]
    if not breaches:
        return {}
    _count(call, store, breaches)
    reason = _reason(call, "You edited files in this turn, and it is not finished yet.", breaches)
    return support.hold_turn(reason) | {call.hooks.message_key: _line_for_person(call, "held the turn's end", breaches)}


def _unmet_requirements(state: GuardState, checked: CheckedAction, rules: list[Rule]) -> list[Breach]:
    if_none_passed = checked.unmet_requirements(rules)
    if not if_none_passed:
        return []
    passed = [breach.guard.pattern for breach in if_none_passed if state.has_passed(breach.guard.pattern)]
    unmet = checked.unmet_requirements(rules, passed)
    if unmet and not state.is_writable():  # no run of the required command could ever be recorded
        return []
    return unmet


def _required_commands(rules: list[Rule]) -> set[str]:
    return {guard.pattern for rule in rules for guard in rule.guards if guard.kind == REQUIRE}


def _count(call: HookCall, store: RuleStore, breaches: list[Breach]) -> None:
    from lore.guards import stop_record

    tag = stop_record.conversation_tag(call.session)
    for key in dict.fromkeys(breach.rule.key for breach in breaches):
        stop_record.append(store.root, stop_record.GuardEvent(store.now, stop_record.STOPPED, key, tag))


def _reason(call: HookCall, opening: str, breaches: list[Breach]) -> str:
    """Return what the agent is told: each fact, and what to do about it."""
    from lore.memory.snapshot import escape_tags

    lines = [opening]
    for breach in breaches[:_MAX_NAMED]:
        lines += [f"The user's rule: {breach.rule.text}", breach.explain()]
    denied = [breach for breach in breaches if breach.guard.kind != REQUIRE]
    if denied:
        lines.append("Do not do the same by other means. Keep to the rule, or tell the user why you cannot.")
    else:
        lines.append("Run that first, by itself. If you cannot make it pass, tell the user.")
    if call.takes_typed_commands:
        lines.append(f"Only the user can make an exception, by typing `lore guard allow {_short_id(breaches[0])}`.")
    body = [escape_tags(" ".join(line.splitlines())) for line in lines]
    return "\n".join([RULES_OPENING, *body, RULES_CLOSING])


def _line_for_person(call: HookCall, what_happened: str, breaches: list[Breach]) -> str:
    fact_id = _short_id(breaches[0])
    text = breaches[0].rule.text
    if len(text) > _MAX_EXCERPT:
        text = text[: _MAX_EXCERPT - 1] + "…"
    if not text.isprintable():
        from lore.base.text import visible

        text = visible(text)
    if call.takes_typed_commands:
        advice = f"To lift it for this conversation, type `lore guard allow {fact_id}`."
    else:
        advice = f"Do that step yourself, or end the guard with `lore guard remove {fact_id}` in a terminal."
    return f'lore {what_happened}: "{text}" {advice}'


def _short_id(breach: Breach) -> str:
    return breach.rule.key[:_SHORT_ID]
