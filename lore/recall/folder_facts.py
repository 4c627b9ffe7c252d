"""The facts for a path that an agent gets at its start, because its working folder matches them."""

from collections.abc import Collection

from lore.core.context import Context
from lore.guards import rules_in_force
from lore.instructions.statement_digest import is_stated
from lore.memory import path_block


def block(ctx: Context, in_files: Collection[str] = ()) -> str:
    """Return the text that follows memory at a start in the caller's folder. It is empty if no fact matches.

    `in_files` has the digests of the statements that the agent loads by itself.
    """
    db = ctx.store.db()
    groups = ctx.scopes.cap_groups()
    now = ctx.clock()
    rules = rules_in_force.for_folder(db, groups, str(ctx.cwd), str(ctx.checkout.top), now)
    facts = [("\n".join(rule.globs), rule.text) for rule in rules]
    facts = [(globs, text) for globs, text in facts if not is_stated(in_files, text, globs)]
    if not facts:
        return ""
    return path_block.render(path_block.INTRO, facts, [], path_block.with_guards(db, groups.values(), now))
