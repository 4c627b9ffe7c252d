"""The base of the readers of Markdown histories that lie inside a project, where anyone may have committed them."""

import time
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from lore.agents import transcript_lines, transcript_reader
from lore.agents.transcript_reader import Record, TranscriptReader, call_number, require_string
from lore.base.clocks import is_ahead
from lore.base.parse_dates import milliseconds
from lore.base.settings import Settings
from lore.core.model.conversations import FROM_PROJECT_FILE, ROLES, ThreadEntry


class ProjectFileReader(TranscriptReader):
    """A reader whose conversations are marked as only to be searched. Their project is where the file lies."""

    keys = ()

    @classmethod
    def folders(cls, settings: Settings, env: Mapping[str, str]) -> list[Path]:
        return []

    @classmethod
    @abstractmethod
    def records(cls, path: str) -> Iterable[Record]:
        """Return a header with `session` and `time`, and then the messages.

        Each has `role` and `text`, and where they apply `time`, `file` and a command's `output`.
        """

    @classmethod
    def open_records(cls, path: str) -> AbstractContextManager[transcript_lines.TranscriptLines]:
        return nullcontext(transcript_lines.from_records(cls.records(path)))

    def entries(self, record: Record) -> Iterator[ThreadEntry]:
        self._note_time(record.get("time"))
        if "session" not in self.state:
            self.state |= {"known": True, "session": record["session"] + FROM_PROJECT_FILE, "cwd": self._project()}
            return
        # The folder is no part of an entry's key, so what several clones of a project hold is stored once.
        self.command_folder = self.state["cwd"]
        self.record_id = f"{self.state['session']} {self.offset}"
        if record["role"] not in ROLES:
            raise ValueError("no such role")
        text = require_string(record["text"])
        if record["role"] == "command":
            call = call_number(self.offset)
            yield from transcript_reader.command_entries(text, call, record.get("output", ""), failed=False)
        else:
            yield ThreadEntry(
                record["role"], transcript_reader.without_rules(text), require_string(record.get("file", ""))
            )

    def _note_time(self, written: object) -> None:
        """Take a record's time, unless it is in the future, where it would outlast any retention period."""
        at = milliseconds(written)
        if at and not is_ahead(at, int(time.time() * 1000)):
            self.time = at
        else:
            self.time = None

    def _project(self) -> str:
        return str(self.path.parents[len(self.path_in_project)])
