"""A signed bundle of LORE (format `lore-manual-transfer`, version 1). Its ops are replayed, and the result is read."""

import hashlib
import hmac
import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from lore.base import project_id, text_files
from lore.core.model.facts import Draft
from lore.errors import LoreError, NewerFormat, NoKey, WrongKey
from lore.transfer.formats import json_stream, lore_v1_store
from lore.transfer.formats.guess_project import Places
from lore.transfer.formats.records import Record, Statement, Trouble

FORMAT = "lore-manual-transfer"
_SIGNED = ("op_id", "machine_id", "machine_seq", "lamport", "class", "op", "project_key", "payload")
_KEY_HINT = "Give LORE's key for this one command: LORE_SYNC_HMAC_KEY=… lore import FILE"
_BAD = (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError, sqlite3.ProgrammingError)
# The beliefs' tables are as in LORE's store, so that one reader serves both.
_SCHEMA = """
CREATE TABLE ops (id PRIMARY KEY, lamport, machine, seq, place, op);
CREATE TABLE things (class, project, key, place, value, PRIMARY KEY (class, project, key));
CREATE TABLE beliefs (id PRIMARY KEY, subject, claim, confidence, status, superseded_by, created);
CREATE TABLE belief_evidence (belief_id, session_id, note, created);
CREATE TABLE belief_outcomes (belief_id, event, session_id, note, created);
CREATE TABLE belief_edges (src, dst, rel);
"""


