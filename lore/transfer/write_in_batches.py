"""Cutting a long import into transactions that keep no other writer waiting for long."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import Generic, TypeVar

from lore.base import purge_file, sqlite
from lore.base.files import LOCK_TIMEOUT
from lore.core.context import Context
from lore.core.store import backups, facts_in_force

Record = TypeVar("Record")

# Each transaction rewrites pages all over the indexes, so they are as long as another writer can be asked to wait.
_SECONDS_PER_BATCH = 0.55
_MAX_BATCHES_IN_WAL = 4  # They change the same pages, so copying them into the store together is less work.
_CACHE_KIB = 50_000  # room for the pages that a batch changes, or SQLite writes some of them several times
# A weight of 1 is about the work and the memory of one short op among many.
SINGLE_WRITE_WEIGHT = 5  # of an op that is written by itself
CHARS_PER_WEIGHT = 1000
_LEAST_WEIGHT = 250
_MOST_WEIGHT = 10_000
_FLUSHED_AT = "import_flushed_at"  # in `meta`


class BatchWriter(Generic[Record]):
    """What collects records, and hands them to `write` in batches whose size follows the machine's speed."""

    def __init__(self, ctx: Context, write: Callable[[list[Record]], object], *, takes_lock: bool) -> None:
        self._ctx = ctx
        self._write = write
        self._takes_lock = takes_lock
        self._batch: list[Record] = []
        self._weight = 0
        self._full_weight = 2 * _LEAST_WEIGHT
        self._recent_speeds: deque[float] = deque(maxlen=2)  # in weight per second
        self._batches_in_wal = 0
        self._checkpoint: Future[None] | None = None

    def add(self, record: Record, weight: int) -> None:
        self._batch.append(record)
        self._weight += weight
        if self._weight >= self._full_weight:
            self._write_batch()

    def flush(self) -> None:
        """Write the records that were collected, have them all on the disk, and leave nothing running."""
        self._write_batch()
        if self._batches_in_wal:
            journal = self._ctx.store.journal()
            db = journal.db
            db.execute("PRAGMA journal_size_limit = 0")  # or the WAL keeps its size while a server has the store open
            with journal.turns.after_pause():
                self._settle()
            db.execute("PRAGMA journal_size_limit = -1")

    def _write_batch(self) -> None:
        if not self._batch:
            return
        with self._turn() if self._takes_lock else nullcontext():
            start = time.perf_counter()
            self._write(self._batch)
            seconds = time.perf_counter() - start
        self._recent_speeds.append(self._weight / max(seconds, 0.001))
        fitting = int(min(self._recent_speeds) * _SECONDS_PER_BATCH)  # one quick batch may have been luck
        self._full_weight = max(_LEAST_WEIGHT, min(fitting, 3 * self._full_weight, _MOST_WEIGHT))
        self._batch = []
        self._weight = 0

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Let waiting writers go first. Flushing to disk and the checkpoint need no lock, so they come afterwards."""
        if self._batches_in_wal >= _MAX_BATCHES_IN_WAL:
            self._settle()
        journal = self._ctx.store.journal()
        db = journal.db
        db.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
        checkpoint_pages = sqlite.pragma(db, "wal_autocheckpoint")
        db.execute("PRAGMA wal_autocheckpoint = 0")
        db.execute("PRAGMA synchronous = NORMAL")
        try:
            with journal.turns.after_pause():  # the store's turns, since an import has several writers
                yield
        finally:
            db.execute("PRAGMA synchronous = FULL")
            db.execute(f"PRAGMA wal_autocheckpoint = {checkpoint_pages}")
        self._batches_in_wal += 1
        if self._batches_in_wal >= _MAX_BATCHES_IN_WAL - 1:  # so that little is left for `_settle` to copy
            self._start_checkpoint_if_idle()

    def _start_checkpoint_if_idle(self) -> None:
        """Copy the WAL into the store in another thread, while the next batch is collected and written."""
        if self._checkpoint and not self._checkpoint.done():
            return
        self._finish_checkpoint()
        executor = ThreadPoolExecutor(max_workers=1)
        self._checkpoint = executor.submit(_checkpoint, self._ctx.root)
        executor.shutdown(wait=False)

    def _finish_checkpoint(self) -> None:
        if self._checkpoint:
            self._checkpoint.result()
            self._checkpoint = None

    def _settle(self) -> None:
        """Have all batches on the disk and in the backup. The WAL can then start over, or it would keep growing."""
        self._finish_checkpoint()
        _checkpoint(self._ctx.root)
        db = self._ctx.store.db()
        # A reader can keep a checkpoint from doing anything. An ordinary commit flushes all that came before it.
        with sqlite.transaction(db):
            sqlite.set_meta(db, _FLUSHED_AT, str(time.time_ns()))
        self._batches_in_wal = 0
        if backups.list_backups(self._ctx.root):
            with self._ctx.store.journal().turns.after_pause():
                self._extend_backup()

    def _extend_backup(self) -> None:
        """Add the batches to the newest backup. That needs the lock too, and all at the end would hold it too long."""
        db = self._ctx.store.db()
        timeout_ms = sqlite.pragma(db, "busy_timeout")
        backups.update_ignoring_errors(db, self._ctx.root, self._ctx.clock())
        db.execute(f"PRAGMA busy_timeout = {timeout_ms}")


def _checkpoint(root: Path) -> None:
    db, _ = facts_in_force.connect(str(root / facts_in_force.FILE), timeout=LOCK_TIMEOUT)
    with closing(db):
        db.execute("PRAGMA synchronous = FULL")
        purge_file.checkpoint_beside_writers(db)
