"""Destroying ops, and skipping over ops that are lost (protocol/README.md, "Erasure and gaps").

Each function that writes runs inside a transaction.
"""

from collections.abc import Iterator, Mapping

import msgspec
from msgspec.structs import replace

from lore.base.text import digest
from lore.core.gate import Actor
from lore.core.model import conversation_pages
from lore.core.model.confidence_and_decay import StoredBelief
from lore.core.model.merge_and_conflicts import superseded_ids
from lore.core.model.ops import ZERO_KEY, Body, Erase, ItemId, Op, OpOrigin, Page, Put, PutOrDel, Skip
from lore.core.store import beliefs_in_force, beliefs_query, facts_query, log
from lore.core.store.erased_and_forgotten import Conversation
from lore.core.write import write_beliefs
from lore.core.write.journal import Journal

ERASER = Actor("job", "erase")
_IDS_PER_OP = 3000  # at 70 bytes each, well inside the size of an op

Stubs = dict[str, tuple[str, ...]]  # the `prev` of each op that is destroyed, by its id


def erase_ops(
    journal: Journal, item: ItemId, kept: Mapping[str, Body | None], forgets: Conversation | None = None
) -> None:
    """Destroy the ops that `kept` names, and no other op of their item.

    One that still counts gets a stand-in with the body that is kept of it, if any.
    """
    held = log.of_item(journal.db, item)
    to_destroy = [op for op in held if op.id in kept]
    if not to_destroy:
        return
    superseded = superseded_ids(held, log.of_item(journal.db, item, "applied"))
    superseded.update(op_id for op in held for op_id in op.frame.stands_for)  # its stand-in takes its place
    stay_dropped: set[str] = set()
    for op in to_destroy:
        body = kept[op.id]
        if body and op.id not in superseded:
            _write_stand_in(journal, op, body)
        else:
            stay_dropped.update(op.frame.drops)
    stubs = _stubs_for_unheld_proposals(journal, to_destroy)
    stubs |= {op.id: op.frame.prev for op in to_destroy}
    erasure_ids = []
    for page in _pages_of(stubs):
        erasure = journal.write(item, Erase(page, partial=True, forgets=forgets), page)
        erasure_ids.append(erasure.id)
    # A live erasure would hide the item, and what a destroyed op had dropped would count again.
    _drop(journal, held, sorted(stay_dropped) + erasure_ids)


def _stubs_for_unheld_proposals(journal: Journal, to_destroy: list[Op]) -> Stubs:
    """Return stubs for the proposals that these ops approved, where proposals do not reach this machine."""
    dropped: list[str] = []
    for op in to_destroy:
        if isinstance(op.body, PutOrDel) and log.is_applied(journal.db, op.id):
            dropped += op.frame.drops
    return {op_id: () for op_id in dropped if not log.is_known(journal.db, op_id)}


def _write_stand_in(journal: Journal, op: Op, body: Body) -> None:
    """Write the op again with another body. Every machine that does so writes the same bytes."""
    if isinstance(body, Put):
        body = replace(body, origin=OpOrigin(ERASER.role, ERASER.via), batch="", undoes="")
    stands_for = (*op.frame.stands_for, op.id)
    journal.append(
        replace(
            op.frame,
            n=digest("stand-in", stands_for[0]),
            body=msgspec.Raw(msgspec.json.encode(body)),
            drops=tuple(sorted({*op.frame.drops, op.id})),
            stands_for=stands_for,
        )
    )


def outdated_stand_ins(journal: Journal, item: ItemId) -> list[str]:
    """Return the live stand-ins whose original was replaced or decided by someone who had not seen the erasure."""
    applied = log.of_item(journal.db, item, "applied")
    superseded = superseded_ids(applied, applied)
    return [op.id for op in log.of_item(journal.db, item, "live = 1") if op.id in superseded]


def drop_outdated_stand_ins(journal: Journal, item: ItemId) -> None:
    _drop(journal, log.of_item(journal.db, item), outdated_stand_ins(journal, item))


def _drop(journal: Journal, held: list[Op], ids: list[str]) -> None:
    """Drop ops of an item with one that is no version of it, and that is never its latest."""
    earliest = min(op.frame.at for op in held)
    at = max(earliest - 1, 0)
    for start in range(0, len(ids), _IDS_PER_OP):
        frame = journal.frame(held[0].item, Skip({}), ids[start : start + _IDS_PER_OP])
        journal.append(replace(frame, at=at))


def erase_belief(journal: Journal, belief: StoredBelief) -> None:
    """Erase a belief with its evidence, outcomes and proposal. What it had replaced is active again."""
    for earlier in beliefs_in_force.predecessors(journal.db, belief.key):
        write_beliefs.set_status(journal, earlier, "active", ERASER)
    for op in facts_query.proposals_from_belief(journal.db, belief.key):
        erase_ops(journal, op.item, {op.id: None})
    for item in beliefs_query.dependent_items(journal.db, belief):
        erase_item(journal, item)
    erase_item(journal, beliefs_query.item_of(belief))


def replace_page(journal: Journal, item: ItemId, kept: Page) -> None:
    """Erase a page of a conversation, and write what is kept of it under a new key."""
    erase_item(journal, item)
    key = conversation_pages.page_key(item.key, journal.random_id())
    journal.write(item._replace(key=key), kept)


def erase_item(journal: Journal, item: ItemId, forgets: Conversation | None = None) -> None:
    """Destroy every op of the item, here and wherever the erasure arrives."""
    held = log.of_item(journal.db, item)
    held_ids = {op.id for op in held}
    to_destroy = [op for op in held if not isinstance(op.body, Erase | Skip)]
    dropped = [op_id for op in to_destroy for op_id in op.frame.drops]
    stubs: Stubs = {op_id: () for op_id in dropped if op_id not in held_ids}
    stubs |= {op.id: op.frame.prev for op in to_destroy}
    for page in _pages_of(stubs):
        journal.write(item, Erase(page, forgets=forgets), page)


def _pages_of(stubs: Stubs) -> Iterator[Stubs]:
    """Yield the stubs in parts that each fit in one op."""
    page: Stubs = {}
    size = 0
    for stubbed, prev in stubs.items():
        if size + 2 + len(prev) > _IDS_PER_OP:
            yield page
            page = {}
            size = 0
        page[stubbed] = prev
        size += 2 + len(prev)
    yield page


def skip_gaps(journal: Journal) -> list[str]:
    """Let the ops behind each missing one apply, and return the missing ids.

    If a missing op turns up after all, it applies too.
    """
    gaps = log.gaps(journal.db)
    for missing, waiter in gaps.items():
        journal.write(waiter.item._replace(key=ZERO_KEY), Skip({missing: ()}))
    return sorted(gaps)
