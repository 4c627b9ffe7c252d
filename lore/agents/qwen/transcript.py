"""Reading Qwen Code's transcripts: ~/.qwen/projects/<project>/chats/<id>.jsonl, and subagents/<id>/*.jsonl beside."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from lore.agents import transcript_reader
from lore.agents.description import RULES_CLOSING, RULES_OPENING
from lore.agents.qwen.description import QWEN, TRANSCRIPTS
from lore.agents.qwen.injected_context import WRAPPER, QwenContextReader
from lore.agents.transcript_reader import Record, TranscriptReader, require_string, result_entries
from lore.base.settings import Settings
from lore.core.model.conversations import ThreadEntry

_REFERENCED_FILES = "\n--- Content from referenced files ---"
_PROMPT_SUBTYPES = (None, "mid_turn_user_message")  # the others are the client's notifications and schedules
_LORE_TOOLS = ("mcp__lore__", "lore_")
_TOOLS_THAT_ONLY_READ = ("read_many_files", "todo_write", "skill", "tool_search")


class QwenReader(TranscriptReader):
    engine = QWEN.name
    keys = (
        "uuid",
        "parentUuid",
        "sessionId",
        "agentId",
        "timestamp",
        "cwd",
        "type",
        "subtype",
        "provenance",
        "message",
        "systemPayload",
    )

    @classmethod
    def folders(cls, settings: Settings, env: Mapping[str, str]) -> list[Path]:
        return [TRANSCRIPTS.location(env)]

    @classmethod
    def source_name(cls, path: str, name: str) -> str | None:
        # Beside these two, a project's folder has the client's own memory and state.
        *_, grandparent, parent, _ = ["", "", *path.split(os.sep)]
        if name.endswith(".jsonl"):
            is_transcript = "chats" in (parent, grandparent) or grandparent == "subagents"
            has_other_ending = "." in name.removesuffix(".jsonl") and grandparent != "subagents"
            return path if is_transcript and not has_other_ending else None
        leads_to_one = parent in ("projects", "chats", "subagents") or name in ("chats", "subagents")
        if leads_to_one and os.path.isdir(path):
            return path
        return None

    def entries(self, record: Record) -> Iterator[ThreadEntry]:
        kind = require_string(record["type"])
        if "session" not in self.state:
            session = require_string(record["sessionId"])
            self.state |= {"known": True, "session": session, "subagent": require_string(record.get("agentId") or "")}
        self.record_id = require_string(record["uuid"])
        self.time = record.get("timestamp")
        self.note_folder(record.get("cwd"))
        if kind == "system":
            yield from self._read_system_record(record)
            return
        parts = record["message"].get("parts") or []
        if kind == "user":
            yield from self._read_prompt(record, parts)
            return
        text = "".join(_texts(parts))
        if kind == "assistant" and text:
            yield ThreadEntry("assistant", text)
        for part in parts:
            if "functionCall" in part:
                yield from self._read_call(part["functionCall"])
            elif "functionResponse" in part:
                yield from self._read_result(part["functionResponse"])

    def _read_system_record(self, record: Record) -> Iterator[ThreadEntry]:
        if record.get("subtype") == "rewind":  # its parent is that of the first prompt that it takes back
            self.rewind_to(record.get("parentUuid"))
        elif record.get("subtype") == "chat_compression":
            for message in record["systemPayload"].get("compressedHistory", ())[:1]:
                yield ThreadEntry("summary", "\n".join(_own_texts(message["parts"])))

    def _read_prompt(self, record: Record, parts: list[Record]) -> Iterator[ThreadEntry]:
        if record.get("subtype") not in _PROMPT_SUBTYPES or record.get("provenance", "real_user") != "real_user":
            return
        if not record.get("subtype"):
            self.note_turn(record.get("parentUuid"))
        # What the person typed, if the model was sent something else.
        shown = (record.get("systemPayload") or {}).get("displayText")
        text = require_string(shown or "\n".join(_own_texts(parts)))
        text = transcript_reader.without_rules(text.partition(_REFERENCED_FILES)[0]).strip()
        if text:
            # A subagent's prompts were written by the agent that started it.
            yield ThreadEntry("assistant" if self.state["subagent"] else "user", text)

    def _read_call(self, call: Record) -> Iterator[ThreadEntry]:
        call_id = call.get("id")
        tool = require_string(call["name"])
        arguments = call.get("args") or {}
        if tool == "tool_call":  # which calls a tool that the model had to look up
            tool = require_string(arguments["name"])
            arguments = arguments.get("arguments") or {}
        file = require_string(arguments.get("file_path") or arguments.get("absolute_path") or "")
        if tool.startswith(_LORE_TOOLS):
            self.open_call(call_id, "own")
        elif tool == "run_shell_command":
            command = require_string(arguments["command"])
            kind = transcript_reader.kind_of_command(command)
            number = self.open_call(call_id, kind)
            if kind != "own":
                yield ThreadEntry("command", command, call=number)
        elif tool == "read_file" and file:
            yield ThreadEntry("read", "", file, self.open_call(call_id, "read"))
        elif tool in ("write_file", "edit", "replace") and file:
            added = require_string(arguments.get("new_string") or arguments.get("content") or "")
            text = transcript_reader.edit_text(added, arguments.get("old_string") or "")
            yield ThreadEntry("edit", text, file, self.open_call(call_id, "edit"))
        else:
            number = self.open_call(call_id, "read" if tool in _TOOLS_THAT_ONLY_READ else "tool")
            yield ThreadEntry("tool", f"{tool} {transcript_reader.arguments_text(arguments)}", call=number)

    def _read_result(self, result: Record) -> Iterator[ThreadEntry]:
        number, kind = self.close_call(result.get("id"))
        response = result.get("response") or {}
        failed = bool(response.get("error"))
        text = require_string(response.get("error") or response.get("output") or "")
        for tag in (RULES_OPENING, RULES_CLOSING):  # so that lore's facts are found, and left out
            text = text.replace(QwenContextReader().as_recorded(tag), tag)
        status = None
        if kind in ("command", "mixed") and text.startswith("Command: ") and "\nExit Code: " in text:
            before_status, _, from_status = text.rpartition("\nExit Code: ")
            status = transcript_reader.exit_status(from_status.partition("\n")[0])
            text = before_status.partition("\nOutput: ")[2].removesuffix("\nError: (none)").removeprefix("(empty)")
        yield from result_entries(kind, number, text, failed=failed or bool(status), status=status)


def _texts(parts: list[Record]) -> list[str]:
    return [require_string(part["text"]) for part in parts if part.get("text") and not part.get("thought")]


def _own_texts(parts: list[Record]) -> list[str]:
    """Return a message's texts, less those that the client or a hook added."""
    return [text for text in _texts(parts) if not text.startswith((WRAPPER, "<system-reminder>"))]
