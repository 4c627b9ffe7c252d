"""Claude Code's transcripts: ~/.claude/projects/<folder>/<session>.jsonl, and those of subagents below."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from lore.agents import harness_text, picker_answers, transcript_reader
from lore.agents.claude.queued_prompts import PromptQueue
from lore.agents.harness_text import text_in_tag
from lore.agents.transcript_reader import Record, TranscriptReader, require_string, text_of
from lore.base import files
from lore.base.settings import Settings
from lore.core.model.conversations import SKILL_FILE, ThreadEntry

_BOOKKEEPING = ("summary", "system", "file-history-snapshot", "queue-operation", "progress", "started", "result")
_OTHER_FOLDERS = ("memory", "tool-results", "model-calls")
_OWN_TOOLS = ("mcp__lore__", "mcp__plugin_lore_")
_EDITS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
_REFUSALS = ("The user doesn't want to", "Permission for this tool use was denied")
_THEIR_REASON = r"(?s)[Tt]he user said:\n(.*)"
_PICKER = "AskUserQuestion"
_NO_ANSWER = ("(notes only)", "(no option selected)")
_PROGRAMS = ("sdk-", "mcp", "claude-code-github-action")  # how their entry points begin
_SLASH_COMMAND = r"(?s)(/[\w:-]+)(?:\s+(.*))?"
_SKILL = "Base directory for this skill: "
_MAX_SAVED_OUTPUT = 32 << 20


class ClaudeReader(TranscriptReader):
    engine = "claude"
    keys = (
        *("type", "message.content", "attachment", "uuid", "sessionId", "timestamp", "cwd", "isSidechain"),
        *("isMeta", "isCompactSummary", "isApiErrorMessage", "promptSource", "toolDenialKind", "entrypoint"),
        *("parentUuid", "origin", "operation", "content", "reason", "toolUseResult.answers"),
        "toolUseResult.annotations",
    )
    split_prompt = staticmethod(harness_text.split_claude_prompt)

    def __init__(self, path: Path, state: dict[str, Any]) -> None:
        super().__init__(path, state)
        self._queue = PromptQueue(self)

    @classmethod
    def folders(cls, settings: Settings, env: Mapping[str, str]) -> list[Path]:
        return [settings.folder("projects_dir") or Path(files.claude_home(env), "projects")]

    @classmethod
    def source_name(cls, path: str, name: str) -> str | None:
        # The client keeps notes, saved output, requests and indexes among them.
        other = name in _OTHER_FOLDERS or (".jsonl" not in name and not os.path.isdir(path))
        return None if other else super().source_name(path, name)

    def entries(self, record: Record) -> Iterator[ThreadEntry]:
        kind = record.get("type")
        if kind == "queue-operation":
            self._queue.follow(record)
        if kind not in ("user", "assistant", "attachment"):
            if "sessionId" in record or kind in _BOOKKEEPING:
                self.state["known"] = True
            return
        if "session" not in self.state:
            self._identify(record)
        self.time, self.record_id = record.get("timestamp"), record.get("uuid") or ""
        self.note_folder(record.get("cwd"))
        if kind == "attachment":
            yield from self._attachment(record["attachment"])
        elif kind == "assistant":
            yield from self._answer(record["message"]["content"], record)
        else:
            yield from self._user_record(record["message"]["content"], record)

    def _answer(self, content: Any, record: Record) -> Iterator[ThreadEntry]:
        for prompt in self._queue.delivered_before(self.time):
            yield from (
                transcript_reader.inserted_entry(entry.role, entry.text) for entry in self._queued_prompt(prompt)
            )
        yield ThreadEntry("error" if record.get("isApiErrorMessage") else "assistant", text_of(content))
        for block in _blocks(content, "tool_use"):
            yield from self._call(block.get("id"), require_string(block["name"]), block.get("input") or {})

    def _user_record(self, content: Any, record: Record) -> Iterator[ThreadEntry]:
        results = _blocks(content, "tool_result")
        for block in results:
            yield from self._result(block, record)
        if not text_of(content):
            return
        found = list(self._prompt(content, record))
        if not record.get("isCompactSummary"):
            self._queue.discard(text_of(content))
        if any(entry.role == "user" for entry in found) and str(record.get("entrypoint")).startswith(_PROGRAMS):
            self.state["headless"] = True
        if not results:
            self._begin_turn(record, is_typed=any(entry.role == "user" for entry in found))
        yield from found

    def _begin_turn(self, record: Record, *, is_typed: bool) -> None:
        """Notice a rewind: the next prompt then has the same parent as the first that was taken back.

        Parallel calls, hooks and resuming also branch, but not into two prompts.
        """
        if "parentUuid" not in record or record.get("isSidechain") or record.get("isCompactSummary"):
            return
        is_command = text_of(record["message"]["content"]).startswith(("<command-", "<bash-input>"))
        if is_typed or is_command:
            self.rewind_to(record["parentUuid"])
        if is_typed or is_command or record.get("isMeta"):
            self.note_turn(record["parentUuid"])

    def _identify(self, record: Record) -> None:
        """The file's name is what `--resume` takes. Old clients left another id in the records that they copied."""
        stem, named = self.stem, record.get("sessionId")
        folders = self.path.parent.parts
        if "subagents" in folders[-3:]:
            session = folders[-2 - folders[::-1].index("subagents")]
        else:
            session = (
                named if isinstance(named, str) and named and not re.fullmatch(transcript_reader.UUID, stem) else stem
            )
        is_subagent = "subagents" in folders[-3:] or stem.startswith("agent-")
        self.state |= {
            "known": True,
            "headless": str(record.get("entrypoint")).startswith(_PROGRAMS),
            "session": session,
            "subagent": stem.removeprefix("agent-") if is_subagent else "",
        }

    def _attachment(self, attachment: Record) -> Iterator[ThreadEntry]:
        """Only what the person typed in the middle of a turn. The others are the client's, or a hook's, like ours."""
        if attachment.get("type") != "queued_command":
            return
        self._queue.discard(text_of(attachment["prompt"]))
        if attachment.get("commandMode") != "task-notification":
            yield from self._prompt(attachment["prompt"], attachment)

    def _queued_prompt(self, text: str) -> Iterator[ThreadEntry]:
        if command := re.fullmatch(_SLASH_COMMAND, text):
            return transcript_reader.slash_command_entries(command[1], command[2])
        return self._said(text, {})

    def _prompt(self, content: Any, record: Record) -> Iterator[ThreadEntry]:
        texts = [text_of([block]) for block in ([content] if isinstance(content, str) else content)]
        text = "\n".join(each for each in texts if not harness_text.is_claude_notice(each)).strip()
        if record.get("isCompactSummary"):
            summary = text.partition("Summary:\n")[2] if text.startswith("This session is being continued") else ""
            yield ThreadEntry("summary", (summary or text).partition("\n\nIf you need specific details from before")[0])
        elif record.get("isMeta") and text.startswith(_SKILL):
            yield ThreadEntry("read", "", os.path.join(text.partition("\n")[0].removeprefix(_SKILL), SKILL_FILE))
        elif not text or record.get("isMeta"):
            return
        elif text.startswith("<bash-input>"):
            yield from self._call("!", "Bash", {"command": text_in_tag(text, "bash-input")})
        elif text.startswith(("<bash-stdout>", "<bash-stderr>")):
            call, kind = self.close_call("!")
            output = f"{text_in_tag(text, 'bash-stdout')}\n{text_in_tag(text, 'bash-stderr')}"
            yield from transcript_reader.result_entries(kind, call, output, failed=False)
        elif not text.startswith(("<command-name>", "<command-message>")):
            yield from self._said(text, record)
        elif _is_from_person(record) and not self._is_subagent(record):
            yield from transcript_reader.slash_command_entries(
                text_in_tag(text, "command-name"), text_in_tag(text, "command-args")
            )

    def _said(self, text: str, record: Record) -> Iterator[ThreadEntry]:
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

    def _call(self, identifier: object, tool: str, arguments: Record) -> Iterator[ThreadEntry]:
        file = arguments.get("file_path") or arguments.get("notebook_path")
        if tool.startswith(_OWN_TOOLS):
            self.open_call(identifier, "own")
        elif tool in ("Bash", "PowerShell"):
            kind = transcript_reader.kind_of_command(command := require_string(arguments["command"]))
            detached = kind == "command" and arguments.get("run_in_background")  # its result has no status
            call = self.open_call(identifier, "tool" if detached else kind)
            if kind != "own":
                yield ThreadEntry("command", command, call=call)
        elif tool == "Read" and file:
            yield ThreadEntry("read", "", require_string(file), self.open_call(identifier, "read"))
        elif tool in _EDITS and file:
            text = "\n".join(map(_written, arguments.get("edits") or [arguments]))
            yield ThreadEntry("edit", text, require_string(file), self.open_call(identifier, "edit"))
        elif tool == "ExitPlanMode" and arguments.get("plan"):
            yield ThreadEntry("assistant", require_string(arguments["plan"]), call=self.open_call(identifier, "read"))
        else:
            if tool == _PICKER:
                self.open_picker(identifier)
            call = self.open_call(identifier, "read" if tool in ("TodoWrite", "Skill") else "tool")
            yield ThreadEntry("tool", f"{tool} {transcript_reader.arguments_text(arguments)}", call=call)

    def _result(self, block: Record, record: Record) -> Iterator[ThreadEntry]:
        call, kind = self.close_call(block.get("tool_use_id"))
        text, failed = text_of(block.get("content")), bool(block.get("is_error"))
        asking = self.close_picker(block.get("tool_use_id"))
        if failed and (record.get("toolDenialKind") or text.startswith(_REFUSALS)):
            if reason := re.search(_THEIR_REASON, text):
                yield from self.split_prompt(reason[1])
            return
        status = None
        if kind in ("command", "mixed"):
            code = re.match(r"(?:Error: )?Exit code (-?\d{1,9})\n?", text) if failed else None
            status, text = (int(code[1]), text[code.end() :]) if code else (None if failed else 0, text)
        if text.startswith("<persisted-output>") and kind in ("command", "tool"):
            text = self._saved_output(text)
        yield from transcript_reader.result_entries(kind, call, text, failed=failed, status=status)
        if asking and isinstance(record.get("toolUseResult"), dict):
            yield from _picker_answers(asking, block["tool_use_id"], record["toolUseResult"])

    def _saved_output(self, notice: str) -> str:
        """A transcript has only a large output's head. Whatever path it names, only the client's folder is read."""
        name = re.search(r"tool-results[/\\](\w[\w.-]{0,200})\n", notice[:5000])
        own = next(
            (each.parent for each in self.path.parents[:3] if each.name == "subagents"), self.path.with_suffix("")
        )
        if name and not (path := own / "tool-results" / name[1]).is_symlink():
            with suppress(OSError):
                if path.is_file() and path.stat().st_size <= _MAX_SAVED_OUTPUT:
                    return path.read_text("utf-8", "replace")
        return notice.partition("):\n")[2].removesuffix("</persisted-output>") or notice


