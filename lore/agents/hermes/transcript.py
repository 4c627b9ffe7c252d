"""Reading Hermes Agent's conversations, which are rows of ~/.hermes/state.db."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from lore.agents import transcript_lines, transcript_reader
from lore.agents.hermes import harness_text, state_database
from lore.agents.hermes.description import HERMES, TRANSCRIPTS
from lore.agents.transcript_reader import DatabaseReader, Record, edit_text, require_string
from lore.base.settings import Settings
from lore.core.model.conversations import ThreadEntry

# Their results only repeat what is kept elsewhere.
_LOOKUPS = ("skill_view", "skills_list", "session_search", "todo")


class HermesReader(DatabaseReader):
    engine = HERMES.name
    keys = ()
    split_prompt = staticmethod(harness_text.split_prompt)

    @classmethod
    def folders(cls, settings: Settings, env: Mapping[str, str]) -> list[Path]:
        return [TRANSCRIPTS.location(env)]

    @classmethod
    def conversations(cls, database: str) -> Iterable[tuple[str, int, int]]:
        return state_database.conversations(database)

    @classmethod
    def open_records(cls, path: str) -> AbstractContextManager[transcript_lines.TranscriptLines]:
        database, session = os.path.split(path)
        return nullcontext(transcript_lines.from_records(state_database.records(database, session)))

    def entries(self, record: Record) -> Iterator[ThreadEntry]:
        if "session" not in self.state:
            self._identify(record)
            return
        self.record_id = f"{self.stem} {record['id']}"
        self.time = record["timestamp"]
        self.command_folder = ""
        role = record["role"]
        text = require_string(record["content"])
        if role == "tool":
            yield from self._read_result(record["tool_call_id"], text)
        elif harness_text.is_summary(text):
            yield ThreadEntry("summary", text)
        elif role == "user" and not self.state["subagent"]:
            yield from self.split_prompt(text)
        elif role in ("user", "assistant") and text:  # a subagent's prompts were written by its parent
            yield ThreadEntry("assistant", text)
        for call in json.loads(record["tool_calls"] or "[]"):
            function = call["function"]
            arguments = json.loads(function["arguments"] or "{}")
            yield from self._read_call(require_string(function["name"]), call["id"], arguments)

    def _identify(self, header: Record) -> None:
        top_session = require_string(header["session"])
        own_session = require_string(header["id"])
        self.state |= {
            "known": True,
            "session": top_session,
            "subagent": "" if own_session == top_session else own_session,
            "continues": require_string(header["continues"]),
        }
        self.note_folder(header["cwd"])

    def _read_call(self, tool: str, call_id: object, arguments: Record) -> Iterator[ThreadEntry]:
        path = require_string(arguments.get("path") or "")
        if tool.startswith("lore_"):
            self.open_call(call_id, "own")
        elif tool == "terminal":
            command = require_string(arguments["command"])
            kind = transcript_reader.kind_of_command(command)
            number = self.open_call(call_id, kind)
            workdir = require_string(arguments.get("workdir") or "")
            self.command_folder = os.path.join(self.cwd, workdir).rstrip(os.sep)
            if kind != "own":
                yield ThreadEntry("command", command, call=number)
        elif tool == "read_file" and path:
            yield ThreadEntry("read", "", path, self.open_call(call_id, "read"))
        elif tool == "patch" and arguments.get("mode") == "patch":
            patch = require_string(arguments["patch"])
            yield from transcript_reader.patch_entries(patch, self.open_call(call_id, "edit"))
        elif tool in ("write_file", "patch") and path:
            added = require_string(arguments.get("new_string") or arguments.get("content") or "")
            removed = require_string(arguments.get("old_string") or "")
            yield ThreadEntry("edit", edit_text(added, removed), path, self.open_call(call_id, "edit"))
        else:
            number = self.open_call(call_id, "read" if tool in _LOOKUPS else "tool")
            yield ThreadEntry("tool", f"{tool} {transcript_reader.arguments_text(arguments)}", call=number)

    def _read_result(self, call_id: object, text: str) -> Iterator[ThreadEntry]:
        number, kind = self.close_call(call_id)
        fields = _leading_object(text)
        status = transcript_reader.exit_status(fields.get("exit_code"))
        failed = bool(status or fields.get("error"))
        if "output" in fields or failed:
            parts = [str(fields[name]) for name in ("output", "error") if fields.get(name)]
            text = "\n".join(parts)
        yield from transcript_reader.result_entries(kind, number, text, failed=failed, status=status)


def _leading_object(text: str) -> Record:
    """Return the JSON object with which a result begins, if it does. Hermes may add hints behind it."""
    if not text.startswith("{"):
        return {}
    try:
        return dict(json.JSONDecoder().raw_decode(text)[0])
    except ValueError:
        return {}
