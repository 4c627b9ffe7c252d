"""The state tables: facts, proposals, rejections and conflicts, each row computed from one item's live ops."""

import sqlite3
from collections.abc import Iterable

from lore.core.caps_and_overflow import CapGroup, cost_against_cap
from lore.core.model import conversations
from lore.core.model.facts import StoredFact
from lore.core.model.merge_and_conflicts import ItemState, change_mark, proposal_gist
from lore.core.model.ops import SKILLS, ItemId, Op, Propose, Put, Reject, Value
from lore.core.store import facts_in_force, log
from lore.errors import Damaged

TABLES = ("facts", "proposals", "rejections", "conflicts")


def item_state(db: sqlite3.Connection, item: ItemId) -> ItemState:
    return ItemState(item, log.of_item(db, item, "live = 1"))


def recompute(db: sqlite3.Connection, item: ItemId) -> None:
    now = item_state(db, item)
    where = item.key, item.cls, item.scope
    for table in TABLES:
        db.execute(f"DELETE FROM {table} WHERE (key, class, scope) = (?, ?, ?)", where)
    if now.shown and (value := now.value) and (rank := now.rank):
        row = f"{rank[0]:016x}{rank[1]}", value.wording, change_mark(value), value.name, value.expires, now.shown.id
        db.execute("INSERT INTO facts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", where + row)
    for op, body in now.proposals:
        names = (
            op.id,
            change_mark(body.value, body.was),
            proposal_gist(body.value, body.was),
            body.over_cap,
            body.belief,
        )
        db.execute("INSERT INTO proposals VALUES (?, ?, ?, ?, ?, ?, ?, ?)", where + names)
    for rejected in now.rejection_marks:
        db.execute("INSERT INTO rejections VALUES (?, ?, ?, ?)", (*where, rejected))
    if conflict := now.conflict_id:
        db.execute("INSERT INTO conflicts VALUES (?, ?, ?, ?)", (*where, conflict))


def _facts(db: sqlite3.Connection, condition: str, parameters: Iterable[object], index: str = "") -> list[StoredFact]:
    table = f"facts INDEXED BY {index}" if index else "facts"
    rows = db.execute(
        f"SELECT rank, op, CAST(data AS BLOB) FROM {table} JOIN ops ON id = op WHERE {condition} ORDER BY rank, key",
        tuple(parameters),
    )
    return [_fact(rank, log.decode_checked(op_id, data)) for rank, op_id, data in rows]


def _fact(rank: str, op: Op) -> StoredFact:
    if not isinstance(op.body, Put):
        raise Damaged("The stored facts do not match the log.")
    put = op.body
    return StoredFact(
        op.item, put.value, (int(rank[:16], 16), rank[16:]), op.frame.at, op.frame.by, put.origin, put.proposer
    )


def get(db: sqlite3.Connection, item: ItemId) -> StoredFact | None:
    return next(iter(_facts(db, "(class, scope, key) = (?, ?, ?)", item)), None)


def skills(db: sqlite3.Connection, name: str = "") -> list[StoredFact]:
    """Of every scope, since they share the agents' folders. Where two have one name, the first counts."""
    return _facts(db, "class = ? AND ? IN ('', name)", (SKILLS, name))


def in_group(db: sqlite3.Connection, space: CapGroup) -> list[StoredFact]:
    """All of them, in rank order: twins, overflow and expired ones too."""
    return _facts(db, *facts_in_force.group_condition(space))


def split_by_cap(
    db: sqlite3.Connection, space: CapGroup, now: int
) -> tuple[list[StoredFact], list[StoredFact], list[StoredFact]]:
    """Those in force, the overflow, and those that have expired."""
    by_item = {each.item: each for each in in_group(db, space)}
    inside: list[StoredFact] = []
    over: list[StoredFact] = []
    for (_, _, key, scope), in_force in facts_in_force.ranked(db, space, now):
        if found := by_item.get(ItemId(space.cls, scope, key)):
            (inside if in_force else over).append(found)
    return inside, over, [each for each in by_item.values() if each.value.is_expired(now)]


def cap_usage(db: sqlite3.Connection, space: CapGroup, now: int) -> tuple[int, list[StoredFact]]:
    """How much of the cap is in use, and the overflow. Unlike `admitted`, it reads no op of a fact in force."""
    rows = list(facts_in_force.ranked(db, space, now))
    over = [get(db, ItemId(space.cls, scope, key)) for (_, _, key, scope), in_force in rows if not in_force]
    return sum(cost_against_cap(row[0]) for row, in_force in rows if in_force), [each for each in over if each]


