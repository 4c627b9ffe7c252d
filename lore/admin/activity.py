"""What has changed in the store: just now, and week by week."""

from bisect import bisect_left
from typing import NamedTuple

from lore.base import sqlite
from lore.base.clocks import DAY
from lore.core.context import Context
from lore.core.store import beliefs_query, log, trend_queries

_WEEK = 7 * DAY
_MONDAY = 4 * DAY  # the first after 1970 began


class WeekCounts(NamedTuple):
    start: int
    facts: int  # at its end
    beliefs: int  # active now, and last said by then
    approved: int
    rejected: int


def changes_since(ctx: Context, position: int | None) -> tuple[int, list[str]]:
    """Return the log's last position, and the streams in which the caller has had news since `position`."""
    with ctx.store.read_only_db() as db:
        if db is None:
            return 0, []
        with sqlite.transaction(db, write=False):
            if position is None:
                return log.last_seq(db), []
            added = log.added_since(db, position)
            streams = {stream for stream, scope, _ in added if ctx.actor.grant.includes(scope)}
            return log.last_seq(db), sorted(streams)


def weekly_counts(ctx: Context, count: int) -> list[WeekCounts]:
    """Return the counts of the last `count` weeks, over all projects, the oldest first."""
    db = ctx.store.db()
    now = ctx.clock()
    this_week = now - (now - _MONDAY) % _WEEK
    first_week = this_week - (count - 1) * _WEEK
    fact_changes = trend_queries.fact_changes(db)
    decisions = trend_queries.decisions(db)
    belief_times = beliefs_query.times_of_active(db, now)
    weeks = []
    for start in range(first_week, this_week + 1, _WEEK):
        end = start + _WEEK
        exists_at_end = {item: exists for at, item, exists in fact_changes if at < end}
        approvals = [is_approval for at, is_approval in decisions if start <= at < end]
        week = WeekCounts(
            start=start,
            facts=sum(exists_at_end.values()),
            beliefs=bisect_left(belief_times, end),
            approved=sum(approvals),
            rejected=len(approvals) - sum(approvals),
        )
        weeks.append(week)
    return weeks
