"""Queries on skills beyond those in force: their earlier versions, what is proposed, and their uses."""

import sqlite3

from lore.core.model.op_classes import SKILLS
from lore.core.model.ops import ItemId, Op, Propose, PutOrDel, Reject, Use
from lore.core.store import log


def any_approved(db: sqlite3.Connection) -> bool:
    """Return whether a skill was ever approved."""
    return db.execute("SELECT 1 FROM heads WHERE stream = ?", (SKILLS,)).fetchone() is not None


def uses(db: sqlite3.Connection, name: str = "") -> list[tuple[ItemId, Use]]:
    """Return the uses of that skill, or of every skill, the oldest first."""
    if name:
        ops = log.get_selected(db, "SELECT op FROM skill_uses WHERE skill = ? ORDER BY at, op", name)
    else:
        ops = log.get_selected(db, "SELECT op FROM skill_uses ORDER BY at, op")
    return [(op.item, op.body) for op in ops if isinstance(op.body, Use)]


def writes(db: sqlite3.Connection) -> list[Op]:
    """Return every approval, retirement and restoration, the oldest first."""
    # SQLite uses that partial index only if the condition is spelled as in its migration.
    query = """SELECT id FROM placed INDEXED BY skill_versions
               WHERE class = 'skill' AND verb IN ('put', 'del') AND applied ORDER BY at, id"""
    return log.get_selected(db, query)


def proposals(db: sqlite3.Connection) -> list[tuple[Op, Propose]]:
    ops = log.get_selected(db, "SELECT id FROM proposals WHERE class = ?", SKILLS)
    return [(op, op.body) for op in ops if isinstance(op.body, Propose)]


def was_decided(db: sqlite3.Connection, proposal: Op) -> bool:
    """Return whether a proposal was approved or rejected, as against open or withdrawn."""
    for op in log.of_item(db, proposal.item, "applied"):
        if proposal.id not in op.frame.drops:
            continue
        if isinstance(op.body, PutOrDel) or (isinstance(op.body, Reject) and op.body.mark):
            return True
    return False