def by_key_prefix(db: sqlite3.Connection, cls: str, prefix: str) -> list[StoredFact]:
    return _facts(db, "key BETWEEN ? AND ? || 'g' AND +class = ?", (prefix, prefix, cls))


def with_same_words(db: sqlite3.Connection, space: CapGroup, value: Value) -> list[StoredFact]:
    """Those that say the same, but for case, spacing and punctuation."""
    here, parameters = facts_in_force.group_condition(space)
    return _facts(db, f"mark = ? AND {here}", [change_mark(value), *parameters], "facts_by_mark")


def with_same_text(db: sqlite3.Connection, space: CapGroup, value: Value) -> list[StoredFact]:
    return [each for each in with_same_words(db, space, value) if each.text == value.statement]


def with_name(db: sqlite3.Connection, space: CapGroup, name: str) -> list[StoredFact]:
    here, parameters = facts_in_force.group_condition(space)
    return _facts(db, f"name = ? AND name != '' AND {here}", [name, *parameters], "facts_by_name")


def highest_rank(db: sqlite3.Connection, space: CapGroup) -> int:
    query = "SELECT max(rank) FROM facts WHERE class = ? AND scope = ?"
    ranks = [db.execute(query, (space.cls, scope)).fetchone()[0] for scope in space.scopes]
    return max((int(rank[:16], 16) for rank in ranks if rank), default=0)


def is_rejected(db: sqlite3.Connection, space: CapGroup, rejected: str) -> bool:
    here, parameters = facts_in_force.group_condition(space)
    query = f"SELECT 1 FROM rejections INDEXED BY rejections_by_mark WHERE mark = ? AND {here}"
    return bool(db.execute(query, [rejected, *parameters]).fetchone())


def proposals_with_gist(db: sqlite3.Connection, space: CapGroup, same: str) -> list[Op]:
    here, parameters = facts_in_force.group_condition(space)
    rows = db.execute(f"SELECT id FROM proposals WHERE {here} AND gist = ? ORDER BY id", [*parameters, same])
    return log.get_all(db, [op_id for (op_id,) in rows])


def items_in_conflict(db: sqlite3.Connection, space: CapGroup) -> list[ItemId]:
    here, parameters = facts_in_force.group_condition(space)
    return [ItemId(*row) for row in db.execute(f"SELECT class, scope, key FROM conflicts WHERE {here}", parameters)]


def classes_and_scopes(db: sqlite3.Connection) -> list[tuple[str, str]]:
    """Every (class, scope) that holds a fact, a proposal or a conflict."""
    tables = ("facts", "proposals", "conflicts")
    return db.execute(" UNION ".join(f"SELECT class, scope FROM {table}" for table in tables)).fetchall()


def has_history(db: sqlite3.Connection, scope: str) -> bool:
    """Conversations do not count: they reach the log without anyone's deciding on a project's id."""
    return bool(
        db.execute("SELECT 1 FROM heads WHERE scope = ? AND stream != ?", (scope, conversations.CLASS)).fetchone()
    )


def proposals_from_belief(db: sqlite3.Connection, belief: str) -> list[Op]:
    rows = db.execute("SELECT id FROM proposals WHERE belief = ? AND belief != ''", (belief,))
    return log.get_all(db, [op_id for (op_id,) in rows.fetchall()])


def open_proposals(db: sqlite3.Connection, space: CapGroup, now: int) -> list[tuple[Op, Propose]]:
    found = log.get_all(db, [op_id for op_id, _ in facts_in_force.proposals(db, space, now)])
    return [(op, op.body) for op in found if isinstance(op.body, Propose)]


def rejected_proposals(db: sqlite3.Connection, space: CapGroup, limit: int) -> list[tuple[str, Propose, str]]:
    """The latest proposals that a person turned down, each with its scope and their reason."""
    here, parameters = facts_in_force.group_condition(space)
    query = f"""SELECT id FROM (SELECT DISTINCT key, class, scope FROM rejections WHERE {here})
                JOIN placed USING (key, class, scope) WHERE live AND verb = 'reject' ORDER BY at DESC LIMIT ?"""
    return [
        (op.item.scope, proposal.body, op.body.reason)
        for op in log.get_all(db, [op_id for (op_id,) in db.execute(query, [*parameters, limit]).fetchall()])
        for proposal in log.get_all(db, op.frame.drops[:1])
        if isinstance(op.body, Reject) and op.body.mark and isinstance(proposal.body, Propose)
    ]
