"""Bringing the index up to date. Entries and the bookmark behind them commit together, so a kill loses nothing."""

import json
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lore.agents import transcript_lines
from lore.agents.transcript_lines import Lines
from lore.base import project_id
from lore.base.text import clean
from lore.core.model.conversations import Entry, Progress, Thread
from lore.history.db import bookmarks, entries, indexed_projects, threads
from lore.history.db.bookmarks import Bookmark
from lore.history.indexing import find_transcripts, reread
from lore.history.indexing.abridge import Cleaner
from lore.history.indexing.batch import FULL, Batch
from lore.history.indexing.find_transcripts import Transcript
from lore.history.indexing.forgotten import Forgotten
from lore.history.indexing.parse import Intake, Stride
from lore.history.indexing.what_is_indexed import Policy

if TYPE_CHECKING:
    from lore.history.indexing.reader_process import Ahead

_BULK = 1 << 20  # bytes, from which the faster decoder repays its import
_AHEAD = 16 << 20  # and from which a second process repays its start
_UNKNOWN = "It holds no record of a form that lore knows."
_MAX_NAME = 200


class Indexer:
    def __init__(
        self, batch: Batch, policy: Policy, forgotten: Forgotten, locate: Callable[[Path], project_id.Checkout]
    ) -> None:
        self._batch = batch
        self._db = batch.db
        self._policy = policy
        self._forgotten = forgotten
        self._cleaner = Cleaner(forgotten.without_secrets)
        self._locate = locate
        self._checkouts: dict[str, project_id.Checkout] = {}
        self._bulk = False
        self._ahead: Ahead | None = None
        self.files = 0
        self.skipped = 0

    def run(self, changed: list[Transcript], deadline: float, progress: Progress) -> bool:
        """False if time ran out first."""
        marks = self._bookmarks(changed)
        sizes = {each.source: abs(each.size - marks[each.source].offset) for each in changed}
        done, total = 0, sum(sizes.values())
        self._bulk = total > _BULK
        changed = sorted(changed, key=lambda each: _turn(each, marks[each.source]))
        with self._reading_ahead([each for each in changed if not marks[each.source].path], deadline) as self._ahead:
            for transcript in changed:

                def goes_on(read: int, done: int = done, size: int = sizes[transcript.source]) -> bool:
                    progress(done + min(read, size), total)
                    return time.monotonic() < deadline

                if not goes_on(0) or not self._update(transcript, marks[transcript.source], goes_on):
                    return False
                done += sizes[transcript.source]
        return True

    def reread(self, on_disk: Mapping[str, Transcript], deadline: float, progress: Progress, largest: float) -> bool:
        """Bring the outdated threads up to date, each at once. False if time ran out, or a file is over `largest`."""
        due = bookmarks.due_for_rereading(self._db)
        sizes = {source: on_disk[source].size if source in on_disk else 0 for source in due}
        done, total = 0, sum(sizes.values())
        self._bulk = self._bulk or min(total, largest) > _BULK
        for source in due:
            if time.monotonic() >= deadline or sizes[source] > largest:
                return False
            progress(done, total)
            self._reread(on_disk.get(source), bookmarks.get(self._db, source))
            done += sizes[source]
        return True

    def _reread(self, transcript: Transcript | None, mark: Bookmark) -> None:
        thread = threads.get(self._db, mark.thread)
        checked = json.loads(mark.state) | {bookmarks.CHECKED_BY: bookmarks.READERS_VERSION}
        read = mark._replace(state=json.dumps(checked))
        if thread is None:  # it was forgotten, or has expired
            bookmarks.save(self._db, read)
            return
        stored = list(entries.of_thread(self._db, thread.id))
        revised = reread.reattributed(stored, find_transcripts.reader_of(thread.engine).split_prompt, self._cleaner)
        strides: list[Stride] = []
        if transcript and not transcript.problem and not self._policy.excludes(thread):
            with suppress(OSError):  # it is read once it changes
                strides, is_whole = self._read_whole(transcript, mark)
        if transcript and any(stride.found for stride in strides):
            found = self._own(thread, [entry for stride in strides for entry in stride.found])
            revised = reread.merged(stored if is_whole else revised, found, is_whole=is_whole)
            read = _advanced(
                Bookmark(mark.source, find_transcripts.storable(transcript.path)), transcript, strides[-1], thread
            )
        if revised != stored:
            thread = self._batch.replace(thread, stored, revised)
        self._batch.rewind(thread, [period for stride in strides for period in stride.rewinds])
        bookmarks.save(self._db, read._replace(thread=thread.id))
        if self._batch.size >= FULL:
            self._batch.commit()

    def _read_whole(self, transcript: Transcript, mark: Bookmark) -> tuple[list[Stride], bool]:
        """Return all of a transcript's strides, and whether they cover all that was read of it before."""
        with transcript.reader.records(transcript.path) as source:
            is_unchanged = source.resume(mark.offset, mark.checksum, None)
        with transcript.reader.records(transcript.path) as source:
            strides = list(self._strides(transcript, source, "{}"))
        self.files += 1
        last = strides[-1]
        has_gaps = bookmarks.LEFT_OUT in json.loads(last.state) or last.skipped > mark.skipped
        return strides, is_unchanged and not has_gaps

    def _own(self, thread: Thread, found: list[Entry]) -> list[Entry]:
        """Return those entries of a transcript that are not another thread's, forgotten, or expired."""
        holders = entries.holders(self._db, [entry.key for entry in found])
        own = {
            entry.key: entry
            for entry in found
            if entry.at >= thread.first_at and holders.get(entry.key, thread.id) == thread.id
        }
        return self._storable(thread, list(own.values()))

    def _reading_ahead(self, new: list[Transcript], deadline: float) -> "AbstractContextManager[Ahead | None]":
        new = [each for each in new if not each.problem]
        if sum(each.size for each in new) < _AHEAD or deadline - time.monotonic() < 1 or os.cpu_count() == 1:
            return nullcontext()
        from lore.history.indexing import reader_process

        return reader_process.started(new, self._cleaner, self._policy)

    def _bookmarks(self, changed: list[Transcript]) -> dict[str, Bookmark]:
        """A file that was moved takes its bookmark along."""
        marks = {each.source: bookmarks.get(self._db, each.source) for each in changed}
        new = [each for each in changed if not marks[each.source].path and not each.problem]
        gone = {os.path.basename(mark.path): mark for mark in bookmarks.gone(self._db)} if new else {}
        for each in new:
            if mark := gone.pop(os.path.basename(each.path), None):
                with suppress(OSError), each.reader.records(each.path) as source:
                    if source.resume(mark.offset, mark.checksum, None):
                        marks[each.source] = bookmarks.rename(self._db, mark, each.source)
        return marks

    def _update(self, transcript: Transcript, mark: Bookmark, goes_on: Callable[[int], bool]) -> bool:
        if transcript.problem:
            self._leave(transcript, transcript.stamp, transcript.problem)
            return True
        self.files += 1
        afresh = Bookmark(mark.source, find_transcripts.storable(transcript.path))
        if self._ahead and self._ahead.has(transcript):
            with suppress(EOFError):  # it could not be read there; reading it here tells why
                return self._read(transcript, self._ahead.strides(), afresh, goes_on)
            mark = bookmarks.get(self._db, mark.source)
        try:
            with transcript.reader.records(transcript.path) as source:
                if source.resume(mark.offset, mark.checksum, mark.edges if transcript.grew_from(mark.stamp) else None):
                    strides = self._strides(transcript, source, mark.state)
                    return self._read(transcript, strides, mark._replace(path=afresh.path), goes_on)
            if mark.is_outdated and threads.get(self._db, mark.thread):
                # It may have been shortened, so `reread` adds to what is stored instead of replacing it.
                state = json.dumps(_unchecked(mark.state))
                bookmarks.save(self._db, mark._replace(path=afresh.path, stamp=transcript.stamp, state=state))
                return True
            with transcript.reader.records(transcript.path) as source:
                return self._read(
                    transcript, self._strides(transcript, source, afresh.state), afresh, goes_on, mark.thread
                )
        except OSError as error:
            # Bad contents stay bad, but what the system refused may work next time.
            stamp = bookmarks.UNFINISHED if error.errno else transcript.stamp
            self._leave(transcript, stamp, find_transcripts.unreadable(error))
            return True

    def _strides(self, transcript: Transcript, source: Lines, state: str) -> Iterator[Stride]:
        decode = transcript_lines.bulk_decoder(transcript.reader.keys) if self._bulk else transcript_lines.decode
        return Intake(transcript, state, decode, self._cleaner, self._policy).strides(source)

    def _read(
        self,
        transcript: Transcript,
        strides: Iterator[Stride],
        start: Bookmark,
        goes_on: Callable[[int], bool],
        replaces: int = 0,
    ) -> bool:
        thread, former = threads.get(self._db, start.thread), threads.get(self._db, replaces)
        # Reading a conversation again does not make it sync.
        syncs = self._policy.syncs and (not former or threads.syncs(self._db, former.id))
        skipped_before = self.skipped
        for stride in () if thread and self._policy.excludes(thread) else strides:
            state = json.loads(stride.state)
            thread = thread or self._describe(transcript, state, former)
            if thread and self._policy.excludes(thread):
                if self._policy.excludes_project(thread.project):
                    indexed_projects.note_left_out(self._db, thread.project, thread.folder)
                break
            if thread and stride.found:
                threads.delete(self._db, [replaces] if replaces else [])
                thread, replaces = self._store(thread, stride.found, state["began"], syncs=syncs), 0
            if thread:
                self._batch.rewind(thread, stride.rewinds)
            mark = _advanced(start, transcript, stride, thread)
            if replaces:
                # Until the new file has something to take its place, the old text stays.
                mark = mark._replace(thread=replaces, checksum=bookmarks.NO_MATCH, edges=bookmarks.NO_MATCH)
            bookmarks.save(self._db, mark)
            self.skipped = skipped_before + stride.skipped
            if self._batch.size >= FULL:
                self._batch.commit()
            if stride.ended or not goes_on(stride.offset - start.offset):
                return stride.ended
        self._leave(transcript, transcript.stamp, bookmarks.EXCLUDED)
        return True

    def _leave(self, transcript: Transcript, stamp: str, problem: str) -> None:
        mark = bookmarks.get(self._db, transcript.source)
        bookmarks.save(
            self._db, mark._replace(path=find_transcripts.storable(transcript.path), stamp=stamp, problem=problem)
        )

    def _store(self, thread: Thread, found: list[Entry], began: int, *, syncs: bool) -> Thread:
        if self._forgotten.covers(thread._replace(first_at=began)):
            keys = {each.key for each in found}
            entries.ban(self._db, keys - entries.holders(self._db, keys).keys())
            return thread
        return self._batch.add(thread, self._storable(thread, found), syncs=syncs)

    def _storable(self, thread: Thread, found: list[Entry]) -> list[Entry]:
        shortened = self._with_short_paths(thread, found)
        return [entry for entry in shortened if not self._forgotten.is_unblanked(thread, entry)]

    def _with_short_paths(self, thread: Thread, found: list[Entry]) -> list[Entry]:
        if not any(each.file for each in found):
            return found
        top = f"{self._checkout(thread.cwd).top}{os.sep}" if thread.cwd else ""
        return [each._replace(file=_relative(each.file, thread.cwd, top)) if each.file else each for each in found]

    def _describe(self, transcript: Transcript, state: Mapping[str, Any], former: Thread | None) -> Thread | None:
        if "began" not in state:
            return None
        cwd, project, folder = _absolute(state.get("cwd", "")), "unknown", ""
        if cwd:
            checkout = self._checkout(cwd)
            project, folder = checkout.project, _absolute(str(checkout.folder))
        if not os.path.isdir(cwd):  # a worktree that has since been removed
            project = state.get("project") or project
        names = (state.get(each, "") for each in ("session", "subagent", "continues"))
        session, subagent, continues = (clean(each)[:_MAX_NAME] for each in names)
        engine = clean(state.get("engine", transcript.reader.engine))[:_MAX_NAME]
        return Thread(engine, session, subagent, project, folder, cwd, "", former.origin if former else "", continues)

    def _checkout(self, cwd: str) -> project_id.Checkout:
        if cwd not in self._checkouts:
            self._checkouts[cwd] = self._locate(Path(cwd))
        return self._checkouts[cwd]


