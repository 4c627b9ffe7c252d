"""Computing the tables of beliefs, evidence, outcomes and links from live ops (protocol/README.md, "Beliefs")."""

import sqlite3
from typing import NamedTuple

from lore.base.language import entities, words
from lore.core.model import confidence_and_decay
from lore.core.model.beliefs import STATUSES, full_text
from lore.core.model.confidence_and_decay import CHECKABLE_TRUST, TRUST_CLASSES, WITNESSES_FOR_A_FACT
from lore.core.model.ops import Cite, Erase, Hold, ItemId, Link, Op, Outcome
from lore.core.store import beliefs_in_force, log

STATE_TABLES = ("beliefs", "evidence", "outcomes", "links", "mentions")
CACHE_TABLES = ("belief_words", "unsettled")
_THIS_ITEM = "(key, scope) = (?, ?)"
_TRUSTED_REPORTERS = ("person", "script")  # an agent's word that it was right raises nothing


class _Declared(NamedTuple):
    """What a belief's version says of it."""

    status: str
    successor: str


class _Support(NamedTuple):
    """What the evidence and the outcomes of a belief add up to."""

    trust: str
    witnesses: int
    confirmed: int
    refuted: int
    said: int
    touched: int


def winning_version(live: list[Op]) -> Op | None:
    """Return the version that counts, or None if the item was erased.

    Beliefs never ask a person: of several versions the one with the last status counts, and then
    the latest.
    """
    known = [op for op in live if isinstance(op.body, Hold | Cite | Outcome | Link)]
    if any(isinstance(op.body, Erase) for op in live):
        return None
    return max(known, key=_precedence, default=None)


def _precedence(op: Op) -> tuple[int, int, str]:
    status_order = STATUSES.index(op.body.status) if isinstance(op.body, Hold) else 0
    return status_order, op.frame.at, op.id


def recompute(db: sqlite3.Connection, item: ItemId) -> None:
    """Replace the item's rows, and update the totals of each belief that it bears on."""
    row_key = item.key, item.scope
    op = winning_version(log.of_item(db, item, "live = 1"))
    # Whatever counted on the item before, and whatever does now.
    affected = _succession(db, item.key, item.scope)
    for table in ("evidence", "outcomes"):
        delete = f"DELETE FROM {table} WHERE {_THIS_ITEM} RETURNING belief"
        for (belief,) in db.execute(delete, row_key).fetchall():
            affected += _succession(db, belief, item.scope)
    db.execute(f"DELETE FROM links WHERE {_THIS_ITEM}", row_key)
    number = _remove_belief(db, row_key) if affected else None
    if op:
        belief = _insert(db, op, number)
        affected += _succession(db, belief, item.scope)
    for key in dict.fromkeys(affected):
        _update_totals(db, key, item.scope)


def reindex(db: sqlite3.Connection) -> None:
    """Build the word index again, since FTS5 keeps deleted words."""
    db.execute("INSERT INTO belief_words (belief_words) VALUES ('rebuild')")


def _remove_belief(db: sqlite3.Connection, row_key: tuple[str, str]) -> int | None:
    """Delete a belief's rows, and return the number that it had, if there was one."""
    db.execute(f"DELETE FROM mentions WHERE {_THIS_ITEM}", row_key)
    for row in db.execute(f"DELETE FROM beliefs WHERE {_THIS_ITEM} RETURNING number", row_key).fetchall():
        db.execute("DELETE FROM belief_words WHERE rowid = ?", row)
        return int(row[0])
    return None


