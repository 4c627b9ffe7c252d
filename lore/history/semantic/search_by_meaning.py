"""What is close in meaning to a query. If that cannot be had, nothing is found, and a remark says why."""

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
from lore.history.db.postings import Filter
from lore.history.semantic import choose_model, chunks, prune, vector_database, vectors
from lore.history.semantic.fuse_scores import Near

if TYPE_CHECKING:
    from lore.history.semantic.similarity import Probes

K = TypeVar("K")
V = TypeVar("V")
_NOTES = 100
_NEARLY_ALL = 0.9
_WAKE_EVERY = 60  # seconds
_PARTLY = "Some conversations are not embedded yet, so only their words were matched. `lore index` waits for that."


class Meaning:
    """For one query, which is embedded once, and only if there is something to set it against."""

    def __init__(self, ctx: Context, text: str) -> None:
        self.remark = ""
        self._ctx = ctx
        self._text = scrub(text.encode(errors="replace").decode())[: 2 * chunks.CHARS]
        self._probe: Probes | None = None
        self._is_usable = any(map(str.isalnum, text))

    def conversations(
        self, index: sqlite3.Connection, threads: Mapping[int, Thread], where: Filter
    ) -> dict[tuple[str, str], Near]:
        embedded: list[Thread] = []

        def has_any(db: sqlite3.Connection) -> bool:
            reached = vectors.reached(db, threads.values())
            if (done := sum(reached.values())) < (total := sum(each.size for each in reached)):
                self._wake()
                self.remark = _PARTLY if done < _NEARLY_ALL * total else ""
            embedded.extend(filter(reached.get, reached))
            return any(next(vectors.of_thread(db, each.id, where), None) for each in embedded)

        def find(db: sqlite3.Connection, probe: "Probes") -> dict[tuple[str, str], Near]:
            best = defaultdict(list)
            for thread in embedded:
                for closeness, piece in probe.nearest(vectors.of_thread(db, thread.id, where), 2)[0]:
                    if not where.checked or entries.get(index, chunks.source(piece)[0]):
                        best[thread.conversation].append((closeness, piece))
            return {conversation: _near(found) for conversation, found in best.items()}

        return self._consult(has_any, find)

    def notes(self, scopes: Sequence[str]) -> dict[str, float]:
        """The closest beliefs and facts, by their keys."""

        def has_any(db: sqlite3.Connection) -> bool:
            if sqlite.get_meta(db, vectors.NOTED) != prune.log_place(self._ctx):
                self._wake()
            return bool(next(vectors.of_scopes(db, scopes), None))

        def find(db: sqlite3.Connection, probe: "Probes") -> dict[str, float]:
            return {key: closeness for closeness, key in probe.nearest(vectors.of_scopes(db, scopes), _NOTES)[0]}

        return self._consult(has_any, find)

    def _consult(
        self, has_any: Callable[[sqlite3.Connection], bool], find: Callable[[sqlite3.Connection, "Probes"], dict[K, V]]
    ) -> dict[K, V]:
        if not self._is_usable:
            return {}
        try:
            embedder = choose_model.Embedder(self._ctx)
            choose_model.require_extra()
            with self._vectors(embedder) as db:
                if not has_any(db):
                    return {}
                usual = bytes.fromhex(sqlite.get_meta(db, vectors.USUAL))
            self._probe = self._probe or self._embedded(embedder, usual)
            with self._vectors(embedder) as db:
                return find(db, self._probe)
        except (LoreError, OSError, sqlite3.Error) as error:
            self._is_usable, self.remark = (
                False,
                f"Only words were matched. {sqlite_errors.named(error, str(self._ctx.root))}",
            )
            return {}

    def _embedded(self, embedder: choose_model.Embedder, usual: bytes) -> "Probes":
        if not embedder.may_see_query():
            raise ModelFailed("No query from here may be sent.", hint="See review_exclude and review_agents.")
        vectors = embedder.embed([self._text], usual, as_query=True)
        from lore.history.semantic.similarity import Probes

        return Probes(vectors, usual)

    @contextmanager
    def _vectors(self, embedder: choose_model.Embedder) -> Iterator[sqlite3.Connection]:
        """One view of them, if they are this model's."""
        if vector_database.exists(self._ctx.root):
            with vector_database.opened(self._ctx.root) as db, sqlite.transaction(db, write=False):
                if embedder.made(db):
                    yield db
                    return
        self._wake()
        raise ModelFailed("Nothing is embedded with this model yet.", hint="`lore index` does that now.")

    def _wake(self) -> None:
        if wake_worker.is_due(str(self._ctx.root), _WAKE_EVERY):
            wake_worker.wake(str(self._ctx.root), self._ctx.env)


def _near(found: list[tuple[float, int]]) -> Near:
    top = sorted(found, reverse=True)[:2]
    return Near(top[0][0], fmean(closeness for closeness, _ in top), *chunks.source(top[0][1]))
