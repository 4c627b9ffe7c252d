"""Reading Hermes Agent's state.db as one list of records for each of the person's own conversations.

A conversation that came through a gateway, or was handed over to one, holds other people's words, and is left out.
"""

import json
import sqlite3
from collections.abc import Iterator

from lore.agents.hermes.harness_text import is_summary
from lore.agents.read_only_database import open_read_only
from lore.agents.transcript_reader import Record

_SESSION = "SELECT * FROM sessions WHERE id = ?"
_STAMPS = """
    SELECT session_id, CAST(max(timestamp) * 1000 AS INTEGER), CAST(max(id) + total(active) AS INTEGER)
    FROM messages GROUP BY session_id
"""
# A message that is neither active nor compacted was taken back.
_MESSAGES = "SELECT * FROM messages WHERE session_id = ? AND (active OR compacted) ORDER BY id"
_JSON_CONTENT = "\0json:"
_MAX_ANCESTORS = 1000
_SAME_WRITE = 0.05  # seconds between the rows that one compaction writes


def conversations(database: str) -> Iterator[tuple[str, int, int]]:
    with open_read_only(database) as db:
        stamps = db.execute(_STAMPS).fetchall()
        own = [stamp for stamp in stamps if _lineage(db, stamp[0])]
    for session, changed, growth in own:
        yield str(session), changed or 0, growth


def records(database: str, session: str) -> list[object]:
    """Return a header, and then each message once."""
    with open_read_only(database) as db:
        lineage = _lineage(db, session)
        if not lineage:
            return []
        row = lineage[0]
        top = next(ancestor for ancestor in lineage if not _is_subagent(ancestor))
        continues = ""
        if top is row and len(lineage) > 1:
            continues = lineage[1]["id"]
        inherited = _messages(db, continues)
        messages = _without_copies(_messages(db, session), inherited)
    cwd = next((ancestor["cwd"] for ancestor in lineage if ancestor.get("cwd")), "")
    return [{"session": top["id"], "id": session, "cwd": cwd, "continues": continues}, *messages]


def _lineage(db: sqlite3.Connection, session: object) -> list[Record]:
    """Return a conversation's row and those of its ancestors, or nothing unless all of them are the person's."""
    from lore.agents.hermes.plugin.programs import is_persons  # here, since the plugin loads what a search must not

    rows: list[Record] = []
    while session and len(rows) < _MAX_ANCESTORS:
        found = db.execute(_SESSION, (session,)).fetchone()
        if not found:
            break
        row = dict(found)
        sender = row.get("user_id") or row.get("chat_id") or row.get("handoff_platform")
        if row["source"] != "subagent" and not is_persons(row["source"], sender):
            return []
        rows.append(row)
        session = row.get("parent_session_id")
    if not rows or _is_subagent(rows[-1]):
        return []
    return rows


def _is_subagent(row: Record) -> bool:
    # Its source can also be inherited from its parent's environment.
    return row["source"] == "subagent" or '"_delegate_from"' in str(row.get("model_config"))


def _messages(db: sqlite3.Connection, session: str) -> list[Record]:
    messages = []
    for found in db.execute(_MESSAGES, (session,)):
        row = dict(found)
        if row.get("observed") or row.get("platform_message_id"):
            continue
        message = {name: row[name] for name in ("id", "role", "timestamp", "tool_call_id")}
        message["content"] = _text(row["content"])
        message["tool_calls"] = row["tool_calls"]
        messages.append({name: None if isinstance(value, bytes) else value for name, value in message.items()})
    return messages


def _text(content: object) -> str:
    """Return a message's text. One with images is stored as a list of parts."""
    if not isinstance(content, str):
        return ""
    if not content.startswith(_JSON_CONTENT):
        return content
    try:
        parts = json.loads(content.removeprefix(_JSON_CONTENT))
        return "\n".join(part["text"] for part in parts if "text" in part)
    except (ValueError, TypeError, RecursionError):
        return ""


def _without_copies(messages: list[Record], inherited: list[Record]) -> Iterator[Record]:
    """Yield the messages but for those that a branch or a compaction has written again, perhaps with a new time."""
    shared = 0
    for message, original in zip(messages, inherited, strict=False):
        if _wording(message) != _wording(original):
            break
        shared += 1
    compactions = [_time(message) for message in messages if is_summary(message["content"])]
    said = {_wording(message) for message in inherited}
    said_at = {(_wording(message), _time(message)) for message in inherited}
    for message in messages[shared:]:
        wording = _wording(message)
        is_copy = (wording, _time(message)) in said_at
        if any(abs(_time(message) - at) < _SAME_WRITE for at in compactions):
            # Old results come back shortened. The prompt that set the compaction off is new.
            is_copy = wording in said or message["role"] == "tool"
        said.add(wording)
        said_at.add((wording, _time(message)))
        if not is_copy:
            yield message


def _wording(message: Record) -> tuple[object, ...]:
    return message["role"], message["content"], message["tool_calls"]


def _time(message: Record) -> float:
    time = message["timestamp"]
    return time if isinstance(time, float) else 0.0