def _insert(db: sqlite3.Connection, op: Op, number: int | None) -> str:
    """Insert the rows for an op, and return the key of the belief that it bears on."""
    body = op.body
    row_key = op.item.key, op.item.scope
    if isinstance(body, Cite):
        row = *row_key, body.belief, op.id, body.trust, body.engine, body.session, body.entry, body.at
        db.execute("INSERT INTO evidence VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
        return body.belief
    if isinstance(body, Outcome):
        report = *row_key, body.belief, op.id, body.verdict, body.origin.actor, op.frame.at
        db.execute("INSERT INTO outcomes VALUES (?, ?, ?, ?, ?, ?, ?)", report)
        return body.belief
    if isinstance(body, Link) and not body.removed:
        link = *row_key, body.source, body.relation, body.target
        db.execute("INSERT INTO links VALUES (?, ?, ?, ?, ?)", link)
    if isinstance(body, Hold):
        if not number:
            number = beliefs_in_force.last_number(db, op.item.scope) + 1
        _insert_belief(db, op, body, number)
    return op.item.key


def _insert_belief(db: sqlite3.Connection, op: Op, body: Hold, number: int) -> None:
    claim = body.claim
    item = op.item
    db.execute(
        """INSERT INTO beliefs (number, key, scope, op, text, kind, topic, stated, lasting, prior,
                                valid_from, valid_until, written, declared, successor)
           VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
        (
            number,
            item.key,
            item.scope,
            op.id,
            claim.text,
            claim.kind,
            claim.topic,
            claim.stated,
            claim.lasting,
            claim.prior,
            claim.valid_from,
            claim.valid_until,
            op.frame.at,
            body.status,
            body.successor,
        ),
    )
    text = words.searchable(" ".join([full_text(claim), *claim.tags, claim.topic]))
    db.execute("INSERT INTO belief_words (rowid, text) VALUES (?, ?)", (number, text))
    mentions = [(item.key, item.scope, entity) for entity in entities.find_all(full_text(claim))]
    db.executemany("INSERT INTO mentions VALUES (?, ?, ?)", mentions)


def _declared(db: sqlite3.Connection, key: str, scope: str) -> _Declared | None:
    row = db.execute(f"SELECT declared, successor FROM beliefs WHERE {_THIS_ITEM}", (key, scope)).fetchone()
    return _Declared(*row) if row else None


def _succession(db: sqlite3.Connection, key: str, scope: str) -> list[str]:
    """Return the keys of a belief and its successors. In a cycle, the one that it returns to comes last as well."""
    keys: list[str] = []
    while declared := _declared(db, key, scope):
        if key in keys:
            return [*keys, key]
        keys.append(key)
        if declared.status not in ("merged", "superseded"):
            break
        key = declared.successor
    return keys


def _heads_a_cycle(db: sqlite3.Connection, key: str, scope: str) -> bool:
    """Return whether the belief's successors lead back to it, and it has the lowest key among them."""
    keys = _succession(db, key, scope)
    return len(keys) > 1 and keys[-1] == key and key == min(keys)


def _support(db: sqlite3.Connection, key: str, scope: str, written: int) -> _Support:
    """Add up the evidence and the outcomes of a belief, and of all that were merged into it."""
    keys = beliefs_in_force.merged_keys(db, key, scope)
    own_trusts = []
    witnesses = set()
    times: dict[str, list[int]] = {}
    evidence = beliefs_in_force.rows_of_beliefs(db, "evidence", "belief, trust, engine, session, at", keys, scope)
    for belief, trust, engine, session, at in evidence:
        times.setdefault(trust, []).append(at)
        if belief == key:  # a merged belief's words were not these
            own_trusts.append(trust)
        if trust in CHECKABLE_TRUST:
            witnesses.add((engine, session))
    best_trust = min(own_trusts, key=TRUST_CLASSES.index, default="agent")
    said = max(times.get(best_trust, []), default=written)

    confirmed_at = []
    refuted = 0
    outcomes = beliefs_in_force.rows_of_beliefs(db, "outcomes", "verdict, actor, at", keys, scope)
    for verdict, actor, at in outcomes:
        if verdict != "confirmed":
            refuted += 1
        elif actor in _TRUSTED_REPORTERS:
            confirmed_at.append(at)
    touched = max([written, said, *confirmed_at])
    return _Support(best_trust, len(witnesses), len(confirmed_at), refuted, said, touched)


def _is_worth_proposing(support: _Support, *, is_lasting: bool) -> bool:
    if support.refuted > support.confirmed:
        return False
    if is_lasting and support.trust == "user":
        return True
    has_enough = support.witnesses + support.confirmed >= WITNESSES_FOR_A_FACT
    return has_enough and support.trust in CHECKABLE_TRUST


def _update_totals(db: sqlite3.Connection, key: str, scope: str) -> None:
    """Compute a belief's status, trust, confidence and importance, and note it for the next dream."""
    query = f"""SELECT declared, kind, lasting, prior, written, EXISTS (SELECT 1 FROM mentions WHERE {_THIS_ITEM})
                FROM beliefs WHERE {_THIS_ITEM}"""
    row = db.execute(query, (key, scope, key, scope)).fetchone()
    if not row:
        return
    status, kind, lasting, prior, written, names_something = row
    if status != "active" and _heads_a_cycle(db, key, scope):
        status = "active"  # two machines gave each the other's place
    support = _support(db, key, scope, written)
    expected = confidence_and_decay.expected_confidence(support.trust, prior, support.witnesses)
    importance = confidence_and_decay.importance(
        kind, support.trust, support.witnesses, support.confirmed, names_something=names_something
    )
    totals = support._asdict() | {
        "status": status,
        "expected": expected,
        "confidence": confidence_and_decay.confidence(expected, support.confirmed, support.refuted),
        "importance": importance,
        "half_life": confidence_and_decay.half_life(importance),
        "worthy": status == "active" and _is_worth_proposing(support, is_lasting=lasting),
    }
    assignments = ", ".join(f"{column} = ?" for column in totals)
    db.execute(f"UPDATE beliefs SET {assignments} WHERE {_THIS_ITEM}", (*totals.values(), key, scope))
    db.execute("INSERT OR IGNORE INTO unsettled VALUES (?, ?)", (key, scope))
