"""Computing the tables of beliefs, evidence, outcomes and links from live ops (protocol/README.md, "Beliefs")."""

import json
import sqlite3
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from lore.base.language import entities, words
from lore.core.model import confidence_and_decay
from lore.core.model.beliefs import STATUSES, full_text
from lore.core.model.confidence_and_decay import CHECKABLE_TRUST, TRUST_CLASSES, WITNESSES_FOR_A_FACT
from lore.core.model.ops import Cite, Erase, Hold, ItemId, Link, Op, Outcome
from lore.core.store import beliefs_in_force, log
from lore.core.store.insert_rows import insert_rows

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


class _Totals(NamedTuple):
    """The columns of a belief that also depend on its evidence, its outcomes and what was merged into it."""

    status: str
    trust: str
    witnesses: int
    confirmed: int
    refuted: int
    said: int
    touched: int
    expected: float
    confidence: float
    importance: float
    half_life: int
    worthy: int


_VERSION_COLUMNS = """number, key, scope, op, text, kind, topic, stated, lasting, prior, valid_from, valid_until,
                      written, declared, successor"""
_BELIEFS_WITH_COLUMNS = f"beliefs ({_VERSION_COLUMNS}, {', '.join(_Totals._fields)})"
_UPDATE_TOTALS = f"UPDATE beliefs SET {' = ?, '.join(_Totals._fields)} = ? WHERE {_THIS_ITEM}"
_INSERT_EVIDENCE = "INSERT INTO evidence VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
_NOTE_FOR_DREAMER = "INSERT OR IGNORE INTO unsettled VALUES (?, ?)"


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


def add_new(db: sqlite3.Connection, candidates: list[Op]) -> list[ItemId]:
    """Insert the new, active beliefs among these ops, with their evidence, and return the items that are thus done.

    The rows are those that `recompute` gives, for a few queries in all.
    """
    first_ops = log.alone_in_item(db, candidates)
    holds = [(op, op.body) for op in first_ops if isinstance(op.body, Hold) and op.body.status == "active"]
    referred_to = _referred_to(db, [op.item.key for op, _ in holds])
    holds = [(op, hold) for op, hold in holds if op.item.key not in referred_to]
    done = [op.item for op, _ in holds]

    cites_by_belief: dict[tuple[str, str], list[Cite]] = {(item.key, item.scope): [] for item in done}
    evidence_rows = []
    for op in first_ops:
        if isinstance(op.body, Cite) and (op.body.belief, op.item.scope) in cites_by_belief:
            cites_by_belief[op.body.belief, op.item.scope].append(op.body)
            evidence_rows.append(_evidence_row(op, op.body))
            done.append(op.item)
    insert_rows(db, "evidence", sorted(evidence_rows))  # by key, so that each page is sought once

    rows = _BeliefRows()
    last_numbers: dict[tuple[int, int], int] = {}  # by range, which two scopes can share
    ranges = {scope: beliefs_in_force.number_range(scope) for scope in {item.scope for item in done}}
    for op, hold in holds:
        scope = op.item.scope
        number = (last_numbers.get(ranges[scope]) or beliefs_in_force.last_number(db, scope)) + 1
        last_numbers[ranges[scope]] = number
        rows.add(op, hold, number, cites_by_belief[op.item.key, scope])
    rows.insert(db)
    insert_rows(db, "unsettled", list(cites_by_belief), "IGNORE")
    return done


def _referred_to(db: sqlite3.Connection, keys: list[str]) -> set[str]:
    """Return those of the keys for which evidence, an outcome or a predecessor came before the belief did."""
    query = """SELECT value FROM json_each(?) WHERE EXISTS (SELECT 1 FROM evidence WHERE belief = value)
               OR EXISTS (SELECT 1 FROM outcomes WHERE belief = value)
               OR EXISTS (SELECT 1 FROM beliefs WHERE successor = value AND successor != '')"""
    return {key for (key,) in db.execute(query, (json.dumps(sorted(keys)),))}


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
        db.execute(_INSERT_EVIDENCE, _evidence_row(op, body))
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
        rows = _BeliefRows()
        rows.add(op, body, number, [])
        rows.insert(db)
    return op.item.key


