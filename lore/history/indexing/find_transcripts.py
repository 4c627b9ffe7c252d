"""Finding the transcripts on disk. Every search does this, so it opens none of them, and only lists a database's."""

import os
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from lore.agents.claude.transcript import Claude
from lore.agents.codex.transcript import Codex
from lore.agents.gemini.transcript import Gemini
from lore.agents.generic_transcript import Generic
from lore.agents.opencode.transcript import OpenCode
from lore.agents.transcript_reader import DatabaseReader, Reader
from lore.base.settings import Settings

READERS: tuple[type[Reader], ...] = (Claude, Codex, Gemini, OpenCode, Generic)
_MAX_DEPTH = 8
_ROW_SIZE = 1 << 16  # a guess at a conversation in a database, for showing progress


class Transcript(NamedTuple):
    reader: type[Reader]
    source: str
    path: str
    inode: int = 0
    size: int = 0
    modified: int = 0  # in nanoseconds
    changed: int = 0
    problem: str = ""

    @property
    def stamp(self) -> str:
        return f"{self.inode} {self.size} {self.modified} {self.changed}"

    def grew_from(self, stamp: str) -> bool:
        inode, size, *_ = [*stamp.split(), "", ""]
        return inode == str(self.inode) and self.size > int(size)


def transcripts(settings: Settings, env: Mapping[str, str]) -> dict[str, Transcript]:
    """By source. Of one that is there in several forms, the likeliest to be whole."""
    found: dict[str, Transcript] = {}
    for reader in READERS:
        for folder in reader.folders(settings, env):
            for each in (
                _rows(reader, str(folder)) if issubclass(reader, DatabaseReader) else _walk(reader, str(folder))
            ):
                if each.source not in found or _preference(each) > _preference(found[each.source]):
                    found[each.source] = each
    return found


def reader_of(engine: str) -> type[Reader]:
    return next((reader for reader in READERS if reader.engine == engine), Generic)


def _preference(each: Transcript) -> tuple[bool, bool, int]:
    return bool(each.size) and not each.problem, each.path.endswith(".jsonl"), each.size


def _rows(reader: type[DatabaseReader], database: str) -> Iterator[Transcript]:
    try:
        for name, modified, mark in reader.conversations(database):
            path = os.path.join(database, name)
            yield Transcript(reader, storable(path), path, size=_ROW_SIZE, modified=modified * 1_000_000, changed=mark)
    except FileNotFoundError:
        return
    except OSError as error:
        yield Transcript(reader, storable(database), database, problem=unreadable(error))


def _walk(reader: type[Reader], folder: str, depth: int = _MAX_DEPTH) -> Iterator[Transcript]:
    try:
        with os.scandir(folder) as listing:
            children = [child for child in listing if not child.name.startswith(".")]
    except FileNotFoundError:
        return
    except OSError as error:
        yield Transcript(reader, storable(folder), folder, problem=unreadable(error))
        return
    for child in children:
        if (source := reader.source(child.path, child.name)) is None:
            continue
        try:
            if not child.is_dir():
                yield _file(reader, storable(source), child)
            elif depth:
                yield from _walk(reader, child.path, depth - 1)
        except OSError as error:
            yield Transcript(reader, storable(source), child.path, problem=unreadable(error))


def _file(reader: type[Reader], source: str, child: os.DirEntry[str]) -> Transcript:
    facts = child.stat()
    is_transcript = child.name.endswith(reader.endings) and child.is_file()
    problem = "" if is_transcript else f"It is not a {' or '.join(reader.endings)} file."
    return Transcript(
        reader, source, child.path, facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns, problem
    )


def unreadable(error: Exception) -> str:
    return f"It cannot be read: {getattr(error, 'strerror', None) or error}."


def storable(path: str) -> str:
    return path if path.isascii() else path.encode(errors="backslashreplace").decode()
