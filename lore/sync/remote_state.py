"""What this machine remembers about each remote: how far it has sent, and whether the remote is failing."""

import sqlite3
from typing import NamedTuple

from lore.wire.envelope_header import LANE_BYTES


class RemoteState(NamedTuple):
    """A row of the table `remotes`."""

    url: str
    lanes: bytes = b""  # joined end to end
    sent_through: int = 0  # a place in the log
    synced_at: int = 0
    read_only: bool = False
    held_back: int = 0
    lost: int = 0
    failures: int = 0  # in a row
    failing_since: int = 0
    retry_at: int = 0
    code: str = ""  # of the last error
    cause: str = ""

    def sent_lanes(self) -> set[bytes]:
        """Return the lanes in which the remote last held everything up to `sent_through`."""
        starts = range(0, len(self.lanes), LANE_BYTES)
        return {self.lanes[start : start + LANE_BYTES] for start in starts}


def get(db: sqlite3.Connection, url: str) -> RemoteState:
    """Return a remote's state. That of one that was never tried is blank."""
    row = db.execute("SELECT * FROM remotes WHERE url = ?", (url,)).fetchone()
    if row is None:
        return RemoteState(url)
    return RemoteState(*row)


def save(db: sqlite3.Connection, state: RemoteState) -> None:
    placeholders = ", ".join("?" * len(state))
    db.execute(f"INSERT OR REPLACE INTO remotes VALUES ({placeholders})", state)


def forget(db: sqlite3.Connection, url: str) -> None:
    db.execute("DELETE FROM remotes WHERE url = ?", (url,))


def end_back_off(db: sqlite3.Connection) -> None:
    """Let the worker try every failing remote again at once."""
    db.execute("UPDATE remotes SET retry_at = 0 WHERE retry_at")
