"""JSON and JSON Lines of statements, memories or messages, by the keys that tools such as kore-memory use."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from lore.base import parse_dates, text_files
from lore.base.text import normalized, without_escapes
from lore.core.model import facts
from lore.core.model.beliefs import KINDS, RULE_KINDS
from lore.core.model.facts import FactDraft
from lore.core.scope import USER
from lore.transfer.formats import chats, json_stream
from lore.transfer.formats.find_project import ProjectFinder
from lore.transfer.formats.records import EvidenceNote, ImportProblem, Observation, Record, Statement

# Keys are folded by `chats.fold_key`.
_TEXT_KEYS = ("text", "content", "memory", "fact", "claim", "statement", "note", "body", "value", "observation")
_TIME_KEYS = ("createdat", "created", "timestamp", "time", "date", "at", "updatedat", "createtime")
_KIND_ALIASES = {
    **dict.fromkeys(("architecture", "architecturaldecision"), "decision"),
    "rootcause": "root_cause",
    "regressionnote": "regression",
    "bugfix": "fix",
    "config": "environment",
    "apicontract": "reference",
    "runbook": "reference",
    "techdebt": "hazard",
    "feedback": "rule",
}
_BELIEF_KEYS = ("claim", "observation", "decayscore")  # the last is kore-memory's
_LIST_FIELDS = ("tags", "concepts", "files", "evidence")  # lists that belong to one record
_USER_SCOPES = ("user", "personal", "global")


def read(path: Path, projects: ProjectFinder) -> Iterator[Record]:
    """Yield a record for each item of a list. A top object that has no list of records is read as a whole."""
    file_session = chats.session_for_file(path)
    members: dict[str, Any] = {}  # of the top object, so far
    has_records = False  # whether the top object has had a list of them
    with text_files.open_text(path) as file:
        for number, item in enumerate(json_stream.read_values(file), 1):
            where = f"{path.name}, line {item.line:,}"
            if item.problem:
                yield ImportProblem(f"{where}, record {number:,}", item.problem)
            elif item.in_list and not has_records and _is_in_a_field(item, members):
                members.setdefault(item.key, []).append(item.value)
            elif item.in_list:
                has_records = True
                given_id = _first_present(_fold_keys(members), chats.SESSION_KEYS) if members else None
                session = chats.session_name(given_id, file_session)
                yield from _read_record(where, item.value, item.key.strip().lower(), session, projects)
            elif item.key:
                members[item.key] = item.value
            else:  # the top object has ended
                if not has_records:
                    yield from _read_object(where, members, file_session, projects)
                members = {}
                has_records = False
    yield from projects.unplaced()


def kind_of(name: object) -> str:
    """Return lore's kind for another tool's. By default it is a note."""
    kind = chats.fold_key(normalized("NFKC", str(name)[:100]))
    if kind in _KIND_ALIASES:
        return _KIND_ALIASES[kind]
    if kind in KINDS:
        return kind
    return "note"


def _fold_keys(record: Mapping[str, Any]) -> dict[str, Any]:
    """Return a record with folded keys, and without its blank fields."""
    return {chats.fold_key(key): value for key, value in record.items() if value not in (None, "")}


def _first_present(record: Mapping[str, Any], keys: tuple[str, ...]) -> Any:
    for key in keys:
        if key in record:
            return record[key]
    return None


def _is_in_a_field(item: json_stream.JsonValue, members: dict[str, Any]) -> bool:
    """Return whether the item's list belongs to one record, and is no list of records."""
    if not isinstance(members.get(item.key, []), list):
        return False
    if item.key.lower() in _LIST_FIELDS:
        return True
    return isinstance(item.value, str) and isinstance(_first_present(_fold_keys(members), _TEXT_KEYS), str)


def _read_object(where: str, members: dict[str, Any], session: str, projects: ProjectFinder) -> Iterator[Record]:
    """Read an object as one record, unless it only holds records."""
    nested = _nested_records(members)
    has_own_content = _first_present(_fold_keys(members), (*_TEXT_KEYS, "mapping", "message")) is not None
    if has_own_content or not nested:
        yield from _read_record(where, members, "", session, projects)
        return
    for key, value in nested:
        yield from _read_record(where, value, key, session, projects)


def _nested_records(members: dict[str, Any]) -> list[tuple[str, object]]:
    """Return, each with its key, the records under their ids, or in lists as in {"data": {"memories": […]}}."""
    records: list[tuple[str, object]] = []
    for name, member in members.items():
        if not isinstance(member, dict):
            continue
        if _first_present(_fold_keys(member), _TEXT_KEYS) is not None:
            records.append((name, member))
            continue
        for key, value in member.items():
            if isinstance(value, list):
                records += [(key, item) for item in value]
    return records


def _read_record(where: str, value: Any, parent_key: str, session: str, projects: ProjectFinder) -> Iterator[Record]:
    record = _fold_keys(value) if isinstance(value, dict) else {"text": value}
    if chats.is_chat(record):
        yield from chats.read_json_record(where, record, session)
        return
    text = _first_present(record, _TEXT_KEYS)
    if not record or value is None or (isinstance(text, str) and not text.strip()):
        return  # a blank row
    if not isinstance(text, str):
        yield ImportProblem(where, f"It has no text. lore looks under {', '.join(_TEXT_KEYS[:5])}.")
        return
    try:
        at = parse_dates.recorded(_first_present(record, _TIME_KEYS))
    except ValueError as error:
        at = 0
        yield ImportProblem(where, f"{error} The record is taken without it.", damaged=False)

    text = without_escapes(text).strip("\0")
    given_kind = _first_present(record, ("kind", "type", "category"))
    kind = kind_of(given_kind)
    tags = _parse_tags(record.get("tags"))
    topic = str(_first_present(record, ("topic", "topickey")) or "")
    scope = _scope_of(record, parent_key, projects)
    if kind not in RULE_KINDS and _is_belief(record, parent_key, given_kind):
        evidence = [EvidenceNote(str(record[key])) for key in ("narrative", "evidence") if key in record]
        yield Observation(where, scope, text, kind, tags, topic, at, evidence=evidence)
    else:
        fact_kind = kind if kind in facts.KINDS else None
        yield Statement(where, scope, FactDraft(text, fact_kind, tags or None, topic or None))


def _is_belief(record: Mapping[str, Any], parent_key: str, given_kind: object) -> bool:
    if any(key in record for key in _BELIEF_KEYS):
        return True
    return parent_key in ("beliefs", "observations") or str(given_kind).lower() in ("belief", "observation")


def _scope_of(record: Mapping[str, Any], parent_key: str, projects: ProjectFinder) -> str:
    given_scope = str(record.get("scope", parent_key)).strip().lower()
    if given_scope in _USER_SCOPES:
        return USER
    if given_scope == "machine":
        return projects.machine_scope
    project = record.get("project")
    if isinstance(project, str):
        return projects.resolve(project.strip())
    return ""


def _parse_tags(given: object) -> list[str]:
    if isinstance(given, str):
        given = re.split(r"[,;]", given)
    if not isinstance(given, list):
        return []
    tags = [str(tag).strip() for tag in given]
    return [tag for tag in tags if tag]
