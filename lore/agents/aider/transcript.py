"""Finding aider's conversations, which follow one another in a project's .aider.chat.history.md."""

import os
import re
import zlib
from collections.abc import Iterator
from functools import lru_cache

from lore.agents import transcript_lines
from lore.agents.aider.description import AIDER, TRANSCRIPTS
from lore.agents.project_file_reader import ProjectFileReader
from lore.agents.transcript_reader import DatabaseReader, Record
from lore.base import files

_START = "\n# aider chat started at "
_TIME = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d"


class AiderReader(ProjectFileReader, DatabaseReader):
    engine = AIDER.name
    path_in_project = TRANSCRIPTS.path_in_project

    @classmethod
    def conversations(cls, database: str) -> Iterator[tuple[str, int, int]]:
        for name, chat in _chats(database, str(files.change_stamp(database))).items():
            yield name, 0, zlib.crc32(chat.encode())

    @classmethod
    def records(cls, path: str) -> list[Record]:
        from lore.agents.aider import chat_markdown

        history, name = os.path.split(path)
        chat = _chats(history, str(files.change_stamp(history))).get(name)
        if chat is None:
            return []
        return chat_markdown.records(chat)


@lru_cache(maxsize=2)
def _chats(history: str, stamp: str) -> dict[str, str]:
    """Return each chat's text, which begins with its time, by a name. `stamp` keeps the cache from going stale."""
    if not os.path.isfile(history):
        raise OSError("it is not a file")
    before_first, *chats = f"\n{transcript_lines.read_whole(history)}".split(_START)
    if before_first.strip() and not chats:
        raise OSError("it has no line that begins a chat of aider's")
    by_name: dict[str, str] = {}
    for chat in chats:
        began = re.match(_TIME, chat)
        name = re.sub(r"\D", "", began[0]) if began else "undated"
        if name in by_name:
            name += f"-{len(by_name)}"
        by_name[name] = chat.rstrip("\n")
    return by_name
