"""Undoing an import as a whole, however long ago its proposals were approved."""

from typing import NamedTuple

from lore.core import gate
from lore.core.context import Context
from lore.core.find_by_name import parse_id_prefix, require_one
from lore.core.gate import Action
from lore.core.model import op_classes
from lore.core.model.ops import Op, OpOrigin, Reject
from lore.core.store import facts_query, log
from lore.core.write import reverse_write
from lore.core.write.changes import Change, WriteResult
from lore.core.write.writer import origin_of
from lore.errors import Stale
from lore.instructions.imported_facts import VIA
from lore.review import review_queue
from lore.review.review_queue import QueueItem


class ImportUndo(NamedTuple):
    changes: list[Change]
    waiting: list[QueueItem]  # its proposals, which leave the queue
    kept: list[str]  # the texts of facts that have changed since


def plan(ctx: Context, import_id: str) -> ImportUndo:
    """Return what undoing an import would do."""
    gate.require(ctx.actor, Action.REVIEW, "undo an import")
    prefix = parse_id_prefix(import_id)
    db = ctx.store.db()
    approvals = [op for op in log.since_erasure(db, log.writes_containing(db, prefix)) if _is_approval(op, prefix)]
    waiting = [item for item in review_queue.pending(ctx) if _is_of_import(item.entry.origin, prefix)]
    waiting = [item for item in waiting if item.entry.source == "proposal"]
    origins = [reverse_write.write_body(op).proposer for op in approvals] + [item.entry.origin for item in waiting]
    require_one(
        sorted({origin.session for origin in origins if origin}),
        f"import with the id {prefix} has facts or proposals",
        lambda found: (found, ""),
        hint="`lore import` prints its id. No change from before an erasure can be undone.",
    )
    changes = []
    kept = []
    for op in approvals:
        try:
            changes += reverse_write.reversing_changes(db, [op], ctx.scopes.group_holding)
        except Stale:
            fact = facts_query.get(db, op.item)
            kept += [fact.text] if fact else []
    return ImportUndo(changes, waiting, kept)


def _is_of_import(origin: OpOrigin | None, prefix: str) -> bool:
    return bool(origin and origin.via == VIA and origin.session.startswith(prefix))


def _is_approval(op: Op, prefix: str) -> bool:
    body = reverse_write.write_body(op)
    return _is_of_import(body.proposer, prefix) and not body.undoes and op.item.cls != op_classes.SKILLS


def carry_out(ctx: Context, import_id: str, shown: ImportUndo) -> list[WriteResult]:
    """Undo an import, unless that would now do something else than what was `shown`."""
    writer = ctx.store.writer()
    with writer.journal.transaction():
        current = plan(ctx, import_id)
        if _effect(current) != _effect(shown):
            raise Stale("Memory has changed meanwhile, so nothing was taken back.", hint="Run it again.")
        for item in current.waiting:
            writer.journal.write(item.entry.item, Reject(origin=origin_of(ctx.actor)), [item.entry.id])
        # What no longer fits comes back all the same, and waits for room.
        return writer.apply(current.changes, ctx.actor, writer.journal.random_id(), capped=False)


def _effect(undo: ImportUndo) -> list[object]:
    return [(change.item, change.target, change.content) for change in undo.changes]
