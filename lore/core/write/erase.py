"""Destroying ops, and skipping over ops that are lost (protocol/README.md, "Erasure and gaps")."""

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

Stubs = dict[str, tuple[str, ...]]


def erase_ops(
    journal: Journal, item: ItemId, kept: Mapping[str, Body | None], forgets: Conversation | None = None
) -> None:
    """Inside a transaction. Destroy the ops that `kept` names, and no other op of their item.

    One that still counts gets a stand-in with the body that is kept of it, if any.
    """
    held = log.of_item(journal.db, item)
    doomed = [op for op in held if op.id in kept]
    if not doomed:
        return
    over = superseded_ids(held, log.of_item(journal.db, item, "applied"))
    stay_dropped: set[str] = set()
    for op in doomed:
        body = kept[op.id]
        if body and op.id not in over:
            _stand_in(journal, op, body)
        else:
            stay_dropped.update(op.frame.drops)
    stubs = _never_held(journal, doomed) | {op.id: op.frame.prev for op in doomed}
    erasures = [journal.write(item, Erase(page, partial=True, forgets=forgets), page) for page in _paged(stubs)]
    # A live erasure would hide the item, and what a destroyed op had dropped would count again.
    _drop(journal, held, [*sorted(stay_dropped), *(op.id for op in erasures)])


def _never_held(journal: Journal, doomed: list[Op]) -> Stubs:
    """Return stubs for the proposals that these ops approved, where proposals do not reach this machine."""
    approvals = [op for op in doomed if isinstance(op.body, PutOrDel) and log.is_applied(journal.db, op.id)]
    named = [op_id for op in approvals for op_id in op.frame.drops]
    return {op_id: () for op_id in named if not log.is_known(journal.db, op_id)}


def _stand_in(journal: Journal, op: Op, body: Body) -> None:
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
    over = superseded_ids(applied, applied)
    return [op.id for op in log.of_item(journal.db, item, "live = 1") if op.id in over]


def drop_outdated_stand_ins(journal: Journal, item: ItemId) -> None:
    """Inside a transaction."""
    _drop(journal, log.of_item(journal.db, item), outdated_stand_ins(journal, item))


def _drop(journal: Journal, held: list[Op], ids: list[str]) -> None:
    """Drop ops of an item with one that is no version of it, and that is never its latest."""
    at = max(min(op.frame.at for op in held) - 1, 0)
    for start in range(0, len(ids), _IDS_PER_OP):
        frame = journal.frame(held[0].item, Skip({}), ids[start : start + _IDS_PER_OP])
        journal.append(replace(frame, at=at))


def erase_belief(journal: Journal, belief: StoredBelief) -> None:
    """Inside a transaction. With its evidence, outcomes and proposal. What it had replaced is active again."""
    for earlier in beliefs_in_force.predecessors(journal.db, belief.key):
        write_beliefs.set_status(journal, earlier, "active", ERASER)
    for op in facts_query.proposals_from_belief(journal.db, belief.key):
        erase_ops(journal, op.item, {op.id: None})
    for item in (*beliefs_query.dependent_items(journal.db, belief), beliefs_query.item_of(belief)):
        erase_item(journal, item)


def replace_page(journal: Journal, item: ItemId, kept: Page) -> None:
    """Inside a transaction."""
    erase_item(journal, item)
    journal.write(item._replace(key=conversation_pages.page_key(item.key, journal.random_id())), kept)


def erase_item(journal: Journal, item: ItemId, forgets: Conversation | None = None) -> None:
    """Inside a transaction. Destroys every op of the item, here and wherever the erasure arrives."""
    held = log.of_item(journal.db, item)
    spared = {op.id for op in held if isinstance(op.body, Erase | Skip)}
    doomed = [op for op in held if op.id not in spared]
    known = spared | {op.id for op in doomed}
    stubs: Stubs = {op_id: () for op in doomed for op_id in op.frame.drops if op_id not in known}
    stubs |= {op.id: op.frame.prev for op in doomed}
    for page in _paged(stubs):
        journal.write(item, Erase(page, forgets=forgets), page)


def _paged(stubs: Stubs) -> Iterator[Stubs]:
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
    """Inside a transaction. Lets the ops behind each missing one apply; if it turns up after all, it applies too."""
    gaps = log.gaps(journal.db)
    for missing, waiter in gaps.items():
        journal.write(waiter.item._replace(key=ZERO_KEY), Skip({missing: ()}))
    return sorted(gaps)
