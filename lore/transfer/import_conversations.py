"""Importing messages into the index.

They count as another machine's, so the reviewer takes none for the person's own word.
"""

import hashlib
import math
import sqlite3
from collections import Counter
from contextlib import ExitStack

from lore.base.text import one_line
from lore.core.context import Context
from lore.core.model.conversations import Entry, Thread
from lore.history.db import entries, index_database, threads
from lore.history.indexing import update_index
from lore.history.indexing.abridge import Cleaner
from lore.history.indexing.batch import FULL, Batch, batches
from lore.history.indexing.forgotten import Forgotten
from lore.transfer.formats.records import Message
from lore.transfer.report import Report

_IMPORTED = "import"  # the machine and the origin of a thread that names none
_MAX_BUFFERED = 500


class Conversations:
    """What adds an import's messages to the index. It takes the index's lock at the first, until `stack` closes."""

    def __init__(self, ctx: Context, report: Report, default_project: str, stack: ExitStack, *, apply: bool) -> None:
        self._ctx = ctx
        self._report = report
        self._default_project = default_project
        self._stack = stack
        self._apply = apply
        self._policy = update_index.policy(ctx)
        self._forgotten = Forgotten(ctx.root)
        self._cleaner = Cleaner(self._forgotten.without_secrets)
        self._db: sqlite3.Connection | None = None
        self._batch: Batch | None = None
        self._thread: Thread | None = None
        self._buffer: list[Entry] = []  # of `_thread`
        self._messages_read = Counter[tuple[str, str]]()  # by conversation
        self._conversations_with_news: set[tuple[str, str]] = set()

    def heed(self, forgotten: Forgotten) -> None:
        """Go by this list from now on, since a restore has added to it."""
        self._forgotten = forgotten

    def take(self, message: Message) -> None:
        """Clean a message, cut it to size, and buffer it."""
        if self._forgotten.is_unblanked(message.thread, message.entry):
            self._report.counts["excluded"] += 1
            return
        thread = self._clean_thread(message.thread)
        if thread != self._thread or len(self._buffer) >= _MAX_BUFFERED:
            self.flush()
        self._thread = thread
        self._messages_read[thread.conversation] += 1
        position = self._messages_read[thread.conversation]
        entry = message.entry._replace(at=message.entry.at or self._ctx.clock())
        if entry.key:  # from lore's own index, and cut to size there
            text = self._cleaner.safe(entry.text)
            self._buffer.append(entry._replace(text=text, file=self._cleaner.safe(entry.file)))
            return
        pieces = [piece for piece in self._cleaner.pieces(entry.role, entry.text) if piece]
        for number, piece in enumerate(pieces):
            key = _entry_key(thread.conversation, position, number, entry.role, message.entry.at)
            self._buffer.append(entry._replace(text=piece, key=key))

    def flush(self) -> None:
        """Add the buffered entries to the index, except those that are known, excluded or forgotten."""
        buffered = self._buffer
        self._buffer = []
        thread = self._thread
        if not buffered or thread is None:
            return
        db = self._open_index()
        indexed_threads = threads.of_conversation(db, thread.conversation)
        if self._policy.excludes(thread) or self._forgotten.covers(thread._replace(first_at=buffered[0].at)):
            allowed = []
        else:
            allowed = [entry for entry in buffered if entry.at >= self._policy.cutoff]
        if thread.origin == _IMPORTED and any(indexed.origin != _IMPORTED for indexed in indexed_threads):
            new = []  # its transcript is here, and has more than another tool kept of it
        else:
            known_keys = entries.holders(db, [entry.key for entry in allowed])
            new = [entry for entry in allowed if entry.key not in known_keys]

        counts = self._report.counts
        counts.update(messages=len(new), known=len(allowed) - len(new), excluded=len(buffered) - len(allowed))
        if not new:
            return
        self._conversations_with_news.add(thread.conversation)
        counts["conversations"] = len(self._conversations_with_news)
        if self._batch:
            same_origin = (indexed for indexed in indexed_threads if indexed.origin == thread.origin)
            self._batch.add(next(same_origin, thread), new)
            if self._batch.size >= FULL:
                self._batch.commit()

    def _clean_thread(self, thread: Thread) -> Thread:
        return thread._replace(
            engine=one_line(thread.engine, 200),
            session=one_line(self._cleaner.safe(thread.session[:2000]), 200) or "-",
            project=thread.project or self._default_project,
            cwd=self._cleaner.safe(thread.cwd[:2000]),
            machine=thread.machine or _IMPORTED,
            origin=thread.origin or _IMPORTED,
        )

    def _open_index(self) -> sqlite3.Connection:
        if self._db is not None:
            return self._db
        if self._apply:
            self._db = self._stack.enter_context(update_index.writing(self._ctx))
            update_index.update(self._ctx, self._db, math.inf, update_index.quietly)
            self._batch = self._stack.enter_context(batches(self._db))
        else:
            self._db = self._stack.enter_context(index_database.reading(self._ctx.root))
        return self._db


def _entry_key(conversation: tuple[str, str], position: int, piece_number: int, role: str, at: int) -> int:
    """Return a key that is the same at each import of a message."""
    identity = ascii((conversation, position, piece_number, role, at))
    return int.from_bytes(hashlib.blake2b(identity.encode(), digest_size=8).digest(), signed=True)
