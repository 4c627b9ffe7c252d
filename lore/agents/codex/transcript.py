"""Codex's transcripts: ~/.codex/sessions/YYYY/MM/DD/rollout-<time>-<thread>.jsonl, also packed or archived.

Today's client records everything as a completed item. Older ones recorded only what the model saw, and events.
"""

import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from lore.agents import harness_text, picker_answers, transcript_lines, transcript_reader
from lore.agents.transcript_reader import Record, TranscriptReader, call_number, exit_status, require_string, text_of
from lore.base import files, parse_dates, project_id
from lore.base.settings import Settings
from lore.core.model.conversations import ThreadEntry

_EVENTS = {"user_message": "user", "agent_message": "assistant"}
_ITEMS = {"UserMessage": "user", "AgentMessage": "assistant"}
# A whole block in one tag, which is how the client adds context. What a person types is also recorded as an event.
_ADDED_BLOCK = r"(?s)\s*<([a-z]+(?:_[a-z]+)+)[ >].*</\1>\s*"
_PROGRAMS = ("codex_exec", "codex_sdk")  # how their originators begin
_PICKER = "request_user_input"
_NO_OPTION = "None of the above"
_SHELLS = ("shell", "shell_command", "exec_command", "container.exec")
_RECENT = 8


class CodexReader(TranscriptReader):
    engine = "codex"
    keys = (
        *("type", "payload", "timestamp", "ordinal"),
        # The first format had no `payload` around these.
        *("id", "git", "instructions", "role", "content", "name", "arguments", "call_id", "output", "action"),
    )
    split_prompt = staticmethod(harness_text.split_codex_prompt)

    @classmethod
    def folders(cls, settings: Settings, env: Mapping[str, str]) -> list[Path]:
        sessions = settings.folder("codex_sessions_dir") or Path(files.codex_home(env), "sessions")
        return [sessions, sessions.parent / "archived_sessions"]

    @classmethod
    def source_name(cls, path: str, name: str) -> str | None:
        return name.removesuffix(".zst") if name.startswith("rollout-") else super().source_name(path, name)

    def entries(self, record: Record) -> Iterator[ThreadEntry]:
        kind, payload = record.get("type"), record.get("payload", record)
        self.time, self.command_folder = record.get("timestamp"), ""
        if kind == "session_meta" or (kind is None and "id" in record and "instructions" in record):
            self._identify(payload)
        elif kind in ("turn_context", "event_msg", "response_item", "compacted") or self.state.get("known"):
            self._identify({})
            ordinal = record.get("ordinal")
            # A subagent's file begins with a copy of its parent's.
            if ordinal is None or ordinal >= self.state["own_from"]:
                yield from self._read(kind, payload)

    def _identify(self, meta: Record) -> None:
        if "session" in self.state:
            return
        own = require_string(meta.get("id") or next(iter(re.findall(transcript_reader.UUID, self.stem)), self.stem))
        source = meta.get("source")
        spawn = source.get("subagent") if isinstance(source, dict) else None
        spawn = spawn.get("thread_spawn") or {} if isinstance(spawn, dict) else {}
        parent = meta.get("parent_thread_id") or spawn.get("parent_thread_id")
        # `session_id` names the topmost thread, also for a subagent's subagent.
        top = meta["session_id"] if parent and meta.get("session_id") not in (None, own) else parent
        self.state |= {
            "known": True,
            "headless": _is_from_program(meta),
            "session": require_string(top or own),
            "subagent": own if parent else "",
            "continues": "" if parent else require_string(meta.get("forked_from_id") or ""),
            "project": project_id.from_remote_url(
                require_string((meta.get("git") or {}).get("repository_url") or "")[:1000]
            ),
            "own_from": int(meta.get("subagent_history_start_ordinal") or 0),
            "has_items": meta.get("history_mode") == "paginated",
        }
        self.note_folder(meta.get("cwd"))
        if self.state["has_items"] and f"{own}_" in self.stem:
            self.rewound_since = self._reverted_since(own, meta.get("history_base"))
            # So that the rewind is stored even if nothing is said after it.
            self.state["began"] = parse_dates.milliseconds(self.time) or 1

    def _reverted_since(self, thread: str, base: Record | None) -> int | None:
        """Return the time that a thread went back to. Its new file names a place in an earlier one."""
        if not base:
            return 0
        if not re.fullmatch(transcript_reader.UUID, require_string(base["thread_id"])):
            return None
        name = f"rollout-*{base['thread_id']}.jsonl*"
        paths = list(self.path.parent.glob(name))
        if not paths and self.path.parent.name.isdigit():
            paths = list(self.path.parent.parent.parent.parent.glob(f"*/*/*/{name}"))
        for path in paths:
            if thread not in path.name:  # it is a fork, and has gone back to before its own first turn
                return 0
            with suppress(OSError, ValueError), transcript_lines.open_file(str(path)) as source:
                return parse_dates.milliseconds(
                    transcript_lines.decode(source.line_at(base["end_byte_offset"]))["timestamp"]
                )
        return None

    def _read(self, kind: object, payload: Record) -> Iterator[ThreadEntry]:
        event = payload.get("type")
        if kind == "turn_context":
            self.note_folder(payload.get("cwd"))
        elif kind == "compacted":
            message = require_string(payload.get("message") or "")
            yield ThreadEntry(
                "summary", message.partition("\n")[2] if message.startswith("Another language") else message
            )
        elif event == "item_completed":
            yield from self._once("item", self._item(payload["item"]))
        elif event == "task_complete" and payload.get("error"):
            yield ThreadEntry("error", require_string(payload["error"]["message"]))
        elif event == "message" and payload.get("role") == "user" and (skill := _skill(payload.get("content"))):
            yield ThreadEntry("read", "", skill)
        elif event == "thread_rolled_back":
            self._roll_back(int(payload["num_turns"]))
        elif not self.state["has_items"]:
            yield from self._once(str(kind), self._older(kind, payload))
        yield from self._picker(payload)

    def _roll_back(self, count: int) -> None:
        turns = self.state.get("turns", [])
        if turns and count > 0:
            self.rewound_since = turns[-count:][0][1]
            self.state["turns"] = turns[:-count]

    def _picker(self, payload: Record) -> Iterator[ThreadEntry]:
        """Follow a question to the person. It is in no item, only in what the model saw."""
        if payload.get("type") == "function_call" and payload.get("name") == _PICKER:
            self.open_picker(payload.get("call_id"))
        if payload.get("type") != "function_call_output":
            return
        asking = self.close_picker(payload.get("call_id"))
        if not asking or not text_of(payload["output"]).startswith('{"answers"'):
            return
        answers = transcript_lines.loads(text_of(payload["output"]))["answers"]
        for question in transcript_lines.loads(asking["payload"]["arguments"])["questions"]:
            given = answers.get(question["id"], {}).get("answers", [])
            typed = [answer.removeprefix("user_note: ") for answer in given if answer != _NO_OPTION]
            yield from picker_answers.typed_answer(question, typed)

    def _once(self, form: str, entries: Iterator[ThreadEntry]) -> Iterator[ThreadEntry]:
        """Older files have most things twice, in two forms."""
        if self.state["has_items"]:
            yield from entries
            return
        recent = self.state.setdefault("recent", [])
        for entry in entries:
            mark = call_number((entry.role, entry.call or entry.text.strip()[:200]))
            twin = next((each for each in recent if each[0] == mark and form not in each[1:]), None)
            if twin:
                twin.append(form)
            else:
                recent[:] = [*recent[-_RECENT:], [mark, form]]
                if entry.role == "user":
                    self.note_turn()
                yield entry

    def _said(self, role: str, text: str) -> list[ThreadEntry]:
        found = self.split_prompt(text) if role == "user" else [ThreadEntry(role, text)]
        if self.state["subagent"]:
            # Its prompts were written by the agent that started it.
            return [entry._replace(role="assistant") for entry in found]
        return found

    def _item(self, item: Record) -> Iterator[ThreadEntry]:
        kind, call = item.get("type"), call_number(item.get("id"))
        failed = item.get("status") == "failed"
        if kind in _ITEMS:
            yield from self._said(_ITEMS[kind], text_of(item["content"]))
        elif kind == "Plan":
            yield ThreadEntry("assistant", require_string(item["text"]))
        elif kind == "CommandExecution":
            self.command_folder = _folder(str(item.get("cwd") or ""))
            command, code = _command(item["command"]), item.get("exit_code")
            if (whose := transcript_reader.kind_of_command(command)) != "own":
                yield ThreadEntry("command", command, call=call)
            if item.get("status") != "declined":
                output = require_string(
                    item.get("aggregated_output") or (item.get("stdout") or "") + (item.get("stderr") or "")
                )
                yield from transcript_reader.result_entries(
                    whose, call, output, failed=failed or bool(code), status=exit_status(code)
                )
        elif kind == "FileChange":
            for path, change in item["changes"].items():
                yield ThreadEntry(
                    "edit", _changed(change.get("unified_diff") or "") or change.get("content") or "", path, call
                )
            yield from transcript_reader.result_entries(
                "edit", call, item.get("stderr") or "", failed=item.get("status") == "declined" or failed
            )
        elif kind == "McpToolCall" and item.get("server") != "lore":
            answer = item.get("result") or {}
            yield ThreadEntry(
                "tool",
                f"{item.get('server')} {item['tool']} {transcript_reader.arguments_text(item.get('arguments'))}",
                call=call,
            )
            text = text_of(answer.get("content")) or require_string((item.get("error") or {}).get("message") or "")
            yield from transcript_reader.result_entries(
                "tool", call, text, failed=failed or bool(answer.get("isError"))
            )
        elif kind == "WebSearch":
            yield ThreadEntry("tool", f"WebSearch {item.get('query') or ''}")

    def _older(self, kind: object, payload: Record) -> Iterator[ThreadEntry]:
        event = payload.get("type")
        if kind == "event_msg":
            if event in _EVENTS:
                yield from self._said(_EVENTS[event], require_string(payload["message"]))
        elif event == "message" and payload.get("role") == "assistant":
            yield from self._said("assistant", text_of(payload["content"]).strip())
        elif event == "message" and payload.get("role") == "user":
            text = text_of(payload["content"]).strip()
            if text.startswith("<environment_context>"):
                self.note_folder(harness_text.text_in_tag(text, "cwd"))
            yield from self._said("user", _without_added_blocks(payload["content"]))
        elif event in ("function_call", "custom_tool_call", "local_shell_call"):
            yield from self._older_call(payload)
        elif event in ("function_call_output", "custom_tool_call_output"):
            call, whose = self.close_call(payload.get("call_id"))
            text, code = _older_output(payload["output"])
            yield from transcript_reader.result_entries(
                whose, call, text, failed=bool(code), status=None if whose == "edit" else code
            )

    def _older_call(self, payload: Record) -> Iterator[ThreadEntry]:
        tool, identifier = require_string(payload.get("name") or "shell"), payload.get("call_id")
        arguments = (
            transcript_lines.loads(payload["arguments"]) if "arguments" in payload else payload.get("action") or {}
        )
        text = require_string(payload.get("input") or arguments.get("input") or "")
        if tool in _SHELLS:
            text = _command(arguments.get("command") or arguments["cmd"])
        if tool.startswith(("lore__", "mcp__lore")) or str(payload.get("namespace")).startswith("mcp__lore"):
            self.open_call(identifier, "own")
        elif tool == "exec":
            self.open_call(identifier, "own")  # a script, whose commands and edits are recorded as items
        elif "*** Begin Patch" in text:
            call, sections = self.open_call(identifier, "edit"), re.split(r"\n\*\*\* \w+ File: (.*)", text)
            for path, diff in zip(sections[1::2], sections[2::2], strict=True):
                yield ThreadEntry("edit", _changed(diff), path, call)
        elif tool in _SHELLS:
            call = self.open_call(identifier, whose := transcript_reader.kind_of_command(text))
            if whose != "own":
                yield ThreadEntry("command", text, call=call)
        else:
            yield ThreadEntry(
                "tool",
                f"{tool} {text or transcript_reader.arguments_text(arguments)}",
                call=self.open_call(identifier, "tool"),
            )


