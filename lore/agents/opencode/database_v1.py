"""Reading OpenCode's SQLite database as one list of records for each conversation. Nothing in or beside it changes."""

import os
import re
import sqlite3
from collections.abc import Iterator
from typing import Any, NamedTuple

from lore.agents import transcript_lines
from lore.agents.opencode import database_v2
from lore.agents.read_only_database import open_read_only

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


class _Message(NamedTuple):
    id: str
    created: int
    data: Any  # None if it cannot be decoded


def conversations(database: str) -> Iterator[tuple[str, int, int]]:
    """Yield the conversations in both generations of tables. Then raise OSError if there are some in any other."""
    if os.path.isdir(database):
        raise OSError("it is from an OpenCode before 1.2. A newer one moves it into a database")
    rows = []
    with open_read_only(database) as db:
        tables = _table_names(db)
        if "message" in tables:
            rows += db.execute(_CONVERSATIONS).fetchall()
        if "session_message" in tables:
            newest_table = _session_tables(tables)[-1]
            rows += db.execute(database_v2.CONVERSATIONS.format(sessions=newest_table)).fetchall()
    stamps: dict[str, tuple[int, int]] = {}
    for session, changed, growth in rows:
        earlier_change, earlier_growth = stamps.get(str(session), (0, 0))
        stamps[str(session)] = (max(earlier_change, changed or 0), earlier_growth + growth)
    for session, (changed, growth) in stamps.items():
        yield session, changed, growth
    has_later_tables = any(re.fullmatch(r"session_v\d+", table) and table != "session_v2" for table in tables)
    if has_later_tables or not tables & {"message", "session_message"}:
        raise OSError("it has tables of a form that lore does not know")


def records(database: str, session: str) -> list[object]:
    """Return a header, and then each part of each finished message. What may change later is left out.

    OpenCode 2 copies the old tables into its own and leaves them behind. What is in both is read from the old ones.
    """
    with open_read_only(database) as db:
        tables = _table_names(db)
        session_rows = _session_rows(db, tables, session)
        if not session_rows:
            return []
        table, session_row = next(iter(session_rows.items()))
        message_rows = []
        if "message" in tables:
            message_rows = db.execute(_MESSAGES, (session,)).fetchall()
        original, own_rows = _split_fork(db, session_row, message_rows)
        permissions = _decode(session_row.get("permission"))
        header = {
            "session": _top_session(db, table, session),
            "id": session,
            "cwd": session_row["directory"],
            "continues": original or session_row.get("fork_session_id") or "",
            "headless": isinstance(permissions, list) and _NO_QUESTIONS in permissions,
        }
        all_records: list[object] = [header]
        messages = [_Message(message_id, created, _decode(data)) for message_id, created, data in own_rows]
        for message in _finished(messages):
            all_records += _message_records(db, message)
        if "session_message" in tables and ("session_v2" in session_rows or not message_rows):
            migrated = {row["id"] for row in message_rows}
            all_records += _v2_records(db, table, session_row, migrated)
        return all_records


def _table_names(db: sqlite3.Connection) -> set[str]:
    return {name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}


def _session_tables(tables: set[str]) -> list[str]:
    """Return the tables that list conversations, the older first."""
    return [table for table in ("session", "session_v2") if table in tables]


def _session_rows(db: sqlite3.Connection, tables: set[str], session: str) -> dict[str, dict[str, Any]]:
    """Return a conversation's row in each table that has it, the older first."""
    rows = {}
    for table in _session_tables(tables):
        row = db.execute(f"SELECT * FROM {table} WHERE id = ?", (session,)).fetchone()
        if row:
            rows[table] = dict(row)
    return rows


def _split_fork(
    db: sqlite3.Connection, session_row: dict[str, Any], message_rows: list[sqlite3.Row]
) -> tuple[str, list[sqlite3.Row]]:
    """Return the conversation that this one was forked from, if that is still there, and the messages that are new."""
    copied = [row for row in message_rows if row["time_created"] < session_row["time_created"]]
    if copied:
        original = db.execute(_ORIGINAL, {"at": copied[-1]["time_created"]}).fetchone()
        if original:
            return original["id"], message_rows[len(copied) :]
    return "", message_rows


def _v2_records(
    db: sqlite3.Connection, table: str, session_row: dict[str, Any], migrated: set[str]
) -> Iterator[object]:
    """Yield the records of the messages in OpenCode 2's tables, but for the `migrated` ones."""
    original = db.execute(f"SELECT 1 FROM {table} WHERE id = ?", (session_row.get("fork_session_id"),)).fetchone()
    own_from = session_row["time_created"] if original else 0
    has_parts = "session_part" in _table_names(db)
    rows = db.execute(database_v2.MESSAGES, (session_row["id"], own_from)).fetchall()
    for message_id, message_type, created, data in rows:
        if message_id in migrated:
            continue
        message = _decode(data)
        if has_parts and message_type == "assistant" and isinstance(message, dict) and not message.get("content"):
            part_rows = db.execute(database_v2.PARTS, (message_id,))
            message["content"] = [_decode_v2_part(*row) for row in part_rows]
        yield from database_v2.records(message_id, message_type, created, message)


def _decode_v2_part(part_type: str, data: Any) -> Any:
    part = _decode(data)
    if not isinstance(part, dict):
        return None
    return part | {"type": part_type}


def _top_session(db: sqlite3.Connection, table: str, session: str) -> str:
    """Return the conversation that a subagent's belongs to, however deep it is. Any other is its own."""
    query = f"""
        WITH RECURSIVE up(id, parent) AS (
            SELECT id, parent_id FROM {table} WHERE id = ?
            UNION SELECT {table}.id, parent_id FROM {table} JOIN up ON {table}.id = up.parent
        ) SELECT coalesce(parent, id) FROM up
    """
    return str(db.execute(query, (session,)).fetchall()[-1][0])


def _finished(messages: list[_Message]) -> list[_Message]:
    """Return the messages up to an answer that is under way. Only the last can be; an earlier one was cut off."""
    for index in reversed(range(len(messages))):
        data = messages[index].data
        if isinstance(data, dict) and data.get("role") == "assistant":
            times = data.get("time")
            if isinstance(times, dict) and "completed" in times:
                return messages
            return messages[:index]
    return messages


def _message_records(db: sqlite3.Connection, message: _Message) -> Iterator[object]:
    """Yield a record for each part. None stands for a row that cannot be read, which is then counted as skipped."""
    data = message.data
    if not isinstance(data, dict):
        yield None
        return
    common = {"role": data.get("role"), "time": message.created, "summary": data.get("summary") is True}
    for part_id, part_data in db.execute("SELECT id, data FROM part WHERE message_id = ? ORDER BY id", (message.id,)):
        part = _decode(part_data)
        if not isinstance(part, dict):
            yield None
        elif part.get("type") in ("text", "tool"):
            if isinstance(part.get("state"), dict):
                part["state"].pop("time", None)  # pruning notes itself there
            yield common | {"id": part_id, "part": part}
    if data.get("error"):
        yield common | {"id": message.id, "error": data["error"]}


def _decode(data: Any) -> Any:
    try:
        return transcript_lines.loads(data)
    except (ValueError, TypeError, RecursionError):
        return None
