"""Sorting fetched ops on their way into the log. They arrive in the order of their names, and leave in that of time."""

import sqlite3
from collections.abc import Iterable, Iterator

from lore.core.model import ops
from lore.core.model.ops import Op
from lore.core.store.sealed_names import SealedName


class FetchBuffer:
    """Verified ops in a nameless temporary file, which vanishes with the process. The next run fetches them again."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("")
        self._db.executescript("PRAGMA journal_mode = OFF; CREATE TABLE spool (at, data, lane, name)")

    def add(self, seals: Iterable[SealedName]) -> None:
        rows = ((_sort_key(op), op.data, lane, name) for op, lane, name in seals)
        with self._db:
            self._db.executemany("INSERT INTO spool VALUES (?, ?, ?, ?)", rows)

    def in_time_order(self) -> Iterator[SealedName]:
        """Yield the ops by time. Clocks only approximate the causal order: an op that is early waits in quarantine."""
        for data, lane, name in self._db.execute("SELECT data, lane, name FROM spool ORDER BY at"):
            yield SealedName(ops.decode(data), lane, name)

    def close(self) -> None:
        self._db.close()


def _sort_key(op: Op) -> int:
    if op.frame.verb == "erase":
        return -1  # first, so that what it destroys is never stored, even for a moment
    return op.frame.at
