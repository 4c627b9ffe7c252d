"""OpenCode's SQLite database, as one list of records for each conversation. Nothing in it or beside it is changed."""

import errno
import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from lore.agents import transcript_lines
from lore.agents.opencode import database_v2

_PATIENCE = 0.5
_NO_QUESTIONS = {"permission": "question", "pattern": "*", "action": "deny"}  # `opencode run` has nobody to ask
# A conversation's own time does not follow its messages, but a message's follows its end.
_CONVERSATIONS = """
    SELECT id, CAST(time_updated AS INTEGER), CAST(coalesce((
        SELECT time_updated FROM message WHERE session_id = session.id ORDER BY time_created DESC, id DESC LIMIT 1
    ), 0) AS INTEGER) FROM session
"""
_MESSAGES = "SELECT id, time_created, data FROM message WHERE session_id = ? ORDER BY time_created, id"
# A fork copies messages under new ids, and keeps their times. Nothing else says where it came from.
_ORIGINAL = """
    SELECT session.id FROM message JOIN session ON session.id = session_id
    WHERE message.time_created = :at AND session.time_created <= :at AND parent_id IS NULL
"""


def conversations(database: str) -> Iterator[tuple[str, int, int]]:
    """Yield those of both generations of tables. Then raise OSError if there are conversations in any other."""
    if os.path.isdir(database):
        raise OSError("it is from an OpenCode before 1.2. A newer one moves it into a database")
    with _reading(database) as db:
        tables = _tables(db)
        rows = db.execute(_CONVERSATIONS).fetchall() if "message" in tables else []
        if "session_message" in tables:
            rows += db.execute(database_v2.CONVERSATIONS.format(sessions=_session_tables(tables)[-1])).fetchall()
    stamps: dict[str, tuple[int, int]] = {}
    for name, changed, mark in rows:
        earlier_change, earlier_mark = stamps.get(str(name), (0, 0))
        stamps[str(name)] = max(earlier_change, changed or 0), earlier_mark + mark
    yield from ((name, *stamp) for name, stamp in stamps.items())
    later = [table for table in tables if re.fullmatch(r"session_v\d+", table) and table != "session_v2"]
    if later or not tables & {"message", "session_message"}:
        raise OSError("it has tables of a form that lore does not know")


def records(database: str, session: str) -> list[object]:
    """Return a header, and then each part of each finished message. What may change later is left out.

    OpenCode 2 copies the old tables into its own and leaves them behind. What is in both is read from the old ones.
    """
    with _reading(database) as db:
        tables = _tables(db)
        rows = {}
        for table in _session_tables(tables):
            if row := db.execute(f"SELECT * FROM {table} WHERE id = ?", (session,)).fetchone():
                rows[table] = dict(row)
        if not rows:
            return []
        table, about = next(iter(rows.items()))
        messages = db.execute(_MESSAGES, (session,)).fetchall() if "message" in tables else []
        copied = [each for each in messages if each["time_created"] < about["time_created"]]
        original = db.execute(_ORIGINAL, {"at": copied[-1]["time_created"]}).fetchone() if copied else None
        rules = _decoded(about.get("permission"))
        header = {
            "session": _top(db, table, session),
            "id": session,
            "cwd": about["directory"],
            "continues": original[0] if original else about.get("fork_session_id") or "",
            "headless": isinstance(rules, list) and _NO_QUESTIONS in rules,
        }
        own = [(name, at, _decoded(data)) for name, at, data in messages[len(copied) if original else 0 :]]
        found = [header, *(record for each in _finished(own) for record in _parts(db, *each))]
        if "session_message" in tables and ("session_v2" in rows or not messages):
            found += _v2_records(db, table, about, {message["id"] for message in messages})
        return found


def _tables(db: sqlite3.Connection) -> set[str]:
    return {name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}


def _session_tables(tables: set[str]) -> list[str]:
    """Return the tables that list conversations, the older first."""
    return [table for table in ("session", "session_v2") if table in tables]


def _v2_records(db: sqlite3.Connection, table: str, about: dict[str, Any], migrated: set[str]) -> Iterator[object]:
    original = db.execute(f"SELECT 1 FROM {table} WHERE id = ?", (about.get("fork_session_id"),)).fetchone()
    own_from = about["time_created"] if original else 0
    has_parts = "session_part" in _tables(db)
    for name, kind, at, data in db.execute(database_v2.MESSAGES, (about["id"], own_from)).fetchall():
        if name in migrated:
            continue
        message = _decoded(data)
        if has_parts and kind == "assistant" and isinstance(message, dict) and not message.get("content"):
            parts = db.execute(database_v2.PARTS, (name,))
            message["content"] = [_typed_part(*part) for part in parts]
        yield from database_v2.records(name, kind, at, message)


def _typed_part(kind: str, data: Any) -> Any:
    part = _decoded(data)
    return part | {"type": kind} if isinstance(part, dict) else None


def _top(db: sqlite3.Connection, table: str, session: str) -> str:
    query = f"""
        WITH RECURSIVE up(id, parent) AS (
            SELECT id, parent_id FROM {table} WHERE id = ?
            UNION SELECT {table}.id, parent_id FROM {table} JOIN up ON {table}.id = up.parent
        ) SELECT coalesce(parent, id) FROM up
    """
    return str(db.execute(query, (session,)).fetchall()[-1][0])


def _finished(messages: list[tuple[str, int, Any]]) -> list[tuple[str, int, Any]]:
    """Only the last answer can be under way. An earlier one without an end was cut off."""
    for index, (_, _, message) in reversed(list(enumerate(messages))):
        if isinstance(message, dict) and message.get("role") == "assistant":
            has_ended = isinstance(time := message.get("time"), dict) and "completed" in time
            return messages if has_ended else messages[:index]
    return messages


def _parts(db: sqlite3.Connection, name: str, at: int, message: Any) -> Iterator[object]:
    """None stands for a row that cannot be read, which is then counted as skipped."""
    if not isinstance(message, dict):
        yield None
        return
    about = {"role": message.get("role"), "time": at, "summary": message.get("summary") is True}
    for key, data in db.execute("SELECT id, data FROM part WHERE message_id = ? ORDER BY id", (name,)):
        part = _decoded(data)
        if not isinstance(part, dict):
            yield None
        elif part.get("type") in ("text", "tool"):
            if isinstance(state := part.get("state"), dict):
                state.pop("time", None)  # pruning notes itself there
            yield about | {"id": key, "part": part}
    if message.get("error"):
        yield about | {"id": name, "error": message["error"]}


def _decoded(data: Any) -> Any:
    try:
        return transcript_lines.loads(data)
    except (ValueError, TypeError, RecursionError):
        return None


@contextmanager
def _reading(database: str) -> Iterator[sqlite3.Connection]:
    if not Path(real := os.path.realpath(database)).stat().st_size:
        raise FileNotFoundError(database)
    # Even a read-only connection would make the log and its index, and leave them. With no log, nobody has it open.
    mode = "ro" if os.path.exists(f"{real}-wal") else "ro&immutable=1"
    try:
        with closing(sqlite3.connect(f"{Path(real).as_uri()}?mode={mode}", timeout=_PATIENCE, uri=True)) as db:
            db.row_factory, db.text_factory = sqlite3.Row, lambda data: data.decode(errors="replace")
            db.execute("BEGIN")
            yield db
    except sqlite3.OperationalError as error:  # with a number, so that it is tried again
        raise OSError(errno.EAGAIN, str(error)) from error
    except (sqlite3.Error, LookupError, TypeError) as error:
        raise OSError(str(error)) from error
