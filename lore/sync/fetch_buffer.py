"""Sorting fetched ops on their way into the log. They arrive in the order of their names, and leave in that of time."""

import heapq
import sqlite3
from collections.abc import Iterator

from lore.core.model import ops
from lore.core.store.sealed_names import SealedName

_MAX_BYTES_IN_MEMORY = 8 << 20  # of the ops' own bytes. Decoded, they take about five times as much.


class FetchBuffer:
    """Verified ops, in memory while they are few, and then in a nameless temporary file.

    They vanish with the process, and the next run fetches them again.
    """

    def __init__(self) -> None:
        self._db = sqlite3.connect("")
        self._db.executescript("PRAGMA journal_mode = OFF; CREATE TABLE spool (at, data, lane, name)")
        self._in_memory: list[SealedName] = []
        self._size = 0

    def add(self, seals: list[SealedName]) -> None:
        self._in_memory += seals
        self._size += sum(len(seal.op.data) for seal in seals)
        if self._size > _MAX_BYTES_IN_MEMORY:
            rows = ((_sort_key(seal), seal.op.data, seal.lane, seal.name) for seal in self._in_memory)
            with self._db:
                self._db.executemany("INSERT INTO spool VALUES (?, ?, ?, ?)", rows)
            self._in_memory.clear()

    def in_time_order(self) -> Iterator[SealedName]:
        """Return the ops by time. Clocks only approximate the causal order: an early op may wait in quarantine."""
        self._in_memory.sort(key=_sort_key)
        rows = self._db.execute("SELECT data, lane, name FROM spool ORDER BY at")
        in_file = (SealedName(ops.decode(data), lane, name) for data, lane, name in rows)
        return heapq.merge(self._in_memory, in_file, key=_sort_key)

    def close(self) -> None:
        self._db.close()


def _sort_key(seal: SealedName) -> int:
    if seal.op.frame.verb == "erase":
        return -1  # first, so that what it destroys is never stored, even for a moment
    return seal.op.frame.at
