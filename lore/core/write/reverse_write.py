"""The changes that take a write back."""

import sqlite3
from collections.abc import Callable, Iterable

from lore.base.text import short
from lore.core.model.merge import latest_put
from lore.core.model.ops import Del, Op, Put
from lore.core.scopes_and_caps import Space
from lore.core.store import facts_apply, log
from lore.core.write.changes import Change
from lore.errors import Stale


def body(op: Op) -> Del:
    return op.body if isinstance(op.body, Del) else Del()


def batch(op: Op) -> str:
    return body(op).batch or op.id


def before(db: sqlite3.Connection, op: Op) -> Put | None:
    """What was in force for the writer of an op: nothing, if one of the versions that it dropped was a removal."""
    dropped = log.get_all(db, op.frame.drops)
    return None if any(each.frame.verb in ("del", "erase") for each in dropped) else latest_put(dropped)


def companions(db: sqlite3.Connection, op: Op) -> list[Op]:
    """The ops that were written as one with this one, such as both halves of a move or a swap. Last first."""
    return [each for each in log.mentioning(db, batch(op)) if batch(each) == batch(op)] or [op]


def is_undo(db: sqlite3.Connection, op: Op) -> bool:
    """Return whether an op takes back a change. One that takes back an undo is a redo."""
    undone = body(op).undoes
    return bool(undone) and not any(
        batch(other) == undone and body(other).undoes for other in log.mentioning(db, undone)
    )


def reverse(db: sqlite3.Connection, ops: Iterable[Op], space_of: Callable[[str, str], Space]) -> list[Change]:
    changes = []
    for op in ops:
        fact, put = facts_apply.fact(db, op.item), before(db, op)
        current, restored = fact.value if fact else None, put.value if put else None
        if restored in (op.value, current):
            continue
        if current != op.value:
            raise Stale(
                f"Fact {short(op.item.key)} has changed again since, so nothing was undone.",
                hint=f"`lore memory undo --id {short(op.item.key)}` takes back that later change.",
            )
        proposer, rank = (put.proposer, put.rank) if put else (None, None)
        space = space_of(op.item.cls, op.item.scope)
        changes.append(Change(space, restored, fact, op.item, rank, proposer=proposer, undoes=batch(op)))
    return changes