def _advanced(start: Bookmark, transcript: Transcript, stride: Stride, thread: Thread | None) -> Bookmark:
    """Return the bookmark that stands after a stride."""
    state = _unchecked(stride.state)
    if thread:
        state |= _noted(thread)
    return start._replace(
        stamp=transcript.stamp if stride.ended else bookmarks.UNFINISHED,
        thread=thread.id if thread else 0,
        offset=stride.offset,
        checksum=stride.checksum,
        edges=stride.edges,
        state=json.dumps(state),
        skipped=start.skipped + stride.skipped,
        problem=_UNKNOWN if stride.is_unknown else "",
    )


def _unchecked(state: str) -> dict[str, Any]:
    """Return the state of a transcript that can be read, so that its thread is due again if it is outdated."""
    return {name: value for name, value in json.loads(state).items() if name != bookmarks.CHECKED_BY}


def _noted(thread: Thread) -> dict[str, Any]:
    """For its bookmark. A fork may have no thread yet, to remember what it continues."""
    return {"continues": thread.continues, bookmarks.THREAD: thread[:6]}


def _turn(transcript: Transcript, mark: Bookmark) -> tuple[bool, tuple[bytes, bytes], int]:
    """A conversation is read before its forks, so what they share is stored as its own."""
    is_new = not mark.thread and not transcript.problem
    return is_new, transcript_lines.span(transcript.path) if is_new else (b"", b""), transcript.modified


def _absolute(path: str) -> str:
    """Empty for what cannot be a folder here."""
    usable = os.path.isabs(path) and len(path) < 2000 and "\0" not in path
    return os.path.normpath(path).encode(errors="replace").decode() if usable else ""


def _relative(file: str, cwd: str, top: str) -> str:
    """To the top of the working tree, so that a file has one name in every worktree."""
    return os.path.normpath(os.path.join(cwd, file)).removeprefix(top).replace(os.sep, "/")
