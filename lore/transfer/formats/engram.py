"""An Engram database (Gentleman-Programming/engram), by the schema that its DOCS.md publishes."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from lore.base import text_files
from lore.core.model.beliefs import RULES
from lore.core.model.conversations import Entry
from lore.core.model.facts import Draft
from lore.transfer.formats import foreign_sqlite, json_memories
from lore.transfer.formats.guess_project import Places
from lore.transfer.formats.records import Message, Note, Observation, Record, Statement, conversation

TABLES = {"observations", "sessions", "user_prompts"}


def read(path: Path, env: Mapping[str, str]) -> Iterator[Record]:
    places, folders = Places("engram", env), defaultdict(set)
    with foreign_sqlite.opened(path) as db:
        for row in foreign_sqlite.rows(db, "sessions"):
            folders[str(row.get("project", ""))].add(str(row.get("directory", "")))
        for name, recorded in folders.items():
            places.recorded(name, recorded, is_slug=False)

        def message(
            table: str, row: foreign_sqlite.Row, role: str, session: object, text: object, time: str
        ) -> Message:
            entry = Entry(role, str(text), at=text_files.date_or_none(row.get(time)))
            thread = conversation("engram", str(session), _project(row, places))
            return Message(f"{table}, row {row.get('id')}", thread, entry)

        for row in foreign_sqlite.rows(db, "user_prompts", "ORDER BY id"):
            yield message("user_prompts", row, "user", row.get("session_id"), row.get("content", ""), "created_at")
        for row in filter(lambda each: each.get("summary"), foreign_sqlite.rows(db, "sessions")):
            yield message("sessions", row, "summary", row.get("id"), row["summary"], "ended_at")
        successors = _successors(db)
        for row in foreign_sqlite.rows(db, "observations", "ORDER BY id"):
            if "deleted_at" in row:
                continue
            if row.get("type") == "session_summary":
                yield message("observations", row, "summary", row.get("session_id"), _text(row), "created_at")
            else:
                yield _memory(row, places, successors.get(row.get("sync_id")))
    yield from places.unplaced()


def _successors(db: sqlite3.Connection) -> dict[object, foreign_sqlite.Row]:
    """Return the observation that took the place of each superseded one, by the sync_id of the superseded one.

    A relation's source supersedes its target once it is judged. Engram holds to that after the source is deleted.
    """
    targets = defaultdict(list)
    for relation in foreign_sqlite.rows(db, "memory_relations"):
        is_judged = relation.get("judgment_status") == "judged"
        if is_judged and relation.get("relation") == "supersedes" and relation.get("target_id"):
            targets[relation.get("source_id", "")].append(relation["target_id"])
    found: dict[object, foreign_sqlite.Row] = {target: {} for listed in targets.values() for target in listed}
    for row in foreign_sqlite.rows(db, "observations", "ORDER BY id"):
        if "deleted_at" not in row:
            found |= dict.fromkeys(targets.get(row.get("sync_id"), ()), row)
    return found


def _memory(row: foreign_sqlite.Row, places: Places, successor: foreign_sqlite.Row | None) -> Statement | Observation:
    """Return what an observation says. `successor` is None unless it was superseded, and empty if that one is gone."""
    where = f"observations, row {row.get('id')}"
    kind = json_memories.kind_of(row.get("type"))
    topic = str(row.get("topic_key", ""))
    if kind in RULES and successor is None:
        return Statement(where, _scope(row, places), Draft(_text(row), kind, topic=topic or None))
    at = text_files.date_or_none(row.get("updated_at") or row.get("created_at"))
    evidence = [Note("", str(row.get("session_id", "")), at)]
    belief = Observation(where, _scope(row, places), _text(row), kind, (), topic, at, evidence=evidence)
    if successor is None:
        return belief
    belief = belief._replace(status="superseded", topic="")  # by its topic it could supersede its own successor
    if successor and json_memories.kind_of(successor.get("type")) not in RULES:  # a rule becomes no belief to point to
        return belief._replace(successor=(_scope(successor, places), _text(successor)))
    return belief


def _text(row: foreign_sqlite.Row) -> str:
    title = str(row.get("title", "")).strip()
    content = str(row.get("content", "")).strip()
    if content.startswith(title):
        return content
    return f"{title.rstrip('.:')}: {content}".removesuffix(": ")


def _scope(row: foreign_sqlite.Row, places: Places) -> str:
    return "user" if row.get("scope") in ("personal", "global") else _project(row, places)


def _project(row: foreign_sqlite.Row, places: Places) -> str:
    return places.scope(str(row.get("project") or "no-project"))
