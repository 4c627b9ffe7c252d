"""Computing the tables of facts, proposals, rejections and conflicts from one item's live ops."""

import sqlite3

import msgspec

from lore.core.model.merge_and_conflicts import change_mark, proposal_gist
from lore.core.model.ops import ItemId
from lore.core.store import facts_query

STATE_TABLES = ("facts", "proposals", "rejections", "conflicts")


def recompute(db: sqlite3.Connection, item: ItemId) -> None:
    """Replace the item's rows in each of the tables."""
    state = facts_query.item_state(db, item)
    row_key = item.key, item.cls, item.scope
    for table in STATE_TABLES:
        db.execute(f"DELETE FROM {table} WHERE (key, class, scope) = (?, ?, ?)", row_key)
    value = state.value
    rank = state.rank
    if state.shown and value and rank:
        rank_text = f"{rank[0]:016x}{rank[1]}"  # which sorts as the rank does
        fact = rank_text, value.wording, change_mark(value), value.name, value.expires, state.shown.id
        guards = msgspec.json.encode(value.guards).decode() if value.guards else ""
        rule = value.kind, value.glob_set, guards
        db.execute("INSERT INTO facts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row_key + fact + rule)
    for op, body in state.proposals:
        mark = change_mark(body.value, body.was)
        gist = proposal_gist(body.value, body.was)
        proposal = op.id, mark, gist, body.over_cap, body.belief
        db.execute("INSERT INTO proposals VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row_key + proposal)
    for mark in state.rejection_marks:
        db.execute("INSERT INTO rejections VALUES (?, ?, ?, ?)", (*row_key, mark))
    conflict_id = state.conflict_id
    if conflict_id:
        db.execute("INSERT INTO conflicts VALUES (?, ?, ?, ?)", (*row_key, conflict_id))