def _evidence_row(op: Op, cite: Cite) -> tuple[object, ...]:
    return op.item.key, op.item.scope, cite.belief, op.id, cite.trust, cite.engine, cite.session, cite.entry, cite.at


class _BeliefRows:
    """The rows for some beliefs, with their words and entities."""

    def __init__(self) -> None:
        self._beliefs: list[tuple[object, ...]] = []
        self._words: list[tuple[int, str]] = []
        self._mentions: list[tuple[str, str, str]] = []

    def add(self, op: Op, hold: Hold, number: int, cites: list[Cite]) -> None:
        """Add a belief, with the totals that it has if nothing but these cites bears on it."""
        claim = hold.claim
        _, scope, key = op.item
        text = full_text(claim)
        named = entities.find_all(text)
        evidence = [(key, cite.trust, cite.engine, cite.session, cite.at) for cite in cites]
        support = _add_up(key, op.frame.at, evidence, [])
        totals = _totals(hold.status, claim.kind, claim.prior, support, claim.lasting, names_something=bool(named))
        self._beliefs.append(
            (
                number,
                key,
                scope,
                op.id,
                claim.text,
                claim.kind,
                claim.topic,
                int(claim.stated),
                int(claim.lasting),
                claim.prior,
                claim.valid_from,
                claim.valid_until,
                op.frame.at,
                hold.status,
                hold.successor,
                *totals,
            )
        )
        self._words.append((number, words.searchable(" ".join([text, *claim.tags, claim.topic]))))
        for entity in named:
            self._mentions.append((key, scope, entity))

    def insert(self, db: sqlite3.Connection) -> None:
        insert_rows(db, _BELIEFS_WITH_COLUMNS, self._beliefs)
        # FTS5 writes a segment whenever a rowid is lower than the one before.
        db.executemany("INSERT INTO belief_words (rowid, text) VALUES (?, ?)", sorted(self._words))
        insert_rows(db, "mentions", self._mentions)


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
    evidence = beliefs_in_force.rows_of_beliefs(db, "evidence", "belief, trust, engine, session, at", keys, scope)
    outcomes = beliefs_in_force.rows_of_beliefs(db, "outcomes", "verdict, actor, at", keys, scope)
    return _add_up(key, written, evidence, outcomes)


def _add_up(
    key: str, written: int, evidence: Iterable[tuple[str, str, str, str, int]], outcomes: Iterable[tuple[str, str, int]]
) -> _Support:
    own_trusts = []
    witnesses = set()
    times: dict[str, list[int]] = {}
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
    totals = _totals(status, kind, prior, support, lasting, names_something=names_something)
    db.execute(_UPDATE_TOTALS, (*totals, key, scope))
    db.execute(_NOTE_FOR_DREAMER, (key, scope))


def _totals(
    status: str, kind: str, prior: float | None, support: _Support, is_lasting: bool, *, names_something: bool
) -> _Totals:
    scores = _scores(kind, prior, support.trust, support.witnesses, support.confirmed, support.refuted, names_something)
    is_worthy = status == "active" and _is_worth_proposing(support, is_lasting=is_lasting)
    return _Totals(status, *support, *scores, int(is_worthy))


@lru_cache(256)
def _scores(
    kind: str, prior: float | None, trust: str, witnesses: int, confirmed: int, refuted: int, names_something: bool
) -> tuple[float, float, float, int]:
    """Return the expected confidence, the confidence, the importance and the half-life."""
    expected = confidence_and_decay.expected_confidence(trust, prior, witnesses)
    confidence = confidence_and_decay.confidence(expected, confirmed, refuted)
    importance = confidence_and_decay.importance(kind, trust, witnesses, confirmed, names_something=names_something)
    return expected, confidence, importance, confidence_and_decay.half_life(importance)
