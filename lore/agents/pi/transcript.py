"""Reading pi's transcripts: ~/.pi/agent/sessions/<folder>/<time>_<id>.jsonl.

Each record names its parent, so a file is a tree. A fork copies the records of one branch, with their ids and times.
"""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import ClassVar

from lore.agents import transcript_reader
from lore.agents.pi.description import PI, TRANSCRIPTS
from lore.agents.transcript_reader import Record, TranscriptReader, call_number, require_string, result_entries, text_of
from lore.base.settings import Settings
from lore.core.model.conversations import ThreadEntry

_EXPANDED_SKILL = r'(?s)<skill name="([^"]+)" location="[^"]+">\n.*\n</skill>(?:\n\n(.+))?'
_STATUS_LINE = r"\(?Command exited with code (-?\d{1,9})\)?\Z"
_ROLES = ("user", "assistant", "toolResult", "bashExecution", "system", "custom", "hookMessage")
_END_OF_ATTACHED_FILE = "</file>\n"


class PiReader(TranscriptReader):
    engine = PI.name
    keys: ClassVar[tuple[str, ...]] = ("type", "id", "timestamp", "cwd", "message", "summary")
    shell_tools: ClassVar[tuple[str, ...]] = ("bash", "powershell")
    lore_tools: ClassVar[tuple[str, ...]] = ("mcp__lore__",)

    @classmethod
    def folders(cls, settings: Settings, env: Mapping[str, str]) -> list[Path]:
        return [TRANSCRIPTS.location(env)]

    def entries(self, record: Record) -> Iterator[ThreadEntry]:
        kind = require_string(record["type"])
        if "session" not in self.state:
            if kind != "session":
                raise ValueError("no header")
            self.state |= {"known": True, "session": require_string(record["id"])}
            self.note_folder(record.get("cwd"))
            return
        self.time = record.get("timestamp")
        self.record_id = f"{record['id']} {self.time}" if "id" in record else ""  # an id has only 32 bits
        if kind in ("compaction", "branch_summary"):
            yield ThreadEntry("summary", require_string(record["summary"]))
        elif kind == "message":
            yield from self._read_message(record["message"])

    def read_prompt(self, message: Record) -> Iterator[ThreadEntry]:
        """Yield what the person typed, without the files and the skill that pi put before it."""
        text = text_of(message["content"])
        skill = re.fullmatch(_EXPANDED_SKILL, text)
        if skill:
            yield from transcript_reader.slash_command_entries(f"/skill:{skill[1]}", skill[2] or "")
            return
        if '<file name="' in text:
            text = text.rpartition(_END_OF_ATTACHED_FILE)[2]
        yield ThreadEntry("user", transcript_reader.without_rules(text))

    def _read_message(self, message: Record) -> Iterator[ThreadEntry]:
        """Yield a message's entries. Those of the system and of extensions have none."""
        role = require_string(message["role"])
        if role not in _ROLES:
            raise ValueError("no such role")
        if role == "user":
            yield from self.read_prompt(message)
        elif role == "assistant":
            yield from self._read_answer(message)
        elif role == "toolResult":
            yield from self._read_result(message)
        elif role == "bashExecution" and not message.get("excludeFromContext"):  # the person typed it after a `!`
            status = transcript_reader.exit_status(message.get("exitCode"))
            command = require_string(message["command"])
            output = require_string(message.get("output") or "")
            number = call_number(self.record_id)
            yield from transcript_reader.command_entries(command, number, output, failed=bool(status), status=status)

    def _read_answer(self, message: Record) -> Iterator[ThreadEntry]:
        content = message["content"]
        if isinstance(content, str):
            content = [{"type": "text", "text": content}]
        for block in content:
            if block["type"] == "text":
                yield ThreadEntry("assistant", require_string(block["text"]))
            elif block["type"] == "toolCall":
                yield from self.read_call(require_string(block["name"]), block["id"], block.get("arguments") or {})
        if message.get("stopReason") == "error":
            yield ThreadEntry("error", require_string(message.get("errorMessage") or ""))

    def read_call(self, tool: str, call_id: object, arguments: Record) -> Iterator[ThreadEntry]:
        """Yield the entry of a tool call, and note what to keep of its result."""
        file = arguments.get("path")
        if tool.startswith(self.lore_tools):
            self.open_call(call_id, "own")
        elif tool in self.shell_tools and "command" in arguments:
            command = require_string(arguments["command"])
            kind = transcript_reader.kind_of_command(command)
            number = self.open_call(call_id, kind)
            if kind != "own":
                yield ThreadEntry("command", command, call=number)
        elif tool == "read" and file:
            yield ThreadEntry("read", "", require_string(file), self.open_call(call_id, "read"))
        elif tool in ("write", "edit") and file:
            yield ThreadEntry("edit", _edit_text(arguments), require_string(file), self.open_call(call_id, "edit"))
        else:
            text = f"{tool} {transcript_reader.arguments_text(arguments)}"
            # A script may call lore's tools, and print what they say.
            kind = "mixed" if any(prefix in text for prefix in self.lore_tools) else "tool"
            yield ThreadEntry("tool", text, call=self.open_call(call_id, kind))

    def _read_result(self, message: Record) -> Iterator[ThreadEntry]:
        number, kind = self.close_call(message["toolCallId"])
        text = transcript_reader.without_rules(text_of(message["content"])).rstrip()
        failed = bool(message.get("isError"))
        status = None
        if message.get("toolName") in self.shell_tools:
            status_line = re.search(_STATUS_LINE, text)
            if status_line:
                status = int(status_line[1])
                text = text[: status_line.start()].rstrip()
            elif not failed:
                status = 0
            text = text.removeprefix("(no output)")
        yield from result_entries(kind, number, text, failed=failed or bool(status), status=status)


def _edit_text(arguments: Record) -> str:
    """Return the text that stands for a write, or for all the replacements of an edit."""
    if "content" in arguments:
        return require_string(arguments["content"])
    replacements = arguments.get("edits")
    if not isinstance(replacements, list):
        replacements = [arguments]
    added = "\n".join(replacement.get("newText") or "" for replacement in replacements)
    removed = "\n".join(replacement.get("oldText") or "" for replacement in replacements)
    return transcript_reader.edit_text(added, removed)
