"""The names that the log's ops have under a sync key, by lane (protocol/README.md, "Envelopes").

`kid` is the id of a sync key.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from lore.base import sqlite
from lore.core.model.ops import Op
from lore.core.store import log


class SealedName(NamedTuple):
    """An op, with the lane and the name of its envelope."""

    op: Op
    lane: bytes
    name: bytes


def add(db: sqlite3.Connection, kid: bytes, seals: Iterable[SealedName]) -> None:
    """Record the names of ops. Only ops that the log holds get a row."""
    rows = []
    streams = {}
    for op, lane, name in seals:
        rows.append((op.id, kid, lane, name))
        streams[lane] = lane, kid, op.frame.cls, op.frame.scope
    # A row without a `seq` is ignored. INSERT ... SELECT would make a temporary table for each, because of the trigger.
    db.executemany("INSERT OR IGNORE INTO seals VALUES ((SELECT seq FROM ops WHERE id = ?), ?, ?, ?)", rows)
    db.executemany("INSERT OR IGNORE INTO lanes VALUES (?, ?, ?, ?)", streams.values())


def checked_through(db: sqlite3.Connection, kid: bytes) -> int:
    """Return the place in the log up to which ops were given a name under this key."""
    return int(sqlite.get_meta(db, f"sealed_through:{kid.hex()}") or 0)


def set_checked_through(db: sqlite3.Connection, kid: bytes, seq: int) -> None:
    sqlite.set_meta(db, f"sealed_through:{kid.hex()}", str(seq))


def rows_without_name(db: sqlite3.Connection, kid: bytes, after: int, through: int) -> Iterator[list[log.LogRow]]:
    """Yield, in pages, the rows that have no name under this key."""
    query = f"""SELECT {log.ROW_COLUMNS} FROM ops WHERE seq > ? AND seq <= ?
                AND NOT EXISTS (SELECT 1 FROM seals WHERE seq = ops.seq AND kid = ?)
                ORDER BY seq LIMIT {log.PAGE_SIZE}"""
    while page := [log.LogRow(*row) for row in db.execute(query, (after, through, kid))]:
        yield page
        after = page[-1].seq


def lanes(db: sqlite3.Connection, kid: bytes) -> list[tuple[bytes, str, str]]:
    """Return each lane under this key, with its stream's class and scope."""
    return db.execute("SELECT lane, stream, scope FROM lanes WHERE kid = ?", (kid,)).fetchall()


def kept_summaries(db: sqlite3.Connection) -> dict[bytes, tuple[int, bytes]]:
    """Return the count and digest of each lane that has not changed since they were saved."""
    rows = db.execute("SELECT lane, count, digest FROM lane_summaries")
    return {lane: (count, digest) for lane, count, digest in rows}


def keep_summaries(db: sqlite3.Connection, rows: Iterable[tuple[bytes, int, bytes]]) -> None:
    """Save lanes with their counts and digests, inside the transaction that read their names."""
    db.executemany("INSERT OR REPLACE INTO lane_summaries VALUES (?, ?, ?)", rows)


def names_in_lane(db: sqlite3.Connection, lane: bytes, start: int) -> Iterator[tuple[bytes, bytes]]:
    """Yield (lane, name) for each name in order, from the bucket `start` on."""
    after = bytes([start])
    query = "SELECT lane, name FROM seals WHERE lane = ? AND name > ? ORDER BY name LIMIT 5000"
    while page := db.execute(query, (lane, after)).fetchall():
        yield from page
        after = page[-1][1]


def names_in_bucket(db: sqlite3.Connection, lane: bytes, number: int) -> dict[bytes, int]:
    """Return each name that begins with that byte, with its op's place in the log."""
    first = bytes([number])
    query = "SELECT name, seq FROM seals WHERE lane = ? AND name BETWEEN ? AND ?"
    return dict(db.execute(query, (lane, first, first + b"\xff" * 31)))


def row_at(db: sqlite3.Connection, seq: int) -> log.LogRow | None:
    row = db.execute(f"SELECT {log.ROW_COLUMNS} FROM ops WHERE seq = ?", (seq,)).fetchone()
    return log.LogRow(*row) if row else None


def row_named(db: sqlite3.Connection, lane: bytes, name: bytes) -> log.LogRow | None:
    row = db.execute("SELECT seq FROM seals WHERE lane = ? AND name = ?", (lane, name)).fetchone()
    return row_at(db, row[0]) if row else None
