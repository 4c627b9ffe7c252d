"""Asking what the guards in force would say to a command or an edit, without running or recording anything."""

from lore.core.context import Context
from lore.guards import rules_in_force
from lore.guards.check_action import Breach, CheckedAction
from lore.guards.tool_action import ToolAction


def breaches(ctx: Context, action: ToolAction) -> list[Breach]:
    """Return the guards that would stop the action in a conversation in which no required command has passed yet."""
    rules = rules_in_force.for_action(ctx.store.db(), ctx.scopes.cap_groups(), action, ctx.clock())
    checked = CheckedAction(action, str(ctx.checkout.top))
    by_fact: dict[str, Breach] = {}
    for breach in (*checked.broken_guards(rules), *checked.unmet_requirements(rules)):
        by_fact.setdefault(breach.rule.key, breach)
    return list(by_fact.values())


def can_be_parsed(command: str) -> bool:
    from lore.guards.shell.syntax import Syntax

    return Syntax(command).root is not None
