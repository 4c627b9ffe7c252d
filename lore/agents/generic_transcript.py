"""lore's own form, for any other agent: <session>.jsonl (docs/search.md, "Other agents")."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from lore.agents import transcript_reader
from lore.agents.transcript_reader import Reader, Record, call_number, string, text_of
from lore.base.settings import Settings
from lore.core.model.conversations import ROLES, Entry

FOLDER = "transcripts"


class Generic(Reader):
    engine = "other"
    keys = ()

    @classmethod
    def folders(cls, settings: Settings, env: Mapping[str, str]) -> list[Path]:
        return [settings.folder("transcripts_dir") or settings.path.parent / FOLDER]

    def entries(self, record: Record) -> Iterator[Entry]:
        record = {name.lower(): value for name, value in record.items()}
        if "session" not in self.state:
            engine = string(record.get("agent") or self.engine).strip().lower()
            self.state |= {"session": self.stem, "engine": engine}
        self.time = record.get("time", record.get("timestamp"))
        self.moved_to(record.get("cwd"))
        if (role := string(record["role"]).strip().lower()) == "system":
            return
        text, file = text_of(record.get("text", record.get("content"))), string(record.get("file") or "")
        if role not in ROLES or not (text or file):
            raise ValueError("no such role, or no text")
        self.state["known"] = True
        if role != "command":
            yield Entry(role, text, file)
        elif (kind := transcript_reader.kind_of_command(text)) != "own":
            self.state["commands"] = self.state.get("commands", 0) + 1
            call, status = call_number(self.state["commands"]), transcript_reader.exit_status(record.get("exit"))
            yield Entry(role, text, call=call)
            yield from transcript_reader.result(
                kind, call, text_of(record.get("output")), failed=bool(status), status=status
            )
