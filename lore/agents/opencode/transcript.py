"""OpenCode's conversations, which are rows of ~/.local/share/opencode/opencode*.db."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from lore.agents import paths, picker_answers, transcript_lines, transcript_reader
from lore.agents.opencode import database_v1
from lore.agents.transcript_reader import DatabaseReader, Record, call_number, string
from lore.base.settings import Settings
from lore.core.model.conversations import Entry

_OWN_TOOLS = "lore_lore_"
_PATCHED = r"(?m)^\*\*\* (?:Add|Update|Delete) File: (.+)\n"
_THEIR_REASON = "with the following feedback: "


class OpenCode(DatabaseReader):
    engine = "opencode"
    keys = ()

    @classmethod
    def folders(cls, settings: Settings, env: Mapping[str, str]) -> list[Path]:
        return paths.opencode_databases(env)

    @classmethod
    def conversations(cls, database: str) -> Iterable[tuple[str, int, int]]:
        return database_v1.conversations(database)

    @classmethod
    def records(cls, path: str) -> AbstractContextManager[transcript_lines.Lines]:
        return nullcontext(transcript_lines.of_records(database_v1.records(*os.path.split(path))))

    def entries(self, record: Record) -> Iterator[Entry]:
        if "session" not in self.state:
            self._identify(record)
            return
        self.time, self.record_id, self.ran_in = record["time"], string(record["id"]), ""
        part = record.get("part")
        if part is None:
            if record["error"].get("name") != "MessageAbortedError":
                yield Entry("error", string(record["error"].get("data", {}).get("message", "")))
        elif part["type"] == "tool":
            yield from self._call(string(part["tool"]), call_number(self.record_id), part["state"])
            if part["tool"] == "question" and part["state"]["status"] == "completed":
                yield from _picker_answers(part["state"])
        elif not part.get("synthetic") and not part.get("ignored"):  # those are the client's, such as attached files
            # A subagent's prompts were written by the agent that started it.
            is_prompt = record["role"] == "user" and not self.state["subagent"]
            yield Entry("summary" if record["summary"] else "user" if is_prompt else "assistant", string(part["text"]))

    def _identify(self, header: Record) -> None:
        session, own = string(header["session"]), string(header["id"])
        self.state |= {
            "known": True,
            "session": session,
            "subagent": "" if own == session else own,
            "continues": string(header["continues"]),
            "headless": bool(header["headless"]),
        }
        self.moved_to(header["cwd"])

    def _call(self, tool: str, number: int, state: Record) -> Iterator[Entry]:
        arguments, failed = state.get("input") or {}, state["status"] == "error"
        text, file = string(state.get("error" if failed else "output") or ""), arguments.get("filePath")
        if failed and text.startswith("The user rejected permission"):
            yield Entry("user", text.partition(_THEIR_REASON)[2])
        elif tool.startswith(_OWN_TOOLS) or state["status"] == "pending":
            return
        elif tool == "bash":
            status = transcript_reader.exit_status((state.get("metadata") or {}).get("exit"))
            self.ran_in = os.path.join(self.cwd, string(arguments.get("workdir") or "")).rstrip(os.sep)
            output = text.removeprefix("(no output)")
            yield from transcript_reader.ran(
                string(arguments["command"]), number, output, failed=failed or bool(status), status=status
            )
        elif tool == "read" and file:
            yield Entry("read", "", string(file), number)
            yield from transcript_reader.result("read", number, text, failed=failed)
        elif tool in ("write", "edit") and file:
            new = string(arguments.get("newString") or arguments.get("content") or "")
            yield Entry("edit", transcript_reader.change(new, arguments.get("oldString") or ""), string(file), number)
            yield from transcript_reader.result("edit", number, text, failed=failed)
        elif tool == "apply_patch":
            _, *pieces = re.split(_PATCHED, string(arguments["patchText"]))
            for name, body in zip(pieces[::2], pieces[1::2], strict=True):
                added, removed = ("\n".join(re.findall(rf"(?m)^[{sign}](.*)", body)) for sign in "+-")
                yield Entry("edit", transcript_reader.change(added, removed), name.strip(), number)
            yield from transcript_reader.result("edit", number, text, failed=failed)
        else:
            yield Entry("tool", f"{tool} {transcript_reader.flattened(arguments)}", call=number)
            yield from transcript_reader.result(
                "read" if tool in ("todowrite", "skill") else "tool", number, text, failed=failed
            )


def _picker_answers(state: Record) -> Iterator[Entry]:
    answers = (state.get("metadata") or {}).get("answers") or ()
    for question, given in zip(state["input"]["questions"], answers, strict=False):
        yield from picker_answers.typed_answer(question, given)
