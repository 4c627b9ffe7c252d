"""Reading any other agent's transcripts in lore's own form: <session>.jsonl (docs/search-reference.md)."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from lore.agents import transcript_reader
from lore.agents.transcript_reader import Record, TranscriptReader, call_number, require_string, result_entries, text_of
from lore.base.settings import Settings
from lore.core.model.conversations import ROLES, ThreadEntry

FOLDER = "transcripts"
SETTING = "transcripts_dir"


class GenericReader(TranscriptReader):
    engine = "other"
    keys = ()

    @classmethod
    def folders(cls, settings: Settings, env: Mapping[str, str]) -> list[Path]:
        return [settings.folder(SETTING) or settings.path.parent / FOLDER]

    def entries(self, record: Record) -> Iterator[ThreadEntry]:
        record = {name.lower(): value for name, value in record.items()}
        if "session" not in self.state:
            engine = require_string(record.get("agent") or self.engine).strip().lower()
            self.state |= {"session": self.stem, "engine": engine}
        self.time = record.get("time", record.get("timestamp"))
        self.note_folder(record.get("cwd"))
        role = require_string(record["role"]).strip().lower()
        if role == "system":
            return
        text = text_of(record.get("text", record.get("content")))
        file = require_string(record.get("file") or "")
        if role not in ROLES or not (text or file):
            raise ValueError("no such role, or no text")
        self.state["known"] = True
        if role == "command":
            yield from self._command_entries(text, record)
        else:
            yield ThreadEntry(role, text, file)

    def _command_entries(self, command: str, record: Record) -> Iterator[ThreadEntry]:
        kind = transcript_reader.kind_of_command(command)
        if kind == "own":
            return
        self.state["commands"] = self.state.get("commands", 0) + 1
        call = call_number(self.state["commands"])
        status = transcript_reader.exit_status(record.get("exit"))
        yield ThreadEntry("command", command, call=call)
        yield from result_entries(kind, call, text_of(record.get("output")), failed=bool(status), status=status)
