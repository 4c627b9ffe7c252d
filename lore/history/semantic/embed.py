"""Giving conversations, beliefs and facts their vectors, for the worker, `lore index` and the dreamer.

No transaction spans a model's call. A text is read again in the transaction that stores its vector, so whatever is
forgotten meanwhile either gets none or is pruned after it.
"""

import math
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice

import filelock

from lore.base import files, sqlite
from lore.core.context import Context
from lore.core.model.conversations import Progress, Thread
from lore.errors import Locked
from lore.history.db import index_database, threads
from lore.history.indexing import update_index
from lore.history.semantic import choose_model, chunks, prune, texts, vector_database
from lore.history.semantic import vectors as rows
from lore.history.semantic.chunks import Piece

_LOCK = "vectors.lock"
_PATIENCE = 900.0  # seconds
_BATCH = 32  # entries or notes


def run(
    ctx: Context,
    seconds: float = math.inf,
    progress: Progress = update_index.quietly,
    *,
    downloading: Callable[[str], None] = lambda repository: None,
    conversations: bool = True,
) -> bool:
    """Returns whether all is done. Progress is counted in entries."""
    prune.notes(ctx)
    if not ctx.settings["embedding_model"]:
        return True
    choose_model.require_extra()
    with _turn(ctx, progress):
        if not vector_database.exists(ctx.root):
            vector_database.create(ctx.root)
        with vector_database.opened(ctx.root) as db:
            if not (embedder := choose_model.Embedder(ctx)).locate(db):
                downloading(embedder.repository)
                embedder.fetch()
            job = _Job(ctx, db, embedder, time.monotonic() + seconds)
            return job.notes() and (not conversations or job.conversations(progress))


def when_due(ctx: Context, seconds: float) -> float | None:
    """For the worker."""
    try:
        return None if run(ctx, seconds) else 0
    except Locked:
        return None


def share_done(ctx: Context) -> float:
    """Of the conversations' entries, with the model that is set."""
    if not vector_database.exists(ctx.root):
        return 0
    with vector_database.opened(ctx.root) as db, index_database.reading(ctx.root) as index:
        if not choose_model.Embedder(ctx).made(db):
            return 0
        reached = rows.reached(db, threads.with_documents(index))
    return sum(reached.values()) / total if (total := sum(each.size for each in reached)) else 1


@contextmanager
def _turn(ctx: Context, progress: Progress) -> Iterator[None]:
    """The worker does not wait."""
    files.make_folder(ctx.root)
    lock = filelock.FileLock(ctx.root / _LOCK, mode=0o600)
    for patience in [0] if ctx.actor.via == "worker" else [1, _PATIENCE]:
        try:
            lock.acquire(patience)
            break
        except filelock.Timeout:
            progress(0, 0)
    else:
        raise Locked("Another process is still embedding.")
    try:
        yield
    finally:
        lock.release()


