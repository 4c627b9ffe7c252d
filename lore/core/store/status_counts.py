"""The numbers of the status line. Light: it imports no more than the hook does.

They are counted once for each state of the log, and kept until an op arrives or a fact expires.
"""

from __future__ import annotations

from lore import __version__
from lore.base import files
from lore.core.caps_and_overflow import cost_against_cap
from lore.core.model import op_classes
from lore.core.store import facts_in_force

TYPE_CHECKING = False
if TYPE_CHECKING:
    import sqlite3

    from lore.core.caps_and_overflow import CapGroup, Location

_CACHE = "cache/status"
_NEVER = 2**62  # milliseconds


def read(db: sqlite3.Connection, root: str, location: Location, now: int) -> tuple[int, float, int] | None:
    """Return how many facts are in force, the share in use of the fullest cap, and how much awaits review here.

    Call it inside a transaction. It returns None while the state is behind the log.
    """
    if db.execute("SELECT 1 FROM due").fetchone():
        return None
    groups = facts_in_force.cap_groups(db, location)
    for scope in _agent_scopes(db):
        groups[scope] = facts_in_force.agent_group(scope, location.caps)
    path = files.cache_path(root, _CACHE, location.project)
    key = [__version__, facts_in_force.VERSION, location.project, location.host, location.caps, _log_state(db, groups)]
    match files.read_cache(path):
        case [saved_key, int(since), int(until), int(facts), float(share), int(pending)] if (
            saved_key == key and since <= now < until
        ):
            pass
        case _:
            facts, share, pending = _count(db, groups, now)
            files.write_cache(path, [key, now, _next_expiry(db, groups, now), facts, share, pending])
    return facts, share, pending + facts_in_force.count_unverified(db)  # which is outside the log


def _agent_scopes(db: sqlite3.Connection) -> list[str]:
    """Return the scopes of the agents that have a fact or a proposal. What waits there counts in every project."""
    query = "SELECT DISTINCT scope FROM heads WHERE scope GLOB 'agent:*' ORDER BY scope"
    return [scope for (scope,) in db.execute(query)]


def _log_state(db: sqlite3.Connection, groups: dict[str, CapGroup]) -> list[object]:
    """Return a value that changes whenever the groups' rows may have. A head is a hash of all that came before it."""
    scopes = {scope for group in groups.values() for scope in group.scopes}
    heads = [op_id for scope, op_id in db.execute("SELECT scope, id FROM heads") if scope in scopes]
    query = "SELECT (SELECT max(seq) FROM ops), (SELECT value FROM meta WHERE name = ?)"
    return [*db.execute(query, (facts_in_force.LAST_REPAIR,)).fetchone(), *sorted(heads)]


def _count(db: sqlite3.Connection, groups: dict[str, CapGroup], now: int) -> tuple[int, float, int]:
    facts = 0
    fullest_share = 0.0
    pending = 0
    for name, group in groups.items():
        pending += facts_in_force.count_proposals_and_conflicts(db, group, now)
        if group.cap is None:
            continue
        costs = []
        for row, in_force in facts_in_force.ranked(db, group, now):
            if in_force:
                costs.append(cost_against_cap(row[0]))
            else:
                pending += 1
        if name in op_classes.CAPPED_GROUPS or name in op_classes.PATH_GROUPS:
            facts += len(costs)
        if name in op_classes.CAPPED_GROUPS and group.cap:
            fullest_share = max(fullest_share, sum(costs) / group.cap)
    return facts, fullest_share, pending


def _next_expiry(db: sqlite3.Connection, groups: dict[str, CapGroup], now: int) -> int:
    times = []
    for group in groups.values():
        in_group, parameters = facts_in_force.group_condition(group)
        query = f"SELECT min(expires) FROM facts WHERE {in_group} AND expires > ?"
        times.append(db.execute(query, [*parameters, now]).fetchone()[0] or _NEVER)
    return min(times)
