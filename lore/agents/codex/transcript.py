"""Reading Codex's transcripts: ~/.codex/sessions/YYYY/MM/DD/rollout-<time>-<thread>.jsonl, also compressed or archived.

Today's client records everything as a completed item. Older ones recorded only what the model saw, and events.
"""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from lore.agents import picker_answers, transcript_lines, transcript_reader
from lore.agents.codex import harness_text
from lore.agents.codex.description import CODEX, TRANSCRIPTS
from lore.agents.transcript_reader import (
    Record,
    TranscriptReader,
    arguments_text,
    call_number,
    exit_status,
    require_string,
    result_entries,
    text_of,
)
from lore.base import parse_dates, project_id
from lore.base.settings import Settings
from lore.core.model.conversations import ThreadEntry

_CONVERSATION_RECORDS = ("turn_context", "event_msg", "response_item", "compacted")
_EVENT_ROLES = {"user_message": "user", "agent_message": "assistant"}
_ITEM_ROLES = {"UserMessage": "user", "AgentMessage": "assistant"}
# A whole block in one tag, which is how the client adds context. What a person types is also recorded as an event.
_ADDED_BLOCK = r"(?s)\s*<([a-z]+(?:_[a-z]+)+)[ >].*</\1>\s*"
_HEADLESS_ORIGINATORS = ("codex_exec", "codex_sdk")  # how they begin
_PICKER_TOOL = "request_user_input"
_NO_OPTION = "None of the above"
_SHELL_TOOLS = ("shell", "shell_command", "exec_command", "container.exec")
_RECENT_ENTRIES = 8  # among which an entry's second form is looked for


