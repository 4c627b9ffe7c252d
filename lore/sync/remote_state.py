"""What this machine remembers about each remote."""

import sqlite3
from typing import NamedTuple

from lore.wire.envelope_header import LANE_BYTES


class Record(NamedTuple):
    url: str
    lanes: bytes = b""
    sent_through: int = 0
    synced_at: int = 0
    read_only: bool = False
    held_back: int = 0
    lost: int = 0
    failures: int = 0
    failing_since: int = 0
    retry_at: int = 0
    code: str = ""
    cause: str = ""

    def sent_lanes(self) -> set[bytes]:
        """Those in which the remote last held everything up to `sent_through`."""
        return {self.lanes[at : at + LANE_BYTES] for at in range(0, len(self.lanes), LANE_BYTES)}


def get(db: sqlite3.Connection, url: str) -> Record:
    row = db.execute("SELECT * FROM remotes WHERE url = ?", (url,)).fetchone()
    return Record(*row) if row else Record(url)


def save(db: sqlite3.Connection, record: Record) -> None:
    db.execute(f"INSERT OR REPLACE INTO remotes VALUES ({', '.join('?' * len(record))})", record)


def forget(db: sqlite3.Connection, url: str) -> None:
    db.execute("DELETE FROM remotes WHERE url = ?", (url,))


def end_back_off(db: sqlite3.Connection) -> None:
    db.execute("UPDATE remotes SET retry_at = 0 WHERE retry_at")
