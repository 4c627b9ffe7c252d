"""`lore guard allow ID`, typed as a whole prompt: lifting a fact's guards for that conversation."""

import re

from lore.agents import detect_caller
from lore.base.text import short_id
from lore.errors import InvalidValue, MatchAmbiguous, MatchNotFound, PersonRequired
from lore.guards import rules_in_force, stop_record
from lore.guards.rules_in_force import Rule
from lore.hook.guard_state import GuardState
from lore.hook.hook_call import HookCall
from lore.hook.rule_store import RuleStore

_HOW_TO_FIND = "`lore guard list`, in a terminal, shows the ids."


def lift(call: HookCall, arguments: str) -> list[str]:
    """Lift the guards of the facts with these ids, all or none. Return the lines to show."""
    actor = detect_caller.actor_at_prompt(call.env, call.agent, call.event)
    if actor.role != "person" or not call.session:
        hint = "It counts only when it is typed in an interactive conversation."
        raise PersonRequired("Only a person can lift a guard.", hint=hint)
    typed_ids = arguments.lower().replace(",", " ").split()
    if not typed_ids or not all(re.fullmatch("[0-9a-f]{4,}", typed_id) for typed_id in typed_ids):
        raise InvalidValue("Type `lore guard allow ID`, with the id of the fact.", hint=_HOW_TO_FIND)
    guarded = []
    for root in call.guard_roots:
        with RuleStore(call, root) as store:
            if store.exists():
                guarded += [(store, rule) for rule in rules_in_force.with_guards(store.db, store.groups, store.now)]
    chosen = [pair for typed_id in typed_ids for pair in _with_id(guarded, typed_id)]
    lines = []
    for store, rule in chosen:
        state = GuardState(store.root, call.session)
        if not state.is_lifted(rule.key):
            state.lift(rule.key)
            tag = stop_record.conversation_tag(call.session)
            stop_record.append(store.root, stop_record.GuardEvent(store.now, stop_record.ALLOWED, rule.key, tag))
        lines.append(f"Lifted the guards of {short_id(rule.key)} for this conversation: {rule.text}")
    return [*dict.fromkeys(lines), "The agent has not seen this. Tell it to go ahead."]


def _with_id(guarded: list[tuple[RuleStore, Rule]], typed_id: str) -> list[tuple[RuleStore, Rule]]:
    """Return the one fact with that id, once for each store that has it."""
    matches = [(store, rule) for store, rule in guarded if rule.key.startswith(typed_id)]
    if not matches:
        raise MatchNotFound(f"No fact with a guard here has the id {typed_id[:64]}.", hint=_HOW_TO_FIND)
    if len({rule.key for _, rule in matches}) > 1:
        raise MatchAmbiguous(f"Several facts have an id that begins with {typed_id}.", hint="Type more of it.")
    return matches
