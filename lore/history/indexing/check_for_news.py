"""Which transcripts to compare with the index: all of them, or for a search only those that may be in use.

Appending to a file changes no folder, so only a look at every file is sure to find all news. But some clients show
which conversations they have open. While that stays the same, a quick check of their histories is enough: the open
conversations, the latest ones, and the folders in which a new one would appear. Once it changes, the quick check begins
with a sweep, which reads only the time of each conversation's main file, as far as the search could show it. Other
histories are checked in full.
"""

import os
import re
import sqlite3
import time
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from lore.agents import signs_of_use
from lore.agents.transcript_reader import UUID, TranscriptReader
from lore.base import sqlite
from lore.core.context import Context
from lore.history.db import bookmarks, watch_list
from lore.history.db.thread_sets import ThreadSet
from lore.history.db.watch_list import WatchList
from lore.history.indexing import find_transcripts
from lore.history.indexing.find_transcripts import Transcript
from lore.history.indexing.what_is_indexed import IndexPolicy

LONG_HISTORY = 500  # transcripts. With fewer, a full check is quick enough.
LATEST_WATCHED = 50  # transcripts, whose conversations are watched although no client shows them as open
TRUSTED_FOR = 60 * 60_000  # milliseconds after a full check, for which quick ones do
TRUSTED_WITH_OLD_CLIENT_FOR = 5 * 60_000  # if a client does not show what it has open
_MAX_WATCHED = 500  # conversations. Past these, a full check starts the list afresh.
_FEW_SEARCHED = 2000  # threads. A search in more sweeps all transcripts, which then holds for later searches too.
_SETTLING_NANOSECONDS = 2 * 10**9  # within which a folder may change again, and keep its time
_UNSETTLED = ""  # in the place of such a folder's stamp
_MISSING = "missing"
_ENDING = ".jsonl"

_Reader = type[TranscriptReader]
SearchedThreads = Callable[[sqlite3.Connection], ThreadSet | None]  # in which a search looks; None if it may be any


class Check(NamedTuple):
    """The transcripts that were looked at, and the watch list to store once the index has their news."""

    transcripts: dict[str, Transcript]  # by source; a quick check may leave out those that are as they were read
    watched: WatchList | None  # None if the history is short
    listings: dict[str, list[str]]  # of the shared folders that were listed
    based_on: WatchList | None = None  # the stored list that a quick check went by
    has_swept: bool = False

    @property
    def is_quick(self) -> bool:
        return self.based_on is not None


class _Survey:
    """What both kinds of check begin with: what the clients have open, and all transcripts of the other agents."""

    def __init__(self, ctx: Context, exclusions_key: str) -> None:
        readers = signs_of_use.readers_in_use(ctx.settings, ctx.env)
        self.roots = {reader: _roots(ctx, reader) for reader in readers if reader.open_conversations_folder}
        self.open_ids: list[str] = []
        self.trusted_for = TRUSTED_FOR
        conditions: list[object] = [bookmarks.READERS_VERSION, exclusions_key, *self.roots.values()]
        folder_times = []
        for reader, roots in self.roots.items():
            folder = os.path.join(os.path.dirname(roots[0]), reader.open_conversations_folder)
            try:
                # The folder's time also tells of a conversation that was opened and closed again.
                folder_times.append(os.stat(folder).st_mtime_ns)
                self.open_ids += sorted(reader.open_conversations(folder))
            except OSError:
                self.trusted_for = TRUSTED_WITH_OLD_CLIENT_FOR
        others = [reader for reader in readers if reader not in self.roots]
        self.other_transcripts = find_transcripts.on_disk(others, ctx.settings, ctx.env)
        other_sources = zlib.crc32(ascii(sorted(self.other_transcripts)).encode())
        self.conditions = ascii([*conditions, other_sources])
        self.clients = ascii([folder_times, self.open_ids])


