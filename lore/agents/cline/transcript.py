"""Finding Cline's conversations: sessions/ID/ID.messages.json, and the extension's older tasks/ID/ui_messages.json."""

import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from lore.agents import transcript_lines, transcript_reader
from lore.agents.cline.description import CLINE, TRANSCRIPTS, tasks_in_editors
from lore.agents.transcript_reader import Record, TranscriptReader, require_string
from lore.base.settings import Settings
from lore.core.model.conversations import ThreadEntry

_SESSION_ENDING = ".messages.json"
_TASK_FILE = "ui_messages.json"


class ClineReader(TranscriptReader):
    engine = CLINE.name
    endings = (".json",)
    keys = ()

    @classmethod
    def folders(cls, settings: Settings, env: Mapping[str, str]) -> list[Path]:
        data = TRANSCRIPTS.location(env)
        candidates = [data / "sessions", data / "tasks", *tasks_in_editors(env)]
        return [folder for folder in candidates if os.path.exists(folder)]

    @classmethod
    def source_name(cls, path: str, name: str) -> str | None:
        # A task that goes on as a session keeps its id. Its folder may also hold checkpoints of the whole project.
        parent = os.path.basename(os.path.dirname(path))
        if name in (_TASK_FILE, parent + _SESSION_ENDING):
            return f"{cls.engine} {parent}"
        if name.endswith(_SESSION_ENDING) or (parent in ("sessions", "tasks") and os.path.isdir(path)):
            return path
        return None

    @classmethod
    def preference(cls, path: str) -> int:
        return int(path.endswith(_SESSION_ENDING))

    @classmethod
    def open_records(cls, path: str) -> AbstractContextManager[transcript_lines.TranscriptLines]:
        from lore.agents.cline import sessions, tasks

        convert = sessions.records if path.endswith(_SESSION_ENDING) else tasks.records
        try:
            records = convert(Path(path), transcript_lines.loads(transcript_lines.read_whole(path)))
        except transcript_lines.TooManyValues as error:
            raise OSError(f"it has {error}") from error
        except transcript_reader.BAD_RECORD as error:
            raise OSError("it is not a whole conversation in JSON") from error
        return nullcontext(transcript_lines.from_records(records))

    def entries(self, record: Record) -> Iterator[ThreadEntry]:
        from lore.agents.cline import sessions, tasks

        self.time = record.get("ts")
        if "session" not in self.state:
            self.state |= {name: require_string(record[name]) for name in ("session", "subagent")}
            self.state |= {"known": True, "headless": bool(record["headless"])}
            self.note_folder(record["cwd"])
        elif self.path.name == _TASK_FILE:
            yield from tasks.entries(self, record)
        else:
            yield from sessions.entries(self, record)
