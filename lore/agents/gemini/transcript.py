"""Reading Gemini CLI's transcripts: ~/.gemini/tmp/<project>/chats/session-*.jsonl, and those of subagents below.

A message is written again whenever it gains something, and compression writes the kept ones again under new ids.
"""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any

from lore.agents import picker_answers, transcript_lines, transcript_reader
from lore.agents.gemini.description import GEMINI, TRANSCRIPTS, folders_in_sandbox
from lore.agents.transcript_reader import Record, TranscriptReader, call_number, require_string, result_entries, text_of
from lore.base import text_encoding
from lore.base.settings import Settings
from lore.core.model.conversations import ThreadEntry

_ADDED_CONTEXT = r"(?s)<(hook_context|session_context|loaded_context)>.*?</\1>"
_TYPED_COMMAND = r"(?s)I ran the following shell command:\n```sh\n(.*?)\n```\n\nThis produced[^`]*```\n(.*)\n```"
_STATUS_LINE = r"(?m)^(?:Exit Code: (-?\d{1,9})|Signal: \w+|Background PIDs: .*|Process Group PGID: \d+)\n?"
_CLIENT_NOTICES = ("System: ", "Here is the user's editor context", "Here is a summary of changes in the user's editor")
_CONTINUE_PROMPT = "Please continue."  # the client sends it when the model stops early
_LORE_TOOLS = ("mcp_lore_lore_", "lore_")
_TOOLS_THAT_ONLY_READ = ("read_many_files", "write_todos", "activate_skill")
_REMEMBERED_IDS = 200
_MAX_PATH = 1 << 15


class GeminiReader(TranscriptReader):
    engine = GEMINI.name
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
        return [TRANSCRIPTS.location(env), *folders_in_sandbox(env)]

    @classmethod
    def source_name(cls, path: str, name: str) -> str | None:
        # Beside `chats`, a project's folder has logs, plans, checkpoints and saved output.
        *_, grandparent, parent, _ = ["", "", *path.split(os.sep)]
        if name.endswith(cls.endings):
            if "chats" in (parent, grandparent):
                return f"{os.path.splitext(path)[0]}.jsonl"
            return None
        leads_to_chats = "chats" in (name, parent) or (grandparent, parent) == (".gemini", "tmp")
        if leads_to_chats and os.path.isdir(path):
            return path
        return None

    @classmethod
    def open_records(cls, path: str) -> AbstractContextManager[transcript_lines.TranscriptLines]:
        if path.endswith(".jsonl"):
            return transcript_lines.open_file(path)
        return nullcontext(transcript_lines.from_records(_records_of_json_file(path)))

    def entries(self, record: Record) -> Iterator[ThreadEntry]:
        if "type" not in record:
            self._read_header_or_amendment(record)
            return
        if record["type"] in ("info", "warning"):  # the client's own, and its hooks'
            return
        if record["type"] not in ("user", "gemini", "error") or "session" not in self.state:
            raise ValueError("no such type, or no header")
        self.record_id = require_string(record["id"])
        self.time = record.get("timestamp")
        if record["type"] == "gemini" and isinstance(record.get("content"), list) and "model" not in record:
            self.state["copying"] = True  # compression has begun to write the kept messages again
        if self.state.get("copying"):
            return
        yield from self._read_message(record)
        for call in record.get("toolCalls") or ():
            if call.get("status") in ("success", "error", "cancelled") and self._note_if_new(
                require_string(call["id"])
            ):
                self.record_id += f" {call['id']}"
                yield from _read_call(call)

    def _read_header_or_amendment(self, record: Record) -> None:
        self.state["copying"] = False
        if "sessionId" in record and "session" not in self.state:
            self._identify(require_string(record["sessionId"]), is_subagent=record.get("kind") == "subagent")
        if "$rewindTo" in record:
            self.time = None
            self.rewind_to(record["$rewindTo"])

    def _identify(self, session: str, *, is_subagent: bool) -> None:
        """Put into the state which conversation this is."""
        folder = self.path.parent
        subagent = session if is_subagent else ""
        levels_to_project = 0
        if is_subagent and folder.name != "chats":  # it lies in a folder that is named for its parent
            session = folder.name
            levels_to_project = 1
        self.state |= {"known": True, "session": session, "subagent": subagent}
        with suppress(OSError, IndexError):
            self.note_folder(_project_root(folder.parents[levels_to_project]))

    def _note_if_new(self, identifier: str) -> bool:
        """Return whether this is the first time that a message or a call is read, and note that it has been."""
        done = self.state.setdefault("done", [])
        number = call_number(identifier)
        if number in done:
            return False
        done[:] = [*done[-_REMEMBERED_IDS:], number]
        return True

    def _read_message(self, record: Record) -> Iterator[ThreadEntry]:
        texts = _texts_without_thoughts(record.get("content"))
        if not texts or not self._note_if_new(self.record_id):
            return
        if record["type"] == "user":
            self.note_turn(self.record_id)
            shown = "".join(_texts_without_thoughts(record.get("displayContent"))).strip()
            yield from self._read_prompt(texts, shown)
        elif record["type"] == "gemini":
            yield ThreadEntry("assistant", "".join(texts))
        else:
            yield ThreadEntry("error", "".join(texts))

    def _read_prompt(self, texts: list[str], shown: str) -> Iterator[ThreadEntry]:
        """Yield a prompt's entries. `shown` is what the person typed, if the model was sent something else."""
        text = transcript_reader.without_rules(re.sub(_ADDED_CONTEXT, "", "\n".join(texts)))
        text = text.partition("\n--- Content from referenced files ---")[0].strip()
        if "<state_snapshot>" in text and text.endswith(("</state_snapshot>", "```")):
            yield ThreadEntry("summary", text.partition("<state_snapshot>")[2].partition("</state_snapshot>")[0])
        elif typed_command := re.fullmatch(_TYPED_COMMAND, text):
            command, output = typed_command.groups()
            yield from transcript_reader.command_entries(command, call_number(self.record_id), output, failed=False)
        elif shown and text == _CONTINUE_PROMPT:
            return
        elif shown.startswith("/") and not text.startswith("/"):
            name, _, arguments = shown.partition(" ")
            yield from transcript_reader.slash_command_entries(name, arguments)
        elif not text.startswith(_CLIENT_NOTICES):
            # A subagent's prompts were written by the agent that started it.
            role = "assistant" if self.state["subagent"] else "user"
            yield ThreadEntry(role, text)


