"""OpenCode's conversations, which are rows of ~/.local/share/opencode/opencode*.db."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from lore.agents import paths, picker_answers, transcript_lines, transcript_reader
from lore.agents.opencode import database_v1
from lore.agents.transcript_reader import DatabaseReader, Record, call_number, require_string
from lore.base.settings import Settings
from lore.core.model.conversations import ThreadEntry

_OWN_TOOLS = "lore_lore_"
_PATCHED = r"(?m)^\*\*\* (?:Add|Update|Delete) File: (.+)\n"
_THEIR_REASON = "with the following feedback: "


class OpenCodeReader(DatabaseReader):
    engine = "opencode"
    keys = ()

    @classmethod
    def folders(cls, settings: Settings, env: Mapping[str, str]) -> list[Path]:
        return paths.opencode_databases(env)

    @classmethod
    def conversations(cls, database: str) -> Iterable[tuple[str, int, int]]:
        return database_v1.conversations(database)

    @classmethod
    def open_records(cls, path: str) -> AbstractContextManager[transcript_lines.TranscriptLines]:
        return nullcontext(transcript_lines.from_records(database_v1.records(*os.path.split(path))))

    def entries(self, record: Record) -> Iterator[ThreadEntry]:
        if "session" not in self.state:
            self._identify(record)
            return
        self.time, self.record_id, self.command_folder = record["time"], require_string(record["id"]), ""
        part = record.get("part")
        if part is None:
            if record["error"].get("name") != "MessageAbortedError":
                yield ThreadEntry("error", require_string(record["error"].get("data", {}).get("message", "")))
        elif part["type"] == "tool":
            yield from self._call(require_string(part["tool"]), call_number(self.record_id), part["state"])
            if part["tool"] == "question" and part["state"]["status"] == "completed":
                yield from _picker_answers(part["state"])
        elif not part.get("synthetic") and not part.get("ignored"):  # those are the client's, such as attached files
            # A subagent's prompts were written by the agent that started it.
            is_prompt = record["role"] == "user" and not self.state["subagent"]
            yield ThreadEntry(
                "summary" if record["summary"] else "user" if is_prompt else "assistant", require_string(part["text"])
            )

    def _identify(self, header: Record) -> None:
        session, own = require_string(header["session"]), require_string(header["id"])
        self.state |= {
            "known": True,
            "session": session,
            "subagent": "" if own == session else own,
            "continues": require_string(header["continues"]),
            "headless": bool(header["headless"]),
        }
        self.note_folder(header["cwd"])

    def _call(self, tool: str, number: int, state: Record) -> Iterator[ThreadEntry]:
        arguments, failed = state.get("input") or {}, state["status"] == "error"
        text, file = require_string(state.get("error" if failed else "output") or ""), arguments.get("filePath")
        if failed and text.startswith("The user rejected permission"):
            yield ThreadEntry("user", text.partition(_THEIR_REASON)[2])
        elif tool.startswith(_OWN_TOOLS) or state["status"] == "pending":
            return
        elif tool == "bash":
            status = transcript_reader.exit_status((state.get("metadata") or {}).get("exit"))
            self.command_folder = os.path.join(self.cwd, require_string(arguments.get("workdir") or "")).rstrip(os.sep)
            output = text.removeprefix("(no output)")
            yield from transcript_reader.command_entries(
                require_string(arguments["command"]), number, output, failed=failed or bool(status), status=status
            )
        elif tool == "read" and file:
            yield ThreadEntry("read", "", require_string(file), number)
            yield from transcript_reader.result_entries("read", number, text, failed=failed)
        elif tool in ("write", "edit") and file:
            new = require_string(arguments.get("newString") or arguments.get("content") or "")
            yield ThreadEntry(
                "edit", transcript_reader.edit_text(new, arguments.get("oldString") or ""), require_string(file), number
            )
            yield from transcript_reader.result_entries("edit", number, text, failed=failed)
        elif tool == "apply_patch":
            _, *pieces = re.split(_PATCHED, require_string(arguments["patchText"]))
            for name, body in zip(pieces[::2], pieces[1::2], strict=True):
                added, removed = ("\n".join(re.findall(rf"(?m)^[{sign}](.*)", body)) for sign in "+-")
                yield ThreadEntry("edit", transcript_reader.edit_text(added, removed), name.strip(), number)
            yield from transcript_reader.result_entries("edit", number, text, failed=failed)
        else:
            yield ThreadEntry("tool", f"{tool} {transcript_reader.arguments_text(arguments)}", call=number)
            yield from transcript_reader.result_entries(
                "read" if tool in ("todowrite", "skill") else "tool", number, text, failed=failed
            )


def _picker_answers(state: Record) -> Iterator[ThreadEntry]:
    answers = (state.get("metadata") or {}).get("answers") or ()
    for question, given in zip(state["input"]["questions"], answers, strict=False):
        yield from picker_answers.typed_answer(question, given)
