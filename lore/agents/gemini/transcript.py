"""Gemini CLI's transcripts: ~/.gemini/tmp/<project>/chats/session-*.jsonl, and those of subagents below.

Under its sandbox on macOS, that folder is ~/.cache/.gemini.

A message is written again whenever it gains something, and compression writes the kept ones again under new ids.
"""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any

from lore.agents import paths, picker_answers, transcript_lines, transcript_reader
from lore.agents.transcript_reader import Record, TranscriptReader, call_number, require_string, text_of
from lore.base.settings import Settings
from lore.core.model.conversations import ThreadEntry

_ADDED = r"(?s)<(hook_context|session_context|loaded_context)>.*?</\1>"
_TYPED_COMMAND = r"(?s)I ran the following shell command:\n```sh\n(.*?)\n```\n\nThis produced[^`]*```\n(.*)\n```"
_ENDING = r"(?m)^(?:Exit Code: (-?\d{1,9})|Signal: \w+|Background PIDs: .*|Process Group PGID: \d+)\n?"
_NOT_THE_PERSON = ("System: ", "Here is the user's editor context", "Here is a summary of changes in the user's editor")
_NUDGE = "Please continue."  # the client sends it when the model stops early
_OWN_TOOLS = ("mcp_lore_lore_", "lore_")
_REMEMBERED = 200
_MAX_PATH = 1 << 15


class GeminiReader(TranscriptReader):
    engine = "gemini"
    endings = (".jsonl", ".json")
    keys = (
        "sessionId",
        "projectHash",
        "kind",
        "id",
        "timestamp",
        "type",
        "content",
        "toolCalls",
        "model",
        "displayContent",
        "$rewindTo",
    )

    @classmethod
    def folders(cls, settings: Settings, env: Mapping[str, str]) -> list[Path]:
        return [paths.gemini(env) / "tmp", paths.gemini_in_sandbox(env) / "tmp"]

    @classmethod
    def source_name(cls, path: str, name: str) -> str | None:
        # Beside `chats`, a project's folder has logs, plans, checkpoints and saved output.
        *_, project, parent, _ = ["", "", *path.split(os.sep)]
        if name.endswith(cls.endings):
            return f"{os.path.splitext(path)[0]}.jsonl" if "chats" in (parent, project) else None
        is_on_the_way = "chats" in (name, parent) or (project, parent) == (".gemini", "tmp")
        return path if is_on_the_way and os.path.isdir(path) else None

    @classmethod
    def open_records(cls, path: str) -> AbstractContextManager[transcript_lines.TranscriptLines]:
        """Older versions kept one JSON object, and wrote all of it again each time."""
        if path.endswith(".jsonl"):
            return transcript_lines.open_file(path)
        with open(path, "rb") as file:
            data = file.read(transcript_lines.MAX_LINE + 1)
        if len(data) > transcript_lines.MAX_LINE:
            raise OSError(f"it is larger than {transcript_lines.MAX_LINE >> 20} MiB")
        try:
            whole = transcript_lines.decode(data.decode(json.detect_encoding(data), "replace").encode())
            header = {name: whole[name] for name in ("sessionId", "projectHash", "kind") if name in whole}
            return nullcontext(transcript_lines.from_records([header, *whole["messages"]]))
        except transcript_lines.TooManyValues as error:
            raise OSError(f"it has {error}") from error
        except transcript_reader.BAD_RECORD as error:
            raise OSError("it is not a whole conversation in JSON") from error

    def entries(self, record: Record) -> Iterator[ThreadEntry]:
        if "type" not in record:  # the header, or an amendment
            self._amend(record)
            return
        if record["type"] in ("info", "warning"):  # the client's own, and its hooks'
            return
        if record["type"] not in ("user", "gemini", "error") or "session" not in self.state:
            raise ValueError("no such type, or no header")
        self.time, self.record_id = record.get("timestamp"), require_string(record["id"])
        content = record.get("content")
        if record["type"] == "gemini" and isinstance(content, list) and "model" not in record:
            self.state["copying"] = True
        if self.state.get("copying"):
            return
        if (texts := _texts(content)) and self._is_new(self.record_id):
            if record["type"] == "user":
                self.note_turn(self.record_id)
                yield from self._prompt(texts, "".join(_texts(record.get("displayContent"))).strip())
            else:
                yield ThreadEntry("assistant" if record["type"] == "gemini" else "error", "".join(texts))
        for call in record.get("toolCalls") or ():
            if call.get("status") in ("success", "error", "cancelled") and self._is_new(require_string(call["id"])):
                self.record_id += f" {call['id']}"
                yield from _call(call)

    def _amend(self, record: Record) -> None:
        self.state["copying"] = False
        if "sessionId" in record and "session" not in self.state:
            self._identify(require_string(record["sessionId"]), record.get("kind") == "subagent")
        if "$rewindTo" in record:
            self.time = None
            self.rewind_to(record["$rewindTo"])

    def _identify(self, session: str, is_subagent: bool) -> None:
        folder = self.path.parent
        is_nested = folder.name != "chats" and is_subagent
        self.state |= {
            "known": True,
            "session": folder.name if is_nested else session,
            "subagent": session if is_subagent else "",
        }
        with suppress(OSError, IndexError):
            self.note_folder(_project_root(folder.parents[is_nested]))

    def _is_new(self, name: str) -> bool:
        done, number = self.state.setdefault("done", []), call_number(name)
        if number in done:
            return False
        done[:] = [*done[-_REMEMBERED:], number]
        return True

    def _prompt(self, texts: list[str], shown: str) -> Iterator[ThreadEntry]:
        """Yield a prompt's entries. `shown` is what the person typed, if the model was sent something else."""
        text = re.sub(_ADDED, "", "\n".join(texts)).partition("\n--- Content from referenced files ---")[0].strip()
        if "<state_snapshot>" in text and text.endswith(("</state_snapshot>", "```")):
            yield ThreadEntry("summary", text.partition("<state_snapshot>")[2].partition("</state_snapshot>")[0])
        elif typed := re.fullmatch(_TYPED_COMMAND, text):
            yield from transcript_reader.command_entries(typed[1], call_number(self.record_id), typed[2], failed=False)
        elif shown and text == _NUDGE:
            return
        elif shown.startswith("/") and not text.startswith("/"):
            name, _, arguments = shown.partition(" ")
            yield from transcript_reader.slash_command_entries(name, arguments)
        elif not text.startswith(_NOT_THE_PERSON):
            # A subagent's prompts were written by the agent that started it.
            yield ThreadEntry("assistant" if self.state["subagent"] else "user", text)


