"""Bookmarks: how far each transcript has been read, and what was wrong with it."""

import json
import os
import sqlite3
from collections.abc import Collection, Iterable
from typing import NamedTuple

from lore.history.db import watch_list

READERS_VERSION = 2  # raise it to have what is indexed read again

# In the place of a stamp. No file has these, so one that is on disk is looked at again.
UNFINISHED = ""
GONE = "gone"

EXCLUDED = "excluded"  # in the place of a problem
INVALID_CHECKSUM = -1  # in the place of a checksum, it has the file read again from its start

# Keys in a bookmark's state.
HAS_EXCLUDED_RECORDS = "left_out"  # some records were passed over for naming an excluded path
THREAD_FIELDS = "thread"  # its thread's first six fields, in case damage takes that row
READ_BY = "read_by"  # the version of the readers that read the transcript from its start
CHECKED_BY = "checked_by"  # the version that could not read it again, and went by the stored text

_AMONG = "source IN (SELECT value FROM json_each(?))"


class Bookmark(NamedTuple):
    """The place in one transcript at which reading goes on."""

    source: str  # the same for every form of one transcript
    path: str = ""
    stamp: str = UNFINISHED  # the file as it was when it was read to its end
    thread: int = 0
    offset: int = 0  # in bytes of UTF-8, after any unpacking
    checksum: int = 0  # of all the bytes before the offset
    edges: int = 0  # a checksum of the first and last few of those
    state: str = "{}"  # the reader's; it holds nothing that was said
    skipped: int = 0  # bad records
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


def stamps_by_source(db: sqlite3.Connection) -> dict[str, str]:
    return dict(db.execute("SELECT source, stamp FROM bookmarks"))


def stamps_of(db: sqlite3.Connection, sources: Iterable[str]) -> dict[str, str]:
    """Return the stamps of these sources, as far as they have bookmarks."""
    return dict(db.execute(f"SELECT source, stamp FROM bookmarks WHERE {_AMONG}", (json.dumps(list(sources)),)))


def paths_and_stamps(db: sqlite3.Connection, sources: Iterable[str]) -> dict[str, tuple[str, str]]:
    """Return where these sources were last read, and their stamps then, as far as they have bookmarks."""
    rows = db.execute(f"SELECT source, path, stamp FROM bookmarks WHERE {_AMONG}", (json.dumps(list(sources)),))
    return {source: (path, stamp) for source, path, stamp in rows}


def paths_of_conversations(db: sqlite3.Connection, thread_ids: Iterable[int], sessions: Iterable[str]) -> list[str]:
    """Return the paths of all transcripts of these threads' conversations, and of those with these ids.

    Transcripts that have had nothing to index so far could be anyone's, so they are among them.
    """
    query = """WITH sessions AS (SELECT session FROM json_each(?) CROSS JOIN threads ON threads.id = value
                                 UNION SELECT value FROM json_each(?))
               SELECT path FROM bookmarks
               WHERE thread IN (SELECT id FROM threads WHERE session IN sessions UNION ALL SELECT 0) AND problem != ?"""
    parameters = (json.dumps(list(thread_ids)), json.dumps(list(sessions)), EXCLUDED)
    return [path for (path,) in db.execute(query, parameters)]


def get(db: sqlite3.Connection, source: str) -> Bookmark:
    """Return a transcript's bookmark, or one at its start if it was never read."""
    row = db.execute("SELECT * FROM bookmarks WHERE source = ?", (source,)).fetchone()
    if row is None:
        return Bookmark(source)
    return Bookmark._make(row)


def save(db: sqlite3.Connection, bookmark: Bookmark) -> None:
    db.execute("INSERT OR REPLACE INTO bookmarks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", bookmark)


def due_for_rereading(db: sqlite3.Connection) -> list[str]:
    """Return the sources of the outdated threads, in the order in which they were first read."""
    query = f"""SELECT source FROM bookmarks WHERE thread AND instr(state, :current) != 1 AND json_valid(state)
                AND coalesce(json_extract(state, '$.{READ_BY}'), 1) < :version
                AND coalesce(json_extract(state, '$.{CHECKED_BY}'), 1) < :version ORDER BY thread"""
    current = f'{{"{READ_BY}": {READERS_VERSION},'  # how nearly every state begins, which spares parsing it
    return [source for (source,) in db.execute(query, {"version": READERS_VERSION, "current": current})]


