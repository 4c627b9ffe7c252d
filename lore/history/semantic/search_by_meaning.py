"""Finding what is close in meaning to a query. If that cannot be done, nothing is found, and a remark says why."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from statistics import fmean
from typing import TYPE_CHECKING, TypeVar

from lore.base import sqlite, sqlite_errors, wake_worker
from lore.base.secrets.scrub import scrub
from lore.core.context import Context
from lore.core.model.conversations import Thread
from lore.errors import LoreError, ModelFailed
from lore.history.db import entries
from lore.history.db.postings import PostingFilter
from lore.history.semantic import embedding_model, prune_vectors, text_pieces, vector_database, vector_store
from lore.history.semantic.fuse_scores import ConversationCloseness

if TYPE_CHECKING:
    from lore.history.semantic.similarity import QueryVectors

K = TypeVar("K")
V = TypeVar("V")
_MAX_NOTES = 100
_NEARLY_ALL = 0.9  # of the entries. If fewer are embedded, a remark says so.
_WAKE_EVERY = 60  # seconds
_PARTLY_EMBEDDED = (
    "Some conversations are not embedded yet, so only their words were matched. `lore index` waits for that."
)


class MeaningSearch:
    """A search by meaning for one query, which is embedded once, and only if there is something to compare it with."""

    def __init__(self, ctx: Context, text: str) -> None:
        self.remark = ""
        self._ctx = ctx
        self._text = scrub(text.encode(errors="replace").decode())[: 2 * text_pieces.PIECE_CHARS]
        self._query_vector: QueryVectors | None = None
        self._is_usable = any(map(str.isalnum, text))

    def closest_conversations(
        self, index: sqlite3.Connection, threads: Mapping[int, Thread], wanted: PostingFilter
    ) -> dict[tuple[str, str], ConversationCloseness]:
        """Return how close each conversation is that has any vectors."""
        embedded: list[Thread] = []

        def has_any(db: sqlite3.Connection) -> bool:
            positions = vector_store.embedded_positions(db, threads.values())
            done = sum(positions.values())
            total = sum(thread.size for thread in positions)
            if done < total:
                self._wake_worker()
                self.remark = _PARTLY_EMBEDDED if done < _NEARLY_ALL * total else ""
            embedded.extend(thread for thread, position in positions.items() if position)
            return any(next(vector_store.of_thread(db, thread.id, wanted), None) for thread in embedded)

        def find(db: sqlite3.Connection, query_vector: "QueryVectors") -> dict[tuple[str, str], ConversationCloseness]:
            best = defaultdict(list)
            for thread in embedded:
                (closest,) = query_vector.nearest(vector_store.of_thread(db, thread.id, wanted), 2)
                for closeness, piece_id in closest:
                    entry_id, _ = text_pieces.entry_and_start(piece_id)
                    if not wanted.skip_deleted or entries.get(index, entry_id):
                        best[thread.conversation].append((closeness, piece_id))
            return {conversation: _conversation_closeness(pieces) for conversation, pieces in best.items()}

        return self._search(has_any, find)

    def closest_notes(self, scopes: Sequence[str]) -> dict[str, float]:
        """Return how close the closest beliefs and facts are, by their keys."""

        def has_any(db: sqlite3.Connection) -> bool:
            embedded_through = sqlite.get_meta(db, vector_store.NOTES_EMBEDDED_THROUGH)
            if embedded_through != prune_vectors.last_log_seq(self._ctx):
                self._wake_worker()
            return bool(next(vector_store.of_scopes(db, scopes), None))

        def find(db: sqlite3.Connection, query_vector: "QueryVectors") -> dict[str, float]:
            (closest,) = query_vector.nearest(vector_store.of_scopes(db, scopes), _MAX_NOTES)
            return {key: closeness for closeness, key in closest}

        return self._search(has_any, find)

    def _search(
        self,
        has_any: Callable[[sqlite3.Connection], bool],
        find: Callable[[sqlite3.Connection, "QueryVectors"], dict[K, V]],
    ) -> dict[K, V]:
        """Embed the query if `has_any` sees vectors to compare it with, and return what `find` then finds."""
        if not self._is_usable:
            return {}
        try:
            embedder = embedding_model.Embedder(self._ctx)
            embedding_model.require_extra()
            with self._open_vectors(embedder) as db:
                if not has_any(db):
                    return {}
                baseline = bytes.fromhex(sqlite.get_meta(db, vector_store.BASELINE))
            self._query_vector = self._query_vector or self._embed_query(embedder, baseline)
            with self._open_vectors(embedder) as db:
                return find(db, self._query_vector)
        except (LoreError, OSError, sqlite3.Error) as error:
            self._is_usable = False
            cause = sqlite_errors.to_lore_error(error, str(self._ctx.root))
            self.remark = f"Only words were matched. {cause}"
            return {}

    def _embed_query(self, embedder: embedding_model.Embedder, baseline: bytes) -> "QueryVectors":
        if not embedder.may_see_query():
            raise ModelFailed("No query from here may be sent.", hint="See review_exclude and review_agents.")
        packed = embedder.embed([self._text], baseline, as_query=True)
        from lore.history.semantic.similarity import QueryVectors

        return QueryVectors(packed, baseline)

    @contextmanager
    def _open_vectors(self, embedder: embedding_model.Embedder) -> Iterator[sqlite3.Connection]:
        """Open one consistent view of the stored vectors. Raise ModelFailed unless they are this model's."""
        if vector_database.exists(self._ctx.root):
            with vector_database.opened(self._ctx.root) as db, sqlite.transaction(db, write=False):
                if embedder.made_stored_vectors(db):
                    yield db
                    return
        self._wake_worker()
        raise ModelFailed("Nothing is embedded with this model yet.", hint="`lore index` does that now.")

    def _wake_worker(self) -> None:
        if wake_worker.is_due(str(self._ctx.root), _WAKE_EVERY):
            wake_worker.wake(str(self._ctx.root), self._ctx.env)


def _conversation_closeness(pieces: list[tuple[float, int]]) -> ConversationCloseness:
    """Sum up a conversation by its two closest pieces. Each piece is given as its closeness and its id."""
    top_two = sorted(pieces, reverse=True)[:2]
    closest, piece_id = top_two[0]
    overall = fmean(closeness for closeness, _ in top_two)
    entry_id, start = text_pieces.entry_and_start(piece_id)
    return ConversationCloseness(closest, overall, entry_id, start)