class _Job:
    def __init__(self, ctx: Context, db: sqlite3.Connection, embedder: choose_model.Embedder, deadline: float) -> None:
        self._ctx = ctx
        self._db = db
        self._embedder = embedder
        self._deadline = deadline
        if sqlite.get_meta(db, rows.MODEL) != embedder.identity:
            self._adopt_model()
        if sqlite.get_meta(db, rows.FOLDER) != (folder := str(embedder.folder or "")):
            sqlite.set_meta(db, rows.FOLDER, folder)  # the same model may have been fetched to another place
        if sqlite.get_meta(db, rows.RULES) != embedder.rules:
            self._adopt_rules()
        self._usual = bytes.fromhex(sqlite.get_meta(db, rows.USUAL))

    def _adopt_model(self) -> None:
        """The old vectors go only once the new model has been seen to work."""
        from lore.history.semantic.similarity import UNRELATED

        db, embedder = self._db, self._embedder
        usual = b"".join(embedder.embed(UNRELATED))
        with sqlite.transaction(db):
            rows.clear(db)
            sqlite.set_meta(db, rows.MODEL, embedder.identity)
            sqlite.set_meta(db, rows.USUAL, usual.hex())
            sqlite.set_meta(db, rows.SOURCE, embedder.repository)

    def _adopt_rules(self) -> None:
        known = (texts.note(self._ctx.store.db(), name) for name, _ in rows.notes(self._db))
        withheld = [each.name for each in known if each and not self._embedder.may_see_note(each)]
        with self._storing():
            rows.drop_notes(self._db, withheld)
            rows.reconsider(self._db)
            sqlite.set_meta(self._db, rows.RULES, self._embedder.rules)

    @contextmanager
    def _storing(self) -> Iterator[None]:
        with sqlite.transaction(self._db):
            if sqlite.get_meta(self._db, rows.MODEL) != self._embedder.identity:
                raise Locked("The vectors were deleted meanwhile.", hint="`lore index` begins again.")
            yield

    def _vectors(self, texts: list[str]) -> list[bytes]:
        return self._embedder.embed(texts, self._usual)

    def notes(self) -> bool:
        ctx, db = self._ctx, self._db
        if sqlite.get_meta(db, rows.NOTED) == (through := prune.log_place(ctx)):
            return True
        due = (
            each for each in texts.notes(ctx.store.db()) if rows.note_digest(db, each.name) != chunks.digest(each.text)
        )
        while batch := list(islice(due, _BATCH)):
            shown = list(filter(self._embedder.may_see_note, batch))
            vectors = dict(zip(shown, self._vectors([each.text[: 2 * chunks.CHARS] for each in shown]), strict=True))
            with self._storing():
                for note in batch:
                    if prune.is_current(ctx, note.name, digest := chunks.digest(note.text)):
                        rows.add_note(db, note.name, digest, vectors.get(note), is_belief=note.is_belief)
            if time.monotonic() > self._deadline:
                return False
        with self._storing():
            sqlite.set_meta(db, rows.NOTED, through)
        return True

    def conversations(self, progress: Progress) -> bool:
        """The latest first."""
        with index_database.reading(self._ctx.root) as index:
            reached = rows.reached(self._db, threads.with_documents(index))
        for number in rows.marked(self._db) - {each.id for each in reached}:
            with self._storing():
                rows.drop_thread(self._db, number)
        due = sorted((each for each in reached if reached[each] < each.size), key=lambda each: -each.last_at)
        done, total = 0, sum(each.size - reached[each] for each in due)
        for thread in due:
            for position in self._steps(thread, reached[thread]):
                progress(done + position - reached[thread], total)
                if time.monotonic() > self._deadline:
                    return False
            done += thread.size - reached[thread]
        return True

    def _steps(self, thread: Thread, position: int) -> Iterator[int]:
        if not self._embedder.may_see_thread(thread):
            with self._storing():
                rows.drop_thread(self._db, thread.id)
                rows.mark(self._db, thread, position := thread.size)
            yield position
        elif not position:
            with self._storing(), index_database.reading(self._ctx.root) as index:
                prune.thread(self._db, index, thread)
        known = rows.digests(self._db, thread.id, position)
        while position < thread.size:
            found, end = self._page(thread, position)
            new = [each for each in found if known.get(each.id) != chunks.digest(each.text)]
            vectors = self._vectors([each.text for each in new])
            with self._storing():
                if rows.position(self._db, thread) != position or self._page(thread, position) != (found, end):
                    return  # something was deleted meanwhile, and the next run starts over
                made = zip(new, vectors, strict=True)
                rows.add_pieces(self._db, [(*each[:3], chunks.digest(each.text), vector) for each, vector in made])
                rows.mark(self._db, thread, end)
            yield (position := end)

    def _page(self, thread: Thread, after: int) -> tuple[list[Piece], int]:
        """The next pieces, and the position that they reach."""
        with index_database.reading(self._ctx.root) as index:
            said = list(texts.prose(index, thread.id, after, thread.size, _BATCH))
            before = texts.last_prose(index, thread.id, after)
        found = [each for each in chunks.cut(said, before) if each.at >= self._embedder.policy.cutoff]
        return found, said[-1].position if len(said) == _BATCH else thread.size
