"""The projects and folders in which conversations were held."""

import sqlite3
import time

from lore.base import sqlite

_EXCLUDED_PREFIX = "left_out_at:"  # in `meta`, before a project, a line break and a folder. The value is a time.

LastSeen = dict[tuple[str, str], int]  # the latest time, by project and folder


def last_seen(db: sqlite3.Connection) -> LastSeen:
    """Return each (project, folder) of this machine's conversations, also excluded ones, with its latest time."""
    rows = db.execute("SELECT project, folder, max(last_at) FROM threads WHERE machine = '' GROUP BY 1, 2")
    latest = {(project, folder): at for project, folder, at in rows}
    query = "SELECT name, value FROM meta WHERE name GLOB ?"
    for name, at in db.execute(query, (_EXCLUDED_PREFIX + "*",)):
        project, _, folder = name.removeprefix(_EXCLUDED_PREFIX).partition("\n")
        latest[project, folder] = max(int(at), latest.get((project, folder), 0))
    return latest


def record_excluded(db: sqlite3.Connection, project: str, folder: str) -> None:
    """Remember where an excluded project is now, so that the exclusion can follow it."""
    now = time.time_ns() // 1_000_000
    sqlite.set_meta(db, f"{_EXCLUDED_PREFIX}{project}\n{folder}", str(now))
