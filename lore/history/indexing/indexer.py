"""Reading transcripts into the index. Entries and the bookmark behind them commit together, so a kill loses nothing."""

import json
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lore.agents import registry, transcript_lines
from lore.agents.transcript_lines import TranscriptLines
from lore.base import project_id
from lore.base.text import clean
from lore.core.model.conversations import Progress, Thread, ThreadEntry
from lore.history.db import bookmarks, entries, indexed_projects, threads
from lore.history.db.bookmarks import Bookmark
from lore.history.indexing import find_transcripts
from lore.history.indexing.find_transcripts import Transcript
from lore.history.indexing.forgotten_filter import ForgottenFilter
from lore.history.indexing.index_batch import FULL_BATCH_CHARS, IndexBatch
from lore.history.indexing.parse_transcript import ReadChunk, TranscriptParser
from lore.history.indexing.what_is_indexed import IndexPolicy
from lore.history.indexing.what_is_kept import TextCleaner

if TYPE_CHECKING:
    from lore.history.indexing.reader_process import ReadAhead

_BULK_BYTES = 1 << 20  # from which the faster decoder repays its import
_READ_AHEAD_BYTES = 16 << 20  # from which a second process repays its start
_UNKNOWN_FORMAT = "It holds no record of a form that lore knows."
_MAX_NAME_CHARS = 200
_MAX_FOLDER_CHARS = 2000

_KeepGoing = Callable[[int], bool]  # is told how many bytes of a transcript were read, and says whether there is time


