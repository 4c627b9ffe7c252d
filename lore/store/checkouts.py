"""Which project each folder on this machine was when lore last saw it."""

import sqlite3


def project_at(db: sqlite3.Connection, folder: str) -> str | None:
    row = db.execute("SELECT project FROM checkouts WHERE folder = ?", (folder,)).fetchone()
    return row[0] if row else None


def record(db: sqlite3.Connection, folder: str, project: str) -> None:
    db.execute("INSERT OR REPLACE INTO checkouts VALUES (?, ?)", (folder, project))


def folders(db: sqlite3.Connection, project: str) -> list[str]:
    return [folder for (folder,) in db.execute("SELECT folder FROM checkouts WHERE project = ?", (project,))]


def by_commit(db: sqlite3.Connection) -> list[tuple[str, str]]:
    """Each folder that had no remote, with its project."""
    return db.execute("SELECT folder, project FROM checkouts WHERE project LIKE 'commit:%'").fetchall()


def record_rename(db: sqlite3.Connection, before: str, after: str) -> None:
    db.execute("INSERT OR IGNORE INTO renames VALUES (?, ?)", (before, after))


def aliases(db: sqlite3.Connection, project: str) -> list[str]:
    """A project's id, and those that its checkouts here had before it or have had since."""
    query = """WITH RECURSIVE later(id) AS (SELECT :id UNION SELECT after FROM renames JOIN later ON before = id),
               earlier(id) AS (SELECT :id UNION SELECT before FROM renames JOIN earlier ON after = id)
               SELECT id FROM later UNION SELECT id FROM earlier"""
    return [each for (each,) in db.execute(query, {"id": project})]