def mark_gone(db: sqlite3.Connection, sources: Iterable[str]) -> None:
    """Record that these transcripts are gone. What was read stays, and reading goes on if a file comes back."""
    rows = [(source,) for source in sources]
    db.executemany("DELETE FROM bookmarks WHERE source = ? AND NOT thread", rows)
    db.executemany(f"UPDATE bookmarks SET stamp = '{GONE}', skipped = 0, problem = '' WHERE source = ?", rows)


def of_missing_files(db: sqlite3.Connection, names: Collection[str]) -> dict[str, Bookmark]:
    """Return the bookmarks of the files that had these names and are gone, by name. Of namesakes, the last read."""
    shortest = min(map(len, names))
    endings = json.dumps([name[-shortest:] for name in names])
    query = f"""SELECT * FROM bookmarks WHERE stamp = '{GONE}' AND substr(path, -?) IN (SELECT value FROM json_each(?))
                ORDER BY +rowid"""
    gone = map(Bookmark._make, db.execute(query, (shortest, endings)))
    return {os.path.basename(bookmark.path): bookmark for bookmark in gone}


def rename(db: sqlite3.Connection, bookmark: Bookmark, source: str) -> Bookmark:
    """Give a bookmark to the source that its file was moved to, and return it."""
    db.execute("UPDATE bookmarks SET source = ? WHERE source = ?", (source, bookmark.source))
    return bookmark._replace(source=source)


def reopen_excluded(db: sqlite3.Connection) -> None:
    """Have each transcript looked at again that was excluded, in whole or in part."""
    db.execute("UPDATE bookmarks SET stamp = ? WHERE problem = ?", (UNFINISHED, EXCLUDED))
    rewind(db, state_contains=f'"{HAS_EXCLUDED_RECORDS}"')
    # An outdated thread that was excluded is due again.
    uncheck = f"UPDATE bookmarks SET state = json_remove(state, '$.{CHECKED_BY}') WHERE instr(state, ?)"
    db.execute(uncheck, (f'"{CHECKED_BY}"',))


def rewind(db: sqlite3.Connection, state_contains: str = "") -> None:
    """Have each transcript with this text in its state read again, as if it had been rewritten."""
    update = "UPDATE bookmarks SET stamp = ?, checksum = ?, edges = ? WHERE instr(state, ?)"
    db.execute(update, (UNFINISHED, INVALID_CHECKSUM, INVALID_CHECKSUM, state_contains))
    watch_list.clear(db)


def transcript_path(db: sqlite3.Connection, thread_id: int) -> str:
    """Return the path from which a thread was read, or nothing if it has no transcript here."""
    row = db.execute("SELECT path FROM bookmarks WHERE thread = ?", (thread_id,)).fetchone()
    return row[0] if row else ""


def with_problems(db: sqlite3.Connection) -> list[Bookmark]:
    """Return the bookmarks of the transcripts that have bad records or cannot be read."""
    query = "SELECT * FROM bookmarks WHERE skipped OR problem NOT IN ('', ?) ORDER BY path"
    return list(map(Bookmark._make, db.execute(query, (EXCLUDED,))))


def is_headless(db: sqlite3.Connection, thread_id: int) -> bool:
    """Return whether a program may have written a thread's prompts, as with `claude -p` or an SDK."""
    query = "SELECT 1 FROM bookmarks WHERE thread = ? AND json_extract(state, '$.headless')"
    return bool(db.execute(query, (thread_id,)).fetchone())


def has_read_under(db: sqlite3.Connection, folder: str) -> bool:
    """Return whether a conversation was read from a file under this folder, whose name ends with a separator."""
    query = "SELECT 1 FROM bookmarks WHERE thread AND instr(path, ?) = 1"
    return db.execute(query, (folder,)).fetchone() is not None
