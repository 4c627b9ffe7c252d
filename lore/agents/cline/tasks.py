"""Reading a task of Cline's extension from what its panel showed, where the person's words stand apart."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from lore.agents import transcript_lines, transcript_reader
from lore.agents.transcript_reader import BAD_RECORD, Record, TranscriptReader, call_number, require_string
from lore.core.model.conversations import ThreadEntry

_WORKING_FOLDER = r"# Current Working Directory \(([^\n]{1,2000}?)\) Files"
_REQUEST = "api_req_started"  # all that was sent to the model. It is rewritten when the answer's cost is known.
_NEEDS_APPROVAL = "REQ_APP"  # ends a command
_EDITS = ("editedExistingFile", "newFileCreated")


def records(path: Path, messages: Any) -> list[object]:
    """Return a header, and then each finished message. A command's output, which comes in pieces, is joined."""
    if not isinstance(messages, list):
        raise TypeError("no list of messages")
    cwd = _folder_in_history(path.parent) or _folder_in_requests(messages)
    result: list[Any] = [{"session": path.parent.name, "subagent": "", "headless": False, "cwd": cwd}]
    output: list[str] = []
    for index, message in enumerate(messages):
        if not isinstance(message, dict):
            result.append(message)  # it is counted as a bad record
            continue
        kind = message.get("say") or message.get("ask")
        if index == 0 and kind == "text":  # older versions show the task like an answer
            kind = "task"
        record = {"ts": message.get("ts"), "kind": kind, "text": message.get("text") or ""}
        if kind == "command_output":
            output.append(str(record["text"]))
        elif kind != _REQUEST and not message.get("partial"):
            if kind == "command":
                output = record["output"] = []
            result.append(record)
    return result


def _folder_in_history(task: Path) -> str:
    with suppress(OSError, *BAD_RECORD):
        history = task.parent.parent / "state" / "taskHistory.json"
        for item in transcript_lines.loads(transcript_lines.read_whole(str(history))):
            if item["id"] == task.name:
                return require_string(item["cwdOnTaskInitialization"])
    return ""


def _folder_in_requests(messages: list[Any]) -> str:
    for message in messages:
        with suppress(*BAD_RECORD):
            if message.get("say") == _REQUEST:
                return str(re.findall(_WORKING_FOLDER, transcript_lines.loads(message["text"])["request"])[-1])
    return ""


def entries(reader: TranscriptReader, record: Record) -> Iterator[ThreadEntry]:
    kind = record["kind"]
    text = require_string(record["text"])
    call = call_number(reader.offset)
    if kind in ("task", "user_feedback"):
        if call_number(text) not in reader.state.get("options", ()):  # or else the person only picked it
            yield ThreadEntry("user", text)
    elif kind in ("text", "completion_result"):
        yield ThreadEntry("assistant", transcript_reader.without_blocks(text, "<thinking>", "</thinking>"))
    elif kind in ("followup", "plan_mode_respond"):
        yield _question(reader, text)
    elif kind == "command":
        command = text.removesuffix(_NEEDS_APPROVAL)
        yield from transcript_reader.command_entries(command, call, "\n".join(record["output"]), failed=False)
    elif kind == "tool":
        yield _tool_entry(transcript_lines.loads(text), call)
    elif kind == "use_mcp_server":
        yield from _mcp_call(reader, transcript_lines.loads(text))
    elif kind == "mcp_server_response":
        call, call_kind = reader.close_call(reader.state.pop("mcp_call", None))
        yield from transcript_reader.result_entries(call_kind, call, text, failed=text.startswith("Error:"))
    elif kind in ("error", "api_req_failed"):
        yield ThreadEntry("error", text)


def _question(reader: TranscriptReader, text: str) -> ThreadEntry:
    """Return what the agent asks or proposes, and note the answers that it offers."""
    if text.startswith("{"):
        question = transcript_lines.loads(text)
        reader.state["options"] = [call_number(option) for option in question.get("options") or ()]
        text = question.get("question") or question.get("response") or ""
    return ThreadEntry("assistant", text)


def _tool_entry(use: Record, call: int) -> ThreadEntry:
    file = require_string(use.get("path") or "")
    if use["tool"] == "readFile":
        return ThreadEntry("read", "", file, call)
    if use["tool"] in _EDITS:
        return ThreadEntry("edit", use.get("content") or use.get("diff") or "", file, call)
    arguments = {name: use[name] for name in ("path", "regex", "filePattern") if use.get(name)}
    return ThreadEntry("tool", f"{use['tool']} {transcript_reader.arguments_text(arguments)}", call=call)


def _mcp_call(reader: TranscriptReader, use: Record) -> Iterator[ThreadEntry]:
    reader.state["mcp_call"] = reader.offset
    if use.get("serverName") == "lore":
        reader.open_call(reader.offset, "own")
    else:
        text = f"{use.get('toolName') or use.get('uri')} {use.get('arguments') or ''}"
        yield ThreadEntry("tool", text, call=reader.open_call(reader.offset, "tool"))
