"""Reading OpenClaw's conversations, which are rows of ~/.openclaw/agents/<agent>/agent/openclaw-agent.sqlite.

Their records have pi's form. Other people write to OpenClaw too, so only the turns that the owner began are read.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from lore.agents import transcript_lines
from lore.agents.openclaw import database
from lore.agents.openclaw.description import OPENCLAW, TRANSCRIPTS
from lore.agents.pi.transcript import PiReader
from lore.agents.transcript_reader import DatabaseReader, Record, patch_entries, require_string
from lore.base.settings import Settings
from lore.core.model.conversations import ThreadEntry


class OpenClawReader(PiReader, DatabaseReader):
    engine = OPENCLAW.name
    keys = ()
    shell_tools = ("exec",)
    lore_tools = ("lore_",)

    @classmethod
    def folders(cls, settings: Settings, env: Mapping[str, str]) -> list[Path]:
        """Return the database of the main agent, and those of any others."""
        existing = sorted(TRANSCRIPTS.folder.absolute(env).glob("*/agent/openclaw-agent.sqlite"))
        return list(dict.fromkeys([TRANSCRIPTS.location(env), *existing]))

    @classmethod
    def conversations(cls, path: str) -> Iterable[tuple[str, int, int]]:
        return database.conversations(path)

    @classmethod
    def open_records(cls, path: str) -> AbstractContextManager[transcript_lines.TranscriptLines]:
        return nullcontext(transcript_lines.from_records(database.records(*os.path.split(path))))

    def entries(self, record: Record) -> Iterator[ThreadEntry]:
        if record["type"] == "message" and record["message"]["role"] == "user":
            self.state["owners_turn"] = _is_from_owner(record["message"])
        is_summary = "summary" in record  # it may tell what others said
        if "session" not in self.state or (self.state.get("owners_turn") and not is_summary):
            yield from super().entries(record)

    def read_call(self, tool: str, call_id: object, arguments: Record) -> Iterator[ThreadEntry]:
        # The model reaches most tools through this one, by an id that ends in the tool's name.
        if tool == "tool_call":
            tool = str(arguments.get("id")).rpartition(":")[2]
            arguments = arguments.get("args") or {}
        if tool == "apply_patch":
            yield from patch_entries(require_string(arguments["input"]), self.open_call(call_id, "edit"))
        else:
            yield from super().read_call(tool, call_id, arguments)


def _is_from_owner(message: Record) -> bool:
    """Return whether OpenClaw says that its owner sent a message, and not another person, an agent or a timer."""
    provenance = message.get("provenance") or {"kind": "external_user"}
    metadata = message.get("__openclaw") or {}
    return metadata.get("senderIsOwner") is True and provenance["kind"] == "external_user"
