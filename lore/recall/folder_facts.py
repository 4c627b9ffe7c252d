"""The facts for a path that an agent gets at its start, because its working folder matches them."""

from lore.agents.description import RULES_CLOSING, RULES_OPENING
from lore.core.context import Context
from lore.core.model import op_classes
from lore.core.store import facts_in_force
from lore.guards import rules_in_force
from lore.memory import snapshot

_INTRO = "The user's standing instructions for these paths, each approved by them. Follow them in matching files."
_MAX_HEADING = 300


def block(ctx: Context) -> str:
    """Return the text that follows memory at a start in the caller's folder. It is empty if no fact matches."""
    db = ctx.store.db()
    groups = ctx.scopes.cap_groups()
    now = ctx.clock()
    rules = rules_in_force.for_folder(db, groups, str(ctx.cwd), str(ctx.checkout.top), now)
    if not rules:
        return ""
    enforced = {row[0] for key in op_classes.PATH_GROUPS for row in facts_in_force.guarded(db, groups[key], now)}
    sections: dict[str, list[str]] = {}
    for rule in rules:
        globs = " ".join(rule.globs)
        if len(globs) > _MAX_HEADING:
            globs = globs[:_MAX_HEADING] + "…"
        mark = snapshot.ENFORCED if rule.key in enforced else ""
        sections.setdefault(f"## For {globs}", []).append(f"- {rule.text}{mark}")
    lines = [_INTRO]
    for heading, items in sections.items():
        lines += [heading, *items]
    return "\n".join([RULES_OPENING, *map(snapshot.escape_tags, lines), RULES_CLOSING])