def _written(edit: Record) -> str:
    new = edit.get("new_string") or edit.get("content") or edit.get("new_source") or ""
    return transcript_reader.edit_text(new, edit.get("old_string") or "")


def _blocks(content: Any, form: str) -> list[Record]:
    if isinstance(content, str):
        return []
    return [block for block in content if isinstance(block, dict) and block.get("type") == form]


def _is_from_person(record: Record) -> bool:
    """Return False if the client says that something else sent this prompt. Older clients do not say."""
    origin = record.get("origin") or {}
    return record.get("promptSource") != "system" and origin.get("kind", "human") == "human"


def _picker_answers(asking: Record, call: object, result: Record) -> Iterator[ThreadEntry]:
    """Yield what was typed into a picker, given the record that asked and the call's result."""
    answers = result.get("answers") or {}
    annotations = result.get("annotations") or {}
    for block in _blocks(asking["message"]["content"], "tool_use"):
        if block.get("id") != call:
            continue
        for question in block["input"]["questions"]:
            answer = answers.get(question["question"], "")
            given = answer if isinstance(answer, list) else [answer]
            notes = annotations.get(question["question"], {}).get("notes", "")
            yield from picker_answers.typed_answer(
                question, [text for text in (*given, notes) if text not in _NO_ANSWER]
            )
