"""Bringing the index up to date. Entries and the bookmark behind them commit together, so a kill loses nothing."""

import json
import os
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from lore import identity
from lore.ingest import discovery, lines
from lore.ingest.batch import FULL, Batch
from lore.ingest.cleaning import Cleaner
from lore.ingest.discovery import Transcript
from lore.ingest.forgotten import Forgotten
from lore.ingest.intake import Intake
from lore.ingest.lines import Lines
from lore.ingest.policy import Policy
from lore.model.sources import Entry, Thread
from lore.model.text import clean
from lore.store.index import bookmarks, entries, threads
from lore.store.index.bookmarks import Bookmark

Progress = Callable[[int, int], None]  # bytes done, of how many
_BULK = 1 << 20  # bytes, from which the faster decoder repays its import
_UNKNOWN = "It holds no record of a form that lore knows."
_MAX_NAME = 200


class Indexer:
    def __init__(
        self, batch: Batch, policy: Policy, forgotten: Forgotten, locate: Callable[[Path], identity.Checkout]
    ) -> None:
        self._batch = batch
        self._db = batch.db
        self._policy = policy
        self._forgotten = forgotten
        self._cleaner = Cleaner(forgotten.without_secrets)
        self._locate = locate
        self._checkouts: dict[str, identity.Checkout] = {}
        self._bulk = False
        self.files = 0
        self.skipped = 0

    def run(self, changed: list[Transcript], deadline: float, progress: Progress) -> bool:
        """False if time ran out first."""
        marks = self._bookmarks(changed)
        sizes = {each.source: abs(each.size - marks[each.source].offset) for each in changed}
        done, total = 0, sum(sizes.values())
        self._bulk = total > _BULK
        for transcript in sorted(changed, key=lambda each: _turn(each, marks[each.source])):

            def goes_on(read: int, done: int = done, size: int = sizes[transcript.source]) -> bool:
                progress(done + min(read, size), total)
                return time.monotonic() < deadline

            if not goes_on(0) or not self._update(transcript, marks[transcript.source], goes_on):
                return False
            done += sizes[transcript.source]
        return True

    def _bookmarks(self, changed: list[Transcript]) -> dict[str, Bookmark]:
        """A file that was moved takes its bookmark along."""
        marks = {each.source: bookmarks.get(self._db, each.source) for each in changed}
        new = [each for each in changed if not marks[each.source].path and not each.problem]
        gone = {os.path.basename(mark.path): mark for mark in bookmarks.gone(self._db)} if new else {}
        for each in new:
            if mark := gone.pop(os.path.basename(each.path), None):
                with suppress(OSError), lines.opened(each.path) as source:
                    if source.resume(mark.offset, mark.checksum, None):
                        marks[each.source] = bookmarks.rename(self._db, mark, each.source)
        return marks

    def _update(self, transcript: Transcript, mark: Bookmark, goes_on: Callable[[int], bool]) -> bool:
        if transcript.problem:
            self._leave(transcript, transcript.stamp, transcript.problem)
            return True
        self.files += 1
        path = discovery.storable(transcript.path)
        try:
            with lines.opened(transcript.path) as source:
                if source.resume(mark.offset, mark.checksum, mark.edges if transcript.grew_from(mark.stamp) else None):
                    return self._read(transcript, source, mark._replace(path=path), goes_on)
            with lines.opened(transcript.path) as source:
                return self._read(transcript, source, Bookmark(mark.source, path), goes_on, replaces=mark.thread)
        except OSError as error:
            # Bad contents stay bad, but what the system refused may work next time.
            self._leave(transcript, "" if error.errno else transcript.stamp, discovery.unreadable(error))
            return True

    def _read(
        self, transcript: Transcript, source: Lines, start: Bookmark, goes_on: Callable[[int], bool], replaces: int = 0
    ) -> bool:
        decode = lines.bulk_decoder(transcript.reader.keys) if self._bulk else lines.decode
        intake = Intake(transcript, start.state, decode, self._cleaner, self._policy)
        thread, former, ended = threads.get(self._db, start.thread), threads.get(self._db, replaces), False
        # Reading a conversation again does not make it sync.
        syncs = self._policy.syncs and (not former or threads.syncs(self._db, former.id))
        while not ended and goes_on(source.offset - start.offset):
            found, ended = ([], False) if thread and self._policy.excludes(thread) else intake.stride(source)
            thread = thread or self._describe(transcript, intake.state, former)
            if thread and self._policy.excludes(thread):
                self._leave(transcript, transcript.stamp, bookmarks.EXCLUDED)
                return True
            if thread and found:
                threads.delete(self._db, [replaces] if replaces else [])
                thread, replaces = self._store(thread, found, intake.state, syncs=syncs), 0
            mark = start._replace(
                stamp=transcript.stamp if ended else "",
                thread=replaces or (thread.id if thread else 0),
                offset=source.offset,
                # Until the new file has something to take its place, the old text stays.
                checksum=bookmarks.NO_MATCH if replaces else source.checksum,
                edges=bookmarks.NO_MATCH if replaces else source.edges(),
                state=json.dumps(intake.state),
                skipped=start.skipped + intake.skipped,
                problem=_UNKNOWN if ended and intake.is_unknown else "",
            )
            bookmarks.save(self._db, mark)
            if self._batch.size >= FULL:
                self._batch.commit()
        self.skipped += intake.skipped
        return ended

    def _leave(self, transcript: Transcript, stamp: str, problem: str) -> None:
        mark = bookmarks.get(self._db, transcript.source)
        bookmarks.save(self._db, mark._replace(path=discovery.storable(transcript.path), stamp=stamp, problem=problem))

    def _store(self, thread: Thread, found: list[Entry], state: dict[str, Any], *, syncs: bool) -> Thread:
        if self._forgotten.covers(thread._replace(first_at=state["began"])):
            keys = {each.key for each in found}
            entries.ban(self._db, keys - entries.holders(self._db, keys).keys())
            return thread
        if any(each.file for each in found):
            top = f"{self._checkout(thread.cwd).top}{os.sep}" if thread.cwd else ""
            found = [each._replace(file=_relative(each.file, thread.cwd, top)) if each.file else each for each in found]
        thread = self._batch.add(thread, found, syncs=syncs)
        state["continues"] = thread.continues  # a fork may have nothing of its own yet
        return thread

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

    def _checkout(self, cwd: str) -> identity.Checkout:
        if cwd not in self._checkouts:
            self._checkouts[cwd] = self._locate(Path(cwd))
        return self._checkouts[cwd]


def _turn(transcript: Transcript, mark: Bookmark) -> tuple[bool, tuple[bytes, bytes], int]:
    """A conversation is read before its forks, so what they share is stored as its own."""
    is_new = not mark.thread and not transcript.problem
    return is_new, lines.span(transcript.path) if is_new else (b"", b""), transcript.modified


def _absolute(path: str) -> str:
    """Empty for what cannot be a folder here."""
    usable = os.path.isabs(path) and len(path) < 2000 and "\0" not in path
    return os.path.normpath(path).encode(errors="replace").decode() if usable else ""


def _relative(file: str, cwd: str, top: str) -> str:
    """To the top of the working tree, so that a file has one name in every worktree."""
    return os.path.normpath(os.path.join(cwd, file)).removeprefix(top).replace(os.sep, "/")
