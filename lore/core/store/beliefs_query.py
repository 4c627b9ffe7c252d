"""Reading beliefs in full, listing and counting them, and this machine's notes on them."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from lore.base.clocks import is_ahead
from lore.core.model.confidence_and_decay import HALF_LIVES_UNTIL_DORMANT, StoredBelief
from lore.core.model.ops import BELIEFS, Cite, Hold, ItemId, Op, Outcome
from lore.core.store import beliefs_in_force, log
from lore.core.store.beliefs_in_force import DORMANT_AT, IN_JSON_LIST
from lore.errors import Damaged

T = TypeVar("T")
# As Belief.state has it. It takes the time as ?1.
_STATE = f"""CASE WHEN status != 'active' THEN status WHEN valid_until BETWEEN 1 AND ?1 THEN 'expired'
             WHEN ?1 < valid_from THEN 'upcoming'
             WHEN max({DORMANT_AT}, valid_from + {HALF_LIVES_UNTIL_DORMANT} * half_life) <= ?1 THEN 'dormant' ELSE 'active' END"""


class BeliefFilter(NamedTuple):
    """Which beliefs to list. An empty field lets all through."""

    states: Sequence[str] = ("active",)
    kind: str = ""
    stated: bool | None = None

    def matches(self, belief: StoredBelief, now: int) -> bool:
        is_of_kind = self.kind in ("", belief.kind) and self.stated in (None, belief.stated)
        return is_of_kind and (not self.states or belief.state(now) in self.states)


def item_of(belief: StoredBelief) -> ItemId:
    return ItemId(BELIEFS, belief.scope, belief.key)


def _body(op: Op | None, kind: type[T]) -> T:
    if op is None or not isinstance(op.body, kind):
        raise Damaged("The stored beliefs do not match the log.")
    return op.body


def current_version(db: sqlite3.Connection, belief: StoredBelief) -> Hold:
    return _body(log.get(db, belief.op), Hold)


def _of_family(db: sqlite3.Connection, table: str, belief: StoredBelief) -> list[Op]:
    rows = beliefs_in_force.rows_of_beliefs(
        db, table, "at, op", beliefs_in_force.merged_keys(db, belief.key, belief.scope), belief.scope
    )
    return log.get_all(db, [op for _, op in sorted(rows, reverse=True)])


def evidence(db: sqlite3.Connection, belief: StoredBelief) -> list[Cite]:
    """With that of the beliefs that were merged into it, the latest first."""
    return [_body(op, Cite) for op in _of_family(db, "evidence", belief)]


def last_said(db: sqlite3.Connection, belief: StoredBelief, now: int) -> int:
    """Return the time of its latest evidence, or 0 if a clock that was ahead stamped all of that."""
    if not is_ahead(belief.said, now):
        return belief.said
    times = [cite.at for cite in evidence(db, belief) if cite.trust == belief.trust]
    return max((at for at in times if not is_ahead(at, now)), default=0)


def outcomes(db: sqlite3.Connection, belief: StoredBelief) -> list[tuple[int, Outcome]]:
    return [(op.frame.at, _body(op, Outcome)) for op in _of_family(db, "outcomes", belief)]


def sources(db: sqlite3.Connection, belief: StoredBelief) -> set[tuple[str, str]]:
    """The conversations that it came from."""
    family = beliefs_in_force.merged_keys(db, belief.key, belief.scope)
    return set(beliefs_in_force.rows_of_beliefs(db, "evidence", "engine, session", family, belief.scope))


def own_sources(db: sqlite3.Connection, belief: StoredBelief) -> set[tuple[str, str]]:
    """Return the conversations that are quoted for this very wording, and not for one that was merged into it."""
    return set(beliefs_in_force.rows_of_beliefs(db, "evidence", "engine, session", [belief.key], belief.scope))


def quoted_conversations(db: sqlite3.Connection) -> list[tuple[str, str, str]]:
    """The engine and session of each that is quoted, with a scope in which it is."""
    return db.execute("SELECT DISTINCT engine, session, scope FROM evidence WHERE entry != ''").fetchall()


def dependent_items(db: sqlite3.Connection, belief: StoredBelief) -> list[ItemId]:
    """The items of its own evidence and outcomes."""
    rows = [
        beliefs_in_force.rows_of_beliefs(db, table, "key", [belief.key], belief.scope)
        for table in ("evidence", "outcomes")
    ]
    return [ItemId(BELIEFS, belief.scope, key) for each in rows for (key,) in each]


def evidence_from(db: sqlite3.Connection, conversation: tuple[str, str]) -> list[tuple[ItemId, str]]:
    """Its evidence, each with its belief's key."""
    rows = db.execute("SELECT scope, key, belief FROM evidence WHERE engine = ? AND session = ?", conversation)
    return [(ItemId(BELIEFS, scope, key), belief) for scope, key, belief in rows]


