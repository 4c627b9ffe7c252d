"""Reading GitHub Copilot CLI's transcripts: ~/.copilot/session-state/<id>/events.jsonl.

A subagent's events lie among its parent's, and have an `agentId`.
"""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from lore.agents import transcript_reader
from lore.agents.copilot.description import COPILOT, TRANSCRIPT_FILE, TRANSCRIPTS
from lore.agents.transcript_reader import Record, TranscriptReader, require_string, result_entries
from lore.base.settings import Settings
from lore.core.model.conversations import ThreadEntry

_SHELL_TOOLS = ("bash", "powershell", "local_shell")
_LORE_TOOLS = ("lore-lore_", "lore_")
_TOOLS_THAT_ONLY_READ = ("skill", "report_intent", "update_todo", "fetch_copilot_cli_documentation")
_HOOK_GUIDANCE = r'\n\nTool "[^"\n]*" \w+\. Additional guidance from postToolUse'
_STATUS_LINE = r"\n?<(?:shellId: [^\n<>]* completed|exited) with exit code (-?\d{1,9})>\s*\Z"


class CopilotReader(TranscriptReader):
    engine = COPILOT.name
    keys = ("type", "data", "id", "timestamp", "agentId")

    @classmethod
    def folders(cls, settings: Settings, env: Mapping[str, str]) -> list[Path]:
        return [TRANSCRIPTS.location(env)]

    @classmethod
    def source_name(cls, path: str, name: str) -> str | None:
        # Beside its events, a conversation's folder has plans, checkpoints and the agent's own files.
        if os.path.basename(os.path.dirname(path)) != TRANSCRIPTS.folder.subfolder:
            return path if name == TRANSCRIPT_FILE else None
        if name.endswith(".jsonl") or os.path.isdir(path):  # older versions have a file in place of the folder
            return path
        return None

    def entries(self, record: Record) -> Iterator[ThreadEntry]:
        kind = require_string(record["type"])
        data = record["data"]
        self.time = record.get("timestamp")
        self.record_id = str(record.get("id") or "")
        if kind == "session.start":
            self.state |= {"known": True, "session": require_string(data["sessionId"])}
        if "session" not in self.state:
            raise ValueError("no header")
        if kind in ("session.start", "session.resume"):
            self.note_folder((data.get("context") or {}).get("cwd"))
        elif kind == "session.context_changed":
            self.note_folder(data.get("cwd"))
        elif kind == "user.message":
            yield from _read_prompt(data, is_subagent=bool(record.get("agentId")))
        elif kind == "assistant.message" and data.get("content"):
            yield ThreadEntry("assistant", require_string(data["content"]))
        elif kind == "session.compaction_complete" and data.get("summaryContent"):
            yield ThreadEntry("summary", require_string(data["summaryContent"]))
        elif kind == "session.error":
            yield ThreadEntry("error", require_string(data["message"]))
        elif kind in ("tool.execution_start", "tool.user_requested"):
            yield from self._read_call(data)
        elif kind == "tool.execution_complete":
            yield from self._read_result(data)

    def _read_call(self, call: Record) -> Iterator[ThreadEntry]:
        call_id = call["toolCallId"]
        if str(transcript_reader.call_number(call_id)) in self.state.get("calls", {}):
            return  # a command that the person typed may be recorded under both events
        tool = require_string(call["toolName"])
        arguments = call.get("arguments") or {}
        if tool == "str_replace_editor":  # of older versions
            tool = arguments["command"]
        if tool.startswith(_LORE_TOOLS):
            self.open_call(call_id, "own")
        elif tool in _SHELL_TOOLS and "command" in arguments:
            command = require_string(arguments["command"])
            kind = transcript_reader.kind_of_command(command)
            number = self.open_call(call_id, kind)
            if kind != "own":
                yield ThreadEntry("command", command, call=number)
        elif tool == "apply_patch" and isinstance(arguments, str):
            yield from transcript_reader.patch_entries(arguments, self.open_call(call_id, "edit"))
        elif tool == "view" and "path" in arguments:
            yield ThreadEntry("read", "", require_string(arguments["path"]), self.open_call(call_id, "read"))
        elif tool in ("create", "edit", "str_replace") and "path" in arguments:
            added = require_string(arguments.get("new_str") or arguments.get("file_text") or "")
            text = transcript_reader.edit_text(added, arguments.get("old_str") or "")
            yield ThreadEntry("edit", text, require_string(arguments["path"]), self.open_call(call_id, "edit"))
        else:
            number = self.open_call(call_id, "read" if tool in _TOOLS_THAT_ONLY_READ else "tool")
            yield ThreadEntry("tool", f"{tool} {transcript_reader.arguments_text(arguments)}", call=number)

    def _read_result(self, result: Record) -> Iterator[ThreadEntry]:
        number, kind = self.close_call(result["toolCallId"])
        failed = not result.get("success")
        text = (result.get("result") or {}).get("content") or (result.get("error") or {}).get("message") or ""
        text = re.split(_HOOK_GUIDANCE, require_string(text), maxsplit=1)[0]
        status = None
        status_line = re.search(_STATUS_LINE, text)
        if status_line and kind in ("command", "mixed"):
            status = int(status_line[1])
            text = text[: status_line.start()]
        yield from result_entries(kind, number, text, failed=failed or bool(status), status=status)


def _read_prompt(prompt: Record, *, is_subagent: bool) -> Iterator[ThreadEntry]:
    """Yield a prompt, unless the client wrote it. What hooks add is in `transformedContent`, which is not read."""
    text = transcript_reader.without_rules(require_string(prompt["content"]))
    source = prompt.get("source") or "user"
    if not text or prompt.get("isAutopilotContinuation"):
        return
    if is_subagent or require_string(source).startswith("agent-"):
        yield ThreadEntry("assistant", text)
    elif source == "user" and not text.startswith(("<system_notification>", "<skill-context", "<system_reminder>")):
        yield ThreadEntry("user", text)