def _is_from_program(meta: Record) -> bool:
    """Return whether a script, an SDK, a schedule or Codex itself began the thread."""
    source = meta.get("source")
    if source in ("exec", "mcp") or (isinstance(source, dict) and "custom" not in source):
        return True
    return str(meta.get("originator")).startswith(_PROGRAMS) or meta.get("thread_source") == "automation"


def _without_added_blocks(content: Any) -> str:
    texts = [text_of([block]) for block in ([content] if isinstance(content, str) else content)]
    return "\n".join(text for text in texts if not re.fullmatch(_ADDED_BLOCK, text))


def _skill(content: Any) -> str:
    """The file of a skill that the person named, which the client then gives to the model."""
    found = re.match(r"\s*<skill>\s*<name>.*</name>\s*<path>(.+)</path>", text_of(content)[:5000])
    return found[1] if found else ""


def _folder(url: str) -> str:
    """On Windows, file:///C:/shop is C:\\shop."""
    path = unquote(url.removeprefix("file://"))
    return path[1:].replace("/", "\\") if re.match(r"/[A-Za-z]:/", path) else path


def _command(words: Any) -> str:
    if isinstance(words, str):
        return words
    return require_string(words[2]) if len(words) == 3 and words[1] in ("-lc", "-c") else shlex.join(words)


def _changed(diff: str) -> str:
    lines = [line for line in diff.split("\n") if not line.startswith(("+++ ", "--- "))]
    return transcript_reader.edit_text(
        *("\n".join(line[1:] for line in lines if line.startswith(sign)) for sign in "+-")
    )


def _older_output(output: Any) -> tuple[str, int | None]:
    text = text_of(output["content"] if isinstance(output, dict) else output)
    if text.startswith('{"output":'):
        wrapped = transcript_lines.loads(text)
        return require_string(wrapped["output"]), exit_status((wrapped.get("metadata") or {}).get("exit_code"))
    header, found, rest = text.partition("\nOutput:\n")
    code = re.search(r"(?:Exit code:|exited with code) (-?\d{1,9})", header[:500]) if found else None
    return (rest, int(code[1])) if code else (text, None)
