"""Verified ops on their way into the log. They arrive in the order of their names, and leave in that of time."""

import sqlite3
from collections.abc import Iterable, Iterator

from lore.core.model import ops
from lore.core.store.sealed_names import Seal


class Spool:
    """In a nameless temporary file, which vanishes with the process. The next run fetches again what it held."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("")
        self._db.executescript("PRAGMA journal_mode = OFF; CREATE TABLE spool (at, data, lane, name)")

    def add(self, seals: Iterable[Seal]) -> None:
        # Erasures go first, so that what they destroy is never stored, even for a moment.
        rows = ((-1 if op.frame.verb == "erase" else op.frame.at, op.data, lane, name) for op, lane, name in seals)
        with self._db:
            self._db.executemany("INSERT INTO spool VALUES (?, ?, ?, ?)", rows)

    def in_order(self) -> Iterator[Seal]:
        """Clocks only approximate the causal order. An op that comes too early waits in quarantine, as ever."""
        for data, lane, name in self._db.execute("SELECT data, lane, name FROM spool ORDER BY at"):
            yield Seal(ops.decode(data), lane, name)

    def close(self) -> None:
        self._db.close()