class CodexReader(TranscriptReader):
    engine = CODEX.name
    keys = (
        *("type", "payload", "timestamp", "ordinal"),
        # The first format had no `payload` around these.
        *("id", "git", "instructions", "role", "content", "name", "arguments", "call_id", "output", "action"),
    )
    open_conversations_folder = "thread-writer-locks"
    split_prompt = staticmethod(harness_text.split_prompt)

    @classmethod
    def folders(cls, settings: Settings, env: Mapping[str, str]) -> list[Path]:
        sessions = settings.folder(TRANSCRIPTS.setting) or Path(TRANSCRIPTS.folder.path(env))
        return [sessions, sessions.parent / TRANSCRIPTS.archive_folder]

    @classmethod
    def open_conversations(cls, folder: str) -> list[str]:
        return [name.removesuffix(".lock") for name in os.listdir(folder) if not name.startswith(".")]

    @classmethod
    def source_name(cls, path: str, name: str) -> str | None:
        if name.startswith("rollout-"):
            return name.removesuffix(".zst")  # archiving moves the file
        return super().source_name(path, name)

    def entries(self, record: Record) -> Iterator[ThreadEntry]:
        record_type = record.get("type")
        payload = record.get("payload", record)
        self.time = record.get("timestamp")
        self.command_folder = ""
        is_first_format_header = record_type is None and "id" in record and "instructions" in record
        if record_type == "session_meta" or is_first_format_header:
            self._identify(payload)
        elif record_type in _CONVERSATION_RECORDS or self.state.get("known"):
            self._identify({})
            ordinal = record.get("ordinal")
            # A subagent's file begins with a copy of its parent's.
            if ordinal is None or ordinal >= self.state["own_from"]:
                yield from self._read_payload(record_type, payload)

    def _identify(self, meta: Record) -> None:
        """Put into the state which conversation this is, unless that is known."""
        if "session" in self.state:
            return
        thread = require_string(meta.get("id") or self._id_in_file_name())
        parent = _parent_thread(meta)
        top_thread = parent or thread
        # `session_id` names the topmost thread, also for a subagent's subagent.
        if parent and meta.get("session_id") not in (None, thread):
            top_thread = meta["session_id"] or thread
        repository_url = require_string((meta.get("git") or {}).get("repository_url") or "")
        self.state |= {
            "known": True,
            "headless": _is_headless(meta),
            "session": require_string(top_thread),
            "subagent": thread if parent else "",
            "continues": "" if parent else require_string(meta.get("forked_from_id") or ""),
            "project": project_id.from_remote_url(repository_url[:1000]),
            "own_from": int(meta.get("subagent_history_start_ordinal") or 0),
            "has_items": meta.get("history_mode") == "paginated",
        }
        self.note_folder(meta.get("cwd"))
        if self.state["has_items"] and f"{thread}_" in self.stem:
            self.rewound_since = self._reverted_since(thread, meta.get("history_base"))
            # So that the rewind is stored even if nothing is said after it.
            self.state["began"] = parse_dates.milliseconds(self.time) or 1

    def _id_in_file_name(self) -> str:
        uuid = re.search(transcript_reader.UUID, self.stem)
        return uuid[0] if uuid else self.stem

    def _reverted_since(self, thread: str, base: Record | None) -> int | None:
        """Return the time that a thread went back to. Its new file names a place in an earlier one."""
        if not base:
            return 0
        if not re.fullmatch(transcript_reader.UUID, require_string(base["thread_id"])):
            return None
        for path in self._files_of_thread(base["thread_id"]):
            if thread not in path.name:  # it is a fork, and has gone back to before its own first turn
                return 0
            with suppress(OSError, ValueError), transcript_lines.open_file(str(path)) as lines:
                first_reverted = transcript_lines.decode(lines.line_at(base["end_byte_offset"]))
                return parse_dates.milliseconds(first_reverted["timestamp"])
        return None

    def _files_of_thread(self, thread: str) -> list[Path]:
        """Return a thread's files beside this one or, failing that, in the folders of other days."""
        pattern = f"rollout-*{thread}.jsonl*"
        folder = self.path.parent
        paths = list(folder.glob(pattern))
        if not paths and folder.name.isdigit():
            return list(folder.parent.parent.parent.glob(f"*/*/*/{pattern}"))
        return paths

    def _read_payload(self, record_type: object, payload: Record) -> Iterator[ThreadEntry]:
        payload_type = payload.get("type")
        if record_type == "turn_context":
            self.note_folder(payload.get("cwd"))
        elif record_type == "compacted":
            yield ThreadEntry("summary", _summary_text(payload))
        elif payload_type == "item_completed":
            yield from self._without_repeats("item", self._read_item(payload["item"]))
        elif payload_type == "task_complete" and payload.get("error"):
            yield ThreadEntry("error", require_string(payload["error"]["message"]))
        elif skill_file := _named_skill_file(payload):
            yield ThreadEntry("read", "", skill_file)
        elif payload_type == "thread_rolled_back":
            self._roll_back(int(payload["num_turns"]))
        elif not self.state["has_items"]:
            yield from self._without_repeats(str(record_type), self._read_old_format(record_type, payload))
        yield from self._follow_picker(payload)

    def _roll_back(self, count: int) -> None:
        turns = self.state.get("turns", [])
        if turns and count > 0:
            _, self.rewound_since = turns[-count:][0]
            self.state["turns"] = turns[:-count]

    def _follow_picker(self, payload: Record) -> Iterator[ThreadEntry]:
        """Follow a question to the person. It is in no item, only in what the model saw."""
        if payload.get("type") == "function_call" and payload.get("name") == _PICKER_TOOL:
            self.open_picker(payload.get("call_id"))
        if payload.get("type") != "function_call_output":
            return
        picker = self.close_picker(payload.get("call_id"))
        if not picker or not text_of(payload["output"]).startswith('{"answers"'):
            return
        answers = transcript_lines.loads(text_of(payload["output"]))["answers"]
        for question in transcript_lines.loads(picker["payload"]["arguments"])["questions"]:
            choices = answers.get(question["id"], {}).get("answers", [])
            texts = [choice.removeprefix("user_note: ") for choice in choices if choice != _NO_OPTION]
            yield from picker_answers.typed_answer(question, texts)

    def _without_repeats(self, form: str, entries: Iterator[ThreadEntry]) -> Iterator[ThreadEntry]:
        """Yield the entries that have not just come in another form. Older files have most things twice."""
        if self.state["has_items"]:
            yield from entries
            return
        recent = self.state.setdefault("recent", [])  # for each entry, its fingerprint and then the forms that it had
        for entry in entries:
            fingerprint = call_number((entry.role, entry.call or entry.text.strip()[:200]))
            earlier = next((seen for seen in recent if seen[0] == fingerprint and form not in seen[1:]), None)
            if earlier:
                earlier.append(form)
                continue
            recent[:] = [*recent[-_RECENT_ENTRIES:], [fingerprint, form]]
            if entry.role == "user":
                self.note_turn()
            yield entry

    def _message_entries(self, role: str, text: str) -> list[ThreadEntry]:
        if role != "user":
            return [ThreadEntry(role, text)]
        entries = self.split_prompt(text)
        if self.state["subagent"]:
            # Its prompts were written by the agent that started it.
            return [entry._replace(role="assistant") for entry in entries]
        return entries

    def _read_item(self, item: Record) -> Iterator[ThreadEntry]:
        item_type = item.get("type")
        call = call_number(item.get("id"))
        if item_type in _ITEM_ROLES:
            yield from self._message_entries(_ITEM_ROLES[item_type], text_of(item["content"]))
        elif item_type == "Plan":
            yield ThreadEntry("assistant", require_string(item["text"]))
        elif item_type == "CommandExecution":
            self.command_folder = _path_of_url(str(item.get("cwd") or ""))
            yield from _read_command_item(item, call)
        elif item_type == "FileChange":
            yield from _read_file_change_item(item, call)
        elif item_type == "McpToolCall" and item.get("server") != "lore":
            yield from _read_mcp_item(item, call)
        elif item_type == "WebSearch":
            yield ThreadEntry("tool", f"WebSearch {item.get('query') or ''}")

    def _read_old_format(self, record_type: object, payload: Record) -> Iterator[ThreadEntry]:
        payload_type = payload.get("type")
        if record_type == "event_msg":
            if payload_type in _EVENT_ROLES:
                yield from self._message_entries(_EVENT_ROLES[payload_type], require_string(payload["message"]))
        elif payload_type == "message" and payload.get("role") == "assistant":
            yield ThreadEntry("assistant", text_of(payload["content"]).strip())
        elif payload_type == "message" and payload.get("role") == "user":
            text = text_of(payload["content"]).strip()
            if text.startswith("<environment_context>"):
                self.note_folder(transcript_reader.text_in_tag(text, "cwd"))
            yield from self._message_entries("user", _without_added_blocks(payload["content"]))
        elif payload_type in ("function_call", "custom_tool_call", "local_shell_call"):
            yield from self._read_old_call(payload)
        elif payload_type in ("function_call_output", "custom_tool_call_output"):
            call, kind = self.close_call(payload.get("call_id"))
            text, code = _split_old_output(payload["output"])
            status = None if kind == "edit" else code
            yield from result_entries(kind, call, text, failed=bool(code), status=status)

    def _read_old_call(self, payload: Record) -> Iterator[ThreadEntry]:
        tool = require_string(payload.get("name") or "shell")
        call_id = payload.get("call_id")
        if "arguments" in payload:
            arguments = transcript_lines.loads(payload["arguments"])
        else:
            arguments = payload.get("action") or {}
        text = require_string(payload.get("input") or arguments.get("input") or "")
        if tool in _SHELL_TOOLS:
            text = _command_line(arguments.get("command") or arguments["cmd"])
        if tool.startswith(("lore__", "mcp__lore")) or str(payload.get("namespace")).startswith("mcp__lore"):
            self.open_call(call_id, "own")
        elif tool == "exec":
            self.open_call(call_id, "own")  # a script, whose commands and edits are recorded as items
        elif "*** Begin Patch" in text:
            call = self.open_call(call_id, "edit")
            sections = re.split(r"\n\*\*\* \w+ File: (.*)", text)
            for path, diff in zip(sections[1::2], sections[2::2], strict=True):
                yield ThreadEntry("edit", _text_of_diff(diff), path, call)
        elif tool in _SHELL_TOOLS:
            kind = transcript_reader.kind_of_command(text)
            call = self.open_call(call_id, kind)
            if kind != "own":
                yield ThreadEntry("command", text, call=call)
        else:
            description = f"{tool} {text or arguments_text(arguments)}"
            yield ThreadEntry("tool", description, call=self.open_call(call_id, "tool"))


