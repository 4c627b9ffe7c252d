"""Ops that stand in for others: erasures, and skips over ops that are lost (protocol/README.md, "Erasure")."""

from lore.model.ops import ZERO_KEY, Erase, Item, Skip
from lore.store import log
from lore.writer.journal import Journal

_IDS_PER_OP = 3000  # at 70 bytes each, well inside the size of an op


def erase_item(journal: Journal, item: Item) -> None:
    """Inside a transaction. Destroys every op of the item, here and wherever the erasure arrives."""
    held = log.of_item(journal.db, item)
    spared = {op.id for op in held if isinstance(op.body, Erase | Skip)}
    doomed = [op for op in held if op.id not in spared]
    known = spared | {op.id for op in doomed}
    stubs: dict[str, tuple[str, ...]] = {each: () for op in doomed for each in op.frame.drops if each not in known}
    stubs |= {op.id: op.frame.prev for op in doomed}
    page: dict[str, tuple[str, ...]] = {}
    size = 0
    for stubbed, prev in stubs.items():
        if size + 2 + len(prev) > _IDS_PER_OP:
            journal.write(item, Erase(page), page)
            page, size = {}, 0
        page[stubbed] = prev
        size += 2 + len(prev)
    journal.write(item, Erase(page), page)


def skip_gaps(journal: Journal) -> list[str]:
    """Inside a transaction. Lets the ops behind each missing one apply; if it turns up after all, it applies too."""
    gaps = log.gaps(journal.db)
    for missing, waiter in gaps.items():
        journal.write(waiter.item._replace(key=ZERO_KEY), Skip({missing: ()}))
    return sorted(gaps)
