"""Reading beliefs for recall. Light: the hook imports it."""

import json
import sqlite3
from collections.abc import Iterable, Sequence
from typing import Any

from lore.core.model.confidence_and_decay import HALF_LIVES_UNTIL_DORMANT, StoredBelief

# A belief's number is a hash of its scope, and then a count.
_SCOPE_BITS = 20
_COUNT_BITS = 28
_TOUCHED = "max(touched, coalesce((SELECT at FROM uses WHERE uses.key = beliefs.key), 0))"
_COLUMNS = ", ".join(_TOUCHED if name == "touched" else name for name in StoredBelief._fields)
DORMANT_AT = f"{_TOUCHED} + {HALF_LIVES_UNTIL_DORMANT} * half_life"
IN_JSON_LIST = "IN (SELECT value FROM json_each(?))"


def select(db: sqlite3.Connection, condition: str, *parameters: object) -> list[StoredBelief]:
    """Return the beliefs that meet an SQL condition, which can end in ORDER BY and LIMIT."""
    rows = db.execute(f"SELECT {_COLUMNS} FROM beliefs WHERE {condition}", parameters)
    return list(map(StoredBelief._make, rows))


def get(db: sqlite3.Connection, key: str) -> StoredBelief | None:
    return next(iter(select(db, "key = ?", key)), None)


def by_numbers(db: sqlite3.Connection, numbers: Iterable[int]) -> list[StoredBelief]:
    return select(db, f"number {IN_JSON_LIST}", json.dumps(list(numbers)))


def texts_by_number(db: sqlite3.Connection, numbers: list[int]) -> dict[int, str]:
    return dict(db.execute(f"SELECT number, text FROM beliefs WHERE number {IN_JSON_LIST}", (json.dumps(numbers),)))


def get_after_merges(db: sqlite3.Connection, key: str) -> StoredBelief | None:
    """Return the belief, or the one that it was merged into."""
    visited = {key}
    belief = get(db, key)
    while belief and belief.status == "merged" and belief.successor not in visited:
        visited.add(belief.successor)
        belief = get(db, belief.successor) or belief
    return belief


def predecessors(db: sqlite3.Connection, key: str) -> list[StoredBelief]:
    """Return the beliefs whose place this belief or fact took, the oldest first."""
    return select(db, "successor = ? AND successor != '' AND status != 'active' ORDER BY said", key)


def merged_keys(db: sqlite3.Connection, key: str, scope: str) -> list[str]:
    """Return the keys of a belief, and of all that were merged into it."""
    keys = [key]
    query = "SELECT key FROM beliefs WHERE successor = ? AND successor != '' AND declared = 'merged' AND scope = ?"
    for successor in keys:
        keys += [member for (member,) in db.execute(query, (successor, scope)).fetchall() if member != key]
    return keys


def rows_of_beliefs(db: sqlite3.Connection, table: str, columns: str, keys: list[str], scope: str) -> list[Any]:
    """Return these beliefs' rows of the table `evidence` or `outcomes`."""
    query = f"SELECT {columns} FROM {table} WHERE belief = ? AND scope = ?"
    return [row for key in keys for row in db.execute(query, (key, scope))]


def best_source(db: sqlite3.Connection, belief: StoredBelief) -> tuple[str, str, int]:
    """Return the engine, session and time of a belief's best evidence."""
    query = "SELECT engine, session, at FROM evidence WHERE belief = ? AND trust = ? ORDER BY at DESC LIMIT 1"
    return db.execute(query, (belief.key, belief.trust)).fetchone() or ("", "", belief.said)


def is_proposed(db: sqlite3.Connection, key: str) -> bool:
    return bool(db.execute("SELECT 1 FROM proposals WHERE belief = ? AND belief != ''", (key,)).fetchone())


def number_range(scope: str) -> tuple[int, int]:
    """Return the first and last number that a scope's beliefs can have.

    So a search of one project reads no other's. Two scopes can share a range.
    """
    scope_hash = int.from_bytes(ascii(scope).encode()) % (2**_SCOPE_BITS - 3)
    first = scope_hash << _COUNT_BITS
    return first, first + 2**_COUNT_BITS - 1


def last_number(db: sqlite3.Connection, scope: str) -> int:
    query = "SELECT coalesce(max(number), ?1) FROM beliefs WHERE number BETWEEN ?1 AND ?2"
    return int(db.execute(query, number_range(scope)).fetchone()[0])


def matching_numbers(db: sqlite3.Connection, match: str, scope: str, limit: int) -> list[int]:
    """Return the numbers of a scope's beliefs that match an FTS5 query, the latest first."""
    query = """SELECT group_concat(rowid) FROM (SELECT rowid FROM belief_words
               WHERE belief_words MATCH ? AND rowid BETWEEN ? AND ? ORDER BY rowid DESC LIMIT ?)"""
    (joined,) = db.execute(query, (match, *number_range(scope), limit)).fetchone()
    numbers: list[int] = json.loads(f"[{joined or ''}]")
    return numbers


def searched_text(db: sqlite3.Connection, number: int) -> str:
    """Return a belief's text as the word index has it."""
    return str(db.execute("SELECT text FROM belief_words WHERE rowid = ?", (number,)).fetchone()[0])


def links(db: sqlite3.Connection, node: str, scopes: Sequence[str], limit: int) -> list[tuple[str, str, str]]:
    """Return (source, relation, target) for each link to or from the node that someone asserted."""
    query = (
        f"SELECT source, relation, target FROM links WHERE (source = ? OR target = ?) AND scope {IN_JSON_LIST} LIMIT ?"
    )
    return db.execute(query, (node, node, json.dumps(list(scopes)), limit)).fetchall()


def entities_of(db: sqlite3.Connection, key: str) -> list[str]:
    return [entity for (entity,) in db.execute("SELECT entity FROM mentions WHERE key = ?", (key,))]


def keys_mentioning(db: sqlite3.Connection, entity: str, scopes: Sequence[str], limit: int) -> list[str]:
    query = f"SELECT key FROM mentions WHERE entity = ? AND scope {IN_JSON_LIST} LIMIT ?"
    return [key for (key,) in db.execute(query, (entity, json.dumps(list(scopes)), limit))]
