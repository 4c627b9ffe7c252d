"""Fixes from conversations that are not in the index. Beliefs sync by default, and conversations do not."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from lore.model.ops import Cite
from lore.model.sources import MAX_TIME, RESULTS, Thread
from lore.model.standing import Belief
from lore.recall.causes import Cause
from lore.service import indexing
from lore.service.context import Context
from lore.service.searching import Shelf, Where
from lore.store.beliefs import records, view
from lore.store.index import database, threads

_CANDIDATES = 200  # for each cause and project
# An old fix is dormant because its error has not come up since. Now it has.
_USABLE = records.Choice(("active", "dormant"), "fix")


class FixBelief(NamedTuple):
    belief: Belief
    error: Cite  # the line that names the cause
    project: str


class FixShelf(Shelf):
    """A shelf that also has an empty thread for each conversation that only beliefs tell of, so that filters apply."""

    def __init__(self, ctx: Context, db: sqlite3.Connection, where: Where, remark: str) -> None:
        self.absent = _absent_conversations(ctx, db)
        super().__init__(ctx, db, where, remark)

    def _within(self, where: Where) -> list[Thread]:
        self.every = [*self.every, *self.absent.values()]
        return super()._within(where)


@contextmanager
def opened(ctx: Context, where: Where) -> Iterator[FixShelf]:
    remark = indexing.refresh(ctx)
    with database.reading(ctx.root) as db:
        yield FixShelf(ctx, db, where, remark)


def _absent_conversations(ctx: Context, index: sqlite3.Connection) -> dict[tuple[str, str, str], Thread]:
    """Return those that the caller may see, by engine, session and scope."""
    if ctx.settings["disable_beliefs"]:
        return {}
    with ctx.glance() as db:
        quoted = records.conversations(db) if db else []
    indexed = {thread.conversation for thread in threads.every(index)}
    policy = indexing.policy(ctx)
    absent = {}
    for number, (engine, session, scope) in enumerate(quoted, 1):
        project = scope.removeprefix("project:")
        folder = project.removeprefix("path:") if project.startswith("path:") else ""
        thread = Thread(engine, session, "", project, folder, folder, last_at=MAX_TIME, id=-number)
        if thread.conversation not in indexed and ctx.actor.grant.admits(scope) and not policy.excludes(thread):
            absent[engine, session, scope] = thread
    return absent


def find(ctx: Context, shelf: FixShelf, asked: Sequence[Cause]) -> list[FixBelief]:
    """Return the fix beliefs that quote one of the causes, the latest first."""
    chosen = {source: thread for source, thread in shelf.absent.items() if thread.id in shelf.threads}
    excluded_paths = indexing.policy(ctx).paths
    found = []
    with ctx.glance() as db:
        if db is None:
            return []
        for belief in _candidates(db, {scope for _, _, scope in chosen}, asked):
            if not _USABLE.admits(belief, ctx.clock()) or belief.refuted > belief.confirmed:
                continue
            if any(path in belief.text for path in excluded_paths):
                continue
            for cite in records.evidence(db, belief):
                thread = chosen.get((cite.engine, cite.session, belief.scope))
                if thread and shelf.filter.since <= cite.at <= shelf.filter.until and _quotes(cite, asked):
                    found.append(FixBelief(belief, cite, thread.project))
                    break
    return sorted(found, key=lambda fix: fix.error.at, reverse=True)


def _candidates(db: sqlite3.Connection, scopes: set[str], asked: Sequence[Cause]) -> list[Belief]:
    numbers: set[int] = set()
    for scope in scopes:
        for cause in asked:
            numbers.update(view.postings(db, cause.match, scope, _CANDIDATES))
    return view.by_numbers(db, numbers)


def _quotes(cite: Cite, asked: Sequence[Cause]) -> bool:
    return cite.speaker in RESULTS and any(cause.is_said_by(cite.quote) for cause in asked)
