"""Reading beliefs in full, listing and counting them, and this machine's notes on them."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from lore.base.clocks import is_ahead
from lore.core.model.confidence_and_decay import HALF_LIVES_UNTIL_DORMANT, StoredBelief
from lore.core.model.op_classes import BELIEFS
from lore.core.model.ops import Cite, Hold, ItemId, Op, Outcome
from lore.core.store import beliefs_in_force, log
from lore.core.store.beliefs_in_force import DORMANT_AT, IN_JSON_LIST
from lore.errors import Damaged

T = TypeVar("T")
# As StoredBelief.state has it. It takes the time as ?1.
_STATE = f"""CASE WHEN status != 'active' THEN status WHEN valid_until BETWEEN 1 AND ?1 THEN 'expired'
             WHEN ?1 < valid_from THEN 'upcoming'
             WHEN max({DORMANT_AT}, valid_from + {HALF_LIVES_UNTIL_DORMANT} * half_life) <= ?1
             THEN 'dormant' ELSE 'active' END"""


class BeliefFilter(NamedTuple):
    """Which beliefs to list. An empty field lets all through."""

    states: Sequence[str] = ("active",)
    kind: str = ""
    stated: bool | None = None

    def matches(self, belief: StoredBelief, now: int) -> bool:
        if self.kind not in ("", belief.kind) or self.stated not in (None, belief.stated):
            return False
        return not self.states or belief.state(now) in self.states


def item_of(belief: StoredBelief) -> ItemId:
    return ItemId(BELIEFS, belief.scope, belief.key)


def _require_body(op: Op | None, kind: type[T]) -> T:
    if op is None or not isinstance(op.body, kind):
        raise Damaged("The stored beliefs do not match the log.")
    return op.body


def current_version(db: sqlite3.Connection, belief: StoredBelief) -> Hold:
    return _require_body(log.get(db, belief.op), Hold)


def _ops_with_merged(db: sqlite3.Connection, table: str, belief: StoredBelief) -> list[Op]:
    keys = beliefs_in_force.merged_keys(db, belief.key, belief.scope)
    rows = beliefs_in_force.rows_of_beliefs(db, table, "at, op", keys, belief.scope)
    return log.get_all(db, [op for _, op in sorted(rows, reverse=True)])


def evidence(db: sqlite3.Connection, belief: StoredBelief) -> list[Cite]:
    """Return a belief's evidence, with that of the beliefs that were merged into it, the latest first."""
    return [_require_body(op, Cite) for op in _ops_with_merged(db, "evidence", belief)]


def last_said(db: sqlite3.Connection, belief: StoredBelief, now: int) -> int:
    """Return the time of its latest evidence, or 0 if a clock that was ahead stamped all of that."""
    if not is_ahead(belief.said, now):
        return belief.said
    times = [cite.at for cite in evidence(db, belief) if cite.trust == belief.trust]
    return max((at for at in times if not is_ahead(at, now)), default=0)


def outcomes(db: sqlite3.Connection, belief: StoredBelief) -> list[tuple[int, Outcome]]:
    """Return a belief's outcomes, with those of the beliefs that were merged into it, each after its time."""
    return [(op.frame.at, _require_body(op, Outcome)) for op in _ops_with_merged(db, "outcomes", belief)]


def sources(db: sqlite3.Connection, belief: StoredBelief) -> set[tuple[str, str]]:
    """Return the conversations that a belief came from."""
    keys = beliefs_in_force.merged_keys(db, belief.key, belief.scope)
    return set(beliefs_in_force.rows_of_beliefs(db, "evidence", "engine, session", keys, belief.scope))


def own_sources(db: sqlite3.Connection, belief: StoredBelief) -> set[tuple[str, str]]:
    """Return the conversations that are quoted for this very wording, and not for one that was merged into it."""
    return set(beliefs_in_force.rows_of_beliefs(db, "evidence", "engine, session", [belief.key], belief.scope))


def quoted_conversations(db: sqlite3.Connection) -> list[tuple[str, str, str]]:
    """Return the engine and session of each conversation that is quoted, with a scope in which it is."""
    return db.execute("SELECT DISTINCT engine, session, scope FROM evidence WHERE entry != ''").fetchall()


def dependent_items(db: sqlite3.Connection, belief: StoredBelief) -> list[ItemId]:
    """Return the items of a belief's own evidence and outcomes."""
    items = []
    for table in ("evidence", "outcomes"):
        rows = beliefs_in_force.rows_of_beliefs(db, table, "key", [belief.key], belief.scope)
        items += [ItemId(BELIEFS, belief.scope, key) for (key,) in rows]
    return items


