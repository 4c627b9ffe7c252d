"""A signed bundle of LORE (format `lore-manual-transfer`, version 1). Its ops are replayed, and the result is read."""

import hashlib
import hmac
import json
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from lore.base import project_id, text_files
from lore.core.model.facts import FactDraft
from lore.core.scope import USER
from lore.errors import LoreError, NewerFormat, NoKey, WrongKey
from lore.transfer.formats import json_stream, lore_v1_beliefs, lore_v1_files, lore_v1_store
from lore.transfer.formats.find_project import ProjectFinder
from lore.transfer.formats.records import ImportProblem, Record, Statement

FORMAT = "lore-manual-transfer"
_SIGNED_FIELDS = ("op_id", "machine_id", "machine_seq", "lamport", "class", "op", "project_key", "payload")
_KEY_HINT = "Give LORE's key for this one command: LORE_SYNC_HMAC_KEY=… lore import FILE"
# What an op of the wrong shape can raise.
_MALFORMED = (
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    RecursionError,
    OverflowError,
    sqlite3.ProgrammingError,
)
_STATUS_BY_VERB = {"supersede": "superseded", "retract": "retracted"}
# Of a temporary database. The beliefs' tables are as in LORE's store, so that one reader serves both.
_SCHEMA = """
CREATE TABLE ops (id PRIMARY KEY, lamport, machine, seq, place, op);
CREATE TABLE things (class, project, key, place, value, PRIMARY KEY (class, project, key));
CREATE TABLE beliefs (id PRIMARY KEY, subject, claim, confidence, status, superseded_by, created);
CREATE TABLE belief_evidence (belief_id, session_id, note, created);
CREATE TABLE belief_outcomes (belief_id, event, session_id, note, created);
CREATE TABLE belief_edges (src, dst, rel);
"""


def read(path: Path, env: Mapping[str, str], key: str) -> Iterator[Record]:
    """Yield what the ops that are signed with `key` come to."""
    if not key:
        raise NoKey(f"{path.name} is a signed bundle of LORE, and there is no key to check it with.", hint=_KEY_HINT)
    projects = ProjectFinder("lore", env)

    def scope_of(project: str) -> str:
        if not project:
            return USER
        if project_id.is_full_id(project):
            projects.set_project(project, project_id.from_name(project))
        return projects.scope_for(project)

    with closing(sqlite3.connect("")) as db:
        db.executescript(_SCHEMA)
        yield from _load_signed_ops(path, key, db)
        for where, data in db.execute("SELECT place, op FROM ops ORDER BY lamport, machine, seq"):
            try:
                _replay(db, where, json.loads(data))
            except _MALFORMED as error:
                yield ImportProblem(where, f"It lacks what such an op has: {error}.")
        query = "SELECT * FROM things ORDER BY class = 'pending', rowid"
        for cls, project, name, where, data in db.execute(query):
            try:
                yield _to_record(where, cls, name, json.loads(data), partial(scope_of, project))
            except (*_MALFORMED, LoreError) as error:
                yield ImportProblem(where, str(getattr(error, "message", error)))
        yield from lore_v1_beliefs.read_beliefs(db, scope_of)
    yield from projects.unplaced()


def canonical_json(value: object) -> bytes:
    """Return the bytes that LORE signs. They come from the standard library, which spells floats as LORE does."""
    text = json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return text.encode(errors="surrogatepass")


def has_valid_signature(op: Mapping[str, Any], key: str) -> bool:
    signed = canonical_json([op[name] for name in _SIGNED_FIELDS])
    expected = hmac.new(key.encode(), signed, "sha256").hexdigest()
    return hmac.compare_digest(expected.encode(), str(op.get("mac")).encode(errors="replace"))


def _load_signed_ops(path: Path, key: str, db: sqlite3.Connection) -> Iterator[ImportProblem]:
    """Put each op that verifies into the table `ops`, and yield what is wrong with the rest."""
    header: dict[str, Any] = {}
    list_hash = hashlib.sha256(b"[")
    op_count = 0
    signed_count = 0
    with text_files.open_text(path) as file:
        for item in json_stream.read_values(file):
            if item.key == "version" and item.value != 1:
                hint = "Import LORE's store instead."
                raise NewerFormat(f"{path.name} is of a version that lore cannot read.", hint=hint)
            if item.key != "ops":
                header[item.key] = item.value
                continue
            op_count += 1
            where = f"{path.name}, op {op_count:,}"
            separator = b"," if op_count > 1 else b""
            try:
                list_hash.update(separator + canonical_json(item.value))
                if item.problem:
                    yield ImportProblem(where, item.problem)
                elif not has_valid_signature(item.value, key):
                    yield ImportProblem(where, "Its signature is wrong, so it was changed or has another key.")
                else:
                    _insert_op(db, where, item.value)
                    signed_count += 1
            except _MALFORMED:
                yield ImportProblem(where, "It is no op of LORE.")
    list_hash.update(b"]")
    if op_count and not signed_count:
        raise WrongKey(f"No op of {path.name} is signed with this machine's sync key.", hint=_KEY_HINT)
    if header.get("count") != op_count or header.get("sha256") != list_hash.hexdigest():
        yield ImportProblem(path.name, "Its count or digest does not match its ops, so some may be missing.")