def _read_command_item(item: Record, call: int) -> Iterator[ThreadEntry]:
    command = _command_line(item["command"])
    kind = transcript_reader.kind_of_command(command)
    if kind != "own":
        yield ThreadEntry("command", command, call=call)
    if item.get("status") == "declined":
        return
    output = item.get("aggregated_output")
    if not output:
        output = (item.get("stdout") or "") + (item.get("stderr") or "")
    code = item.get("exit_code")
    failed = item.get("status") == "failed" or bool(code)
    yield from result_entries(kind, call, require_string(output), failed=failed, status=exit_status(code))


def _read_file_change_item(item: Record, call: int) -> Iterator[ThreadEntry]:
    for path, change in item["changes"].items():
        text = _text_of_diff(change.get("unified_diff") or "") or change.get("content") or ""
        yield ThreadEntry("edit", text, path, call)
    failed = item.get("status") in ("declined", "failed")
    yield from result_entries("edit", call, item.get("stderr") or "", failed=failed)


def _read_mcp_item(item: Record, call: int) -> Iterator[ThreadEntry]:
    description = f"{item.get('server')} {item['tool']} {arguments_text(item.get('arguments'))}"
    yield ThreadEntry("tool", description, call=call)
    result = item.get("result") or {}
    text = text_of(result.get("content"))
    if not text:
        error = item.get("error") or {}
        text = require_string(error.get("message") or "")
    failed = item.get("status") == "failed" or bool(result.get("isError"))
    yield from result_entries("tool", call, text, failed=failed)


