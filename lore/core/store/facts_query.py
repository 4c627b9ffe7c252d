"""Queries on facts, proposals, rejections and conflicts."""

import sqlite3
from collections.abc import Iterable, Iterator

from lore.core.caps_and_overflow import CapGroup, cost_against_cap
from lore.core.model import op_classes
from lore.core.model.facts import StoredFact
from lore.core.model.merge_and_conflicts import ItemState, change_mark
from lore.core.model.ops import ItemId, Op, Propose, Put, Reject, Value
from lore.core.store import facts_in_force, log
from lore.errors import Damaged


def item_state(db: sqlite3.Connection, item: ItemId) -> ItemState:
    return ItemState(item, log.of_item(db, item, "live = 1"))


def _select(db: sqlite3.Connection, condition: str, parameters: Iterable[object], index: str = "") -> list[StoredFact]:
    table = f"facts INDEXED BY {index}" if index else "facts"
    rows = db.execute(
        f"SELECT rank, op, CAST(data AS BLOB) FROM {table} JOIN ops ON id = op WHERE {condition} ORDER BY rank, key",
        tuple(parameters),
    )
    return [_to_fact(rank, log.decode_checked(op_id, data)) for rank, op_id, data in rows]


def _to_fact(rank: str, op: Op) -> StoredFact:
    if not isinstance(op.body, Put):
        raise Damaged("The stored facts do not match the log.")
    put = op.body
    return StoredFact(
        item=op.item,
        value=put.value,
        rank=(int(rank[:16], 16), rank[16:]),
        at=op.frame.at,
        machine=op.frame.by,
        origin=put.origin,
        proposer=put.proposer,
    )


def get(db: sqlite3.Connection, item: ItemId) -> StoredFact | None:
    return next(iter(_select(db, "(class, scope, key) = (?, ?, ?)", item)), None)


def skills(db: sqlite3.Connection, name: str = "") -> list[StoredFact]:
    """Return the skills, or those with that name.

    They are of every scope, since they share the agents' folders. Where two have one name, the
    first counts.
    """
    return _select(db, "class = ? AND ? IN ('', name)", (op_classes.SKILLS, name))


def in_group(db: sqlite3.Connection, group: CapGroup) -> list[StoredFact]:
    """Return all of a group's facts in rank order: duplicates, overflow and expired ones too."""
    return _select(db, *facts_in_force.group_condition(group))


def split_by_cap(
    db: sqlite3.Connection, group: CapGroup, now: int
) -> tuple[list[StoredFact], list[StoredFact], list[StoredFact]]:
    """Return the facts in force, the overflow, and those that have expired."""
    facts = [fact for fact in in_group(db, group) if group.glob_set in ("", fact.value.glob_set)]
    expired = [fact for fact in facts if fact.value.is_expired(now)]
    by_item = {fact.item: fact for fact in facts}
    # Twins show once, and a guard that acts must not hide behind a twin that has none.
    guarded_twins = {
        (fact.text, fact.value.glob_set): fact
        for fact in reversed(facts)
        if fact.value.guards and not fact.value.is_expired(now)
    }
    in_force = []
    overflow = []
    for (text, _, key, scope, glob_set, _), fits in facts_in_force.ranked(db, group, now):
        fact = guarded_twins.get((text, glob_set)) or by_item.get(ItemId(group.cls, scope, key))
        if fact and fits:
            in_force.append(fact)
        elif fact:
            overflow.append(fact)
    return in_force, overflow, expired


def cap_usage(db: sqlite3.Connection, group: CapGroup, now: int) -> tuple[int, list[StoredFact]]:
    """Return how much of the cap is in use, and the overflow.

    Unlike `split_by_cap`, it reads no op of a fact in force.
    """
    used = 0
    overflow = []
    for (text, _, key, scope, _, _), fits in list(facts_in_force.ranked(db, group, now)):
        if fits:
            used += cost_against_cap(text)
            continue
        fact = get(db, ItemId(group.cls, scope, key))
        if fact:
            overflow.append(fact)
    return used, overflow


def by_key_prefix(db: sqlite3.Connection, cls: str, prefix: str) -> list[StoredFact]:
    return _select(db, "key BETWEEN ? AND ? || 'g' AND +class = ?", (prefix, prefix, cls))


def with_same_words(db: sqlite3.Connection, group: CapGroup, value: Value) -> list[StoredFact]:
    """Return the facts that say the same as the value, but for case, spacing and punctuation."""
    condition, parameters = facts_in_force.group_condition(group)
    return _select(db, f"mark = ? AND {condition}", [change_mark(value), *parameters], "facts_by_mark")


def with_same_text(db: sqlite3.Connection, group: CapGroup, value: Value) -> list[StoredFact]:
    return [fact for fact in with_same_words(db, group, value) if fact.text == value.statement]


