"""What has changed in the store: just now, and week by week."""

from typing import NamedTuple

from lore.admin import trend_queries
from lore.base import sqlite
from lore.base.clocks import DAY
from lore.core.context import Context
from lore.core.store import log

_WEEK = 7 * DAY
_MONDAY = 4 * DAY  # the first after 1970 began


class WeekCounts(NamedTuple):
    start: int
    facts: int  # at its end
    beliefs: int  # last said by then
    approved: int
    rejected: int


def changes_since(ctx: Context, position: int | None) -> tuple[int, list[str]]:
    """The log's last place, and the streams in which the caller has had news since that earlier one."""
    with ctx.store.read_only_db() as db:
        if db is None:
            return 0, []
        with sqlite.transaction(db, write=False):
            added = [] if position is None else log.added_since(db, position)
            return log.last_seq(db), sorted({stream for stream, scope, _ in added if ctx.actor.grant.includes(scope)})


def weekly_counts(ctx: Context, count: int) -> list[WeekCounts]:
    """Of all projects, the oldest first."""
    latest = ctx.clock() - (ctx.clock() - _MONDAY) % _WEEK
    changed, decided, found = trend_queries.fact_changes(ctx.store.db()), trend_queries.decisions(ctx.store.db()), []
    for start in range(latest - (count - 1) * _WEEK, latest + 1, _WEEK):
        present = {item: is_there for at, item, is_there in changed if at < start + _WEEK}
        verdicts = [approved for at, approved in decided if start <= at < start + _WEEK]
        beliefs = trend_queries.count_beliefs_until(ctx.store.db(), start + _WEEK)
        found.append(WeekCounts(start, sum(present.values()), beliefs, sum(verdicts), len(verdicts) - sum(verdicts)))
    return found
