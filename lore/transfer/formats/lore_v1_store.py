"""A store of LORE (docwilde/LORE): its Markdown files, its queue, its skills and its state.db."""

import hashlib
import json
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, get_args

from lore.base import files, project_id, text_files
from lore.core.model import skill_file
from lore.core.model.beliefs import RELATIONS
from lore.core.model.conversations import SKILL_FILE, Entry
from lore.core.model.facts import Draft
from lore.core.model.ops import Status, Value, Verdict
from lore.errors import LoreError
from lore.transfer.formats import foreign_sqlite, lore_v1_files
from lore.transfer.formats.foreign_sqlite import Row
from lore.transfer.formats.guess_project import Places
from lore.transfer.formats.records import Message, Note, Observation, Record, Statement, Trouble, Unplaced, conversation

DATABASE = "state.db"
_STATUSES: dict[str, Status] = {"dormant": "archived", "superseded": "superseded", "retracted": "retracted"}
_LEARNED = "lore-learned"


def is_one(folder: Path) -> bool:
    return (folder / "USER.md").is_file() or (folder / DATABASE).is_file() or any(folder.glob("projects/*/MEMORY.md"))


def entry_hash(text: str) -> str:
    return hashlib.sha256(" ".join(text.split()).lower().encode(errors="replace")).hexdigest()[:20]


def row_of_map(text: str) -> Draft:
    path, dash, purpose = text.partition(" — ")
    if not dash:
        raise ValueError("A row of the file map has a path, then ' — ', then its purpose.")
    return Draft(purpose, path=path)


def skill(name: str, body: str, description: str = "") -> Value:
    """In a proposal or a bundle, the body may lack its front matter."""
    summary = description or next((each.strip("# ") for each in body.split("\n") if each.strip("# ")), name)[:500]
    return skill_file.read(body) if body.lstrip().startswith("---") else skill_file.write(name, summary, body)


def read(root: Path, env: Mapping[str, str], host: str) -> Iterator[Record]:
    """`host` is this machine's scope."""
    places = Places("lore", env)
    with ExitStack() as stack:
        db = stack.enter_context(foreign_sqlite.opened(root / DATABASE)) if (root / DATABASE).is_file() else None
        if db:
            _place(db, places)
        yield from _facts(root, places, host)
        yield from _skills(root)
        for path in (*sorted(root.glob("pending/*.json")), *sorted(root.glob("pending/archive/*.json"))):
            where = path.relative_to(root).as_posix()
            try:
                item = json.loads(files.read_text(path, limit=1 << 20) or "")
                if item.get("status") == "rejected" or path.parent.name == "pending":
                    yield proposal(where, item, partial(_scope_of, item, places, host))
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError, LoreError) as error:
                yield Trouble(where, f"It is no proposal that lore can read: {getattr(error, 'message', error)}")
        if db:
            yield from beliefs(db, places.scope)
            yield from _conversations(db, places)
    yield from places.unplaced()


def _place(db: sqlite3.Connection, places: Places) -> None:
    for row in foreign_sqlite.rows(db, "sync_projects"):
        if project_id.is_whole_id(key := str(row.get("project_key", ""))) and "slug" in row:
            places.know(str(row["slug"]), project_id.project_id(key))
    folders = defaultdict(set)
    for row in foreign_sqlite.rows(db, "sessions"):
        folders[str(row.get("project", ""))].add(str(row.get("cwd", "")))
    for name, recorded in folders.items():
        places.recorded(name, recorded, is_slug=True)


def _machine(name: str, host: str) -> str:
    return host if name == lore_v1_files.host_slug(project_id.host_name()) else f"machine:{name}"


def _facts(root: Path, places: Places, host: str) -> Iterator[Record]:
    ledger = files.read_cache(root / "provenance.json")
    entries = ledger.get("entries") if isinstance(ledger, dict) else None
    known = entries.items() if isinstance(entries, dict) else ()
    approved = {
        key.rpartition(":")[2] for key, each in known if isinstance(each, dict) and each.get("via") == "approved"
    }
    homes: dict[str, Callable[[Path], str]] = {
        "USER.md": lambda _: "user",
        "projects/*/MEMORY.md": lambda path: places.scope(path.parent.name),
        "machines/*.md": lambda path: _machine(path.stem, host),
        "filemap/*.md": lambda path: places.scope(path.stem),
    }
    for path, home in ((path, home) for pattern, home in homes.items() for path in sorted(root.glob(pattern))):
        if path.parent.name == "machines" and home(path) != host:
            yield Unplaced(path.stem, home(path), "It is another machine, where its own store can be imported.")
        with text_files.opened(path) as file:
            for number, line in text_files.lines(file):
                where = f"{path.relative_to(root).as_posix()}, line {number:,}"
                if line is None:
                    yield Trouble(where, text_files.TOO_LONG)
                elif line.strip().startswith("- "):
                    text = line.strip()[2:]
                    try:
                        draft = _draft(text, is_row=path.parent.name == "filemap")
                    except ValueError as error:
                        yield Trouble(where, str(error))
                    else:
                        why = "You approved it there." if entry_hash(text) in approved else ""
                        yield Statement(where, home(path), draft, why)


