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
from lore.core.model.conversations import Thread, ThreadEntry
from lore.history.db import entries, index_database, threads
from lore.history.indexing import index_news, update_index, what_is_indexed
from lore.history.indexing.forgotten_filter import ForgottenFilter
from lore.history.indexing.index_batch import FULL_BATCH_CHARS, IndexBatch, open_batch
from lore.history.indexing.what_is_kept import TextCleaner
from lore.transfer.formats.records import Message
from lore.transfer.import_report import ImportReport

_IMPORTED = "import"  # the machine and the origin of a thread that names none
_MAX_BUFFERED = 500


class ConversationImporter:
    """What adds an import's messages to the index. It takes the index's lock at the first, until `stack` closes."""

    def __init__(
        self, ctx: Context, report: ImportReport, default_project: str, stack: ExitStack, *, apply: bool
    ) -> None:
        self._ctx = ctx
        self._report = report
        self._default_project = default_project
        self._stack = stack
        self._apply = apply
        self._policy = what_is_indexed.current_policy(ctx)
        self._forgotten = ForgottenFilter(ctx.root)
        self._cleaner = TextCleaner(self._forgotten.without_secrets)
        self._db: sqlite3.Connection | None = None
        self._batch: IndexBatch | None = None
        self._thread: Thread | None = None
        self._buffer: list[ThreadEntry] = []  # of `_thread`
        self._messages_read = Counter[tuple[str, str]]()  # by conversation
        self._conversations_with_news: set[tuple[str, str]] = set()

    def set_forgotten(self, forgotten: ForgottenFilter) -> None:
        """Go by this list from now on, since a restore has added to it."""
        self._forgotten = forgotten

    def add(self, message: Message) -> None:
        """Clean a message, cut it to size, and buffer it."""
        if self._forgotten.may_hold_erased_secret(message.thread, message.entry):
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
            text = self._cleaner.sanitize(entry.text)
            self._buffer.append(entry._replace(text=text, file=self._cleaner.sanitize(entry.file)))
            return
        pieces = [piece for piece in self._cleaner.clean_and_split(entry.role, entry.text) if piece]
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
            known_keys = entries.owning_threads(db, [entry.key for entry in allowed])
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
            if self._batch.pending_chars >= FULL_BATCH_CHARS:
                self._batch.commit()

    def _clean_thread(self, thread: Thread) -> Thread:
        return thread._replace(
            engine=one_line(thread.engine, 200),
            session=one_line(self._cleaner.sanitize(thread.session[:2000]), 200) or "-",
            project=thread.project or self._default_project,
            cwd=self._cleaner.sanitize(thread.cwd[:2000]),
            machine=thread.machine or _IMPORTED,
            origin=thread.origin or _IMPORTED,
        )

    def _open_index(self) -> sqlite3.Connection:
        if self._db is not None:
            return self._db
        if self._apply:
            self._db = self._stack.enter_context(update_index.open_for_writing(self._ctx))
            index_news.update(self._ctx, self._db, math.inf, index_news.ignore_progress)
            self._batch = self._stack.enter_context(open_batch(self._db))
        else:
            self._db = self._stack.enter_context(index_database.reading(self._ctx.root))
        return self._db


def _entry_key(conversation: tuple[str, str], position: int, piece_number: int, role: str, at: int) -> int:
    """Return a key that is the same at each import of a message."""
    identity = ascii((conversation, position, piece_number, role, at))
    return int.from_bytes(hashlib.blake2b(identity.encode(), digest_size=8).digest(), signed=True)