def _insert_op(db: sqlite3.Connection, where: str, op: Mapping[str, Any]) -> None:
    row = (op["op_id"], op["lamport"], op["machine_id"], op["machine_seq"], where, canonical_json(op))
    db.execute("INSERT OR IGNORE INTO ops VALUES (?, ?, ?, ?, ?, ?)", row)


def _replay(db: sqlite3.Connection, where: str, op: Mapping[str, Any]) -> None:
    cls = op["class"]
    verb = op["op"]
    payload = op["payload"]
    project = op["project_key"] or ""

    def put(key: str, value: object) -> None:
        db.execute(
            "INSERT OR REPLACE INTO things VALUES (?, ?, ?, ?, ?)", (cls, project, key, where, canonical_json(value))
        )

    def drop(key: str) -> None:
        db.execute("DELETE FROM things WHERE (class, project, key) = (?, ?, ?)", (cls, project, key))

    if cls in ("memory", "filemap"):
        # The middle of a key is a path on the machine that wrote it. Its end is the entry's hash.
        old_key = str(payload.get("old_key") or payload.get("key"))
        drop(old_key.rpartition(":")[2])
        if verb != "remove":
            put(lore_v1_files.entry_hash(payload["text"]), payload["text"])
    elif cls == "skill" and verb == "put":
        put(payload["name"], payload["body"])
    elif cls == "skill":
        drop(payload["name"])
    elif cls == "pending" and verb == "stage":
        put(payload["uid"], payload["item"])
    elif cls == "pending":
        _replay_decision(db, payload)
    elif cls == "belief":
        _replay_belief(db, verb, payload, project, op.get("created"))


def _replay_decision(db: sqlite3.Connection, payload: Mapping[str, Any]) -> None:
    if payload["status"] == "rejected":
        action = "UPDATE things SET value = json_set(CAST(value AS TEXT), '$.status', 'rejected')"
    else:
        action = "DELETE FROM things"
    db.execute(f"{action} WHERE class = 'pending' AND key = ?", (payload["uid"],))


def _replay_belief(db: sqlite3.Connection, verb: str, payload: Mapping[str, Any], project: str, at: object) -> None:
    uid = payload.get("uid")
    if verb == "insert":
        subject = payload["subject"]
        if project and subject not in lore_v1_beliefs.USER_SUBJECTS:
            subject = project
        belief = (uid, subject, payload["claim"], payload.get("confidence"), payload.get("created", at))
        db.execute("INSERT OR IGNORE INTO beliefs VALUES (?, ?, ?, ?, 'active', NULL, ?)", belief)
    elif verb in ("supersede", "retract", "status"):
        status = _STATUS_BY_VERB.get(verb) or payload["status"]
        update = "UPDATE beliefs SET status = ?, superseded_by = ? WHERE id = ? AND status IN ('active', 'dormant')"
        db.execute(update, (status, payload.get("by_uid"), uid))
    elif verb == "edge":
        edge = (payload["src_uid"], payload["dst_uid"], payload["rel"])
        db.execute("INSERT INTO belief_edges VALUES (?, ?, ?)", edge)
    elif verb == "outcome":
        outcome = (payload["belief_uid"], payload["event"], payload.get("session_id"), payload.get("note"), at)
        db.execute("INSERT INTO belief_outcomes VALUES (?, ?, ?, ?, ?)", outcome)
    evidence = payload.get("evidence")
    if isinstance(evidence, dict):
        note = (uid, evidence.get("session_id"), evidence.get("note"), at)
        db.execute("INSERT INTO belief_evidence VALUES (?, ?, ?, ?)", note)


def _to_record(where: str, cls: str, name: str, value: Any, find_scope: Callable[[], str]) -> Record:
    """Return the record for a fact, a row of a file map, a skill or a proposal that the replay has left."""
    if cls == "pending":
        subject = str(value.get("scope") or value.get("subject"))
        if value.get("kind") == "skill" or subject.startswith("user"):
            return lore_v1_store.read_proposal(where, value, lambda: USER)
        return lore_v1_store.read_proposal(where, value, find_scope)
    if cls == "skill":
        return Statement(where, USER, lore_v1_store.parse_skill(name, value))
    if cls == "filemap":
        return Statement(where, find_scope(), lore_v1_files.parse_filemap_row(value))
    return Statement(where, find_scope(), FactDraft(value))
