"""The projects and folders in which conversations were held."""

import sqlite3

from lore.store import basics

_LEFT_OUT = "left_out:"  # in `meta`, before a folder. The value is its project.


def own(db: sqlite3.Connection) -> list[tuple[str, str]]:
    """Return each (project, folder) of this machine's conversations, also of those that were excluded."""
    query = """SELECT project, folder FROM threads WHERE machine = ''
               UNION SELECT value, substr(name, length(:mark) + 1) FROM meta WHERE name GLOB :mark || '*'"""
    return db.execute(query, {"mark": _LEFT_OUT}).fetchall()


def note_left_out(db: sqlite3.Connection, project: str, folder: str) -> None:
    """Remember where an excluded project is, so that the exclusion can follow it. The first id is the one to keep."""
    if not basics.get_meta(db, _LEFT_OUT + folder):
        basics.set_meta(db, _LEFT_OUT + folder, project)
