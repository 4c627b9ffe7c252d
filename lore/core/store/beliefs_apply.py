"""The state of the class `belief`, as a pure function of its live ops (protocol/README.md, "Beliefs")."""

import sqlite3
from typing import NamedTuple

from lore.base.language import entities, words
from lore.core.model import confidence_and_decay
from lore.core.model.beliefs import STATUSES, full_text
from lore.core.model.ops import Cite, Erase, Hold, ItemId, Link, Op, Outcome
from lore.core.store import beliefs_in_force, log

STATE_TABLES = ("beliefs", "evidence", "outcomes", "links", "mentions")
CACHE_TABLES = ("belief_words", "unsettled")
_HERE = "(key, scope) = (?, ?)"
_BELIEVED = ("person", "script")  # an agent's word that it was right raises nothing


class _Declared(NamedTuple):
    status: str
    successor: str


def winning_version(live: list[Op]) -> Op | None:
    """Beliefs never ask a person: of several versions the one with the last status counts, and then the latest."""
    known = [op for op in live if isinstance(op.body, Hold | Cite | Outcome | Link)]
    if any(isinstance(op.body, Erase) for op in live):
        return None
    return max(known, key=_precedence, default=None)


def _precedence(op: Op) -> tuple[int, int, str]:
    return STATUSES.index(op.body.status) if isinstance(op.body, Hold) else 0, op.frame.at, op.id


def recompute(db: sqlite3.Connection, item: ItemId) -> None:
    here, op = (item.key, item.scope), winning_version(log.of_item(db, item, "live = 1"))
    # Whatever counted on the item before, and whatever does now.
    affected = _line(db, item.key, item.scope)
    for table in ("evidence", "outcomes"):
        for (belief,) in db.execute(f"DELETE FROM {table} WHERE {_HERE} RETURNING belief", here).fetchall():
            affected += _line(db, belief, item.scope)
    db.execute(f"DELETE FROM links WHERE {_HERE}", here)
    number = _remove(db, here) if affected else None
    if op:
        affected += _line(db, _insert(db, op, number), item.scope)
    for key in dict.fromkeys(affected):
        _sum_up(db, key, item.scope)


def reindex(db: sqlite3.Connection) -> None:
    """FTS5 keeps deleted words."""
    db.execute("INSERT INTO belief_words (belief_words) VALUES ('rebuild')")


def _remove(db: sqlite3.Connection, here: tuple[str, str]) -> int | None:
    db.execute(f"DELETE FROM mentions WHERE {_HERE}", here)
    for row in db.execute(f"DELETE FROM beliefs WHERE {_HERE} RETURNING number", here).fetchall():
        db.execute("DELETE FROM belief_words WHERE rowid = ?", row)
        return int(row[0])
    return None


