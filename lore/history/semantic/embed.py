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
from lore.history.db import index_database, texts_to_embed, threads
from lore.history.db.texts_to_embed import NoteToEmbed
from lore.history.indexing import index_news
from lore.history.semantic import embedding_model, prune_vectors, text_pieces, vector_database, vector_store
from lore.history.semantic.text_pieces import TextPiece

_LOCK_FILE = "vectors.lock"
_LOCK_TIMEOUT = 900.0  # seconds
_BATCH_SIZE = 32  # entries or notes


def run(
    ctx: Context,
    seconds: float = math.inf,
    progress: Progress = index_news.ignore_progress,
    *,
    on_download: Callable[[str], None] = lambda repository: None,
    conversations: bool = True,
) -> bool:
    """Embed what has no vector yet, and return whether all is done. Progress is counted in entries."""
    prune_vectors.notes(ctx)
    if not ctx.settings["embedding_model"]:
        return True
    embedding_model.require_extra()
    with _locked(ctx, progress):
        if not vector_database.exists(ctx.root):
            vector_database.create(ctx.root)
        with vector_database.opened(ctx.root) as db:
            embedder = embedding_model.Embedder(ctx)
            if not embedder.find_model(db):
                on_download(embedder.repository)
                embedder.download()
            job = _Job(ctx, db, embedder, time.monotonic() + seconds)
            if not job.embed_notes():
                return False
            return not conversations or job.embed_conversations(progress)


def run_for_worker(ctx: Context, seconds: float) -> float | None:
    """Embed for a limited time. Return 0 if the worker should come back at once, and None if it need not."""
    try:
        is_done = run(ctx, seconds)
    except Locked:
        return None
    return None if is_done else 0


def share_done(ctx: Context) -> float:
    """Return the share of the index's entries that the model that is set has embedded."""
    if not vector_database.exists(ctx.root):
        return 0
    with vector_database.opened(ctx.root) as db, index_database.reading(ctx.root) as index:
        if not embedding_model.Embedder(ctx).made_stored_vectors(db):
            return 0
        positions = vector_store.embedded_positions(db, threads.with_documents(index))
    total = sum(thread.size for thread in positions)
    if not total:
        return 1
    return sum(positions.values()) / total


