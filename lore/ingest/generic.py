"""lore's own form, for any other agent: <agent>/<session>.jsonl (docs/search.md, "Other agents")."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from lore.config import Settings
from lore.ingest import reader
from lore.ingest.reader import Reader, Record, call_number, string, text_of
from lore.model.sources import ROLES, Entry

FOLDER = "transcripts"


class Generic(Reader):
    engine = "other"
    keys = ()

    @classmethod
    def folders(cls, settings: Settings, env: Mapping[str, str]) -> list[Path]:
        return [settings.folder("transcripts_dir") or settings.path.parent / FOLDER]

    def entries(self, record: Record) -> Iterator[Entry]:
        record = {name.lower(): value for name, value in record.items()}
        role = string(record["role"]).strip().lower()
        if role == "system":
            return
        if role not in ROLES:
            raise ValueError("no such role")
        text, file = text_of(record.get("text", record.get("content"))), string(record.get("file") or "")
        if not (text or file):
            raise ValueError("no text")
        if "session" not in self.state:
            engine = string(record.get("agent") or self.engine).strip().lower()
            self.state |= {"known": True, "session": self.path.name.partition(".jsonl")[0], "engine": engine}
        self.time = record.get("time", record.get("timestamp"))
        self.moved_to(record.get("cwd"))
        if role != "command":
            yield Entry(role, text, file)
        elif (kind := reader.kind_of_command(text)) != "own":
            self.state["commands"] = self.state.get("commands", 0) + 1
            call, code = call_number(self.state["commands"]), record.get("exit")
            status = None if code is None else max(-(1 << 31), min(int(code), 1 << 32))
            yield Entry(role, text, call=call)
            yield from reader.result(kind, call, text_of(record.get("output")), failed=bool(status), status=status)
