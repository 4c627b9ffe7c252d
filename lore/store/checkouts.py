"""Which project each folder on this machine was when lore last saw it."""

import sqlite3


def project_at(db: sqlite3.Connection, folder: str) -> str | None:
    row = db.execute("SELECT project FROM checkouts WHERE folder = ?", (folder,)).fetchone()
    return row[0] if row else None


def record(db: sqlite3.Connection, folder: str, project: str) -> None:
    db.execute("INSERT OR REPLACE INTO checkouts VALUES (?, ?)", (folder, project))


def folders(db: sqlite3.Connection, project: str) -> list[str]:
    return [folder for (folder,) in db.execute("SELECT folder FROM checkouts WHERE project = ?", (project,))]
