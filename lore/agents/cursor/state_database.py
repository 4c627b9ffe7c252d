"""Reading a conversation from Cursor's state.vscdb, where it is a `composerData:` row and its `bubbleId:` rows."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from lore.agents import transcript_lines, transcript_reader
from lore.agents.cursor import tool_calls
from lore.agents.read_only_database import open_read_only
from lore.agents.transcript_reader import BAD_RECORD, Record, TranscriptReader, call_number, require_string
from lore.base import files
from lore.core.model.conversations import ThreadEntry

_PROMPT = 1  # as a bubble's type
_BUBBLE_KEYS = ("bubbleId", "type", "text", "createdAt", "timestamp", "toolFormerData", "isThought", "isSimulatedMsg")
_FOLDER_KEY = "workspaceUris"


def records(database: str, name: str) -> list[object]:
    """Return a header, and then each bubble. One that cannot be decoded is None, and counts as a bad record."""
    with open_read_only(database) as db:
        row = db.execute("SELECT value FROM cursorDiskKV WHERE key = ?", (f"composerData:{name}",)).fetchone()
        if row is None:
            return []
        composer = _decode(row[0])
        if composer is None:
            raise OSError("it is not a conversation in JSON")
        bubbles = [_needed_part(bubble) for bubble in _bubbles(db, name, composer)]
    parent = _member(composer, "subagentInfo", "parentComposerId")
    header = {
        "session": parent or name,
        "subagent": name if parent or name.startswith("task-") else "",
        "cwd": _folder(composer, bubbles) or _folder_by_workspace(database, name),
        "createdAt": composer.get("createdAt"),
    }
    return [header, *bubbles]


def _bubbles(db: sqlite3.Connection, name: str, composer: Record) -> Iterator[Any]:
    """Yield the bubbles in order. Older versions keep them in the conversation's own row."""
    if composer.get("conversation"):
        yield from composer["conversation"]
        return
    # Only the listed ones count. What the person took back may still have its row.
    for listed in composer.get("fullConversationHeadersOnly") or ():
        key = f"bubbleId:{name}:{listed['bubbleId']}"
        row = db.execute("SELECT value FROM cursorDiskKV WHERE key = ?", (key,)).fetchone()
        if row and row[0]:
            yield _decode(row[0])


def _decode(value: Any) -> Record | None:
    with suppress(*BAD_RECORD):
        return dict(transcript_lines.decode(value.encode() if isinstance(value, str) else value))
    return None


def _needed_part(bubble: object) -> Record | None:
    """Return a bubble less its attached files and the like, which are most of it."""
    if not isinstance(bubble, dict):
        return None
    return {name: bubble[name] for name in (*_BUBBLE_KEYS, _FOLDER_KEY) if name in bubble}


def _member(value: Any, *names: str | int) -> str:
    """Return the string that these keys and indexes lead to, or nothing."""
    with suppress(*BAD_RECORD):
        for name in names:
            value = value[name]
        return require_string(value)
    return ""


def _folder(composer: Record, bubbles: list[Record | None]) -> str:
    folder = _path_of_uri(_member(composer, "workspaceIdentifier", "uri", "external"))
    folder = folder or _member(composer, "workspaceIdentifier", "uri", "fsPath")
    for bubble in bubbles:
        folder = folder or _path_of_uri(_member(bubble, _FOLDER_KEY, 0))
    return folder


def _path_of_uri(uri: str) -> str:
    if not uri.startswith("file:///"):
        return ""
    path = unquote(urlsplit(uri).path)
    return path.removeprefix("/") if os.name == "nt" else path


def _folder_by_workspace(database: str, name: str) -> str:
    return _folders_of_conversations(database, str(files.change_stamp(database))).get(name, "")


@lru_cache(maxsize=1)
def _folders_of_conversations(database: str, stamp: str) -> dict[str, str]:
    """Return the folder of each conversation that a workspace lists. `stamp` keeps the cache from going stale."""
    folders = {}
    for description in Path(database).parents[1].glob("workspaceStorage/*/workspace.json"):
        with suppress(OSError, *BAD_RECORD), open_read_only(str(description.with_name("state.vscdb"))) as db:
            folder = _path_of_uri(transcript_lines.decode(description.read_bytes())["folder"])
            (value,) = db.execute("SELECT value FROM ItemTable WHERE key = 'composer.composerData'").fetchone()
            for listed in (_decode(value) or {})["allComposers"]:
                folders[listed["composerId"]] = folder
    return folders


def entries(reader: TranscriptReader, record: Record) -> Iterator[ThreadEntry]:
    reader.time = record.get("createdAt") or record.get("timestamp")
    if "session" not in reader.state:
        reader.state |= {name: require_string(record[name]) for name in ("session", "subagent")}
        reader.state["known"] = True
        reader.note_folder(record["cwd"])
        return
    text = transcript_reader.without_rules(require_string(record.get("text") or ""))
    if record["type"] == _PROMPT and not reader.state["subagent"]:
        if not record.get("isSimulatedMsg"):  # those are the client's
            yield ThreadEntry("user", text)
    elif not record.get("isThought"):
        yield ThreadEntry("assistant", text)
    call = record.get("toolFormerData") or {}
    if call.get("name") and call.get("status") != "cancelled":
        arguments = _object(call.get("params")) | _object(call.get("rawArgs"))
        result = _object(call.get("result")) | {"failed": call.get("status") == "error"}
        yield from tool_calls.entries(require_string(call["name"]), arguments, call_number(reader.offset), result)


def _object(value: object) -> Record:
    """Return an object that is given as such or as JSON, and else an empty one."""
    if isinstance(value, dict):
        return value
    return _decode(value) or {}
