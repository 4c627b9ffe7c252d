"""Which project each folder on this machine was when lore last saw it."""

import sqlite3

from lore.base import sqlite
from lore.core.model import op_classes
from lore.core.scope import Scope

# In `meta`, before a folder.
_CLONE = "clone:"
_WORKTREE = "worktree:"
_IDENTIFIED = "told:"  # in `meta`, before a project
# In `renames`, before both ids of a change of remote. Those are no aliases: only exclusions follow them.
_REMOTE = "remote "


def project_at(db: sqlite3.Connection, folder: str) -> str | None:
    row = db.execute("SELECT project FROM checkouts WHERE folder = ?", (folder,)).fetchone()
    return row[0] if row else None


def record(db: sqlite3.Connection, folder: str, project: str, clone: str) -> None:
    """Record a folder's project, and the fingerprint of the clone in it."""
    db.execute("INSERT OR REPLACE INTO checkouts VALUES (?, ?)", (folder, project))
    sqlite.set_meta(db, _CLONE + folder, clone)


def clone_mark(db: sqlite3.Connection, folder: str) -> str | None:
    """Return what was recorded of the clone in a folder, or None if nothing was."""
    row = db.execute("SELECT value FROM meta WHERE name = ?", (_CLONE + folder,)).fetchone()
    return row[0] if row else None


def record_worktree(db: sqlite3.Connection, top: str, main: str) -> None:
    sqlite.set_meta(db, _WORKTREE + top, main)


def main_checkout_of(db: sqlite3.Connection, top: str) -> str:
    """Return the main checkout of a worktree. Any other folder is its own."""
    return sqlite.get_meta(db, _WORKTREE + top) or top


def list_checkouts(db: sqlite3.Connection) -> list[tuple[str, str]]:
    """Return each folder with its project."""
    return db.execute("SELECT folder, project FROM checkouts").fetchall()


def projects_in_log(db: sqlite3.Connection) -> list[str]:
    rows = db.execute("SELECT DISTINCT scope FROM heads WHERE scope GLOB 'project:*' ORDER BY scope")
    return [Scope(scope).project for (scope,) in rows]


def folders(db: sqlite3.Connection, project: str) -> list[str]:
    return [folder for (folder,) in db.execute("SELECT folder FROM checkouts WHERE project = ?", (project,))]


def without_remote(db: sqlite3.Connection) -> list[tuple[str, str]]:
    """Return each folder that had no remote, with its project."""
    return db.execute("SELECT folder, project FROM checkouts WHERE project LIKE 'commit:%'").fetchall()


def record_rename(db: sqlite3.Connection, before: str, after: str) -> None:
    db.execute("INSERT OR IGNORE INTO renames VALUES (?, ?)", (before, after))


def record_other_remote(db: sqlite3.Connection, before: str, after: str) -> None:
    record_rename(db, _REMOTE + before, _REMOTE + after)


def later_remotes(db: sqlite3.Connection, project: str) -> list[str]:
    """Return the ids that a project's checkouts got by a change of remote."""
    rows = db.execute("SELECT after FROM renames WHERE before = ?", (_REMOTE + project,))
    return [after.removeprefix(_REMOTE) for (after,) in rows]


def earlier_remotes(db: sqlite3.Connection, project: str) -> list[str]:
    """Return the ids that a project's checkouts had before a change of remote."""
    rows = db.execute("SELECT before FROM renames WHERE after = ?", (_REMOTE + project,))
    return [before.removeprefix(_REMOTE) for (before,) in rows]


def own_link_proposals(db: sqlite3.Connection) -> list[str]:
    """Return the ids of the ops by which this machine proposed a link between projects."""
    query = "SELECT id FROM placed JOIN ops USING (id) WHERE class = ? AND verb = 'propose' AND local"
    return [op_id for (op_id,) in db.execute(query, (op_classes.PROJECT_LINKS,))]


def record_identified(db: sqlite3.Connection, project: str) -> None:
    """Record that the conversations under a folder's id are known to be no other project's."""
    sqlite.set_meta(db, _IDENTIFIED + project, "1")


def identified_projects(db: sqlite3.Connection) -> set[str]:
    """Return the projects for which `record_identified` was called."""
    rows = db.execute("SELECT name FROM meta WHERE name GLOB ?", (_IDENTIFIED + "*",))
    return {name.removeprefix(_IDENTIFIED) for (name,) in rows}


def aliases(db: sqlite3.Connection, project: str) -> list[str]:
    """Return a project's id, and those that its checkouts here had before it or have had since."""
    query = """WITH RECURSIVE later(id) AS (SELECT :id UNION SELECT after FROM renames JOIN later ON before = id),
               earlier(id) AS (SELECT :id UNION SELECT before FROM renames JOIN earlier ON after = id)
               SELECT id FROM later UNION SELECT id FROM earlier"""
    return [alias for (alias,) in db.execute(query, {"id": project})]
