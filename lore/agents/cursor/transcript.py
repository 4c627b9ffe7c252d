"""Finding Cursor's conversations: rows of the editor's state.vscdb, and ~/.cursor/projects/*/agent-transcripts.

The editor may write one conversation to both. The database is preferred, since it has the times and the results.
"""

import os
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from lore.agents import transcript_lines
from lore.agents.cursor.description import CURSOR, TRANSCRIPTS, editor_databases
from lore.agents.read_only_database import open_read_only
from lore.agents.transcript_reader import DatabaseReader, Record, TranscriptReader
from lore.base.settings import Settings
from lore.core.model.conversations import ThreadEntry

TRANSCRIPTS_FOLDER = "agent-transcripts"
# The database can have gigabytes, so this reads no value. A row gets a new rowid whenever it is written.
_CONVERSATIONS = """
    SELECT substr(key, 14), rowid, {length}(value) FROM cursorDiskKV
    WHERE key > 'composerData:' AND key < 'composerData;'
"""


class CursorFileReader(TranscriptReader):
    engine = CURSOR.name
    endings = (".jsonl",)
    keys = ()

    @classmethod
    def folders(cls, settings: Settings, env: Mapping[str, str]) -> list[Path]:
        return [TRANSCRIPTS.location(env)]

    @classmethod
    def source_name(cls, path: str, name: str) -> str | None:
        # Beside the transcripts, a project's folder has terminals, saved output and descriptions of tools.
        folders = path.split(os.sep)
        is_among_transcripts = TRANSCRIPTS_FOLDER in folders[-4:]
        if is_among_transcripts and name.endswith(cls.endings):
            return f"{cls.engine} {name.removesuffix('.jsonl')}"
        if (is_among_transcripts or folders[-3:-1] == [".cursor", "projects"]) and os.path.isdir(path):
            return path
        return None

    def entries(self, record: Record) -> Iterator[ThreadEntry]:
        from lore.agents.cursor import agent_transcripts

        return agent_transcripts.entries(self, record)


class CursorDatabaseReader(DatabaseReader):
    engine = CURSOR.name
    keys = ()

    @classmethod
    def folders(cls, settings: Settings, env: Mapping[str, str]) -> list[Path]:
        return [database for database in editor_databases(env) if os.path.exists(database)]

    @classmethod
    def source_name(cls, path: str, name: str) -> str | None:
        return f"{cls.engine} {name}"

    @classmethod
    def preference(cls, path: str) -> int:
        return 2

    @classmethod
    def conversations(cls, database: str) -> Iterator[tuple[str, int, int]]:
        length = "octet_length" if sqlite3.sqlite_version_info >= (3, 43) else "length"
        with open_read_only(database) as db:
            if not db.execute("SELECT 1 FROM sqlite_master WHERE name = 'cursorDiskKV'").fetchone():
                raise OSError("it has tables of a form that lore does not know")
            rows = db.execute(_CONVERSATIONS.format(length=length)).fetchall()
        for name, rowid, size in rows:
            if size:  # a deleted conversation leaves its key
                yield name, 0, (rowid << 32) + size

    @classmethod
    def open_records(cls, path: str) -> AbstractContextManager[transcript_lines.TranscriptLines]:
        from lore.agents.cursor import state_database

        return nullcontext(transcript_lines.from_records(state_database.records(*os.path.split(path))))

    def entries(self, record: Record) -> Iterator[ThreadEntry]:
        from lore.agents.cursor import state_database

        return state_database.entries(self, record)
