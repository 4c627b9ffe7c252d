"""An Engram database (Gentleman-Programming/engram), by the schema that its DOCS.md publishes."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from lore.base import parse_dates
from lore.core.model.beliefs import RULE_KINDS
from lore.core.model.conversations import ThreadEntry
from lore.core.model.facts import FactDraft
from lore.core.scope import USER
from lore.transfer.formats import foreign_sqlite, json_memories
from lore.transfer.formats.find_project import ProjectFinder
from lore.transfer.formats.foreign_sqlite import Row
from lore.transfer.formats.records import EvidenceNote, Message, Observation, Record, Statement, make_thread

TABLES = {"observations", "sessions", "user_prompts"}


def read(path: Path, env: Mapping[str, str]) -> Iterator[Record]:
    """Yield the prompts and summaries as messages, and the observations as statements or beliefs."""
    projects = ProjectFinder("engram", env)
    with foreign_sqlite.open_read_only(path) as db:
        _find_projects(db, projects)
        for row in foreign_sqlite.rows(db, "user_prompts", "ORDER BY id"):
            entry = _entry("user", str(row.get("content", "")), row.get("created_at"))
            yield _message("user_prompts", row, row.get("session_id"), entry, projects)
        for row in foreign_sqlite.rows(db, "sessions"):
            if row.get("summary"):
                entry = _entry("summary", str(row["summary"]), row.get("ended_at"))
                yield _message("sessions", row, row.get("id"), entry, projects)
        successors = _successors(db)
        for row in _live_observations(db):
            if row.get("type") == "session_summary":
                entry = _entry("summary", _text(row), row.get("created_at"))
                yield _message("observations", row, row.get("session_id"), entry, projects)
            else:
                yield _memory(row, projects, successors.get(row.get("sync_id")))
    yield from projects.unplaced()


def _find_projects(db: sqlite3.Connection, projects: ProjectFinder) -> None:
    folders_by_name = defaultdict(set)
    for row in foreign_sqlite.rows(db, "sessions"):
        folders_by_name[str(row.get("project", ""))].add(str(row.get("directory", "")))
    for name, folders in folders_by_name.items():
        projects.add_folders(name, folders, is_slug=False)


def _live_observations(db: sqlite3.Connection) -> Iterator[Row]:
    return (row for row in foreign_sqlite.rows(db, "observations", "ORDER BY id") if "deleted_at" not in row)


def _entry(role: str, text: str, date: object) -> ThreadEntry:
    return ThreadEntry(role, text, at=parse_dates.recorded_or_zero(date))


def _message(table: str, row: Row, session_id: object, entry: ThreadEntry, projects: ProjectFinder) -> Message:
    thread = make_thread("engram", str(session_id), _project_scope(row, projects))
    return Message(f"{table}, row {row.get('id')}", thread, entry)


def _successors(db: sqlite3.Connection) -> dict[object, Row]:
    """Return the observation that took the place of each superseded one, by the sync_id of the superseded one.

    A relation's source supersedes its target once it is judged. Engram holds to that after the source is deleted.
    """
    successors: dict[object, Row] = {}
    targets_by_source = defaultdict(list)
    for relation in foreign_sqlite.rows(db, "memory_relations"):
        is_judged = relation.get("judgment_status") == "judged"
        if is_judged and relation.get("relation") == "supersedes" and relation.get("target_id"):
            targets_by_source[relation.get("source_id", "")].append(relation["target_id"])
            successors[relation["target_id"]] = {}
    for row in _live_observations(db):
        for target in targets_by_source.get(row.get("sync_id"), ()):
            successors[target] = row
    return successors


def _memory(row: Row, projects: ProjectFinder, successor: Row | None) -> Statement | Observation:
    """Return what an observation says. `successor` is None unless it was superseded, and empty if that one is gone."""
    where = f"observations, row {row.get('id')}"
    kind = json_memories.kind_of(row.get("type"))
    topic = str(row.get("topic_key", ""))
    if kind in RULE_KINDS and successor is None:
        return Statement(where, _scope(row, projects), FactDraft(_text(row), kind, topic=topic or None))
    at = parse_dates.recorded_or_zero(row.get("updated_at") or row.get("created_at"))
    evidence = [EvidenceNote("", str(row.get("session_id", "")), at)]
    belief = Observation(where, _scope(row, projects), _text(row), kind, topic=topic, at=at, evidence=evidence)
    if successor is None:
        return belief
    belief = belief._replace(status="superseded", topic="")  # by its topic it could supersede its own successor
    if (
        successor and json_memories.kind_of(successor.get("type")) not in RULE_KINDS
    ):  # a rule becomes no belief to point to
        return belief._replace(successor=(_scope(successor, projects), _text(successor)))
    return belief


def _text(row: Row) -> str:
    title = str(row.get("title", "")).strip()
    content = str(row.get("content", "")).strip()
    if content.startswith(title):
        return content
    return f"{title.rstrip('.:')}: {content}".removesuffix(": ")


def _scope(row: Row, projects: ProjectFinder) -> str:
    if row.get("scope") in ("personal", "global"):
        return USER
    return _project_scope(row, projects)


def _project_scope(row: Row, projects: ProjectFinder) -> str:
    return projects.scope_for(str(row.get("project") or "no-project"))