def canonical(value: object) -> bytes:
    """By the standard library, which spells floats as LORE does."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode(errors="surrogatepass")


def verifies(op: Mapping[str, Any], key: str) -> bool:
    mac = hmac.new(key.encode(), canonical([op[name] for name in _SIGNED]), "sha256").hexdigest()
    return hmac.compare_digest(mac.encode(), str(op.get("mac")).encode(errors="replace"))


def read(path: Path, env: Mapping[str, str], key: str) -> Iterator[Record]:
    if not key:
        raise NoKey(f"{path.name} is a signed bundle of LORE, and there is no key to check it with.", hint=_KEY_HINT)
    places = Places("lore", env)

    def scope(project: str) -> str:
        if project_id.is_whole_id(project):
            places.know(project, project_id.project_id(project))
        return places.scope(project) if project else "user"

    with closing(sqlite3.connect("")) as db:
        db.executescript(_SCHEMA)
        yield from _verified(path, key, db)
        for where, data in db.execute("SELECT place, op FROM ops ORDER BY lamport, machine, seq"):
            try:
                _replay(db, where, json.loads(data))
            except _BAD as error:
                yield Trouble(where, f"It lacks what such an op has: {error}.")
        for cls, project, name, where, data in db.execute("SELECT * FROM things ORDER BY class = 'pending', rowid"):
            try:
                yield _thing(where, cls, name, json.loads(data), partial(scope, project))
            except (*_BAD, LoreError) as error:
                yield Trouble(where, str(getattr(error, "message", error)))
        yield from lore_v1_store.beliefs(db, scope)
    yield from places.unplaced()


def _verified(path: Path, key: str, db: sqlite3.Connection) -> Iterator[Trouble]:
    header: dict[str, Any] = {}
    hashed, count, sound = hashlib.sha256(b"["), 0, 0
    with text_files.opened(path) as file:
        for found in json_stream.values(file):
            if found.key != "ops":
                header[found.key] = found.value
                if found.key == "version" and found.value != 1:
                    raise NewerFormat(
                        f"{path.name} is of a version that lore cannot read.", hint="Import LORE's store instead."
                    )
                continue
            count += 1
            where, op = f"{path.name}, op {count:,}", found.value
            try:
                hashed.update(b"," * (count > 1) + canonical(op))
                if found.problem or not verifies(op, key):
                    yield Trouble(
                        where, found.problem or "Its signature is wrong, so it was changed or has another key."
                    )
                    continue
                row = op["op_id"], op["lamport"], op["machine_id"], op["machine_seq"], where, canonical(op)
                db.execute("INSERT OR IGNORE INTO ops VALUES (?, ?, ?, ?, ?, ?)", row)
                sound += 1
            except _BAD:
                yield Trouble(where, "It is no op of LORE.")
    hashed.update(b"]")
    if count and not sound:
        raise WrongKey(f"No op of {path.name} is signed with this machine's sync key.", hint=_KEY_HINT)
    if (header.get("count"), header.get("sha256")) != (count, hashed.hexdigest()):
        yield Trouble(path.name, "Its count or digest does not match its ops, so some may be missing.")


def _replay(db: sqlite3.Connection, where: str, op: Mapping[str, Any]) -> None:
    cls, verb, payload, project = op["class"], op["op"], op["payload"], op["project_key"] or ""

    def put(key: str, value: object) -> None:
        db.execute("INSERT OR REPLACE INTO things VALUES (?, ?, ?, ?, ?)", (cls, project, key, where, canonical(value)))

    def drop(key: str) -> None:
        db.execute("DELETE FROM things WHERE (class, project, key) = (?, ?, ?)", (cls, project, key))

    if cls in ("memory", "filemap"):
        # The middle of a key is a path on the machine that wrote it.
        drop(str(payload.get("old_key") or payload.get("key")).rpartition(":")[2])
        if verb != "remove":
            put(lore_v1_store.entry_hash(payload["text"]), payload["text"])
    elif cls == "skill" and verb == "put":
        put(payload["name"], payload["body"])
    elif cls == "skill":
        drop(payload["name"])
    elif cls == "pending" and verb == "stage":
        put(payload["uid"], payload["item"])
    elif cls == "pending":
        mark = "UPDATE things SET value = json_set(CAST(value AS TEXT), '$.status', 'rejected')"
        action = mark if payload["status"] == "rejected" else "DELETE FROM things"
        db.execute(f"{action} WHERE class = 'pending' AND key = ?", (payload["uid"],))
    elif cls == "belief":
        _replay_belief(db, verb, payload, project, op.get("created"))


def _replay_belief(db: sqlite3.Connection, verb: str, said: Mapping[str, Any], project: str, at: object) -> None:
    uid = said.get("uid")
    if verb == "insert":
        subject = said["subject"] if said["subject"] in ("user", "user-model") else project or said["subject"]
        row = uid, subject, said["claim"], said.get("confidence"), said.get("created", at)
        db.execute("INSERT OR IGNORE INTO beliefs VALUES (?, ?, ?, ?, 'active', NULL, ?)", row)
    elif verb in ("supersede", "retract", "status"):
        status = {"supersede": "superseded", "retract": "retracted"}.get(verb) or said["status"]
        change = "UPDATE beliefs SET status = ?, superseded_by = ? WHERE id = ? AND status IN ('active', 'dormant')"
        db.execute(change, (status, said.get("by_uid"), uid))
    elif verb == "edge":
        db.execute("INSERT INTO belief_edges VALUES (?, ?, ?)", (said["src_uid"], said["dst_uid"], said["rel"]))
    elif verb == "outcome":
        row = said["belief_uid"], said["event"], said.get("session_id"), said.get("note"), at
        db.execute("INSERT INTO belief_outcomes VALUES (?, ?, ?, ?, ?)", row)
    if isinstance(evidence := said.get("evidence"), dict):
        db.execute(
            "INSERT INTO belief_evidence VALUES (?, ?, ?, ?)",
            (uid, evidence.get("session_id"), evidence.get("note"), at),
        )


def _thing(where: str, cls: str, name: str, value: Any, scope: partial[str]) -> Record:
    if cls == "pending":
        is_personal = value.get("kind") == "skill" or str(value.get("scope") or value.get("subject")).startswith("user")
        return lore_v1_store.proposal(where, value, (lambda: "user") if is_personal else scope)
    if cls == "skill":
        return Statement(where, "user", lore_v1_store.skill(name, value))
    return Statement(where, scope(), lore_v1_store.row_of_map(value) if cls == "filemap" else Draft(value))