def _project_root(project: Path) -> str:
    with open(project / ".project_root", encoding="utf-8-sig", errors="replace") as file:
        return file.read(_MAX_PATH).strip()


def _texts(content: Any) -> list[str]:
    parts = content if isinstance(content, list) else [content or ""]
    return [text for part in parts if (isinstance(part, str) or not part.get("thought")) and (text := text_of([part]))]


def _call(call: Record) -> Iterator[ThreadEntry]:
    tool, arguments, number = require_string(call["name"]), call.get("args") or {}, call_number(call["id"])
    if tool.startswith(_OWN_TOOLS) or call["status"] == "cancelled":
        return
    text, failed = _answer(call.get("result")), call["status"] == "error"
    file = arguments.get("file_path") or arguments.get("absolute_path")
    if tool == "run_shell_command":
        codes = [int(code) for code in re.findall(_ENDING, text) if code]
        status = codes[-1] if codes else None if failed or arguments.get("is_background") else 0
        output = re.sub(_ENDING, "", text).removeprefix("Output: ").removeprefix("(empty)")
        yield from transcript_reader.command_entries(
            require_string(arguments["command"]), number, output, failed=failed or bool(status), status=status
        )
    elif tool == "read_file" and file:
        yield ThreadEntry("read", "", require_string(file), number)
        yield from transcript_reader.result_entries("read", number, text, failed=failed)
    elif tool in ("write_file", "replace") and file:
        new = require_string(arguments.get("new_string") or arguments.get("content") or "")
        yield ThreadEntry(
            "edit", transcript_reader.edit_text(new, arguments.get("old_string") or ""), require_string(file), number
        )
        yield from transcript_reader.result_entries("edit", number, text, failed=failed)
    else:
        yield ThreadEntry("tool", f"{tool} {transcript_reader.arguments_text(arguments)}", call=number)
        kind = "read" if tool in ("read_many_files", "write_todos", "activate_skill") else "tool"
        yield from transcript_reader.result_entries(kind, number, text, failed=failed)
        if tool == "ask_user" and text.startswith('{"answers"'):
            yield from _picker_answers(arguments["questions"], transcript_lines.loads(text)["answers"])


def _picker_answers(questions: list[Record], answers: Record) -> Iterator[ThreadEntry]:
    for number, question in enumerate(questions):
        answer = answers.get(str(number), "")
        if question.get("type") != "yesno" or answer not in ("Yes", "No"):
            yield from picker_answers.typed_answer(question, [answer])


def _answer(result: Any) -> str:
    # After the call's own answer there may be those of the calls that were made with it.
    first = result[0] if isinstance(result, list) and result else result or ""
    if not isinstance(first, str):
        response = first.get("functionResponse", {}).get("response", {})
        first = response.get("error") or response.get("output") or first.get("text") or ""
    text = re.sub(_ADDED, "", require_string(first)).strip()
    return text.removeprefix("<untrusted_context>\n").removesuffix("</untrusted_context>")
