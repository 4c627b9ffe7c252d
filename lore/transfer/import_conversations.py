"""Messages go into the index. They count as another machine's, so the reviewer takes none for the person's own word."""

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

_MACHINE = "import"
_AT_ONCE = 500


class Conversations:
    """It takes the index's lock at the first message, and holds it until `stack` closes."""

    def __init__(self, ctx: Context, report: Report, project: str, stack: ExitStack, *, apply: bool) -> None:
        self._ctx, self._report, self._project, self._stack, self._apply = ctx, report, project, stack, apply
        self._policy, self._forgotten = update_index.policy(ctx), Forgotten(ctx.root)
        self._cleaner = Cleaner(self._forgotten.without_secrets)
        self._db: sqlite3.Connection | None = None
        self._batch: Batch | None = None
        self._thread: Thread | None = None
        self._waiting: list[Entry] = []
        self._positions = Counter[tuple[str, str]]()
        self._gained: set[tuple[str, str]] = set()

    def heed(self, forgotten: Forgotten) -> None:
        """Go by this list from now on, since a restore has added to it."""
        self._forgotten = forgotten

    def take(self, message: Message) -> None:
        given, entry = message.thread, message.entry
        if self._forgotten.is_unblanked(given, entry):
            self._report.counts["excluded"] += 1
            return
        thread = given._replace(
            engine=one_line(given.engine, 200),
            session=one_line(self._cleaner.safe(given.session[:2000]), 200) or "-",
            project=given.project or self._project,
            cwd=self._cleaner.safe(given.cwd[:2000]),
            machine=given.machine or _MACHINE,
            origin=given.origin or _MACHINE,
        )
        if thread != self._thread or len(self._waiting) >= _AT_ONCE:
            self.flush()
        self._thread, entry = thread, entry._replace(at=entry.at or self._ctx.clock())
        self._positions[thread.conversation] += 1
        if entry.key:  # from lore's own index, and cut to size there
            self._waiting.append(
                entry._replace(text=self._cleaner.safe(entry.text), file=self._cleaner.safe(entry.file))
            )
            return
        for number, text in enumerate(filter(None, self._cleaner.pieces(entry.role, entry.text))):
            name = ascii(
                (thread.conversation, self._positions[thread.conversation], number, entry.role, message.entry.at)
            )
            key = int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest(), signed=True)
            self._waiting.append(entry._replace(text=text, key=key))

    def flush(self) -> None:
        found, self._waiting = self._waiting, []
        if not found or not (thread := self._thread):
            return
        db, counts = self._opened(), self._report.counts
        family = threads.of_conversation(db, thread.conversation)
        kept = [each for each in found if each.at >= self._policy.cutoff]
        if self._policy.excludes(thread) or self._forgotten.covers(thread._replace(first_at=found[0].at)):
            kept = []
        # Its transcript is here, and has more than another tool kept of it.
        is_here = thread.origin == _MACHINE and any(each.origin != _MACHINE for each in family)
        taken = entries.holders(db, [each.key for each in kept])
        new = [] if is_here else [each for each in kept if each.key not in taken]
        counts.update(messages=len(new), known=len(kept) - len(new), excluded=len(found) - len(kept))
        if new:
            self._gained.add(thread.conversation)
            counts["conversations"] = len(self._gained)
        if new and self._batch:
            self._batch.add(next((each for each in family if each.origin == thread.origin), thread), new)
            if self._batch.size >= FULL:
                self._batch.commit()

    def _opened(self) -> sqlite3.Connection:
        if self._db is None and self._apply:
            self._db = self._stack.enter_context(update_index.writing(self._ctx))
            update_index.update(self._ctx, self._db, math.inf, update_index.quietly)
            self._batch = self._stack.enter_context(batches(self._db))
        self._db = self._db or self._stack.enter_context(index_database.reading(self._ctx.root))
        return self._db
