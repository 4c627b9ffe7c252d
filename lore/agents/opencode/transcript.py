"""Reading OpenCode's conversations, which are rows of ~/.local/share/opencode/opencode*.db."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from lore.agents import picker_answers, transcript_lines, transcript_reader
from lore.agents.opencode import database_v1
from lore.agents.opencode.description import OPENCODE, TRANSCRIPTS
from lore.agents.transcript_reader import DatabaseReader, Record, call_number, edit_text, require_string, result_entries
from lore.base.settings import Settings
from lore.core.model.conversations import ThreadEntry

_LORE_TOOLS = "lore_lore_"
_BEFORE_REFUSAL_REASON = "with the following feedback: "


class OpenCodeReader(DatabaseReader):
    engine = OPENCODE.name
    keys = ()

    @classmethod
    def folders(cls, settings: Settings, env: Mapping[str, str]) -> list[Path]:
        """Return the usual database and those of other release channels; without any, the folder that came before."""
        folder = TRANSCRIPTS.folder.absolute(env)
        existing = sorted(folder.glob("opencode*.db"))
        if not existing and os.path.isdir(folder / "storage" / "session"):
            existing = [folder / "storage" / "session"]
        return list(dict.fromkeys([TRANSCRIPTS.location(env), *existing]))

    @classmethod
    def conversations(cls, database: str) -> Iterable[tuple[str, int, int]]:
        return database_v1.conversations(database)

    @classmethod
    def open_records(cls, path: str) -> AbstractContextManager[transcript_lines.TranscriptLines]:
        database, session = os.path.split(path)
        return nullcontext(transcript_lines.from_records(database_v1.records(database, session)))

    def entries(self, record: Record) -> Iterator[ThreadEntry]:
        if "session" not in self.state:
            self._identify(record)
            return
        self.record_id = require_string(record["id"])
        self.time = record["time"]
        self.command_folder = ""
        part = record.get("part")
        if part is None:
            error = record["error"]
            if error.get("name") != "MessageAbortedError":
                yield ThreadEntry("error", require_string(error.get("data", {}).get("message", "")))
        elif part["type"] == "tool":
            yield from self._read_call(require_string(part["tool"]), call_number(self.record_id), part["state"])
            if part["tool"] == "question" and part["state"]["status"] == "completed":
                yield from _picker_answers(part["state"])
        elif not part.get("synthetic") and not part.get("ignored"):  # those are the client's, such as attached files
            yield ThreadEntry(self._role_of_text(record), require_string(part["text"]))

    def _identify(self, header: Record) -> None:
        """Put into the state which conversation this is."""
        top_session = require_string(header["session"])
        own_session = require_string(header["id"])
        self.state |= {
            "known": True,
            "session": top_session,
            "subagent": "" if own_session == top_session else own_session,
            "continues": require_string(header["continues"]),
            "headless": bool(header["headless"]),
        }
        self.note_folder(header["cwd"])

    def _role_of_text(self, record: Record) -> str:
        if record["summary"]:
            return "summary"
        # A subagent's prompts were written by the agent that started it.
        if record["role"] == "user" and not self.state["subagent"]:
            return "user"
        return "assistant"

    def _read_call(self, tool: str, number: int, call: Record) -> Iterator[ThreadEntry]:
        """Yield the entries of a tool call and of its result."""
        arguments = call.get("input") or {}
        failed = call["status"] == "error"
        text = require_string(call.get("error" if failed else "output") or "")
        file = arguments.get("filePath")
        if failed and text.startswith("The user rejected permission"):
            yield ThreadEntry("user", text.partition(_BEFORE_REFUSAL_REASON)[2])
        elif tool.startswith(_LORE_TOOLS) or call["status"] == "pending":
            return
        elif tool == "bash":
            metadata = call.get("metadata") or {}
            status = transcript_reader.exit_status(metadata.get("exit"))
            workdir = require_string(arguments.get("workdir") or "")
            self.command_folder = os.path.join(self.cwd, workdir).rstrip(os.sep)
            command = require_string(arguments["command"])
            output = text.removeprefix("(no output)")
            failed = failed or bool(status)
            yield from transcript_reader.command_entries(command, number, output, failed=failed, status=status)
        elif tool == "read" and file:
            yield ThreadEntry("read", "", require_string(file), number)
            yield from result_entries("read", number, text, failed=failed)
        elif tool in ("write", "edit") and file:
            added = require_string(arguments.get("newString") or arguments.get("content") or "")
            yield ThreadEntry("edit", edit_text(added, arguments.get("oldString") or ""), require_string(file), number)
            yield from result_entries("edit", number, text, failed=failed)
        elif tool == "apply_patch":
            yield from transcript_reader.patch_entries(require_string(arguments["patchText"]), number)
            yield from result_entries("edit", number, text, failed=failed)
        else:
            yield ThreadEntry("tool", f"{tool} {transcript_reader.arguments_text(arguments)}", call=number)
            kind = "read" if tool in ("todowrite", "skill") else "tool"
            yield from result_entries(kind, number, text, failed=failed)


def _picker_answers(call: Record) -> Iterator[ThreadEntry]:
    metadata = call.get("metadata") or {}
    answers = metadata.get("answers") or ()
    for question, choices in zip(call["input"]["questions"], answers, strict=False):
        yield from picker_answers.typed_answer(question, choices)
