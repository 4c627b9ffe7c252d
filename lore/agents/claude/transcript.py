"""Reading Claude Code's transcripts: ~/.claude/projects/<folder>/<session>.jsonl, and those of subagents below."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from lore.agents import picker_answers, transcript_lines, transcript_reader
from lore.agents.claude import doxa, harness_text
from lore.agents.claude.description import CLAUDE, TRANSCRIPTS
from lore.agents.claude.queued_prompts import PromptQueue
from lore.agents.transcript_reader import Record, TranscriptReader, require_string, result_entries, text_in_tag, text_of
from lore.base.settings import Settings
from lore.core.model.conversations import SKILL_FILE, ThreadEntry

_BOOKKEEPING = ("summary", "system", "file-history-snapshot", "queue-operation", "progress", "started", "result")
_OTHER_FOLDERS = ("memory", "tool-results", "model-calls")
_LORE_TOOLS = ("mcp__lore__", "mcp__plugin_lore_", doxa.LORE_TOOLS)
_EDIT_TOOLS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
_PICKER_TOOL = "AskUserQuestion"
_REFUSALS = ("The user doesn't want to", "Permission for this tool use was denied")
_REFUSAL_REASON = r"(?s)[Tt]he user said:\n(.*)"
_EXIT_CODE = r"(?:Error: )?Exit code (-?\d{1,9})\n?"
_NO_ANSWER = ("(notes only)", "(no option selected)")
_HEADLESS_ENTRY_POINTS = ("sdk-", "mcp", "claude-code-github-action")  # how they begin
_SLASH_COMMAND = r"(?s)(/[\w:-]+)(?:\s+(.*))?"
_SKILL_PREFIX = "Base directory for this skill: "
_TYPED_SHELL_CALL = "!"  # in place of a call's id, for a command that the person typed
_MAX_SAVED_OUTPUT = 32 << 20


class ClaudeReader(TranscriptReader):
    engine = CLAUDE.name
    keys = (
        *("type", "message.content", "attachment", "uuid", "sessionId", "timestamp", "cwd", "isSidechain"),
        *("isMeta", "isCompactSummary", "isApiErrorMessage", "promptSource", "toolDenialKind", "entrypoint"),
        *("parentUuid", "origin", "operation", "content", "reason", "toolUseResult.answers"),
        *("toolUseResult.annotations", "engine"),
    )
    open_conversations_folder = "sessions"
    split_prompt = staticmethod(harness_text.split_prompt)

    def __init__(self, path: Path, state: dict[str, Any]) -> None:
        super().__init__(path, state)
        self._queue = PromptQueue(self)

    @classmethod
    def folders(cls, settings: Settings, env: Mapping[str, str]) -> list[Path]:
        return [settings.folder(TRANSCRIPTS.setting) or Path(TRANSCRIPTS.folder.path(env))]

    @classmethod
    def open_conversations(cls, folder: str) -> Iterator[str]:
        for name in os.listdir(folder):
            path = Path(folder, name)  # one for each process
            if name.endswith(".json") and path.is_file():
                with suppress(*transcript_reader.BAD_RECORD):  # it may be half written
                    yield require_string(transcript_lines.decode(path.read_bytes())["sessionId"])

    @classmethod
    def source_name(cls, path: str, name: str) -> str | None:
        # The client keeps notes, saved output, requests and indexes among them.
        if name in _OTHER_FOLDERS or (".jsonl" not in name and not os.path.isdir(path)):
            return None
        return super().source_name(path, name)

    def entries(self, record: Record) -> Iterator[ThreadEntry]:
        record_type = record.get("type")
        if record_type == "queue-operation":
            self._queue.follow(record)
        if record_type not in ("user", "assistant", "attachment"):
            if "sessionId" in record or record_type in _BOOKKEEPING:
                self.state["known"] = True
            return
        if "session" not in self.state:
            self._identify(record)
        self.time = record.get("timestamp")
        self.record_id = record.get("uuid") or ""
        self.note_folder(record.get("cwd"))
        if record_type == "attachment":
            yield from self._read_attachment(record["attachment"])
        elif record_type == "assistant":
            yield from self._read_answer(record["message"]["content"], record)
        else:
            yield from self._read_user_record(record["message"]["content"], record)

    def _identify(self, record: Record) -> None:
        """Put into the state which conversation this is, given its first record."""
        folders = self.path.parent.parts
        in_subagents_folder = "subagents" in folders[-3:]
        recorded_id = record.get("sessionId")
        if in_subagents_folder:
            levels_below = folders[::-1].index("subagents")
            session = folders[-2 - levels_below]
        elif isinstance(recorded_id, str) and recorded_id and not re.fullmatch(transcript_reader.UUID, self.stem):
            session = recorded_id
        else:
            # The file's name is what `--resume` takes. Old clients left another id in the records that they copied.
            session = self.stem
        subagent = ""
        if in_subagents_folder or self.stem.startswith("agent-"):
            subagent = self.stem.removeprefix("agent-")
        self.state |= {"known": True, "headless": _is_headless(record), "session": session, "subagent": subagent}
        if doxa.has_written(record):
            self.state["engine"] = doxa.NAME

    def _read_answer(self, content: Any, record: Record) -> Iterator[ThreadEntry]:
        for prompt in self._queue.delivered_before(self.time):
            for entry in self._read_queued_prompt(prompt):
                yield transcript_reader.inserted_entry(entry.role, entry.text)
        role = "error" if record.get("isApiErrorMessage") else "assistant"
        yield ThreadEntry(role, text_of(content))
        for block in _blocks(content, "tool_use"):
            yield from self._read_call(block.get("id"), require_string(block["name"]), block.get("input") or {})

    def _read_user_record(self, content: Any, record: Record) -> Iterator[ThreadEntry]:
        results = _blocks(content, "tool_result")
        for block in results:
            yield from self._read_result(block, record)
        text = text_of(content)
        if not text:
            return
        entries = list(self._read_prompt(content, record))
        if not record.get("isCompactSummary"):
            self._queue.discard(text)
        is_typed = any(entry.role == "user" for entry in entries)
        if is_typed and _is_headless(record):
            self.state["headless"] = True
        if not results:
            self._begin_turn(record, text, is_typed=is_typed)
        yield from entries

    def _begin_turn(self, record: Record, text: str, *, is_typed: bool) -> None:
        """Notice a rewind: the next prompt then has the same parent as the first that was taken back.

        Parallel calls, hooks and resuming also branch, but not into two prompts.
        """
        if "parentUuid" not in record or record.get("isSidechain") or record.get("isCompactSummary"):
            return
        is_command = text.startswith(("<command-", "<bash-input>"))
        if is_typed or is_command:
            self.rewind_to(record["parentUuid"])
        if is_typed or is_command or record.get("isMeta"):
            self.note_turn(record["parentUuid"])

    def _read_attachment(self, attachment: Record) -> Iterator[ThreadEntry]:
        """Yield what the person typed in the middle of a turn. Other attachments are the client's, or a hook's."""
        if attachment.get("type") != "queued_command":
            return
        self._queue.discard(text_of(attachment["prompt"]))
        if attachment.get("commandMode") != "task-notification":
            yield from self._read_prompt(attachment["prompt"], attachment)

    def _read_queued_prompt(self, text: str) -> Iterator[ThreadEntry]:
        command = re.fullmatch(_SLASH_COMMAND, text)
        if command:
            return transcript_reader.slash_command_entries(command[1], command[2])
        return self._read_prose(text, {})

    def _read_prompt(self, content: Any, record: Record) -> Iterator[ThreadEntry]:
        texts = transcript_reader.block_texts(content)
        text = "\n".join(block for block in texts if not harness_text.is_notice(block)).strip()
        if record.get("isCompactSummary"):
            yield ThreadEntry("summary", _without_summary_frame(text))
        elif record.get("isMeta") and text.startswith(_SKILL_PREFIX):
            skill_folder = text.partition("\n")[0].removeprefix(_SKILL_PREFIX)
            yield ThreadEntry("read", "", os.path.join(skill_folder, SKILL_FILE))
        elif not text or record.get("isMeta"):
            return
        elif text.startswith("<bash-input>"):
            yield from self._read_call(_TYPED_SHELL_CALL, "Bash", {"command": text_in_tag(text, "bash-input")})
        elif text.startswith(("<bash-stdout>", "<bash-stderr>")):
            call, kind = self.close_call(_TYPED_SHELL_CALL)
            output = f"{text_in_tag(text, 'bash-stdout')}\n{text_in_tag(text, 'bash-stderr')}"
            yield from result_entries(kind, call, output, failed=False)
        elif not text.startswith(("<command-name>", "<command-message>")):
            yield from self._read_prose(text, record)
        elif _is_from_person(record) and not self._is_subagent(record):
            name = text_in_tag(text, "command-name")
            yield from transcript_reader.slash_command_entries(name, text_in_tag(text, "command-args"))

    def _read_prose(self, text: str, record: Record) -> Iterator[ThreadEntry]:
        """Yield a prompt that is no command, in the role of its author."""
        if self._is_subagent(record):
            # Its prompts were written by the agent that started it.
            if record.get("promptSource") != "system":
                yield ThreadEntry("assistant", text)
            return
        parts = self.split_prompt(text)
        # A plan that the client sends on can end with words of the person's.
        if _is_from_person(record) or (parts and parts[0].role != "user"):
            yield from parts

    def _is_subagent(self, record: Record) -> bool:
        return bool(record.get("isSidechain") or self.state["subagent"])

    def _read_call(self, call_id: object, tool: str, arguments: Record) -> Iterator[ThreadEntry]:
        file = arguments.get("file_path") or arguments.get("notebook_path")
        if tool.startswith(_LORE_TOOLS):
            self.open_call(call_id, "own")
        elif tool in ("Bash", "PowerShell"):
            yield from self._read_command(call_id, arguments)
        elif tool == "Read" and file:
            yield ThreadEntry("read", "", require_string(file), self.open_call(call_id, "read"))
        elif tool in _EDIT_TOOLS and file:
            text = "\n".join(map(_text_of_edit, arguments.get("edits") or [arguments]))
            yield ThreadEntry("edit", text, require_string(file), self.open_call(call_id, "edit"))
        elif tool == "ExitPlanMode" and arguments.get("plan"):
            yield ThreadEntry("assistant", require_string(arguments["plan"]), call=self.open_call(call_id, "read"))
        else:
            if tool == _PICKER_TOOL:
                self.open_picker(call_id)
            kind = "read" if tool in ("TodoWrite", "Skill") else "tool"
            call = self.open_call(call_id, kind)
            yield ThreadEntry("tool", f"{tool} {transcript_reader.arguments_text(arguments)}", call=call)

    def _read_command(self, call_id: object, arguments: Record) -> Iterator[ThreadEntry]:
        command = require_string(arguments["command"])
        kind = transcript_reader.kind_of_command(command)
        if kind == "command" and arguments.get("run_in_background"):
            kind = "tool"  # its result has no status
        call = self.open_call(call_id, kind)
        if kind != "own":
            yield ThreadEntry("command", command, call=call)

    def _read_result(self, block: Record, record: Record) -> Iterator[ThreadEntry]:
        call, kind = self.close_call(block.get("tool_use_id"))
        text = text_of(block.get("content"))
        failed = bool(block.get("is_error"))
        picker = self.close_picker(block.get("tool_use_id"))
        if failed and (record.get("toolDenialKind") or text.startswith(_REFUSALS)):
            reason = re.search(_REFUSAL_REASON, text)
            if reason:
                yield from self.split_prompt(reason[1])
            return
        status = None
        if kind in ("command", "mixed"):
            status, text = _split_exit_status(text, failed=failed)
        if text.startswith("<persisted-output>") and kind in ("command", "tool"):
            text = self._saved_output(text)
        yield from result_entries(kind, call, text, failed=failed, status=status)
        if picker and isinstance(record.get("toolUseResult"), dict):
            yield from _picker_answers(picker, block["tool_use_id"], record["toolUseResult"])

    def _saved_output(self, notice: str) -> str:
        """Return a large output, of which the transcript has only the head.

        Whatever path the notice names, only the client's folder for this conversation is read.
        """
        file_name = re.search(r"tool-results[/\\](\w[\w.-]{0,200})\n", notice[:5000])
        if file_name:
            path = self._session_folder() / "tool-results" / file_name[1]
            if not path.is_symlink():
                with suppress(OSError):
                    if path.is_file() and path.stat().st_size <= _MAX_SAVED_OUTPUT:
                        return path.read_text("utf-8", "replace")
        head = notice.partition("):\n")[2].removesuffix("</persisted-output>")
        return head or notice

    def _session_folder(self) -> Path:
        for folder in self.path.parents[:3]:
            if folder.name == "subagents":
                return folder.parent
        return self.path.with_suffix("")


def _without_summary_frame(text: str) -> str:
    """Return the summary of a compaction without the client's words before and after it."""
    if text.startswith("This session is being continued"):
        text = text.partition("Summary:\n")[2] or text
    return text.partition("\n\nIf you need specific details from before")[0]


