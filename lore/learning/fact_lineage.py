"""Following a fact back through its edits and moves, to when the person approved it."""

import sqlite3
from itertools import pairwise
from typing import NamedTuple

from lore.base.language import compare_statements
from lore.core.model.facts import StoredFact
from lore.core.model.ops import Del, ItemId, Op, Propose, Put, Value
from lore.core.store import log
from lore.core.store.find_moves import MoveFinder


class Version(NamedTuple):
    """A value that a fact has had, and when it got it."""

    at: int
    value: Value


class Lineage(NamedTuple):
    """What a fact has been since its approval."""

    keys: list[str]  # the earliest first. A move gives a fact a new one.
    versions: list[Version]  # the oldest first
    ops: list[Op]  # of all its items, proposals and rejections too
    replaced_another: bool  # its key was that of a fact which said something else

    @property
    def approved_at(self) -> int:
        return self.versions[0].at

    @property
    def guards_changed_at(self) -> int:
        """When its guards, or the paths that limit them, last changed. If they never did, its approval."""
        changed_at = self.approved_at
        for before, after in pairwise(self.versions):
            if (before.value.guards, before.value.paths) != (after.value.guards, after.value.paths):
                changed_at = after.at
        return changed_at


class LineageFinder:
    """Finds the lineages of facts."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._moves = MoveFinder(db)

    def of_fact(self, fact: StoredFact) -> Lineage:
        lineage = self._of_item(fact.item, visited=set())
        if lineage.versions:
            return lineage
        return lineage._replace(versions=[Version(fact.at, fact.value)])

    def _of_item(self, item: ItemId, visited: set[ItemId]) -> Lineage:
        visited.add(item)
        ops = log.of_item(self._db, item, "applied")
        puts, replaced_another = _puts_since_approval(ops)
        versions = [Version(op.frame.at, op.value) for op in puts if op.value]
        source = self._moves.source_of(puts[0]) if puts else None
        if source is None or source in visited:
            return Lineage([item.key], versions, ops, replaced_another)
        earlier = self._of_item(source, visited)
        return Lineage(
            keys=[*earlier.keys, item.key],
            versions=earlier.versions + versions,
            ops=earlier.ops + ops,
            replaced_another=earlier.replaced_another,
        )


def _puts_since_approval(ops: list[Op]) -> tuple[list[Op], bool]:
    """Return an item's puts since it last became a new fact, and whether it had been another before."""
    corrections = {op.id for op in ops if isinstance(op.body, Propose) and op.body.belief and op.body.was}
    all_puts: list[Op] = []
    start = 0
    start_before_batch: dict[str, int] = {}
    is_removed = False
    for op in ops:
        if isinstance(op.body, Del):
            is_removed = True
        if not isinstance(op.body, Put):
            continue
        start_before_batch[op.body.batch] = start
        if op.body.undoes:
            start = start_before_batch.get(op.body.undoes, start)
        elif all_puts and (is_removed or corrections.intersection(op.frame.drops) or _reverses(op, all_puts[-1])):
            start = len(all_puts)
        all_puts.append(op)
        is_removed = False
    return all_puts[start:], start > 0


def _reverses(put: Op, earlier: Op) -> bool:
    assert put.value and earlier.value
    return compare_statements.compare(earlier.value.text, put.value.text) == "corrects"
