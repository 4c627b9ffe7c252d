"""Finding the item that a fact was before it moved to another scope or class."""

import sqlite3
from functools import cached_property

from lore.core.model.ops import Del, ItemId, Op, Put
from lore.core.store import log


class MoveFinder:
    """Finds where facts came from. It reads the log's removals once, since a move is a removal and an addition."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def source_of(self, arrival: Op) -> ItemId | None:
        """Return the item that was removed as this one was written, if the two are one fact."""
        assert isinstance(arrival.body, Put)
        for removal in self._removals_by_batch.get(arrival.body.batch, []):
            # A fact that gains its first glob changes its class, and may be reworded in the same step.
            changes_class = removal.item.scope == arrival.item.scope and removal.item.cls != arrival.item.cls
            if changes_class and not arrival.frame.drops:
                return removal.item
            for removed in log.get_all(self._db, removal.frame.drops):
                if removed.value and removed.value.text == arrival.body.value.text:
                    return removal.item
        return None

    @cached_property
    def _removals_by_batch(self) -> dict[str, list[Op]]:
        by_batch: dict[str, list[Op]] = {}
        for op in log.removals(self._db):
            if isinstance(op.body, Del) and op.body.batch:
                by_batch.setdefault(op.body.batch, []).append(op)
        return by_batch
