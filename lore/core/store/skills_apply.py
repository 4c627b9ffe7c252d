"""Computing the state of a skill, or of one use of a skill, from its live ops."""

import sqlite3

from lore.core.model.ops import ItemId, Use
from lore.core.store import facts_apply, facts_query

STATE_TABLES = ("skill_uses",)


def recompute(db: sqlite3.Connection, item: ItemId) -> None:
    """Replace the item's rows. A skill is stored as a fact is, and a use in a table of its own."""
    facts_apply.recompute(db, item)
    db.execute("DELETE FROM skill_uses WHERE (key, scope) = (?, ?)", (item.key, item.scope))
    state = facts_query.item_state(db, item)
    # Uses never conflict: the latest counts, and an erasure wins.
    if state.is_erased or not state.live:
        return
    latest = state.live[0]
    if isinstance(latest.body, Use):
        row = item.key, item.scope, latest.body.skill, latest.body.at, latest.id
        db.execute("INSERT INTO skill_uses VALUES (?, ?, ?, ?, ?)", row)