class Indexer:
    """One run over the transcripts that have changed, or are to be read again."""

    def __init__(
        self,
        batch: IndexBatch,
        policy: IndexPolicy,
        forgotten: ForgottenFilter,
        locate: Callable[[Path], project_id.Checkout],
    ) -> None:
        self._batch = batch
        self._db = batch.db
        self._policy = policy
        self._forgotten = forgotten
        self._cleaner = TextCleaner(forgotten.without_secrets)
        self._locate = locate
        self._checkouts: dict[str, project_id.Checkout] = {}
        self._is_bulk = False
        self._read_ahead: ReadAhead | None = None
        self.files_read = 0
        self.skipped_records = 0

    def run(self, changed: list[Transcript], deadline: float, progress: Progress) -> bool:
        """Read what is new in these transcripts. Return False if time ran out first."""
        bookmark_of = self._bookmarks_by_source(changed)
        unread_bytes = {}
        for transcript in changed:
            offset = bookmark_of[transcript.source].offset
            unread_bytes[transcript.source] = abs(transcript.size - offset)
        done = 0
        total = sum(unread_bytes.values())
        self._is_bulk = total > _BULK_BYTES
        changed = sorted(changed, key=lambda transcript: _reading_order(transcript, bookmark_of[transcript.source]))
        new = _never_read(changed, bookmark_of)
        with self._reading_ahead(new, deadline) as self._read_ahead:
            for transcript in changed:
                size = unread_bytes[transcript.source]

                def keep_going(bytes_read: int, done: int = done, size: int = size) -> bool:
                    progress(done + min(bytes_read, size), total)
                    return time.monotonic() < deadline

                if not keep_going(0):
                    return False
                if not self._update(transcript, bookmark_of[transcript.source], keep_going):
                    return False
                done += size
        return True

    def _bookmarks_by_source(self, changed: list[Transcript]) -> dict[str, Bookmark]:
        """Return each transcript's bookmark. A file that was moved takes its bookmark along."""
        bookmark_of = {transcript.source: bookmarks.get(self._db, transcript.source) for transcript in changed}
        new = _never_read(changed, bookmark_of)
        if not new:
            return bookmark_of
        names = [find_transcripts.storable_path(os.path.basename(transcript.path)) for transcript in new]
        gone_by_name = bookmarks.of_missing_files(self._db, names)
        for transcript in new:
            former = gone_by_name.pop(os.path.basename(transcript.path), None)
            if former is None:
                continue
            with suppress(OSError), transcript.reader.open_records(transcript.path) as lines:
                if lines.resume(former.offset, former.checksum, None):
                    bookmark_of[transcript.source] = bookmarks.rename(self._db, former, transcript.source)
        return bookmark_of

    def _reading_ahead(self, new: list[Transcript], deadline: float) -> "AbstractContextManager[ReadAhead | None]":
        """Have a second process parse these transcripts, if that is worth it."""
        size = sum(transcript.size for transcript in new)
        if size < _READ_AHEAD_BYTES or deadline - time.monotonic() < 1 or os.cpu_count() == 1:
            return nullcontext()
        from lore.history.indexing import reader_process

        return reader_process.running(new, self._cleaner, self._policy)

    def _update(self, transcript: Transcript, bookmark: Bookmark, keep_going: _KeepGoing) -> bool:
        """Read what is new in one transcript, or record why it cannot be read. Return False if time ran out first."""
        if transcript.problem:
            self._record_problem(transcript, transcript.stamp, transcript.problem)
            return True
        self.files_read += 1
        if self._read_ahead and self._read_ahead.has(transcript):
            with suppress(EOFError):  # it could not be read there; reading it here tells why
                chunks = self._read_ahead.read_chunks()
                return self._store_chunks(transcript, chunks, _at_start(transcript), keep_going)
            bookmark = bookmarks.get(self._db, bookmark.source)
        try:
            return self._read_file(transcript, bookmark, keep_going)
        except OSError as error:
            # Bad contents stay bad, but what the system refused may work next time.
            stamp = bookmarks.UNFINISHED if error.errno else transcript.stamp
            self._record_problem(transcript, stamp, find_transcripts.describe_read_error(error))
            return True

    def _read_file(self, transcript: Transcript, bookmark: Bookmark, keep_going: _KeepGoing) -> bool:
        """Read on from the bookmark, or from the start if the file was rewritten."""
        start = _at_start(transcript)
        bookmark = bookmark._replace(path=start.path)
        # Of a file that only grew, it is enough to compare the edges of what was read.
        edges = bookmark.edges if transcript.grew_from(bookmark.stamp) else None
        with transcript.reader.open_records(transcript.path) as lines:
            if lines.resume(bookmark.offset, bookmark.checksum, edges):
                chunks = self._parse(transcript, lines, bookmark.state)
                return self._store_chunks(transcript, chunks, bookmark, keep_going)
        if bookmark.is_outdated and threads.get(self._db, bookmark.thread):
            # It may have been shortened, so `reread` adds to what is stored instead of replacing it.
            state = json.dumps(_unchecked(bookmark.state))
            bookmarks.save(self._db, bookmark._replace(stamp=transcript.stamp, state=state))
            return True
        with transcript.reader.open_records(transcript.path) as lines:
            chunks = self._parse(transcript, lines, start.state)
            return self._store_chunks(transcript, chunks, start, keep_going, replaced_id=bookmark.thread)

    def _parse(self, transcript: Transcript, lines: TranscriptLines, state: str) -> Iterator[ReadChunk]:
        decode: Callable[[bytes], Any] = transcript_lines.decode
        if self._is_bulk:
            decode = transcript_lines.bulk_decoder(transcript.reader.keys)
        parser = TranscriptParser(transcript, state, decode, self._cleaner, self._policy)
        return parser.read_chunks(lines)

    def _store_chunks(
        self,
        transcript: Transcript,
        chunks: Iterator[ReadChunk],
        start: Bookmark,
        keep_going: _KeepGoing,
        replaced_id: int = 0,
    ) -> bool:
        """Store the chunks that follow `start`, each with its bookmark. Return False if time ran out first.

        `replaced_id` is the thread that holds what the transcript said before it was rewritten.
        """
        thread = threads.get(self._db, start.thread)
        if thread and self._policy.excludes(thread):
            self._record_problem(transcript, transcript.stamp, bookmarks.EXCLUDED)
            return True
        former = threads.get(self._db, replaced_id)
        # Reading a conversation again does not make it sync.
        syncs = self._policy.syncs and (not former or threads.is_syncing(self._db, former.id))
        skipped_before = self.skipped_records
        for chunk in chunks:
            state = json.loads(chunk.state)
            thread = thread or self._new_thread(transcript, state, former)
            if thread and self._policy.excludes(thread):
                self._record_excluded(transcript, thread)
                break
            if thread and thread.is_from_project_file and threads.has_session(self._db, thread.original_session):
                self._record_problem(transcript, transcript.stamp, bookmarks.EXCLUDED)
                break
            if thread and chunk.entries:
                if replaced_id:
                    threads.delete(self._db, [replaced_id])
                    replaced_id = 0
                thread = self._store(thread, chunk.entries, state["began"], syncs=syncs)
            if thread:
                self._batch.mark_rewound(thread, chunk.rewinds)
            bookmark = _advanced(start, transcript, chunk, thread)
            if replaced_id:
                # Until the new file has something to take its place, the old text stays.
                bookmark = bookmark._replace(
                    thread=replaced_id, checksum=bookmarks.INVALID_CHECKSUM, edges=bookmarks.INVALID_CHECKSUM
                )
            bookmarks.save(self._db, bookmark)
            self.skipped_records = skipped_before + chunk.skipped
            self._commit_if_full()
            if not chunk.is_last and not keep_going(chunk.offset - start.offset):
                return False
        return True

    def _record_excluded(self, transcript: Transcript, thread: Thread) -> None:
        if self._policy.excludes_project(thread.project):
            indexed_projects.record_excluded(self._db, thread.project, thread.folder)
        self._record_problem(transcript, transcript.stamp, bookmarks.EXCLUDED)

    def _record_problem(self, transcript: Transcript, stamp: str, problem: str) -> None:
        """Record why a transcript is not read on. Its bookmark keeps its place."""
        bookmark = bookmarks.get(self._db, transcript.source)
        path = find_transcripts.storable_path(transcript.path)
        bookmarks.save(self._db, bookmark._replace(path=path, stamp=stamp, problem=problem))

    def _commit_if_full(self) -> None:
        if self._batch.pending_chars >= FULL_BATCH_CHARS:
            self._batch.commit()

    def _store(self, thread: Thread, parsed: list[ThreadEntry], began_at: int, *, syncs: bool) -> Thread:
        """Add entries to a thread. Of a thread that was forgotten, record their keys instead."""
        if self._forgotten.covers(thread._replace(first_at=began_at)):
            keys = {entry.key for entry in parsed}
            entries.mark_forgotten(self._db, keys - entries.owning_threads(self._db, keys).keys())
            return thread
        syncs = syncs and not thread.is_from_project_file  # such a file travels with its project
        return self._batch.add(thread, self._storable(thread, parsed), syncs=syncs)

    def _storable(self, thread: Thread, parsed: list[ThreadEntry]) -> list[ThreadEntry]:
        shortened = self._with_relative_paths(thread, parsed)
        return [entry for entry in shortened if not self._forgotten.may_hold_erased_secret(thread, entry)]

    def _with_relative_paths(self, thread: Thread, parsed: list[ThreadEntry]) -> list[ThreadEntry]:
        if not any(entry.file for entry in parsed):
            return parsed
        top = ""
        if thread.cwd:
            top = f"{self._checkout(thread.cwd).top}{os.sep}"
        shortened = []
        for entry in parsed:
            if entry.file:
                entry = entry._replace(file=_relative(entry.file, thread.cwd, top))
            shortened.append(entry)
        return shortened

    def _new_thread(self, transcript: Transcript, state: Mapping[str, Any], former: Thread | None) -> Thread | None:
        """Return the thread that a reader's state describes, or None if the conversation has not begun."""
        if "began" not in state:
            return None
        cwd = _absolute(state.get("cwd", ""))
        project = "unknown"
        folder = ""
        if cwd:
            checkout = self._checkout(cwd)
            project = checkout.project
            folder = _absolute(str(checkout.folder))
        if not os.path.isdir(cwd):  # a worktree that has since been removed
            project = state.get("project") or project
        session = _clean_name(state.get("session", ""))
        engine = _clean_name(state.get("engine", transcript.reader.engine))
        if (transcript.reader.engine, session) in self._forgotten.conversations:
            engine = transcript.reader.engine  # it was forgotten before the reader could tell its agent
        return Thread(
            engine=engine,
            session=session,
            subagent=_clean_name(state.get("subagent", "")),
            project=project,
            folder=folder,
            cwd=cwd,
            origin=former.origin if former else "",
            continues=_clean_name(state.get("continues", "")),
        )

    def _checkout(self, cwd: str) -> project_id.Checkout:
        if cwd not in self._checkouts:
            self._checkouts[cwd] = self._locate(Path(cwd))
        return self._checkouts[cwd]

    def reread(self, on_disk: Mapping[str, Transcript], deadline: float, progress: Progress, max_bytes: float) -> bool:
        """Bring the outdated threads up to date, each at once. Return False if time ran out, or a file is too large."""
        due = bookmarks.due_for_rereading(self._db)
        sizes = {source: on_disk[source].size for source in due if source in on_disk}
        done = 0
        total = sum(sizes.values())
        if min(total, max_bytes) > _BULK_BYTES:
            self._is_bulk = True
        for source in due:
            size = sizes.get(source, 0)
            if time.monotonic() >= deadline or size > max_bytes:
                return False
            progress(done, total)
            self._reread_thread(on_disk.get(source), bookmarks.get(self._db, source))
            done += size
        return True

    def _reread_thread(self, transcript: Transcript | None, bookmark: Bookmark) -> None:
        """Revise one thread by its transcript, or by its stored text if the transcript cannot be had."""
        from lore.history.indexing import reread

        thread = threads.get(self._db, bookmark.thread)
        new_bookmark = _checked(bookmark)
        if thread is None:  # it was forgotten, or has expired
            bookmarks.save(self._db, new_bookmark)
            return
        stored = list(entries.of_thread(self._db, thread.id))
        split_prompt = registry.reader_of(thread.engine).split_prompt
        revised = reread.reattribute(stored, split_prompt, self._cleaner)
        chunks: list[ReadChunk] = []
        is_whole = False
        if transcript and not transcript.problem and not self._policy.excludes(thread):
            with suppress(OSError):  # it is read once it changes
                chunks, is_whole = self._parse_whole(transcript, bookmark)
        parsed = [entry for chunk in chunks for entry in chunk.entries]
        if transcript and parsed:
            base = stored if is_whole else revised
            revised = reread.merge(base, self._own_entries(thread, parsed), is_whole=is_whole)
            new_bookmark = _advanced(_at_start(transcript), transcript, chunks[-1], thread)
        if revised != stored:
            thread = self._batch.replace(thread, stored, revised)
        self._batch.mark_rewound(thread, [period for chunk in chunks for period in chunk.rewinds])
        bookmarks.save(self._db, new_bookmark._replace(thread=thread.id))
        self._commit_if_full()

    def _parse_whole(self, transcript: Transcript, bookmark: Bookmark) -> tuple[list[ReadChunk], bool]:
        """Return all of a transcript's chunks, and whether they cover all that was read of it before."""
        with transcript.reader.open_records(transcript.path) as lines:
            is_unchanged = lines.resume(bookmark.offset, bookmark.checksum, None)
        with transcript.reader.open_records(transcript.path) as lines:
            chunks = list(self._parse(transcript, lines, "{}"))
        self.files_read += 1
        last = chunks[-1]
        has_excluded_records = bookmarks.HAS_EXCLUDED_RECORDS in json.loads(last.state)
        has_new_bad_records = last.skipped > bookmark.skipped
        return chunks, is_unchanged and not has_excluded_records and not has_new_bad_records

    def _own_entries(self, thread: Thread, parsed: list[ThreadEntry]) -> list[ThreadEntry]:
        """Return those entries of a transcript that are not another thread's, forgotten, or expired."""
        owners = entries.owning_threads(self._db, [entry.key for entry in parsed])
        own = {}
        for entry in parsed:
            if entry.at >= thread.first_at and owners.get(entry.key, thread.id) == thread.id:
                own[entry.key] = entry
        return self._storable(thread, list(own.values()))


