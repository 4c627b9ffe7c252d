"""JSON and JSON Lines of statements, memories or messages, by the keys that tools such as kore-memory use."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from lore.base import text_files
from lore.base.text import normalized, without_escapes
from lore.core.model import facts
from lore.core.model.beliefs import KINDS, RULES
from lore.core.model.facts import Draft
from lore.transfer.formats import chats, json_stream
from lore.transfer.formats.guess_project import Places
from lore.transfer.formats.records import Note, Observation, Record, Statement, Trouble

_TEXT = ("text", "content", "memory", "fact", "claim", "statement", "note", "body", "value", "observation")
_TIME = ("createdat", "created", "timestamp", "time", "date", "at", "updatedat", "createtime")
_KINDS = {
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
_OF_BELIEFS = ("claim", "observation", "decayscore")  # the last is kore-memory's
_FIELDS = ("tags", "concepts", "files", "evidence")
_USER = ("user", "personal", "global")


def folded(record: Mapping[str, Any]) -> dict[str, Any]:
    """So that createdAt, created_at and "Created At" are one key."""
    return {re.sub(r"[\W_]", "", name.lower()): value for name, value in record.items() if value not in (None, "")}


def first(record: Mapping[str, Any], names: tuple[str, ...]) -> Any:
    return next((record[name] for name in names if name in record), None)


def kind_of(name: object) -> str:
    plain = re.sub(r"[\W_]", "", normalized("NFKC", str(name)[:100]).lower())
    return _KINDS.get(plain, plain if plain in KINDS else "note")


def read(path: Path, places: Places) -> Iterator[Record]:
    members: dict[str, Any] = {}
    listed, name = 0, chats.name_for(path)
    with text_files.opened(path) as file:
        for number, found in enumerate(json_stream.values(file), 1):
            where = f"{path.name}, line {found.line:,}"
            if found.problem:
                yield Trouble(f"{where}, record {number:,}", found.problem)
            elif found.in_list and not listed and _is_a_field(found, members):
                members.setdefault(found.key, []).append(found.value)
            elif found.in_list:
                listed += 1
                session = chats.named(first(folded(members), chats.SESSION), name)
                yield from _record(where, found.value, found.key.strip().lower(), session, places)
            elif found.key:
                members[found.key] = found.value
            else:
                if not listed:
                    yield from _object(where, members, name, places)
                members, listed = {}, 0
    yield from places.unplaced()


def _is_a_field(found: json_stream.Found, before: dict[str, Any]) -> bool:
    """Whether the list belongs to one record, and is no list of records."""
    is_one = isinstance(found.value, str) and isinstance(first(folded(before), _TEXT), str)
    return isinstance(before.get(found.key, []), list) and (is_one or found.key.lower() in _FIELDS)


def _object(where: str, members: dict[str, Any], session: str, places: Places) -> Iterator[Record]:
    """One record; or lists one level down, as in {"data": {"memories": […]}}; or records under their ids."""
    inner: list[tuple[str, object]] = []
    for name, one in members.items():
        if isinstance(one, dict) and first(folded(one), _TEXT) is not None:
            inner.append((name, one))
        elif isinstance(one, dict):
            inner += [(key, item) for key, each in one.items() if isinstance(each, list) for item in each]
    if not inner or first(folded(members), (*_TEXT, "mapping", "message")) is not None:
        inner = [("", members)]
    for key, item in inner:
        yield from _record(where, item, key, session, places)


def _record(where: str, value: Any, key: str, session: str, places: Places) -> Iterator[Record]:
    record = folded(value) if isinstance(value, dict) else {"text": value}
    if chats.is_chat(record):
        yield from chats.from_json(where, record, session)
        return
    if not record or value is None or (isinstance(text := first(record, _TEXT), str) and not text.strip()):
        return  # a blank row
    if not isinstance(text, str):
        yield Trouble(where, f"It has no text. lore looks under {', '.join(_TEXT[:5])}.")
        return
    try:
        at = text_files.date(first(record, _TIME))
    except ValueError as error:
        at = 0
        yield Trouble(where, f"{error} The record is taken without it.", damaged=False)
    text, named = without_escapes(text).strip("\0"), first(record, ("kind", "type", "category"))
    kind, tags, topic = kind_of(named), _tags(record.get("tags")), str(first(record, ("topic", "topickey")) or "")
    scope = _scope(record, key, places)
    is_belief = any(each in record for each in _OF_BELIEFS) or key in ("beliefs", "observations")
    if kind in RULES or not (is_belief or str(named).lower() in ("belief", "observation")):
        yield Statement(where, scope, Draft(text, kind if kind in facts.KINDS else None, tags or None, topic or None))
    else:
        details = [Note(str(record[name])) for name in ("narrative", "evidence") if name in record]
        yield Observation(where, scope, text, kind, tags, topic, at, evidence=details)


def _scope(record: Mapping[str, Any], key: str, places: Places) -> str:
    if (given := str(record.get("scope", key)).strip().lower()) in _USER:
        return "user"
    if given == "machine":
        return places.host
    return places.named(project.strip()) if isinstance(project := record.get("project"), str) else ""


def _tags(given: object) -> list[str]:
    names = given if isinstance(given, list) else re.split(r"[,;]", given) if isinstance(given, str) else []
    return [str(each).strip() for each in names if str(each).strip()]