def evidence_from(db: sqlite3.Connection, conversation: tuple[str, str]) -> list[tuple[ItemId, str]]:
    """Return the items of the evidence from a conversation, each with its belief's key."""
    rows = db.execute("SELECT scope, key, belief FROM evidence WHERE engine = ? AND session = ?", conversation)
    return [(ItemId(BELIEFS, scope, key), belief) for scope, key, belief in rows]


def citing(db: sqlite3.Connection, session: str, entry: str) -> list[StoredBelief]:
    """Return the beliefs that quote an entry of a conversation."""
    condition = "key IN (SELECT belief FROM evidence WHERE session = ? AND entry = ?)"
    return beliefs_in_force.select(db, condition, session, entry)


def by_key_prefix(db: sqlite3.Connection, prefix: str) -> list[StoredBelief]:
    return beliefs_in_force.select(db, "key BETWEEN ? AND ? || 'g' LIMIT 20", prefix, prefix)


def on_topic(db: sqlite3.Connection, belief: StoredBelief) -> list[StoredBelief]:
    """Return the active beliefs with this one's topic and scope."""
    condition = "topic = ? AND topic != '' AND status = 'active' AND scope = ?"
    return beliefs_in_force.select(db, condition, belief.topic, belief.scope)


def list_beliefs(
    db: sqlite3.Connection, scopes: Sequence[str], wanted: BeliefFilter, now: int, limit: int, offset: int = 0
) -> list[StoredBelief]:
    """Return the beliefs of these scopes that pass the filter, the latest first."""
    condition = f"""(?3 = '[]' OR {_STATE} IN (SELECT value FROM json_each(?3)))
                    AND scope IN (SELECT value FROM json_each(?2))
                    AND ?4 IN ('', kind) AND coalesce(?5 = stated, 1)
                    ORDER BY said DESC, number DESC LIMIT ?6 OFFSET ?7"""
    scope_list = json.dumps(list(scopes))
    state_list = json.dumps(list(wanted.states))
    parameters = now, scope_list, state_list, wanted.kind, wanted.stated, limit, offset
    return beliefs_in_force.select(db, condition, *parameters)


def all_in_scope(db: sqlite3.Connection, scope: str) -> Iterator[StoredBelief]:
    """Yield a scope's beliefs, but for those that were merged into another. They are read a page at a time."""
    condition = "number > ? AND +scope = ? AND +status != 'merged' ORDER BY number LIMIT 500"
    last = 0
    while page := beliefs_in_force.select(db, condition, last, scope):
        yield from page
        last = page[-1].number


def links_from(db: sqlite3.Connection, belief: StoredBelief) -> list[tuple[str, str]]:
    """Return the relation and the target of each link from a belief."""
    return db.execute("SELECT relation, target FROM links WHERE source = ?", (belief.key,)).fetchall()


def count_by_state(db: sqlite3.Connection, scopes: Sequence[str], now: int) -> list[tuple[str, str, str, int]]:
    """Count the beliefs of each state, trust class and kind."""
    query = f"SELECT {_STATE}, trust, kind, count(*) FROM beliefs WHERE scope {IN_JSON_LIST} GROUP BY 1, 2, 3"
    return db.execute(query, (now, json.dumps(list(scopes)))).fetchall()


def times_of_active(db: sqlite3.Connection, now: int) -> list[int]:
    """Return when each active belief was last said, the earliest first."""
    rows = db.execute(f"SELECT said FROM beliefs WHERE {_STATE} = 'active' ORDER BY said", (now,))
    return [said for (said,) in rows]


def with_outcomes(db: sqlite3.Connection, scopes: Sequence[str]) -> list[StoredBelief]:
    condition = f"confirmed + refuted > 0 AND status != 'merged' AND scope {IN_JSON_LIST}"
    return beliefs_in_force.select(db, condition, json.dumps(list(scopes)))


def scopes(db: sqlite3.Connection) -> list[str]:
    """Return the scopes that have ever had a belief."""
    return [scope for (scope,) in db.execute("SELECT DISTINCT scope FROM heads WHERE stream = ?", (BELIEFS,))]


def worth_proposing(db: sqlite3.Connection, scope: str, limit: int) -> list[StoredBelief]:
    """Return the beliefs that deserve a proposal and have none, the best first."""
    condition = """worthy AND scope = ? AND key NOT IN (SELECT belief FROM proposals WHERE belief != '')
              ORDER BY stated DESC, witnesses + confirmed DESC, importance DESC, said DESC LIMIT ?"""
    return beliefs_in_force.select(db, condition, scope, limit)