def citing(db: sqlite3.Connection, session: str, entry: str) -> list[StoredBelief]:
    return beliefs_in_force.select(
        db, "key IN (SELECT belief FROM evidence WHERE session = ? AND entry = ?)", session, entry
    )


def by_key_prefix(db: sqlite3.Connection, prefix: str) -> list[StoredBelief]:
    return beliefs_in_force.select(db, "key BETWEEN ? AND ? || 'g' LIMIT 20", prefix, prefix)


def on_topic(db: sqlite3.Connection, belief: StoredBelief) -> list[StoredBelief]:
    return beliefs_in_force.select(
        db, "topic = ? AND topic != '' AND status = 'active' AND scope = ?", belief.topic, belief.scope
    )


def list_beliefs(
    db: sqlite3.Connection, scopes: Sequence[str], choice: BeliefFilter, now: int, limit: int, offset: int = 0
) -> list[StoredBelief]:
    """The latest first."""
    return beliefs_in_force.select(
        db,
        f"""(?3 = '[]' OR {_STATE} IN (SELECT value FROM json_each(?3))) AND scope IN (SELECT value FROM json_each(?2))
            AND ?4 IN ('', kind) AND coalesce(?5 = stated, 1) ORDER BY said DESC, number DESC LIMIT ?6 OFFSET ?7""",
        *(now, json.dumps(list(scopes)), json.dumps(list(choice.states)), choice.kind, choice.stated, limit, offset),
    )


def all_in_scope(db: sqlite3.Connection, scope: str) -> Iterator[StoredBelief]:
    """All but those that were merged into another, a page at a time."""
    last = 0
    while page := beliefs_in_force.select(
        db, "number > ? AND +scope = ? AND +status != 'merged' ORDER BY number LIMIT 500", last, scope
    ):
        yield from page
        last = page[-1].number


def links_from(db: sqlite3.Connection, belief: StoredBelief) -> list[tuple[str, str]]:
    """Each relation, with its target."""
    return db.execute("SELECT relation, target FROM links WHERE source = ?", (belief.key,)).fetchall()


def count_by_state(db: sqlite3.Connection, scopes: Sequence[str], now: int) -> list[tuple[str, str, str, int]]:
    """How many there are of each state, trust class and kind."""
    query = f"SELECT {_STATE}, trust, kind, count(*) FROM beliefs WHERE scope {IN_JSON_LIST} GROUP BY 1, 2, 3"
    return db.execute(query, (now, json.dumps(list(scopes)))).fetchall()


def with_outcomes(db: sqlite3.Connection, scopes: Sequence[str]) -> list[StoredBelief]:
    rest = f"confirmed + refuted > 0 AND status != 'merged' AND scope {IN_JSON_LIST}"
    return beliefs_in_force.select(db, rest, json.dumps(list(scopes)))


def scopes(db: sqlite3.Connection) -> list[str]:
    return [scope for (scope,) in db.execute("SELECT DISTINCT scope FROM heads WHERE stream = ?", (BELIEFS,))]


def worth_proposing(db: sqlite3.Connection, scope: str, limit: int) -> list[StoredBelief]:
    """Those that deserve a proposal and have none, the best first."""
    rest = """worthy AND scope = ? AND key NOT IN (SELECT belief FROM proposals WHERE belief != '')
              ORDER BY stated DESC, witnesses + confirmed DESC, importance DESC, said DESC LIMIT ?"""
    return beliefs_in_force.select(db, rest, scope, limit)


