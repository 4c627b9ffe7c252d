"""Working out the changes that take a write back, for an undo or a disputed approval."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from lore.base.text import short_id
from lore.core.caps_and_overflow import CapGroup
from lore.core.model.merge_and_conflicts import latest_put
from lore.core.model.ops import Op, Put, PutOrDel
from lore.core.store import facts_query, log
from lore.core.write.changes import Change
from lore.errors import Stale


def write_body(op: Op) -> PutOrDel:
    """Return the body of a put or a del. Any other op gives one with empty fields."""
    return op.body if isinstance(op.body, PutOrDel) else PutOrDel()


def batch_id(op: Op) -> str:
    """Return the id that an op shares with those that were written as one with it."""
    return write_body(op).batch or op.id


def previous_put(db: sqlite3.Connection, op: Op) -> Put | None:
    """Return what an op replaced: what was in force for its writer, and nothing if it dropped a removal.

    An op that settled a conflict by keeping what was in force replaced the other version.
    """
    dropped = log.get_all(db, [op_id for op_id in op.frame.drops if op_id not in op.frame.stands_for])
    verbs = {version.frame.verb for version in dropped}
    if "erase" in verbs:
        return None
    in_force = None if "del" in verbs else latest_put(dropped)
    value_in_force = in_force.value if in_force else None
    if value_in_force == op.value:
        return latest_put(version for version in dropped if version.value != op.value) or in_force
    return in_force


def ops_of_batch(db: sqlite3.Connection, op: Op) -> list[Op]:
    """Return the ops that were written as one with this one, such as both halves of a move. Last first."""
    return _writes_in_batch(db, batch_id(op)) or [op]


def batch_in_series(series: str, batch: str) -> str:
    """Return the id of a batch that belongs to a series, such as the approvals of one import.

    They do not simply share a batch, since taking back one fact's approval would then take back all.
    """
    return f"{series}.{batch}" if series else batch


def ops_of_series(db: sqlite3.Connection, op: Op) -> list[Op]:
    """Return the ops of every batch in an op's series or, if it is in none, those of its own batch. Last first."""
    series, dot, _ = batch_id(op).partition(".")
    if not dot:
        return ops_of_batch(db, op)
    writes = log.writes_containing(db, series + dot)
    return list(without_originals(other for other in writes if batch_id(other).startswith(series + dot)))


def _writes_in_batch(db: sqlite3.Connection, batch: str) -> list[Op]:
    return list(without_originals(op for op in log.writes_containing(db, batch) if batch_id(op) == batch))


def without_originals(newest_first: Iterable[Op]) -> Iterator[Op]:
    """Yield the ops, but none for which an earlier one among them stands in."""
    originals: set[str] = set()
    for op in newest_first:
        originals.update(op.frame.stands_for)
        if op.id not in originals:
            yield op


def is_undo(db: sqlite3.Connection, op: Op) -> bool:
    """Return whether an op takes back a change. One that takes back an undo is a redo."""
    undone = write_body(op).undoes
    if not undone:
        return False
    return not any(write_body(other).undoes for other in _writes_in_batch(db, undone))


def reversing_changes(
    db: sqlite3.Connection, ops: Iterable[Op], group_holding: Callable[[str, str], CapGroup]
) -> list[Change]:
    """Return the changes that put these ops' items back as they were, or raise if one has changed since."""
    changes = []
    for op in ops:
        fact = facts_query.get(db, op.item)
        put = previous_put(db, op)
        current = fact.value if fact else None
        restored = put.value if put else None
        if restored in (op.value, current):
            continue
        if current != op.value:
            raise Stale(
                f"Fact {short_id(op.item.key)} has changed again since, so nothing was undone.",
                hint=f"`lore memory undo --id {short_id(op.item.key)}` takes back that later change.",
            )
        group = group_holding(op.item.cls, op.item.scope)
        change = Change(group, restored, fact, op.item, undoes=batch_id(op))
        if put:
            change = replace(change, rank=put.rank, proposer=put.proposer)
        changes.append(change)
    return changes
