"""How far each transcript has been read, and what was wrong with it."""

import json
import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

# In the place of a stamp. No file has these, so one that is on disk is looked at again.
UNFINISHED = ""
GONE = "gone"
EXCLUDED = "excluded"  # in the place of a problem
LEFT_OUT = "left_out"  # in a state: some records were passed over for naming an excluded path
THREAD = "thread"  # in a state: its thread's first six fields, in case damage takes that row
NO_MATCH = -1  # as a checksum, it has the file read again from its start
READERS_VERSION = 2  # raise it to have what is indexed read again
READ_BY = "read_by"  # in a state: the version of the readers that read the transcript from its start
CHECKED_BY = "checked_by"  # in a state: the version that could not read it again, and went by the stored text


class Bookmark(NamedTuple):
    source: str  # the same for every form of one transcript
    path: str = ""
    stamp: str = UNFINISHED  # the file as it was when it was read to its end
    thread: int = 0
    offset: int = 0  # in bytes of UTF-8, after any unpacking
    checksum: int = 0  # of all of those
    edges: int = 0  # a checksum of their first and last few
    state: str = "{}"  # the reader's; it holds nothing that was said
    skipped: int = 0
    problem: str = ""

    @property
    def is_gone(self) -> bool:
        return self.stamp == GONE

    @property
    def is_unreadable(self) -> bool:
        return self.problem not in ("", EXCLUDED)

    @property
    def is_outdated(self) -> bool:
        """Whether its thread holds what earlier readers made of the transcript."""
        return bool(self.thread) and json.loads(self.state).get(READ_BY, 1) < READERS_VERSION


def stamps(db: sqlite3.Connection) -> dict[str, str]:
    return dict(db.execute("SELECT source, stamp FROM bookmarks"))


def get(db: sqlite3.Connection, source: str) -> Bookmark:
    return Bookmark._make(
        db.execute("SELECT * FROM bookmarks WHERE source = ?", (source,)).fetchone() or Bookmark(source)
    )


def save(db: sqlite3.Connection, mark: Bookmark) -> None:
    db.execute("INSERT OR REPLACE INTO bookmarks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", mark)


def due_for_rereading(db: sqlite3.Connection) -> list[str]:
    """Return the sources of the outdated threads, in the order in which they were first read."""
    query = f"""SELECT source FROM bookmarks WHERE thread AND json_valid(state)
                AND coalesce(json_extract(state, '$.{READ_BY}'), 1) < :version
                AND coalesce(json_extract(state, '$.{CHECKED_BY}'), 1) < :version ORDER BY thread"""
    return [source for (source,) in db.execute(query, {"version": READERS_VERSION})]


def note_gone(db: sqlite3.Connection, sources: Iterable[str]) -> None:
    """What was read stays, and reading goes on from there if the file comes back."""
    rows = [(source,) for source in sources]
    db.executemany("DELETE FROM bookmarks WHERE source = ? AND NOT thread", rows)
    db.executemany(f"UPDATE bookmarks SET stamp = '{GONE}', skipped = 0, problem = '' WHERE source = ?", rows)


def gone(db: sqlite3.Connection) -> list[Bookmark]:
    return list(map(Bookmark._make, db.execute("SELECT * FROM bookmarks WHERE stamp = ?", (GONE,))))


def rename(db: sqlite3.Connection, mark: Bookmark, source: str) -> Bookmark:
    db.execute("UPDATE bookmarks SET source = ? WHERE source = ?", (source, mark.source))
    return mark._replace(source=source)


def reopen_excluded(db: sqlite3.Connection) -> None:
    db.execute("UPDATE bookmarks SET stamp = ? WHERE problem = ?", (UNFINISHED, EXCLUDED))
    rewind(db, having=f'"{LEFT_OUT}"')
    # An outdated thread that was excluded is due again.
    uncheck = f"UPDATE bookmarks SET state = json_remove(state, '$.{CHECKED_BY}') WHERE instr(state, ?)"
    db.execute(uncheck, (f'"{CHECKED_BY}"',))


def rewind(db: sqlite3.Connection, having: str = "") -> None:
    """Each transcript that has this in its state is then read again, as if it had been rewritten."""
    update = "UPDATE bookmarks SET stamp = ?, checksum = ?, edges = ? WHERE instr(state, ?)"
    db.execute(update, (UNFINISHED, NO_MATCH, NO_MATCH, having))


def path_of(db: sqlite3.Connection, thread: int) -> str:
    row = db.execute("SELECT path FROM bookmarks WHERE thread = ?", (thread,)).fetchone()
    return row[0] if row else ""


def troubled(db: sqlite3.Connection) -> list[Bookmark]:
    query = "SELECT * FROM bookmarks WHERE skipped OR problem NOT IN ('', ?) ORDER BY path"
    return list(map(Bookmark._make, db.execute(query, (EXCLUDED,))))


def is_headless(db: sqlite3.Connection, thread: int) -> bool:
    """Return whether a program may have written its prompts, as with `claude -p` or an SDK."""
    query = "SELECT 1 FROM bookmarks WHERE thread = ? AND json_extract(state, '$.headless')"
    return bool(db.execute(query, (thread,)).fetchone())
