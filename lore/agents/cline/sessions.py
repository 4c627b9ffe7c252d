"""Reading a session of Cline's CLI or of its newer extension: the model's messages, with a manifest beside them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from lore.agents import transcript_lines, transcript_reader
from lore.agents.transcript_reader import BAD_RECORD, Record, TranscriptReader, require_string, result_entries, text_of
from lore.core.model.conversations import ThreadEntry

_LORE_TOOLS = ("lore__", "lore_")
_EXIT_CODE = r"exited with code (\d{1,9})"
# Around what was typed, in a session and in one that began as a task.
_PROMPT_TAGS = ("user_input", "task", "feedback", "user_message")


def records(path: Path, document: Any) -> list[object]:
    """Return a header, and then the messages."""
    messages = document["messages"]
    if not isinstance(messages, list):
        raise TypeError("no list of messages")
    session = path.parent.name
    own_name = path.name.partition(".")[0]
    manifest: Record = {}
    with suppress(OSError, *BAD_RECORD):
        manifest = dict(transcript_lines.loads(transcript_lines.read_whole(str(path.with_name(f"{session}.json")))))
    is_subagent = own_name != session or document.get("agent", "lead") != "lead"
    header = {
        "session": session,
        "subagent": own_name if is_subagent else "",
        "headless": manifest.get("interactive") is False,
        "cwd": manifest.get("cwd") or manifest.get("workspace_root"),
        "ts": manifest.get("started_at"),
    }
    return [header, *messages]


def entries(reader: TranscriptReader, message: Record) -> Iterator[ThreadEntry]:
    if message["role"] not in ("user", "assistant"):
        raise ValueError("no such role")
    blocks = message["content"]
    if isinstance(blocks, str):
        blocks = [{"type": "text", "text": blocks}]
    for block in blocks:
        if block["type"] == "tool_use":
            yield from _read_call(reader, block)
        elif block["type"] == "tool_result":
            yield from _read_result(reader, block)
        elif block["type"] == "text" and message["role"] == "assistant":
            yield ThreadEntry("assistant", block["text"])
        elif block["type"] == "text":
            yield _prompt(reader, require_string(block["text"]))


def _prompt(reader: TranscriptReader, text: str) -> ThreadEntry:
    """Return a prompt in the role of its author.

    Cline puts the text of a skill or a workflow in the place of its slash command, unmarked. Only its title shows it.
    """
    typed = _typed(reader, text).strip()
    is_document = typed.startswith("#") and "\n" in typed
    if is_document or reader.state["subagent"]:
        return ThreadEntry("assistant", typed)
    return ThreadEntry("user", typed)


def _typed(reader: TranscriptReader, text: str) -> str:
    """Return what the person typed. Once a session has shown that it marks that, unmarked text is the client's."""
    text = transcript_reader.without_rules(text).strip()
    for tag in _PROMPT_TAGS:
        opening = re.match(rf"<{tag}(?: [^>]*)?>", text)
        if opening:
            reader.state["marks_prompts"] = True
            typed = text[opening.end() :].partition(f"</{tag}>")[0]
            return transcript_reader.without_blocks(typed, "<mode_notice>", "</mode_notice>")
    if reader.state.get("marks_prompts") or text.startswith(("<", "[")):
        return ""
    return text


def _read_call(reader: TranscriptReader, block: Record) -> Iterator[ThreadEntry]:
    tool = require_string(block["name"])
    arguments = block.get("input") or {}
    call_id = block.get("id")
    if tool.startswith(_LORE_TOOLS):
        reader.open_call(call_id, "own")
    elif tool in ("run_commands", "execute_command"):
        command = "\n".join(_listed(arguments, "commands", "command"))
        kind = transcript_reader.kind_of_command(command)
        call = reader.open_call(call_id, kind)
        if kind != "own":
            yield ThreadEntry("command", command, call=call)
    elif tool in ("read_files", "read_file"):
        call = reader.open_call(call_id, "read")
        for file in _listed(arguments, "files", "path"):
            yield ThreadEntry("read", "", file, call)
    elif tool == "editor":
        text = transcript_reader.edit_text(arguments.get("new_text") or "", arguments.get("old_text") or "")
        yield ThreadEntry("edit", text, require_string(arguments["path"]), reader.open_call(call_id, "edit"))
    else:
        text = f"{tool} {transcript_reader.arguments_text(arguments)}"
        yield ThreadEntry("tool", text, call=reader.open_call(call_id, "tool"))


def _listed(arguments: Record, list_name: str, item_name: str) -> list[str]:
    """Return a call's commands or files. Models give one or a list, as strings or as objects."""
    items = arguments.get(list_name) or arguments.get(item_name) or []
    if not isinstance(items, list):
        items = [items]
    return [item if isinstance(item, str) else require_string(item[item_name]) for item in items]


def _read_result(reader: TranscriptReader, block: Record) -> Iterator[ThreadEntry]:
    """Yield a call's result, which has a part for each of its commands or files."""
    call, kind = reader.close_call(block.get("tool_use_id"))
    content = block.get("content") or []
    failed = bool(block.get("is_error"))
    status = None
    texts = []
    for part in content if isinstance(content, list) else [content]:
        if isinstance(part, str) or "success" not in part:
            texts.append(text_of([part]))
            continue
        error = str(part.get("error") or "")
        failed = failed or not part["success"]
        exit_code = re.search(_EXIT_CODE, error)
        if exit_code:
            status = int(exit_code[1])
        if kind != "read" and isinstance(part.get("result"), str):
            texts.append(part["result"])
        texts.append(error)
    yield from result_entries(kind, call, "\n".join(texts).strip(), failed=failed, status=status)