def check_all(ctx: Context, exclusions_key: str) -> Check:
    """Look at every agent's every transcript, outside projects."""
    checked_at = ctx.clock()
    began = time.time_ns()
    survey = _Survey(ctx, exclusions_key)
    # The folders come first, so that whatever appears meanwhile counts as new next time.
    listings: dict[str, list[str]] = {}
    folders: dict[str, dict[str, str]] = {}
    for reader, roots in survey.roots.items():
        folders[reader.engine] = {}
        for folder, stamp, names in _shared_folders(reader, roots):
            folders[reader.engine][folder] = stamp
            listings[folder] = names
    found = find_transcripts.on_disk(survey.roots, ctx.settings, ctx.env)
    transcripts = find_transcripts.by_source(survey.other_transcripts.values(), found)
    if len(transcripts) - len(survey.other_transcripts) < LONG_HISTORY:
        return Check(transcripts, None, {})
    of_watched_agents = [transcript for transcript in transcripts.values() if transcript.reader in survey.roots]
    stems: dict[str, set[str]] = {engine: set() for engine in folders}
    for transcript in _likely_in_use(of_watched_agents, survey.open_ids):
        stems[transcript.reader.engine].add(_stem(transcript.path, listings))
    # The files' own times count too, since the clock of a network drive may be behind.
    last_change = max((max(found.modified, found.changed) for found in of_watched_agents), default=0)
    watched = WatchList(
        conditions=survey.conditions,
        clients=survey.clients,
        checked_at=checked_at,
        changed_since=min(began, last_change),
        folders=folders,
        stems={engine: sorted(stems[engine]) for engine in stems},
    )
    return Check(transcripts, watched, listings)


def check_quickly(
    ctx: Context, db: sqlite3.Connection, policy: IndexPolicy, searched: SearchedThreads, *, sweep: bool
) -> Check | None:
    """Look at the transcripts that may be in use. Return None if that is not enough now.

    It sweeps a folder that has changed; and what is `searched` if it is told to, or a client has opened or closed
    anything.
    """
    stored = watch_list.load(db)
    if stored is None:
        return None
    survey = _Survey(ctx, policy.exclusions_key)
    if survey.conditions != stored.conditions or not 0 <= ctx.clock() - stored.checked_at < survey.trusted_for:
        return None
    sweep = sweep or survey.clients != stored.clients
    watched = stored._replace(folders={}, stems={})
    few_paths = _paths_if_few(db, policy, searched, survey.open_ids) if sweep else []
    if few_paths is None:
        watched = watched._replace(clients=survey.clients)
    listings = {}
    found: list[Transcript] = []
    for reader in survey.roots:
        stamps = {folder: _folder_stamp(folder) for folder in stored.folders[reader.engine]}
        stems = set(stored.stems[reader.engine])
        changed = _changed_folders(stamps, stored.folders[reader.engine])
        for folder in changed:
            listings[folder] = _names_in(folder)
            new_stems = _new_stems(reader, folder, watch_list.listing(db, folder), set(listings[folder]))
            if new_stems is None:
                return None
            stems |= new_stems
        # In a folder that has changed, a file may also have been replaced, which leaves the names as they were.
        for folder in stamps if few_paths is None else changed:
            stems.update(_sweep_folder(reader, folder, stored.changed_since, survey.open_ids))
        stems.update(_sweep_paths(few_paths or [], stamps, stored.changed_since, survey.open_ids))
        if len(stems) > _MAX_WATCHED:
            return None
        watched.folders[reader.engine] = stamps
        watched.stems[reader.engine] = sorted(stems)
        for stem in stems:
            found += find_transcripts.at_path(reader, stem + _ENDING)
            found += find_transcripts.at_path(reader, stem)  # the folder of its subagents
    with_news = _with_news(db, found)
    if with_news is None:
        return None
    return Check(find_transcripts.by_source(with_news, survey.other_transcripts), watched, listings, stored, sweep)


def store_watch_list(db: sqlite3.Connection, check: Check) -> None:
    """Store a check's watch list, now that the index has its news. Call it with the index's lock held."""
    with sqlite.transaction(db):
        if check.watched is None:
            watch_list.clear(db)
        elif not check.is_quick or watch_list.load(db) == check.based_on:  # or else another process was faster
            watch_list.save(db, check.watched, check.listings)


def _roots(ctx: Context, reader: _Reader) -> list[str]:
    return [str(folder) for folder in reader.folders(ctx.settings, ctx.env)]


def _shared_folders(
    reader: _Reader, folders: Iterable[str], depth: int = find_transcripts.MAX_DEPTH
) -> Iterator[tuple[str, str, list[str]]]:
    """Yield these folders and those below that are no single conversation's, each with its stamp and its listing."""
    for folder in folders:
        stamp = _folder_stamp(folder)
        names = _names_in(folder)
        yield folder, stamp, names
        if depth:
            below = [os.path.join(folder, name) for name in names if _is_shared_folder(reader, folder, name)]
            yield from _shared_folders(reader, below, depth - 1)


def _is_shared_folder(reader: _Reader, parent: str, name: str) -> bool:
    if name.endswith(reader.endings) or re.fullmatch(UUID, name):
        return False
    path = os.path.join(parent, name)
    return os.path.isdir(path) and reader.source_name(path, name) is not None


