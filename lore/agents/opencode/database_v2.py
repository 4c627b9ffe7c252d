"""The messages of OpenCode 2, as the records that the tables of OpenCode 1 give."""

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
_THE_CLIENTS_OWN = ("system", "synthetic", "skill", "idle", "agent-switched", "model-switched", "location-switched")
_FORMER_NAMES = {"shell": "bash", "patch": "apply_patch"}


def records(name: str, kind: str, at: int, message: Any) -> list[object]:
    """Return a message's records. None stands for one that cannot be read, which is then counted as skipped."""
    about = {"role": kind, "time": at, "summary": kind == "compaction"}
    try:
        parts = enumerate(_parts(kind, message))
        found: list[object] = [about | {"id": f"{name} {number}", "part": part} for number, part in parts]
        if kind == "assistant" and message.get("error") and message["error"]["type"] != "aborted":
            found.append(about | {"id": name, "error": {"data": message["error"]}})
    except BAD_RECORD:
        return [None]
    return found


def _parts(kind: str, message: Record) -> Iterator[Record]:
    """Yield the parts of a message, unless it is still under way."""
    if kind == "user":
        yield {"type": "text", "text": message["text"]}
    elif kind == "assistant":
        if "completed" in message["time"]:
            yield from _answer(message["content"])
    elif kind == "compaction":
        if message.get("status", "completed") == "completed":
            yield {"type": "text", "text": message["summary"]}
    elif kind == "shell":
        if message["status"] != "running":
            yield _typed_command(message)
    elif kind not in _THE_CLIENTS_OWN:
        raise ValueError("no such type")


def _answer(content: list[Record]) -> Iterator[Record]:
    for part in content:
        if part["type"] == "text":
            yield {"type": "text", "text": part["text"]}
        elif part["type"] == "tool" and part["state"]["status"] in ("completed", "error"):
            yield _call(part["name"], part["state"])


def _call(tool: str, state: Record) -> Record:
    arguments = state["input"]
    if tool in ("read", "write", "edit") and "path" in arguments:
        arguments = arguments | {"filePath": arguments["path"]}
    content = state.get("content") or []
    if tool == "shell":
        content = content[:1]  # the rest repeats the exit status
    outcome = {"output": text_of(content), "error": (state.get("error") or {}).get("message")}
    state = {"status": state["status"], "input": arguments, "metadata": state.get("metadata")} | outcome
    return {"type": "tool", "tool": _FORMER_NAMES.get(tool, tool), "state": state}


def _typed_command(message: Record) -> Record:
    state = {
        "status": "completed",
        "input": {"command": message["command"]},
        "output": (message.get("output") or {}).get("output"),
        "metadata": {"exit": message.get("exit")},
    }
    return {"type": "tool", "tool": "bash", "state": state}