def _draft(text: str, *, is_row: bool) -> Draft:
    if text_files.is_mixed(text):
        raise ValueError(text_files.MIXED)
    return row_of_map(text) if is_row else Draft(text)


def _skills(root: Path) -> Iterator[Record]:
    folders = [root / "skills", *([root.parent / "skills"] if root.name == "lore" else [])]
    for path in (path for folder in folders for path in sorted(folder.glob(f"*/{SKILL_FILE}"))):
        try:
            text = files.read_text(path, limit=skill_file.MAX_FILE_BYTES) or ""
            if _LEARNED in text[:600] and not (path.parent / ".lore").exists():
                yield Statement(str(path), "user", skill_file.read(text))
        except LoreError as error:
            with open(path, "rb") as file:
                if _LEARNED.encode() in file.read(600):
                    yield Trouble(str(path), error.message)


def _scope_of(item: Mapping[str, Any], places: Places, host: str) -> str:
    subject = str(item.get("subject") or item.get("scope") or "project")
    if item.get("kind") == "skill" or subject.startswith("user"):
        return "user"
    if subject == "machine":
        return _machine(str(item["host"]), host) if item.get("host") else host
    return places.scope(
        subject.removeprefix("project:") if subject.startswith("project:") else str(item.get("project"))
    )


def proposal(where: str, item: Mapping[str, Any], scope: Callable[[], str]) -> Record:
    kind, action, rejected = item["kind"], item.get("action") or "add", item.get("status") == "rejected"
    if action in ("remove", "retire", "retract") or kind not in ("memory", "filemap", "skill", "belief"):
        return Trouble(where, f"A proposal to {action} a {kind} entry is not carried over.", damaged=False)
    if kind == "belief":
        return Observation(where, scope(), str(item["claim"]), status="archived" if rejected else "active")
    content: Draft | Value
    if kind == "skill":
        content = skill(str(item["name"]), str(item["body"]), str(item.get("description") or ""))
    else:
        content = Draft(str(item["text"])) if kind == "memory" else Draft(str(item["purpose"]), path=str(item["path"]))
    why = f"It was to replace “{str(item['match'])[:300]}”." if item.get("match") else ""
    return Statement(
        where, scope(), content, f"It was not yet reviewed there. {why}", was_in_force=False, rejected=rejected
    )


def beliefs(db: sqlite3.Connection, project: Callable[[str], str]) -> Iterator[Record]:
    # Copies with an index, which the store's own tables may lack.
    for table, column in (("belief_evidence", "belief_id"), ("belief_outcomes", "belief_id"), ("belief_edges", "src")):
        found = table if table in foreign_sqlite.tables(db) else f"(SELECT 1 AS {column} WHERE 0)"
        db.executescript(
            f"CREATE TEMP TABLE own_{table} AS SELECT * FROM {found}; CREATE INDEX by_{table} ON own_{table} ({column})"
        )

    def named(row: Row) -> tuple[str, str]:
        subject = str(row.get("subject", ""))
        scope = "user" if subject in ("user", "user-model") else project(subject.removeprefix("project:"))
        return scope, str(row.get("claim", ""))

    def other(number: object) -> tuple[str, str] | None:
        return next(map(named, foreign_sqlite.rows(db, "beliefs", "WHERE id = ?", number)), None)

    def note(row: Row) -> Note:
        return Note(
            str(row.get("note", "")), str(row.get("session_id", "")), text_files.date_or_none(row.get("created"))
        )

    for row in foreign_sqlite.rows(db, "beliefs", "ORDER BY id"):
        evidence, outcomes, edges = (
            list(foreign_sqlite.rows(db, f"own_belief_{name}", f"WHERE {column} = ?", row["id"]))
            for name, column in (("evidence", "belief_id"), ("outcomes", "belief_id"), ("edges", "src"))
        )
        confidence = row.get("confidence")
        yield Observation(
            f"beliefs, row {row['id']}",
            *named(row),
            at=text_files.date_or_none(row.get("created")),
            confidence=min(max(confidence, 0), 1) if isinstance(confidence, int | float) else None,
            evidence=list(map(note, evidence)),
            outcomes=[(each["event"], note(each)) for each in outcomes if each.get("event") in get_args(Verdict)],
            status=_STATUSES.get(str(row.get("status")), "active"),
            successor=other(row["superseded_by"]) if "superseded_by" in row else None,
            links=[
                (each["rel"], end) for each in edges if each.get("rel") in RELATIONS and (end := other(each.get("dst")))
            ],
        )


def _conversations(db: sqlite3.Connection, places: Places) -> Iterator[Record]:
    folders = {row.get("session_id"): str(row.get("cwd", "")) for row in foreign_sqlite.rows(db, "sessions")}
    for number, row in enumerate(foreign_sqlite.rows(db, "msg"), 1):
        name, scope = str(row.get("session_id")), places.scope(str(row.get("project")))
        thread = conversation(
            "codex" if name.startswith("codex:") else "claude",
            name.removeprefix("codex:"),
            scope,
            folders.get(name, ""),
        )
        role = row["role"] if row.get("role") in ("user", "assistant") else "output"
        yield Message(
            f"msg, row {number:,}",
            thread,
            Entry(role, str(row.get("content", "")), at=text_files.date_or_none(row.get("ts"))),
        )