def _parent_thread(meta: Record) -> object:
    """Return the id of the thread that started this one, if it is a subagent's."""
    if meta.get("parent_thread_id"):
        return meta["parent_thread_id"]
    source = meta.get("source")
    if not isinstance(source, dict) or not isinstance(source.get("subagent"), dict):
        return None
    spawn = source["subagent"].get("thread_spawn") or {}
    return spawn.get("parent_thread_id")


def _is_headless(meta: Record) -> bool:
    """Return whether a script, an SDK, a schedule or Codex itself began the thread."""
    source = meta.get("source")
    if source in ("exec", "mcp") or (isinstance(source, dict) and "custom" not in source):
        return True
    return str(meta.get("originator")).startswith(_HEADLESS_ORIGINATORS) or meta.get("thread_source") == "automation"


def _summary_text(payload: Record) -> str:
    message = require_string(payload.get("message") or "")
    if message.startswith("Another language"):  # the client's introduction, which is one line
        return message.partition("\n")[2]
    return message


def _without_added_blocks(content: Any) -> str:
    texts = transcript_reader.block_texts(content)
    return "\n".join(text for text in texts if not re.fullmatch(_ADDED_BLOCK, text))


def _named_skill_file(payload: Record) -> str:
    """Return the file of a skill that the person named, if this is the message in which the model is given it."""
    if payload.get("type") != "message" or payload.get("role") != "user":
        return ""
    text = text_of(payload.get("content"))
    skill = re.match(r"\s*<skill>\s*<name>.*</name>\s*<path>(.+)</path>", text[:5000])
    return skill[1] if skill else ""


def _path_of_url(url: str) -> str:
    """Return the path that a file: URL names. On Windows, file:///C:/shop is C:\\shop."""
    path = unquote(url.removeprefix("file://"))
    if re.match(r"/[A-Za-z]:/", path):
        return path[1:].replace("/", "\\")
    return path


def _command_line(words: Any) -> str:
    """Return a command as the model wrote it, without the shell that the client put around it."""
    if isinstance(words, str):
        return words
    if len(words) == 3 and words[1] in ("-lc", "-c"):
        return require_string(words[2])
    return shlex.join(words)


def _text_of_diff(diff: str) -> str:
    lines = [line for line in diff.split("\n") if not line.startswith(("+++ ", "--- "))]
    added = "\n".join(line[1:] for line in lines if line.startswith("+"))
    removed = "\n".join(line[1:] for line in lines if line.startswith("-"))
    return transcript_reader.edit_text(added, removed)


def _split_old_output(output: Any) -> tuple[str, int | None]:
    """Return the text of a call's output in an older file, and its exit status if it has one."""
    if isinstance(output, dict):
        output = output["content"]
    text = text_of(output)
    if text.startswith('{"output":'):
        wrapped = transcript_lines.loads(text)
        metadata = wrapped.get("metadata") or {}
        return require_string(wrapped["output"]), exit_status(metadata.get("exit_code"))
    header, separator, rest = text.partition("\nOutput:\n")
    if separator:
        code = re.search(r"(?:Exit code:|exited with code) (-?\d{1,9})", header[:500])
        if code:
            return rest, int(code[1])
    return text, None
