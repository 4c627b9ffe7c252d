"""Fixes from conversations that are not in the index. Beliefs sync by default, and conversations do not."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from lore.base.clocks import MAX_TIME
from lore.core.context import Context
from lore.core.model.confidence_and_decay import StoredBelief
from lore.core.model.conversations import RESULT_ROLES, Thread
from lore.core.model.ops import Cite
from lore.core.scope import Scope
from lore.core.store import beliefs_in_force, beliefs_query
from lore.history.db import index_database, thread_sets, threads
from lore.history.fixes.error_causes import ErrorCause
from lore.history.indexing import refresh_index, what_is_indexed
from lore.history.search.search_index import SearchFilters, SearchView

_MAX_CANDIDATES = 200  # for each cause and project
# An old fix is dormant because its error has not come up since. Now it has.
_USABLE = beliefs_query.BeliefFilter(("active", "dormant"), "fix")


class FixBelief(NamedTuple):
    """A belief that describes a fix."""

    belief: StoredBelief
    error: Cite  # the line that names the cause
    project: str


class FixSearchView(SearchView):
    """A view that also has an empty thread for each conversation that only beliefs tell of, so that filters apply."""

    def __init__(self, ctx: Context, db: sqlite3.Connection, filters: SearchFilters, remark: str) -> None:
        self.absent_threads = _absent_conversations(ctx, db)
        super().__init__(ctx, db, filters, remark)

    def _unindexed_groups(self) -> list[thread_sets.ThreadGroup]:
        return [thread_sets.group_of_one(thread) for thread in self.absent_threads.values()]


@contextmanager
def open_view(ctx: Context, filters: SearchFilters) -> Iterator[FixSearchView]:
    """Bring the index up to date, and open a view of it."""
    remark = refresh_index.refresh(ctx)
    with index_database.reading(ctx.root) as db:
        yield FixSearchView(ctx, db, filters, remark)


def _absent_conversations(ctx: Context, index: sqlite3.Connection) -> dict[tuple[str, str, str], Thread]:
    """Return a thread for each conversation that a belief quotes and the index lacks, if the caller may see it.

    They are keyed by engine, session and scope.
    """
    if ctx.settings["disable_beliefs"]:
        return {}
    with ctx.store.read_only_db() as db:
        quoted = beliefs_query.quoted_conversations(db) if db else []
    indexed = {thread.conversation for thread in threads.without_documents(index)}
    policy = what_is_indexed.current_policy(ctx)
    absent = {}
    for number, (engine, session, scope) in enumerate(quoted, 1):
        project = Scope(scope).project or scope
        folder = project.removeprefix("path:") if project.startswith("path:") else ""
        thread = Thread(engine, session, "", project, folder, folder, last_at=MAX_TIME, id=-number)
        if thread.conversation in indexed:
            continue
        if ctx.actor.grant.includes(scope) and not policy.excludes(thread):
            absent[engine, session, scope] = thread
    return absent


def find(ctx: Context, view: FixSearchView, asked: Sequence[ErrorCause]) -> list[FixBelief]:
    """Return the fix beliefs that quote one of the causes, the latest first."""
    wanted = {source: thread for source, thread in view.absent_threads.items() if thread.id in view.threads}
    excluded_paths = what_is_indexed.current_policy(ctx).excluded_paths
    scopes = {scope for _, _, scope in wanted}
    fixes = []
    with ctx.store.read_only_db() as db:
        if db is None:
            return []
        for belief in _candidates(db, scopes, asked):
            if not _USABLE.matches(belief, ctx.clock()) or belief.refuted > belief.confirmed:
                continue
            if any(path in belief.text for path in excluded_paths):
                continue
            for cite in beliefs_query.evidence(db, belief):
                thread = wanted.get((cite.engine, cite.session, belief.scope))
                if (
                    thread
                    and view.posting_filter.since <= cite.at <= view.posting_filter.until
                    and _quotes_a_cause(cite, asked)
                ):
                    fixes.append(FixBelief(belief, cite, thread.project))
                    break
    return sorted(fixes, key=lambda fix: fix.error.at, reverse=True)


def _candidates(db: sqlite3.Connection, scopes: set[str], asked: Sequence[ErrorCause]) -> list[StoredBelief]:
    numbers: set[int] = set()
    for scope in scopes:
        for cause in asked:
            numbers.update(beliefs_in_force.matching_numbers(db, cause.fts_query, scope, _MAX_CANDIDATES))
    return beliefs_in_force.by_numbers(db, numbers)


def _quotes_a_cause(cite: Cite, asked: Sequence[ErrorCause]) -> bool:
    return cite.speaker in RESULT_ROLES and any(cause.matches_line(cite.quote) for cause in asked)
