"""lore's own form, for any other agent: <session>.jsonl (docs/search.md, "Other agents")."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from lore.agents import transcript_reader
from lore.agents.transcript_reader import Record, TranscriptReader, call_number, require_string, text_of
from lore.base.settings import Settings
from lore.core.model.conversations import ROLES, ThreadEntry

FOLDER = "transcripts"


class GenericReader(TranscriptReader):
    engine = "other"
    keys = ()

    @classmethod
    def folders(cls, settings: Settings, env: Mapping[str, str]) -> list[Path]:
        return [settings.folder("transcripts_dir") or settings.path.parent / FOLDER]

    def entries(self, record: Record) -> Iterator[ThreadEntry]:
        record = {name.lower(): value for name, value in record.items()}
        if "session" not in self.state:
            engine = require_string(record.get("agent") or self.engine).strip().lower()
            self.state |= {"session": self.stem, "engine": engine}
        self.time = record.get("time", record.get("timestamp"))
        self.note_folder(record.get("cwd"))
        if (role := require_string(record["role"]).strip().lower()) == "system":
            return
        text, file = text_of(record.get("text", record.get("content"))), require_string(record.get("file") or "")
        if role not in ROLES or not (text or file):
            raise ValueError("no such role, or no text")
        self.state["known"] = True
        if role != "command":
            yield ThreadEntry(role, text, file)
        elif (kind := transcript_reader.kind_of_command(text)) != "own":
            self.state["commands"] = self.state.get("commands", 0) + 1
            call, status = call_number(self.state["commands"]), transcript_reader.exit_status(record.get("exit"))
            yield ThreadEntry(role, text, call=call)
            yield from transcript_reader.result_entries(
                kind, call, text_of(record.get("output")), failed=bool(status), status=status
            )