def proposed(db: sqlite3.Connection, scope: str) -> list[StoredBelief]:
    """Return those that have a proposal."""
    return beliefs_in_force.select(db, "key IN (SELECT belief FROM proposals WHERE belief != '') AND scope = ?", scope)


def stated(db: sqlite3.Connection, scopes: Sequence[str], limit: int) -> list[StoredBelief]:
    """Return the active ones that the person stated, those from the most conversations first."""
    rest = f"stated AND status = 'active' AND scope {IN_JSON_LIST} ORDER BY witnesses DESC, said DESC LIMIT ?"
    return beliefs_in_force.select(db, rest, json.dumps(list(scopes)), limit)


def lasting(db: sqlite3.Connection, scope: str) -> list[StoredBelief]:
    """Return the active ones that the person meant to last."""
    return beliefs_in_force.select(db, "worthy AND lasting AND scope = ?", scope)


def became_dormant(db: sqlite3.Connection, since: int, now: int) -> list[StoredBelief]:
    """Those that became dormant in that time."""
    unused = f"""SELECT number FROM beliefs
                 WHERE status = 'active' AND touched + {HALF_LIVES_UNTIL_DORMANT} * half_life BETWEEN ?1 AND ?2"""
    used = "SELECT number FROM uses CROSS JOIN beliefs USING (key)"
    rest = f"number IN ({unused} UNION {used}) AND {DORMANT_AT} BETWEEN ?1 AND ?2"
    return [each for each in beliefs_in_force.select(db, rest, since + 1, now) if each.state(now) == "dormant"]


def record_uses(db: sqlite3.Connection, keys: Iterable[str], at: int) -> None:
    upsert = "INSERT INTO uses VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET at = max(at, excluded.at)"
    db.executemany(upsert, [(key, at) for key in keys])


def pop_unsettled(db: sqlite3.Connection, key: str = "") -> tuple[bool, StoredBelief | None]:
    """Takes one, or that one, off the list. Returns whether there was any, and the belief unless it is gone."""
    which = "key = ?" if key else "rowid = (SELECT min(rowid) FROM unsettled) AND ? = ''"
    taken = db.execute(f"DELETE FROM unsettled WHERE {which} RETURNING key", (key,)).fetchall()
    return bool(taken), beliefs_in_force.get(db, taken[0][0]) if taken else None


def record_undecided(db: sqlite3.Connection, newer: StoredBelief, older: StoredBelief) -> None:
    db.execute("INSERT OR IGNORE INTO undecided VALUES (?, ?, ?, 0)", (newer.key, older.key, newer.scope))


def undecided_pairs(db: sqlite3.Connection, limit: int) -> list[tuple[str, str]]:
    """Pairs that the rules could not tell apart, and about which no model was asked. The latest first."""
    return db.execute(
        "SELECT newer, older FROM undecided WHERE NOT asked ORDER BY rowid DESC LIMIT ?", (limit,)
    ).fetchall()


def record_asked(db: sqlite3.Connection, pairs: Iterable[tuple[str, str]]) -> None:
    db.executemany("UPDATE undecided SET asked = 1 WHERE newer = ? AND older = ?", pairs)


def all_mentions(db: sqlite3.Connection, scopes: Sequence[str], now: int) -> list[tuple[str, str]]:
    """Each active belief's key, with each entity that it names."""
    query = f"SELECT key, entity FROM mentions JOIN beliefs USING (key, scope) WHERE {_STATE} = 'active' AND scope {IN_JSON_LIST}"
    return db.execute(query, (now, json.dumps(list(scopes)))).fetchall()


def all_links(db: sqlite3.Connection, scopes: Sequence[str]) -> list[tuple[str, str, str]]:
    query = f"SELECT source, relation, target FROM links WHERE scope {IN_JSON_LIST}"
    return db.execute(query, (json.dumps(list(scopes)),)).fetchall()