def with_name(db: sqlite3.Connection, group: CapGroup, name: str) -> list[StoredFact]:
    """Return the facts that have this path, topic or skill name."""
    condition, parameters = facts_in_force.group_condition(group)
    return _select(db, f"name = ? AND name != '' AND {condition}", [name, *parameters], "facts_by_name")


def highest_rank(db: sqlite3.Connection, group: CapGroup) -> int:
    query = "SELECT max(rank) FROM facts WHERE class = ? AND scope = ?"
    ranks = [db.execute(query, (group.cls, scope)).fetchone()[0] for scope in group.scopes]
    return max((int(rank[:16], 16) for rank in ranks if rank), default=0)


def is_rejected(db: sqlite3.Connection, group: CapGroup, mark: str) -> bool:
    condition, parameters = facts_in_force.group_condition(group)
    query = f"SELECT 1 FROM rejections INDEXED BY rejections_by_mark WHERE mark = ? AND {condition}"
    return bool(db.execute(query, [mark, *parameters]).fetchone())


def rejections_with_mark(db: sqlite3.Connection, group: CapGroup, mark: str) -> list[Op]:
    """Return the live rejections that hold against a change."""
    condition, parameters = facts_in_force.group_condition(group)
    query = f"SELECT class, scope, key FROM rejections INDEXED BY rejections_by_mark WHERE mark = ? AND {condition}"
    rejections = []
    for row in db.execute(query, [mark, *parameters]).fetchall():
        live = item_state(db, ItemId(*row)).live
        rejections += [op for op in live if isinstance(op.body, Reject) and op.body.mark == mark]
    return rejections


def live_rejections(db: sqlite3.Connection) -> Iterator[tuple[Op, bool]]:
    """Yield each rejection that holds, the last to arrive first, with whether it was made on this machine."""
    query = """SELECT id, local FROM (SELECT DISTINCT key, class, scope FROM rejections)
               CROSS JOIN placed USING (key, class, scope) CROSS JOIN ops USING (id)
               WHERE live AND verb = 'reject' ORDER BY seq DESC"""
    for op_id, local in db.execute(query).fetchall():
        op = log.get(db, op_id)
        if op and isinstance(op.body, Reject) and op.body.mark:
            yield op, bool(local)


def proposals_with_gist(db: sqlite3.Connection, group: CapGroup, gist: str) -> list[Op]:
    condition, parameters = facts_in_force.group_condition(group)
    query = f"SELECT id FROM proposals WHERE {condition} AND gist = ? ORDER BY id"
    return log.get_selected(db, query, *parameters, gist)


def items_in_conflict(db: sqlite3.Connection, group: CapGroup) -> list[ItemId]:
    condition, parameters = facts_in_force.group_condition(group)
    rows = db.execute(f"SELECT class, scope, key FROM conflicts WHERE {condition}", parameters)
    return [ItemId(*row) for row in rows]


def classes_and_scopes(db: sqlite3.Connection) -> list[tuple[str, str]]:
    """Return every (class, scope) that holds a fact, a proposal or a conflict."""
    tables = ("facts", "proposals", "conflicts")
    return db.execute(" UNION ".join(f"SELECT class, scope FROM {table}" for table in tables)).fetchall()


def has_history(db: sqlite3.Connection, scope: str) -> bool:
    """Return whether the log has any op in that scope.

    Conversations do not count: they reach the log without anyone's deciding on a project's id.
    """
    query = "SELECT 1 FROM heads WHERE scope = ? AND stream != ?"
    return bool(db.execute(query, (scope, op_classes.SESSIONS)).fetchone())


def proposals_from_belief(db: sqlite3.Connection, belief: str) -> list[Op]:
    return log.get_selected(db, "SELECT id FROM proposals WHERE belief = ? AND belief != ''", belief)


def open_proposals(db: sqlite3.Connection, group: CapGroup, now: int) -> list[tuple[Op, Propose]]:
    ops = log.get_all(db, [op_id for op_id, _ in facts_in_force.proposals(db, group, now)])
    return [(op, op.body) for op in ops if isinstance(op.body, Propose)]


def rejected_proposals(db: sqlite3.Connection, group: CapGroup, limit: int) -> list[tuple[str, Propose, str]]:
    """Return the latest proposals that a person rejected, each with its scope and their reason."""
    condition, parameters = facts_in_force.group_condition(group)
    query = f"""SELECT id FROM (SELECT DISTINCT key, class, scope FROM rejections WHERE {condition})
                JOIN placed USING (key, class, scope) WHERE live AND verb = 'reject' ORDER BY at DESC LIMIT ?"""
    rejected = []
    for op in log.get_selected(db, query, *parameters, limit):
        if not isinstance(op.body, Reject) or not op.body.mark or not op.frame.drops:
            continue
        proposal = log.get(db, op.frame.drops[0])
        if proposal and isinstance(proposal.body, Propose):
            rejected.append((op.item.scope, proposal.body, op.body.reason))
    return rejected
