"""Keeping a fact's guards through an edit by a lore that knows none (protocol/README.md, "Guards").

Each function runs inside a transaction.
"""

import sqlite3

import msgspec
from msgspec.structs import replace

from lore.base.text import digest
from lore.core.model import ops
from lore.core.model.merge_and_conflicts import latest_put
from lore.core.model.ops import Guard, Op, Put
from lore.core.store import log
from lore.core.write import erase
from lore.core.write.journal import Journal


def restore(journal: Journal) -> None:
    """Write each such edit again, with the guards of what it replaced. Every machine writes the same bytes."""
    for item in log.once_guarded(journal.db):
        live = log.of_item(journal.db, item, "live = 1")
        if any(op.frame.stands_for for op in live):
            erase.drop_outdated_stand_ins(journal, item)
            live = log.of_item(journal.db, item, "live = 1")
        for op in live:
            if isinstance(op.body, Put) and not op.body.knows_guards:
                _write_with_guards(journal, op, op.body)


def _write_with_guards(journal: Journal, op: Op, put: Put) -> None:
    guards = _inherited_guards(journal.db, op)
    if not guards:
        return
    body = replace(put, value=replace(put.value, guards=guards), knows_guards=True)
    stand_in = replace(
        op.frame,
        n=digest("guards", op.id),
        body=msgspec.Raw(msgspec.json.encode(body)),
        drops=tuple(sorted({*op.frame.drops, op.id})),
        prev=(op.id,),
        at=min(op.frame.at + 1, ops.MAX_NUMBER),
        stands_for=(*op.frame.stands_for, op.id),
    )
    journal.append(stand_in)


def _inherited_guards(db: sqlite3.Connection, edit: Op) -> tuple[Guard, ...]:
    """Return the guards of the latest put that knew guards, among those from which the edit descends.

    The search goes through other such edits, and stops at a removal.
    """
    knowing = []
    seen = set()
    to_visit = [edit]
    while to_visit:
        unseen = [op_id for op_id in to_visit.pop().frame.drops if op_id not in seen]
        seen.update(unseen)
        for op in log.get_all(db, unseen):
            if op.item != edit.item or not isinstance(op.body, Put):
                continue
            if op.body.knows_guards:
                knowing.append(op)
            else:
                to_visit.append(op)
    source = latest_put(knowing)
    return source.value.guards if source else ()
