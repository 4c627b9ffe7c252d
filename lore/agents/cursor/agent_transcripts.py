"""Reading one of Cursor's agent transcripts. It names no folder, and has no results and hardly any times."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta, timezone

from lore.agents import transcript_reader
from lore.agents.cursor import tool_calls
from lore.agents.cursor.transcript import TRANSCRIPTS_FOLDER
from lore.agents.transcript_reader import Record, TranscriptReader, call_number, require_string, text_of
from lore.core.model.conversations import ThreadEntry

_TIMESTAMP = r"<timestamp>\w+, (\w+ \d+, \d{4}, \d+:\d\d [AP]M) \(UTC(?:([+-])(\d+)(?::(\d\d))?)?\)"
_HIDDEN_REASONING = "[REDACTED]"


def entries(reader: TranscriptReader, record: Record) -> Iterator[ThreadEntry]:
    if "session" not in reader.state:
        _identify(reader)
    if "role" not in record and "type" in record:  # such as the end of a turn
        return
    content = record["message"]["content"]
    reader.state["known"] = True
    reader.time = None
    if record["role"] == "user":
        text = text_of(content)
        reader.time = _time_of_prompt(text)
        with suppress(OSError):  # the time of what has none of its own
            reader.state["at"] = reader.path.stat().st_mtime_ns // 1_000_000
        # A subagent's prompts were written by the agent that started it.
        yield ThreadEntry("assistant" if reader.state["subagent"] else "user", _typed(text))
    elif record["role"] == "assistant":
        yield ThreadEntry("assistant", text_of(content).rstrip().removesuffix(_HIDDEN_REASONING))
        for index, block in enumerate(content):
            if isinstance(block, dict) and block.get("type") == "tool_use":
                call = call_number((reader.offset, index))
                yield from tool_calls.entries(require_string(block["name"]), block.get("input") or {}, call, {})


def _identify(reader: TranscriptReader) -> None:
    """Put into the state which conversation this is."""
    folder = reader.path.parent
    if folder.name == "subagents":
        reader.state |= {"session": folder.parent.name, "subagent": reader.stem}
    else:
        reader.state |= {"session": reader.stem, "subagent": ""}
    for parent in reader.path.parents:
        if parent.name == TRANSCRIPTS_FOLDER:
            reader.note_folder(_folder_named(parent.parent.name))
            return


def _typed(text: str) -> str:
    """Return what the person typed, less the files, rules and notices that Cursor puts around it in tags."""
    _, opening, rest = f"\n{text}".rpartition("\n<user_query>")
    if opening:
        text = rest.rpartition("</user_query>")[0]
    elif text.lstrip().startswith("<"):
        return ""
    return transcript_reader.without_rules(text)


def _time_of_prompt(text: str) -> float | None:
    match = re.search(_TIMESTAMP, text)
    if not match:
        return None
    local_time, sign, hours, minutes = match.groups("0")
    try:
        offset = timedelta(hours=int(hours), minutes=int(minutes))
        zone = timezone(-offset if sign == "-" else offset)
        return datetime.strptime(local_time, "%b %d, %Y, %I:%M %p").replace(tzinfo=zone).timestamp()
    except (ValueError, OverflowError):
        return None


def _folder_named(slug: str) -> str:
    """Return the one folder whose path gives this name, or nothing if none does or several do."""
    root = os.sep
    if os.name == "nt":
        drive, _, slug = slug.partition("-")
        root = f"{drive.upper()}:{os.sep}"
    folders = {os.path.realpath(folder) for folder in _folders_below(root, _slug(slug))}
    return folders.pop() if len(folders) == 1 else ""


def _folders_below(folder: str, slug: str) -> Iterator[str]:
    try:
        names = os.listdir(folder)
    except OSError:
        return
    for name in names:
        own = _slug(name)
        path = os.path.join(folder, name)
        if own == slug and os.path.isdir(path):
            yield path
        elif own and slug.startswith(f"{own}-"):
            yield from _folders_below(path, slug.removeprefix(f"{own}-"))


def _slug(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")
