"""Turning the messages of OpenCode 2 into the records that the tables of OpenCode 1 give."""

from collections.abc import Iterator
from typing import Any

from lore.agents.transcript_reader import BAD_RECORD, Record, text_of

# A message is changed in place, and a command that runs in the background ends after later ones.
CONVERSATIONS = """
    SELECT id, CAST(time_updated AS INTEGER), (
        SELECT CAST(total(time_updated) AS INTEGER) FROM (
            SELECT time_updated FROM session_message WHERE session_id = {sessions}.id ORDER BY seq DESC LIMIT 3
        )
    ) FROM {sessions}
"""
MESSAGES = """
    SELECT id, type, time_created, data FROM session_message WHERE session_id = ? AND time_created >= ? ORDER BY seq
"""
PARTS = "SELECT type, data FROM session_part WHERE message_id = ? ORDER BY ordinal"
_CLIENT_MESSAGES = ("system", "synthetic", "skill", "idle", "agent-switched", "model-switched", "location-switched")
_V1_TOOL_NAMES = {"shell": "bash", "patch": "apply_patch"}


def records(message_id: str, kind: str, created: int, message: Any) -> list[object]:
    """Return a message's records. None stands for one that cannot be read, which is then counted as skipped."""
    common = {"role": kind, "time": created, "summary": kind == "compaction"}
    message_records: list[object] = []
    try:
        for number, part in enumerate(_parts(kind, message)):
            message_records.append(common | {"id": f"{message_id} {number}", "part": part})
        if kind == "assistant" and message.get("error") and message["error"]["type"] != "aborted":
            message_records.append(common | {"id": message_id, "error": {"data": message["error"]}})
    except BAD_RECORD:
        return [None]
    return message_records


def _parts(kind: str, message: Record) -> Iterator[Record]:
    """Yield the parts of a message, unless it is still under way."""
    if kind == "user":
        yield {"type": "text", "text": message["text"]}
    elif kind == "assistant":
        if "completed" in message["time"]:
            yield from _answer_parts(message["content"])
    elif kind == "compaction":
        if message.get("status", "completed") == "completed":
            yield {"type": "text", "text": message["summary"]}
    elif kind == "shell":
        if message["status"] != "running":
            yield _typed_command_part(message)
    elif kind not in _CLIENT_MESSAGES:
        raise ValueError("no such type")


def _answer_parts(content: list[Record]) -> Iterator[Record]:
    for part in content:
        if part["type"] == "text":
            yield {"type": "text", "text": part["text"]}
        elif part["type"] == "tool" and part["state"]["status"] in ("completed", "error"):
            yield _tool_part(part["name"], part["state"])


def _tool_part(tool: str, state: Record) -> Record:
    arguments = state["input"]
    if tool in ("read", "write", "edit") and "path" in arguments:
        arguments = arguments | {"filePath": arguments["path"]}
    content = state.get("content") or []
    if tool == "shell":
        content = content[:1]  # the rest repeats the exit status
    v1_state = {
        "status": state["status"],
        "input": arguments,
        "metadata": state.get("metadata"),
        "output": text_of(content),
        "error": (state.get("error") or {}).get("message"),
    }
    return {"type": "tool", "tool": _V1_TOOL_NAMES.get(tool, tool), "state": v1_state}


def _typed_command_part(message: Record) -> Record:
    state = {
        "status": "completed",
        "input": {"command": message["command"]},
        "output": (message.get("output") or {}).get("output"),
        "metadata": {"exit": message.get("exit")},
    }
    return {"type": "tool", "tool": "bash", "state": state}
