"""The changes that take a write back."""

import sqlite3
from collections.abc import Callable, Iterable

from lore.base.text import short_id
from lore.core.caps_and_overflow import CapGroup
from lore.core.model.merge_and_conflicts import latest_put
from lore.core.model.ops import Op, Put, PutOrDel
from lore.core.store import facts_query, log
from lore.core.write.changes import Change
from lore.errors import Stale


def write_body(op: Op) -> PutOrDel:
    return op.body if isinstance(op.body, PutOrDel) else PutOrDel()


def batch_id(op: Op) -> str:
    return write_body(op).batch or op.id


def previous_put(db: sqlite3.Connection, op: Op) -> Put | None:
    """What was in force for the writer of an op: nothing, if one of the versions that it dropped was a removal."""
    dropped = log.get_all(db, op.frame.drops)
    return None if any(each.frame.verb in ("del", "erase") for each in dropped) else latest_put(dropped)


def ops_of_batch(db: sqlite3.Connection, op: Op) -> list[Op]:
    """The ops that were written as one with this one, such as both halves of a move or a swap. Last first."""
    return [each for each in log.writes_containing(db, batch_id(op)) if batch_id(each) == batch_id(op)] or [op]


def is_undo(db: sqlite3.Connection, op: Op) -> bool:
    """Return whether an op takes back a change. One that takes back an undo is a redo."""
    undone = write_body(op).undoes
    return bool(undone) and not any(
        batch_id(other) == undone and write_body(other).undoes for other in log.writes_containing(db, undone)
    )


def reversing_changes(
    db: sqlite3.Connection, ops: Iterable[Op], space_of: Callable[[str, str], CapGroup]
) -> list[Change]:
    changes = []
    for op in ops:
        fact, put = facts_query.get(db, op.item), previous_put(db, op)
        current, restored = fact.value if fact else None, put.value if put else None
        if restored in (op.value, current):
            continue
        if current != op.value:
            raise Stale(
                f"Fact {short_id(op.item.key)} has changed again since, so nothing was undone.",
                hint=f"`lore memory undo --id {short_id(op.item.key)}` takes back that later change.",
            )
        proposer, rank = (put.proposer, put.rank) if put else (None, None)
        space = space_of(op.item.cls, op.item.scope)
        changes.append(Change(space, restored, fact, op.item, rank, proposer=proposer, undoes=batch_id(op)))
    return changes
