"""Computing the tables of facts, proposals, rejections and conflicts from one item's live ops."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator

import msgspec

from lore.core.model.merge_and_conflicts import ItemState, change_mark, proposal_gist
from lore.core.model.ops import ItemId
from lore.core.store import facts_query

STATE_TABLES = ("facts", "proposals", "rejections", "conflicts")


def recompute(db: sqlite3.Connection, item: ItemId) -> None:
    """Replace the item's rows in each of the tables."""
    state = facts_query.item_state(db, item)
    for table in STATE_TABLES:
        db.execute(f"DELETE FROM {table} WHERE (key, class, scope) = (?, ?, ?)", (item.key, item.cls, item.scope))
    insert(db, [state])


def insert(db: sqlite3.Connection, states: Iterable[ItemState]) -> None:
    """Add the rows of items that have none."""
    rows_by_table = defaultdict(list)
    for state in states:
        for table, row in _rows(state):
            rows_by_table[table].append(row)
    for table, rows in rows_by_table.items():
        placeholders = ", ".join("?" * len(rows[0]))
        db.executemany(f"INSERT INTO {table} VALUES ({placeholders})", rows)


def _rows(state: ItemState) -> Iterator[tuple[str, tuple[object, ...]]]:
    """Yield each row of an item, after the name of its table."""
    cls, scope, key = state.item
    row_key = key, cls, scope
    value = state.value
    rank = state.rank
    if state.shown and value and rank:
        rank_text = f"{rank[0]:016x}{rank[1]}"  # which sorts as the rank does
        fact = rank_text, value.wording, change_mark(value), value.name, value.expires, state.shown.id
        guards = msgspec.json.encode(value.guards).decode() if value.guards else ""
        rule = value.kind, value.glob_set, guards
        yield "facts", row_key + fact + rule
    if state.shown and len(state.live) == 1:
        return  # as most facts are: nothing is proposed, rejected or in conflict
    for op, body in state.proposals:
        mark = change_mark(body.value, body.was)
        gist = proposal_gist(body.value, body.was)
        yield "proposals", (*row_key, op.id, mark, gist, body.over_cap, body.belief)
    for mark in state.rejection_marks:
        yield "rejections", (*row_key, mark)
    conflict_id = state.conflict_id
    if conflict_id:
        yield "conflicts", (*row_key, conflict_id)
