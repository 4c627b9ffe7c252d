"""What has changed in the store: just now, and week by week."""

from typing import NamedTuple

from lore.admin import trends
from lore.base import sqlite
from lore.base.clocks import DAY
from lore.core.context import Context
from lore.core.store import log

_WEEK = 7 * DAY
_MONDAY = 4 * DAY  # the first after 1970 began


class Week(NamedTuple):
    start: int
    facts: int  # at its end
    beliefs: int  # last said by then
    approved: int
    rejected: int


def changes(ctx: Context, place: int | None) -> tuple[int, list[str]]:
    """The log's last place, and the streams in which the caller has had news since that earlier one."""
    with ctx.store.read_only_db() as db:
        if db is None:
            return 0, []
        with sqlite.transaction(db, write=False):
            added = [] if place is None else log.added_since(db, place)
            return log.last_seq(db), sorted({stream for stream, scope, _ in added if ctx.actor.grant.admits(scope)})


def weeks(ctx: Context, count: int) -> list[Week]:
    """Of all projects, the oldest first."""
    latest = ctx.clock() - (ctx.clock() - _MONDAY) % _WEEK
    changed, decided, found = trends.fact_changes(ctx.store.db()), trends.decisions(ctx.store.db()), []
    for start in range(latest - (count - 1) * _WEEK, latest + 1, _WEEK):
        present = {item: is_there for at, item, is_there in changed if at < start + _WEEK}
        verdicts = [approved for at, approved in decided if start <= at < start + _WEEK]
        beliefs = trends.beliefs_until(ctx.store.db(), start + _WEEK)
        found.append(Week(start, sum(present.values()), beliefs, sum(verdicts), len(verdicts) - sum(verdicts)))
    return found
