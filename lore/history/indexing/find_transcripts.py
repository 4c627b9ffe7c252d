"""Finding the transcripts on disk. Every search does this, so it opens only those that hold several conversations."""

import os
from collections.abc import Iterable, Iterator, Mapping
from stat import S_ISDIR, S_ISREG
from typing import NamedTuple

from lore.agents import signs_of_use
from lore.agents.description import TranscriptSupport
from lore.agents.transcript_reader import DatabaseReader, TranscriptReader
from lore.base.settings import Settings

IN_PROJECT = "in project: "  # begins the source of a transcript that lies inside a project
MAX_DEPTH = 8
_ROW_SIZE = 1 << 16  # a guess at a conversation in a database, for showing progress


class Transcript(NamedTuple):
    """A conversation as an agent keeps it: a file, or rows in a database."""

    reader: type[TranscriptReader]
    source: str  # the same for every form of one transcript
    path: str
    inode: int = 0
    size: int = 0
    modified: int = 0  # in nanoseconds
    changed: int = 0  # the file's ctime, or whatever shows a change in a database
    problem: str = ""

    @property
    def stamp(self) -> str:
        """A value that changes whenever the transcript does."""
        return f"{self.inode} {self.size} {self.modified} {self.changed}"

    @property
    def is_in_project(self) -> bool:
        return self.source.startswith(IN_PROJECT)

    def grew_from(self, stamp: str) -> bool:
        """Return whether this is the file that had that stamp, only longer."""
        inode, size, *_ = [*stamp.split(), "", ""]
        return inode == str(self.inode) and self.size > int(size)


def on_disk(
    readers: Iterable[type[TranscriptReader]], settings: Settings, env: Mapping[str, str]
) -> dict[str, Transcript]:
    """Return by source all transcripts that these readers have, outside projects."""
    found: list[Transcript] = []
    for reader in readers:
        for folder in reader.folders(settings, env):
            found += _in_folder(reader, str(folder))
    return by_source(found, {})


def by_source(transcripts: Iterable[Transcript], others: dict[str, Transcript]) -> dict[str, Transcript]:
    """Return these and the others by source. Of one that is there in several forms, the likeliest to be whole."""
    best = dict(others)
    for transcript in transcripts:
        source = transcript.source
        if source not in best or _preference(transcript) > _preference(best[source]):
            best[source] = transcript
    return best


def at_path(reader: type[TranscriptReader], path: str) -> Iterable[Transcript]:
    """Return the transcript at a path, or those in the folder there, as `on_disk` would."""
    try:
        stat = os.stat(path)
    except OSError:  # `on_disk` reports it
        return []
    source = reader.source_name(path, os.path.basename(path))
    if source is None:
        return []
    if S_ISDIR(stat.st_mode):
        return _walk(reader, path)
    return [_file(reader, storable_path(source), path, stat)]


def in_projects(folders: Iterable[str]) -> dict[str, Transcript]:
    """Return by source the transcripts that agents keep in these folders, each at its one place.

    No link is followed, since a repository could point it at any file on this machine.
    """
    found = {}
    for folder in dict.fromkeys(folders):
        for agent in signs_of_use.in_project(folder):
            for transcript in _in_project(agent.transcripts, folder):
                source = IN_PROJECT + transcript.source
                found[source] = transcript._replace(source=source)
    return found


def _in_project(support: TranscriptSupport | None, folder: str) -> Iterator[Transcript]:
    if not support or not support.path_in_project:
        return
    path = folder
    for name in support.path_in_project:
        path = os.path.join(path, name)
        if not os.path.exists(path) or os.path.islink(path):
            return
    reader = support.load_reader()
    if issubclass(reader, DatabaseReader):
        yield from _in_database(reader, path)
    else:
        yield from _walk(reader, path, depth=0)


def _preference(transcript: Transcript) -> tuple[bool, int, int]:
    is_usable = bool(transcript.size) and not transcript.problem
    return is_usable, transcript.reader.preference(transcript.path), transcript.size


def _in_folder(reader: type[TranscriptReader], folder: str) -> Iterator[Transcript]:
    if issubclass(reader, DatabaseReader):
        return _in_database(reader, folder)
    return _walk(reader, folder)


def _in_database(reader: type[DatabaseReader], database: str) -> Iterator[Transcript]:
    try:
        for name, modified, version in reader.conversations(database):
            path = os.path.join(database, name)
            yield Transcript(
                reader,
                storable_path(reader.source_name(path, name) or path),
                path,
                size=_ROW_SIZE,
                modified=modified * 1_000_000,
                changed=version,
            )
    except FileNotFoundError:
        return
    except OSError as error:
        yield Transcript(reader, storable_path(database), database, problem=describe_read_error(error))


def _walk(reader: type[TranscriptReader], folder: str, depth: int = MAX_DEPTH) -> Iterator[Transcript]:
    try:
        with os.scandir(folder) as listing:
            children = [child for child in listing if not child.name.startswith(".")]
    except FileNotFoundError:
        return
    except OSError as error:
        yield Transcript(reader, storable_path(folder), folder, problem=describe_read_error(error))
        return
    for child in children:
        source = reader.source_name(child.path, child.name)
        if source is None:
            continue
        try:
            if not child.is_dir():
                yield _file(reader, storable_path(source), child.path, child.stat())
            elif depth:
                yield from _walk(reader, child.path, depth - 1)
        except OSError as error:
            yield Transcript(reader, storable_path(source), child.path, problem=describe_read_error(error))


def _file(reader: type[TranscriptReader], source: str, path: str, stat: os.stat_result) -> Transcript:
    problem = ""
    if not path.endswith(reader.endings) or not S_ISREG(stat.st_mode):
        problem = f"It is not a {' or '.join(reader.endings)} file."
    inode = 0 if os.name == "nt" else stat.st_ino  # there, a folder's listing has none
    return Transcript(reader, source, path, inode, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, problem)


def describe_read_error(error: Exception) -> str:
    reason = getattr(error, "strerror", None) or error
    return f"It cannot be read: {reason}."


def storable_path(path: str) -> str:
    """Return a path with escapes for whatever in it is not valid Unicode, which SQLite would refuse."""
    if path.isascii():
        return path
    return path.encode(errors="backslashreplace").decode()