@contextmanager
def _locked(ctx: Context, progress: Progress) -> Iterator[None]:
    """Hold the lock that lets one process embed at a time. The worker does not wait for it."""
    files.make_folder(ctx.root)
    lock = filelock.FileLock(ctx.root / _LOCK_FILE, mode=0o600)
    timeouts = [0] if ctx.actor.via == "worker" else [1, _LOCK_TIMEOUT]
    for timeout in timeouts:
        try:
            lock.acquire(timeout)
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
    """One run of embedding, which first fits the stored vectors to the model and the settings."""

    def __init__(
        self, ctx: Context, db: sqlite3.Connection, embedder: embedding_model.Embedder, deadline: float
    ) -> None:
        self._ctx = ctx
        self._db = db
        self._embedder = embedder
        self._deadline = deadline
        if sqlite.get_meta(db, vector_store.MODEL) != embedder.identity:
            self._adopt_model()
        folder = str(embedder.folder or "")
        if sqlite.get_meta(db, vector_store.FOLDER) != folder:
            sqlite.set_meta(db, vector_store.FOLDER, folder)  # the same model may have been downloaded to another place
        if sqlite.get_meta(db, vector_store.VISIBILITY_KEY) != embedder.visibility_key:
            self._adopt_visibility()
        self._baseline = bytes.fromhex(sqlite.get_meta(db, vector_store.BASELINE))

    def _adopt_model(self) -> None:
        """Delete the old model's vectors, but only once the new model has been seen to work."""
        from lore.history.semantic.similarity import BASELINE_SENTENCES

        baseline = b"".join(self._embedder.embed(BASELINE_SENTENCES))
        with sqlite.transaction(self._db):
            vector_store.clear(self._db)
            sqlite.set_meta(self._db, vector_store.MODEL, self._embedder.identity)
            sqlite.set_meta(self._db, vector_store.BASELINE, baseline.hex())
            sqlite.set_meta(self._db, vector_store.REPOSITORY, self._embedder.repository)

    def _adopt_visibility(self) -> None:
        """Delete the vectors of the notes that the model may no longer see, and have all looked through again."""
        withheld = []
        for name, _ in vector_store.note_digests(self._db):
            note = texts_to_embed.get_note(self._ctx.store.db(), name)
            if note and not self._embedder.may_see_note(note):
                withheld.append(note.name)
        with self._transaction():
            vector_store.drop_notes(self._db, withheld)
            vector_store.reset_progress(self._db)
            sqlite.set_meta(self._db, vector_store.VISIBILITY_KEY, self._embedder.visibility_key)

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with sqlite.transaction(self._db):
            if sqlite.get_meta(self._db, vector_store.MODEL) != self._embedder.identity:
                raise Locked("The vectors were deleted meanwhile.", hint="`lore index` begins again.")
            yield

    def embed_notes(self) -> bool:
        """Embed the facts and beliefs that are new or have changed. Return False if time ran out first."""
        last_seq = prune_vectors.last_log_seq(self._ctx)
        if sqlite.get_meta(self._db, vector_store.NOTES_EMBEDDED_THROUGH) == last_seq:
            return True
        due = filter(self._needs_vector, texts_to_embed.all_notes(self._ctx.store.db()))
        while batch := list(islice(due, _BATCH_SIZE)):
            self._embed_note_batch(batch)
            if time.monotonic() > self._deadline:
                return False
        with self._transaction():
            sqlite.set_meta(self._db, vector_store.NOTES_EMBEDDED_THROUGH, last_seq)
        return True

    def _needs_vector(self, note: NoteToEmbed) -> bool:
        return vector_store.note_digest(self._db, note.name) != text_pieces.digest(note.text)

    def _embed_note_batch(self, batch: list[NoteToEmbed]) -> None:
        visible = list(filter(self._embedder.may_see_note, batch))
        texts = [note.text[: 2 * text_pieces.PIECE_CHARS] for note in visible]
        packed = self._embedder.embed(texts, self._baseline)
        vector_of = dict(zip(visible, packed, strict=True))
        with self._transaction():
            for note in batch:
                digest = text_pieces.digest(note.text)
                if prune_vectors.is_current(self._ctx, note.name, digest):
                    vector = vector_of.get(note)
                    vector_store.add_note(self._db, note.name, digest, vector, is_belief=note.is_belief)

    def embed_conversations(self, progress: Progress) -> bool:
        """Embed what the threads have gained, the latest first. Return False if time ran out first."""
        with index_database.reading(self._ctx.root) as index:
            positions = vector_store.embedded_positions(self._db, threads.with_documents(index))
        for deleted_id in vector_store.started_threads(self._db) - {thread.id for thread in positions}:
            with self._transaction():
                vector_store.drop_thread(self._db, deleted_id)
        due = [thread for thread, position in positions.items() if position < thread.size]
        due.sort(key=lambda thread: -thread.last_at)
        done = 0
        total = sum(thread.size - positions[thread] for thread in due)
        for thread in due:
            start = positions[thread]
            for position in self._embed_thread(thread, start):
                progress(done + position - start, total)
                if time.monotonic() > self._deadline:
                    return False
            done += thread.size - start
        return True

    def _embed_thread(self, thread: Thread, position: int) -> Iterator[int]:
        """Embed a thread from a position on, and yield the position that each batch reaches."""
        if not self._embedder.may_see_thread(thread):
            with self._transaction():
                vector_store.drop_thread(self._db, thread.id)
                vector_store.set_position(self._db, thread, thread.size)
            yield thread.size
            return
        if not position:
            with self._transaction(), index_database.reading(self._ctx.root) as index:
                prune_vectors.thread(self._db, index, thread)
        stored_digests = vector_store.piece_digests(self._db, thread.id, position)
        while position < thread.size:
            pieces, end = self._next_pieces(thread, position)
            new = [piece for piece in pieces if stored_digests.get(piece.id) != text_pieces.digest(piece.text)]
            packed = self._embedder.embed([piece.text for piece in new], self._baseline)
            with self._transaction():
                has_moved = vector_store.embedded_position(self._db, thread) != position
                if has_moved or self._next_pieces(thread, position) != (pieces, end):
                    return  # something was deleted meanwhile, and the next run starts over
                rows = [
                    (piece.id, piece.role, piece.at, text_pieces.digest(piece.text), vector)
                    for piece, vector in zip(new, packed, strict=True)
                ]
                vector_store.add_pieces(self._db, rows)
                vector_store.set_position(self._db, thread, end)
            position = end
            yield position

    def _next_pieces(self, thread: Thread, after: int) -> tuple[list[TextPiece], int]:
        """Return the pieces of the next batch of entries, and the position that they reach."""
        with index_database.reading(self._ctx.root) as index:
            batch = list(texts_to_embed.prose(index, thread.id, after, thread.size, _BATCH_SIZE))
            before = texts_to_embed.last_prose(index, thread.id, after)
        cutoff = self._embedder.policy.cutoff
        pieces = [piece for piece in text_pieces.cut(batch, before) if piece.at >= cutoff]
        if len(batch) < _BATCH_SIZE:
            return pieces, thread.size
        return pieces, batch[-1].position