def _never_read(transcripts: list[Transcript], bookmark_of: Mapping[str, Bookmark]) -> list[Transcript]:
    """Return those of these transcripts that can be read, and have no bookmark yet."""
    readable = [transcript for transcript in transcripts if not transcript.problem]
    return [transcript for transcript in readable if not bookmark_of[transcript.source].path]


def _reading_order(transcript: Transcript, bookmark: Bookmark) -> tuple[bool, bool, tuple[bytes, bytes], int]:
    """Return a key by which a conversation is read before its forks and copies, so that what they share is its own."""
    is_new = not bookmark.thread and not transcript.problem
    time_span = transcript_lines.time_span(transcript.path) if is_new else (b"", b"")
    return transcript.is_in_project, is_new, time_span, transcript.modified


def _at_start(transcript: Transcript) -> Bookmark:
    return Bookmark(transcript.source, find_transcripts.storable_path(transcript.path))


def _advanced(start: Bookmark, transcript: Transcript, chunk: ReadChunk, thread: Thread | None) -> Bookmark:
    """Return the bookmark that stands after a chunk."""
    state = _unchecked(chunk.state)
    thread_id = 0
    if thread:
        thread_id = thread.id
        state["continues"] = thread.continues  # a fork may have no stored thread yet to remember this
        state[bookmarks.THREAD_FIELDS] = thread[:6]
    return start._replace(
        stamp=transcript.stamp if chunk.is_last else bookmarks.UNFINISHED,
        thread=thread_id,
        offset=chunk.offset,
        checksum=chunk.checksum,
        edges=chunk.edges,
        state=json.dumps(state),
        skipped=start.skipped + chunk.skipped,
        problem=_UNKNOWN_FORMAT if chunk.is_unknown_format else "",
    )


def _checked(bookmark: Bookmark) -> Bookmark:
    """Return the bookmark with a note that today's readers have done what they can, so that it is no longer due."""
    state = json.loads(bookmark.state) | {bookmarks.CHECKED_BY: bookmarks.READERS_VERSION}
    return bookmark._replace(state=json.dumps(state))


def _unchecked(state: str) -> dict[str, Any]:
    """Return the state of a transcript that can be read, so that its thread is due again if it is outdated."""
    return {name: value for name, value in json.loads(state).items() if name != bookmarks.CHECKED_BY}


def _clean_name(name: str) -> str:
    return clean(name)[:_MAX_NAME_CHARS]


def _absolute(path: str) -> str:
    """Return a folder's path in its normal form, or nothing if it cannot be a folder here."""
    if not os.path.isabs(path) or len(path) >= _MAX_FOLDER_CHARS or "\0" in path:
        return ""
    return os.path.normpath(path).encode(errors="replace").decode()


def _relative(file: str, cwd: str, top: str) -> str:
    """Return a file's path from the top of the working tree, so that it has one name in every worktree."""
    return os.path.normpath(os.path.join(cwd, file)).removeprefix(top).replace(os.sep, "/")