def _split_exit_status(output: str, *, failed: bool) -> tuple[int | None, str]:
    """Return a command's exit status, if it is known, and the rest of its output."""
    if not failed:
        return 0, output
    first_line = re.match(_EXIT_CODE, output)
    if not first_line:
        return None, output
    return int(first_line[1]), output[first_line.end() :]


def _text_of_edit(edit: Record) -> str:
    added = edit.get("new_string") or edit.get("content") or edit.get("new_source") or ""
    return transcript_reader.edit_text(added, edit.get("old_string") or "")


def _blocks(content: Any, block_type: str) -> list[Record]:
    if isinstance(content, str):
        return []
    return [block for block in content if isinstance(block, dict) and block.get("type") == block_type]


def _is_headless(record: Record) -> bool:
    return str(record.get("entrypoint")).startswith(_HEADLESS_ENTRY_POINTS)


def _is_from_person(record: Record) -> bool:
    """Return False if the client says that something else sent this prompt. Older clients do not say."""
    origin = record.get("origin") or {}
    return record.get("promptSource") != "system" and origin.get("kind", "human") == "human"


def _picker_answers(picker: Record, call_id: object, result: Record) -> Iterator[ThreadEntry]:
    """Yield what was typed into a picker, given the record that asked and the call's result."""
    answers = result.get("answers") or {}
    annotations = result.get("annotations") or {}
    for block in _blocks(picker["message"]["content"], "tool_use"):
        if block.get("id") != call_id:
            continue
        for question in block["input"]["questions"]:
            answer = answers.get(question["question"], "")
            choices = answer if isinstance(answer, list) else [answer]
            notes = annotations.get(question["question"], {}).get("notes", "")
            texts = [text for text in (*choices, notes) if text not in _NO_ANSWER]
            yield from picker_answers.typed_answer(question, texts)