def _records_of_json_file(path: str) -> list[object]:
    """Return the records of an older version, which kept one JSON object and wrote all of it again each time."""
    with open(path, "rb") as file:
        data = file.read(transcript_lines.MAX_LINE + 1)
    if len(data) > transcript_lines.MAX_LINE:
        raise OSError(f"it is larger than {transcript_lines.MAX_LINE >> 20} MiB")
    try:
        text = data.decode(text_encoding.detect(data), "replace")
        conversation = transcript_lines.decode(text.encode())
        header = {name: conversation[name] for name in ("sessionId", "projectHash", "kind") if name in conversation}
        return [header, *conversation["messages"]]
    except transcript_lines.TooManyValues as error:
        raise OSError(f"it has {error}") from error
    except transcript_reader.BAD_RECORD as error:
        raise OSError("it is not a whole conversation in JSON") from error


def _project_root(project: Path) -> str:
    with open(project / ".project_root", encoding="utf-8-sig", errors="replace") as file:
        return file.read(_MAX_PATH).strip()


def _texts_without_thoughts(content: Any) -> list[str]:
    parts = content if isinstance(content, list) else [content or ""]
    texts = [text_of([part]) for part in parts if isinstance(part, str) or not part.get("thought")]
    return [text for text in texts if text]


def _read_call(call: Record) -> Iterator[ThreadEntry]:
    """Yield the entries of a tool call and of its result."""
    tool = require_string(call["name"])
    if tool.startswith(_LORE_TOOLS) or call["status"] == "cancelled":
        return
    arguments = call.get("args") or {}
    number = call_number(call["id"])
    text = _result_text(call.get("result"))
    failed = call["status"] == "error"
    file = arguments.get("file_path") or arguments.get("absolute_path")
    if tool == "run_shell_command":
        yield from _read_command(arguments, number, text, failed=failed)
    elif tool == "read_file" and file:
        yield ThreadEntry("read", "", require_string(file), number)
        yield from result_entries("read", number, text, failed=failed)
    elif tool in ("write_file", "replace") and file:
        added = require_string(arguments.get("new_string") or arguments.get("content") or "")
        edit = transcript_reader.edit_text(added, arguments.get("old_string") or "")
        yield ThreadEntry("edit", edit, require_string(file), number)
        yield from result_entries("edit", number, text, failed=failed)
    else:
        yield ThreadEntry("tool", f"{tool} {transcript_reader.arguments_text(arguments)}", call=number)
        kind = "read" if tool in _TOOLS_THAT_ONLY_READ else "tool"
        yield from result_entries(kind, number, text, failed=failed)
        if tool == "ask_user" and text.startswith('{"answers"'):
            yield from _picker_answers(arguments["questions"], transcript_lines.loads(text)["answers"])


def _read_command(arguments: Record, number: int, result: str, *, failed: bool) -> Iterator[ThreadEntry]:
    codes = [int(code) for code in re.findall(_STATUS_LINE, result) if code]
    if codes:
        status = codes[-1]
    elif failed or arguments.get("is_background"):
        status = None
    else:
        status = 0
    output = re.sub(_STATUS_LINE, "", result).removeprefix("Output: ").removeprefix("(empty)")
    command = require_string(arguments["command"])
    yield from transcript_reader.command_entries(command, number, output, failed=failed or bool(status), status=status)


def _picker_answers(questions: list[Record], answers: Record) -> Iterator[ThreadEntry]:
    for number, question in enumerate(questions):
        answer = answers.get(str(number), "")
        if question.get("type") != "yesno" or answer not in ("Yes", "No"):
            yield from picker_answers.typed_answer(question, [answer])


def _result_text(result: Any) -> str:
    if not result:
        return ""
    if isinstance(result, list):
        result = result[0]  # the others answer the calls that were made with this one
    if not isinstance(result, str):
        response = result.get("functionResponse", {}).get("response", {})
        result = response.get("error") or response.get("output") or result.get("text") or ""
    text = re.sub(_ADDED_CONTEXT, "", require_string(result)).strip()
    return text.removeprefix("<untrusted_context>\n").removesuffix("</untrusted_context>")
