"""The facts for a path that an agent gets at its start, because its working folder matches them."""

from lore.core.context import Context
from lore.guards import rules_in_force
from lore.memory import path_block


def block(ctx: Context) -> str:
    """Return the text that follows memory at a start in the caller's folder. It is empty if no fact matches."""
    db = ctx.store.db()
    groups = ctx.scopes.cap_groups()
    now = ctx.clock()
    rules = rules_in_force.for_folder(db, groups, str(ctx.cwd), str(ctx.checkout.top), now)
    if not rules:
        return ""
    facts = [("\n".join(rule.globs), rule.text) for rule in rules]
    return path_block.render(path_block.INTRO, facts, [], path_block.with_guards(db, groups.values(), now))
