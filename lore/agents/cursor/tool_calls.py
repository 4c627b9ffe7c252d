"""What the calls of Cursor's tools become. Its database and its transcripts name them differently."""

import re
from collections.abc import Iterator

from lore.agents import transcript_reader
from lore.agents.transcript_reader import Record, require_string, result_entries
from lore.core.model.conversations import ThreadEntry

_SHELLS = ("Shell", "run_terminal_cmd", "run_terminal_command", "run_terminal_command_v2")
_READS = ("Read", "ReadFile", "read_file", "read_file_v2")
_EDITS = ("Write", "StrReplace", "Delete", "write", "search_replace", "edit_file", "edit_file_v2", "delete_file")
_FILE_ARGUMENTS = ("path", "file_path", "target_file", "targetFile", "relativeWorkspacePath")
_NEW_TEXT_ARGUMENTS = ("new_string", "contents", "code_edit", "streamingContent")
_LORE_TOOL = r"(?:^|[-_])lore_[a-z]"
_PATCHED_FILE = r"(?m)^\*\*\* (?:Add|Update|Delete) File: (.+)\n"


def entries(tool: str, arguments: Record | str, call: int, result: Record) -> Iterator[ThreadEntry]:
    """Yield the entries of a call, and of what is known of its result: `output`, `exitCode` and `failed`."""
    if isinstance(arguments, str):
        yield from _patch_entries(arguments, call)
        return
    output = require_string(result.get("output") or "")
    status = transcript_reader.exit_status(result.get("exitCodeV2", result.get("exitCode")))
    failed = bool(result.get("failed") or status)
    file = _first(arguments, _FILE_ARGUMENTS)
    if re.search(_LORE_TOOL, tool) or re.search(_LORE_TOOL, str(arguments.get("toolName"))):
        return
    if tool in _SHELLS and "command" in arguments:
        command = require_string(arguments["command"])
        yield from transcript_reader.command_entries(command, call, output, failed=failed, status=status)
    elif tool in _READS and file:
        yield ThreadEntry("read", "", file, call)
    elif tool in _EDITS and file:
        text = transcript_reader.edit_text(_first(arguments, _NEW_TEXT_ARGUMENTS), arguments.get("old_string") or "")
        yield ThreadEntry("edit", text, file, call)
    else:
        yield ThreadEntry("tool", f"{tool} {transcript_reader.arguments_text(arguments)}", call=call)
        yield from result_entries("tool", call, output, failed=failed)


def _first(arguments: Record, names: tuple[str, ...]) -> str:
    return require_string(next((arguments[name] for name in names if arguments.get(name)), ""))


def _patch_entries(patch: str, call: int) -> Iterator[ThreadEntry]:
    sections = re.split(_PATCHED_FILE, patch)
    for file, diff in zip(sections[1::2], sections[2::2], strict=True):
        yield ThreadEntry("edit", "\n".join(re.findall(r"(?m)^\+(.*)", diff)), file.strip(), call)