def proposed(db: sqlite3.Connection, scope: str) -> list[StoredBelief]:
    """Return the beliefs that have a proposal."""
    return beliefs_in_force.select(db, "key IN (SELECT belief FROM proposals WHERE belief != '') AND scope = ?", scope)


def stated(db: sqlite3.Connection, scopes: Sequence[str], limit: int) -> list[StoredBelief]:
    """Return the active beliefs that the person stated, those from the most conversations first."""
    condition = f"stated AND status = 'active' AND scope {IN_JSON_LIST} ORDER BY witnesses DESC, said DESC LIMIT ?"
    return beliefs_in_force.select(db, condition, json.dumps(list(scopes)), limit)


def ever_stated(db: sqlite3.Connection, scope: str) -> list[StoredBelief]:
    """Return the beliefs that the person stated in a scope, whatever has become of them."""
    first, last = beliefs_in_force.number_range(scope)
    return beliefs_in_force.select(db, "number BETWEEN ? AND ? AND stated AND scope = ?", first, last, scope)


def lasting(db: sqlite3.Connection, scope: str) -> list[StoredBelief]:
    """Return the active beliefs that the person meant to last."""
    return beliefs_in_force.select(db, "worthy AND lasting AND scope = ?", scope)


def became_dormant(db: sqlite3.Connection, since: int, now: int) -> list[StoredBelief]:
    """Return the beliefs that became dormant in that time."""
    unused = f"""SELECT number FROM beliefs
                 WHERE status = 'active' AND touched + {HALF_LIVES_UNTIL_DORMANT} * half_life BETWEEN ?1 AND ?2"""
    used = "SELECT number FROM uses CROSS JOIN beliefs USING (key)"
    condition = f"number IN ({unused} UNION {used}) AND {DORMANT_AT} BETWEEN ?1 AND ?2"
    candidates = beliefs_in_force.select(db, condition, since + 1, now)
    return [belief for belief in candidates if belief.state(now) == "dormant"]


def record_uses(db: sqlite3.Connection, keys: Iterable[str], at: int) -> None:
    upsert = "INSERT INTO uses VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET at = max(at, excluded.at)"
    db.executemany(upsert, [(key, at) for key in keys])


def pop_unsettled(db: sqlite3.Connection, key: str = "") -> tuple[bool, StoredBelief | None]:
    """Take the next belief, or the one with that key, off the list of those that changed.

    Return whether there was any, and the belief unless it is gone.
    """
    which = "key = ?" if key else "rowid = (SELECT min(rowid) FROM unsettled) AND ? = ''"
    taken = db.execute(f"DELETE FROM unsettled WHERE {which} RETURNING key", (key,)).fetchall()
    if not taken:
        return False, None
    return True, beliefs_in_force.get(db, taken[0][0])


def record_undecided(db: sqlite3.Connection, newer: StoredBelief, older: StoredBelief) -> None:
    db.execute("INSERT OR IGNORE INTO undecided VALUES (?, ?, ?, 0)", (newer.key, older.key, newer.scope))


def undecided_pairs(db: sqlite3.Connection, limit: int) -> list[tuple[str, str]]:
    """Return the pairs that the rules could not tell apart, and about which no model was asked. Latest first."""
    query = "SELECT newer, older FROM undecided WHERE NOT asked ORDER BY rowid DESC LIMIT ?"
    return db.execute(query, (limit,)).fetchall()


def record_asked(db: sqlite3.Connection, pairs: Iterable[tuple[str, str]]) -> None:
    db.executemany("UPDATE undecided SET asked = 1 WHERE newer = ? AND older = ?", pairs)


def all_mentions(db: sqlite3.Connection, scopes: Sequence[str], now: int) -> list[tuple[str, str]]:
    """Return each active belief's key, with each entity that it names."""
    query = f"""SELECT key, entity FROM mentions JOIN beliefs USING (key, scope)
                WHERE {_STATE} = 'active' AND scope {IN_JSON_LIST}"""
    return db.execute(query, (now, json.dumps(list(scopes)))).fetchall()


def all_links(db: sqlite3.Connection, scopes: Sequence[str]) -> list[tuple[str, str, str]]:
    query = f"SELECT source, relation, target FROM links WHERE scope {IN_JSON_LIST}"
    return db.execute(query, (json.dumps(list(scopes)),)).fetchall()