def _insert(db: sqlite3.Connection, op: Op, number: int | None) -> str:
    """Returns the key of the belief that it bears on."""
    body, here = op.body, (op.item.key, op.item.scope)
    if isinstance(body, Cite):
        row = *here, body.belief, op.id, body.trust, body.engine, body.session, body.entry, body.at
        db.execute("INSERT INTO evidence VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
        return body.belief
    if isinstance(body, Outcome):
        report = *here, body.belief, op.id, body.verdict, body.origin.actor, op.frame.at
        db.execute("INSERT INTO outcomes VALUES (?, ?, ?, ?, ?, ?, ?)", report)
        return body.belief
    if isinstance(body, Link) and not body.removed:
        db.execute("INSERT INTO links VALUES (?, ?, ?, ?, ?)", (*here, body.source, body.relation, body.target))
    if isinstance(body, Hold):
        _hold(db, op, body, number or beliefs_in_force.last_number(db, op.item.scope) + 1)
    return op.item.key


def _hold(db: sqlite3.Connection, op: Op, body: Hold, number: int) -> None:
    claim, here = body.claim, (op.item.key, op.item.scope)
    said = claim.text, claim.kind, claim.topic, claim.stated, claim.lasting, claim.prior
    db.execute(
        f"""INSERT INTO beliefs (number, key, scope, op, text, kind, topic, stated, lasting, prior, valid_from,
            valid_until, written, declared, successor) VALUES ({"?, " * 14}?)""",
        (number, *here, op.id, *said, claim.valid_from, claim.valid_until, op.frame.at, body.status, body.successor),
    )
    text = words.searchable(" ".join([full_text(claim), *claim.tags, claim.topic]))
    db.execute("INSERT INTO belief_words (rowid, text) VALUES (?, ?)", (number, text))
    db.executemany(
        "INSERT INTO mentions VALUES (?, ?, ?)", [(*here, each) for each in entities.find_all(full_text(claim))]
    )


def _declared(db: sqlite3.Connection, key: str, scope: str) -> _Declared | None:
    row = db.execute(f"SELECT declared, successor FROM beliefs WHERE {_HERE}", (key, scope)).fetchone()
    return _Declared(*row) if row else None


def _line(db: sqlite3.Connection, key: str, scope: str) -> list[str]:
    """A belief and its successors. In a cycle, the one that it returns to comes last as well."""
    line: list[str] = []
    while (found := _declared(db, key, scope)) and key not in line:
        line.append(key)
        key = found.successor if found.status in ("merged", "superseded") else ""
    return [*line, key] if found else line


def _sum_up(db: sqlite3.Connection, key: str, scope: str) -> None:
    query = f"""SELECT declared, kind, lasting, prior, written, EXISTS (SELECT 1 FROM mentions WHERE {_HERE})
                FROM beliefs WHERE {_HERE}"""
    if not (row := db.execute(query, (key, scope) * 2).fetchone()):
        return
    status, kind, lasting, prior, written, names_something = row
    if status != "active" and (line := _line(db, key, scope))[1:] and line[-1] == key == min(line):
        status = "active"  # two machines gave each the other's place
    family = beliefs_in_force.merged_keys(db, key, scope)
    cited = beliefs_in_force.rows_of_beliefs(db, "evidence", "belief, trust, engine, session, entry, at", family, scope)
    reports = beliefs_in_force.rows_of_beliefs(db, "outcomes", "verdict, actor, at", family, scope)
    # Only its own: a merged belief's words were not these.
    trust = min(
        (each[1] for each in cited if each[0] == key), key=confidence_and_decay.TRUST_CLASSES.index, default="agent"
    )
    witnesses = len({each[2:4] for each in cited if each[1] in confidence_and_decay.CHECKABLE_TRUST})
    confirmations = [at for verdict, actor, at in reports if verdict == "confirmed" and actor in _BELIEVED]
    confirmed, refuted = len(confirmations), sum(verdict != "confirmed" for verdict, _, _ in reports)
    expected = confidence_and_decay.expected_confidence(trust, prior, witnesses)
    importance = confidence_and_decay.importance(kind, trust, witnesses, confirmed, names_something=names_something)
    said = max((each[5] for each in cited if each[1] == trust), default=written)
    is_proven = (
        trust in confidence_and_decay.CHECKABLE_TRUST
        and witnesses + confirmed >= confidence_and_decay.WITNESSES_FOR_A_FACT
    )
    worthy = status == "active" and refuted <= confirmed and (is_proven or (lasting and trust == "user"))
    confidence = confidence_and_decay.confidence(expected, confirmed, refuted)
    touched, half_life = max([written, said, *confirmations]), confidence_and_decay.half_life(importance)
    record = status, trust, witnesses, confirmed, refuted, expected
    db.execute(
        f"""UPDATE beliefs SET status = ?, trust = ?, witnesses = ?, confirmed = ?, refuted = ?, expected = ?,
            confidence = ?, importance = ?, said = ?, touched = ?, half_life = ?, worthy = ? WHERE {_HERE}""",
        (*record, confidence, importance, said, touched, half_life, worthy, key, scope),
    )
    db.execute("INSERT OR IGNORE INTO unsettled VALUES (?, ?)", (key, scope))
