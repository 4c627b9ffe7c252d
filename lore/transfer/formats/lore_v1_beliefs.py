"""LORE's tables of beliefs, with their evidence, outcomes and links, in its store or in a replayed bundle."""

import sqlite3
from collections.abc import Callable, Iterator
from typing import get_args

from lore.base import parse_dates
from lore.core.model.beliefs import RELATIONS
from lore.core.model.ops import BeliefStatus, OutcomeVerdict
from lore.core.scope import USER
from lore.transfer.formats import foreign_sqlite
from lore.transfer.formats.foreign_sqlite import Row
from lore.transfer.formats.records import EvidenceNote, Observation

USER_SUBJECTS = ("user", "user-model")
PROJECT_PREFIX = "project:"  # of a subject that is a project
_STATUSES: dict[str, BeliefStatus] = {"dormant": "archived", "superseded": "superseded", "retracted": "retracted"}
# The tables that add to a belief, each with its column that names the belief.
_DETAIL_TABLES = {"belief_evidence": "belief_id", "belief_outcomes": "belief_id", "belief_edges": "src"}


def read_beliefs(db: sqlite3.Connection, project_scope: Callable[[str], str]) -> Iterator[Observation]:
    """Yield each belief. `project_scope` gives the scope for LORE's name of a project."""
    _copy_detail_tables(db)
    reader = _BeliefReader(db, project_scope)
    for row in foreign_sqlite.rows(db, "beliefs", "ORDER BY id"):
        yield reader.observation(row)


def _copy_detail_tables(db: sqlite3.Connection) -> None:
    """Make temporary copies with an index, which the store's own tables may lack."""
    existing = foreign_sqlite.table_names(db)
    for table, column in _DETAIL_TABLES.items():
        source = table if table in existing else f"(SELECT 1 AS {column} WHERE 0)"
        db.executescript(
            f"CREATE TEMP TABLE own_{table} AS SELECT * FROM {source}; "
            f"CREATE INDEX by_{table} ON own_{table} ({column})"
        )


class _BeliefReader:
    def __init__(self, db: sqlite3.Connection, project_scope: Callable[[str], str]) -> None:
        self._db = db
        self._project_scope = project_scope

    def observation(self, row: Row) -> Observation:
        belief_id = row["id"]
        scope, text = self._scope_and_text(row)
        outcomes = [
            (outcome["event"], _note(outcome))
            for outcome in self._details("belief_outcomes", belief_id)
            if outcome.get("event") in get_args(OutcomeVerdict)
        ]
        successor = None
        if "superseded_by" in row:
            successor = self._find(row["superseded_by"])
        return Observation(
            f"beliefs, row {belief_id}",
            scope,
            text,
            at=parse_dates.recorded_or_zero(row.get("created")),
            confidence=_confidence(row),
            evidence=[_note(evidence) for evidence in self._details("belief_evidence", belief_id)],
            outcomes=outcomes,
            status=_STATUSES.get(str(row.get("status")), "active"),
            successor=successor,
            links=self._links(belief_id),
        )

    def _links(self, belief_id: object) -> list[tuple[str, tuple[str, str]]]:
        links = []
        for edge in self._details("belief_edges", belief_id):
            if edge.get("rel") not in RELATIONS:
                continue
            target = self._find(edge.get("dst"))
            if target:
                links.append((edge["rel"], target))
        return links

    def _details(self, table: str, belief_id: object) -> list[Row]:
        return list(foreign_sqlite.rows(self._db, f"own_{table}", f"WHERE {_DETAIL_TABLES[table]} = ?", belief_id))

    def _find(self, belief_id: object) -> tuple[str, str] | None:
        """Return the scope and the text of another belief, if it exists."""
        for row in foreign_sqlite.rows(self._db, "beliefs", "WHERE id = ?", belief_id):
            return self._scope_and_text(row)
        return None

    def _scope_and_text(self, row: Row) -> tuple[str, str]:
        subject = str(row.get("subject", ""))
        text = str(row.get("claim", ""))
        if subject in USER_SUBJECTS:
            return USER, text
        return self._project_scope(subject.removeprefix(PROJECT_PREFIX)), text


def _confidence(row: Row) -> float | None:
    confidence = row.get("confidence")
    if not isinstance(confidence, int | float):
        return None
    return min(max(confidence, 0), 1)


def _note(row: Row) -> EvidenceNote:
    at = parse_dates.recorded_or_zero(row.get("created"))
    return EvidenceNote(str(row.get("note", "")), str(row.get("session_id", "")), at)