def _folder_stamp(folder: str) -> str:
    """Return a value that changes whenever a name in the folder comes or goes."""
    try:
        stat = os.stat(folder)
    except OSError:
        return _MISSING
    if abs(time.time_ns() - stat.st_mtime_ns) < _SETTLING_NANOSECONDS:
        return _UNSETTLED
    return f"{stat.st_ino} {stat.st_mtime_ns} {stat.st_ctime_ns}"


def _changed_folders(stamps: dict[str, str], earlier_stamps: dict[str, str]) -> list[str]:
    return [folder for folder, stamp in stamps.items() if stamp == _UNSETTLED or stamp != earlier_stamps[folder]]


def _names_in(folder: str) -> list[str]:
    with suppress(OSError):  # a full check reports it
        return [name for name in os.listdir(folder) if not name.startswith(".")]
    return []


def _paths_if_few(
    db: sqlite3.Connection, policy: IndexPolicy, searched: SearchedThreads, open_ids: list[str]
) -> list[str] | None:
    """Return the paths of the transcripts whose news a search could show, or None if it has to sweep them all."""
    if policy.cutoff:  # the index no longer knows the project of a conversation that has expired
        return None
    threads = searched(db)
    if threads is None or threads.is_whole or len(threads) > _FEW_SEARCHED:
        return None
    return bookmarks.paths_of_conversations(db, threads.ids, open_ids)


def _sweep_paths(
    stored_paths: list[str], shared_folders: Collection[str], changed_since: int, open_ids: list[str]
) -> Iterator[str]:
    """Yield what `_sweep_folder` would for all these folders, but only among these transcripts."""
    if not stored_paths:
        return
    folder_by_stored_path = {find_transcripts.storable_path(folder): folder for folder in shared_folders}
    for stored_path in stored_paths:
        parent, _, name = stored_path.rpartition(os.sep)
        if parent not in folder_by_stored_path:
            continue
        path = folder_by_stored_path[parent] + os.sep + name
        with suppress(OSError):
            if _has_changed(os.stat(path), changed_since) or any(open_id in name for open_id in open_ids):
                yield path.removesuffix(_ENDING)


def _has_changed(stat: os.stat_result, since: int) -> bool:
    return stat.st_mtime_ns >= since or stat.st_ctime_ns >= since


def _sweep_folder(reader: _Reader, folder: str, changed_since: int, open_ids: list[str]) -> Iterator[str]:
    """Yield the stems of the transcripts in a shared folder that are open, or have changed since the full check.

    It enters no conversation's own folder: a subagent begins or goes on only when its parent writes too.
    """
    with suppress(OSError), os.scandir(folder) as listing:  # a full check reports it
        files = {child.name: child for child in listing if child.name.endswith(reader.endings)}
        for conversation_id in open_ids:
            yield from (files[name].path.removesuffix(_ENDING) for name in files if conversation_id in name)
        for name, file in files.items():
            try:
                stat = file.stat()
            except OSError:
                continue
            if _has_changed(stat, changed_since) and not name.startswith("."):
                yield file.path.removesuffix(_ENDING)


def _likely_in_use(transcripts: list[Transcript], open_ids: list[str]) -> list[Transcript]:
    """Return the transcripts that were written last, and those of the open conversations."""
    likely = sorted(transcripts, key=lambda transcript: transcript.modified)[-LATEST_WATCHED:]
    for conversation_id in open_ids:
        likely += [transcript for transcript in transcripts if conversation_id in transcript.path]
    return likely


def _stem(path: str, shared_folders: Iterable[str]) -> str:
    """Return the path, without an ending, of the file or folder in a shared folder that is or holds this transcript."""
    parent = os.path.dirname(path)
    if parent == path or parent in shared_folders or path in shared_folders:
        return path.removesuffix(_ENDING)
    return _stem(parent, shared_folders)


def _new_stems(reader: _Reader, folder: str, before: set[str], now: set[str]) -> set[str] | None:
    """Return the stems of what is new in a shared folder, or None if more has happened than conversations beginning."""
    new_names = now - before
    if not before <= now or any(_is_shared_folder(reader, folder, name) for name in new_names):
        return None
    return {os.path.join(folder, name).removesuffix(_ENDING) for name in new_names}


def _with_news(db: sqlite3.Connection, transcripts: list[Transcript]) -> list[Transcript] | None:
    """Return those of these that have changed, or None if one is a copy or has moved.

    Only a full check can tell which form of a transcript counts.
    """
    last_read = bookmarks.paths_and_stamps(db, [transcript.source for transcript in transcripts])
    changed = []
    for transcript in transcripts:
        path = find_transcripts.storable_path(transcript.path)
        path_then, stamp_then = last_read.get(transcript.source, (path, bookmarks.UNFINISHED))
        if path_then != path:
            return None
        if stamp_then != transcript.stamp:
            changed.append(transcript)
    return changed
