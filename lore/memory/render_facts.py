"""Facts, their history, and the answer to a write."""

from typing import Any

import msgspec

from lore.base.text import short
from lore.core.model.conversations import timestamp
from lore.core.model.facts import Fact
from lore.core.model.ops import Item, Origin, Value
from lore.core.write.changes import Result
from lore.memory.edit_facts import Listing
from lore.memory.history_and_undo import Event

Json = dict[str, Any]
_PLACES = {"filemap": "the file map", "links": "the project's links", "skills": "the skills"}
_JOBS = {
    "review": "the reviewer",
    "dream": "the dreamer",
    "audit": "the audit",
    "edit": "a hand edit",
    "record": "its record",
}
_METER = 20


def scope_name(item: Item) -> str:
    return place_json(item.scope)["scope"] or ""


def place_json(scope: str) -> dict[str, str | None]:
    kind, _, name = scope.partition(":")
    return {"scope": scope if kind == "agent" else kind or None, "project": name if kind == "project" else None}


def space_title(name: str) -> str:
    return _PLACES.get(name, f"{name} memory")


def value_json(value: Value) -> Json:
    shape = {
        "text": value.statement,
        "kind": value.kind,
        "tags": list(value.tags),
        "topic": value.topic or None,
        "expires": timestamp(value.expires) if value.expires else None,
    }
    return shape | ({"path": value.path, "purpose": value.text} if value.path else {})


def provenance_json(source: Fact | Event) -> Json:
    proposer = source.proposer and msgspec.structs.asdict(source.proposer)
    return msgspec.structs.asdict(source.origin) | {
        "at": timestamp(source.at),
        "machine": source.machine,
        "proposed_by": proposer,
    }


def fact_json(fact: Fact) -> Json:
    where = {"id": short(fact.item.key), **place_json(fact.item.scope)}
    return where | value_json(fact.value) | {"provenance": provenance_json(fact)}


def usage_json(listing: Listing) -> Json:
    return {
        "used": listing.used,
        "cap": listing.space.cap,
        "facts": len(listing.facts),
        "overflow": len(listing.overflow),
    }


def event_json(event: Event) -> Json:
    return {
        "id": short(event.item.key),
        "op": event.op,
        "scope": scope_name(event.item),
        "action": event.action,
        "text": event.value and event.value.statement,
        "was": event.was and event.was.statement,
        "undo": event.undo,
        "provenance": provenance_json(event),
    }


def result_json(result: Result) -> Json:
    rejected = result.status == "rejected"
    status = "unchanged" if rejected else result.status
    return {"status": status, "id": short(result.id), "text": result.text, "rejected_before": rejected}


def meter(listing: Listing) -> str:
    used, cap = listing.used, listing.space.cap or 0
    share = used / cap if cap else 1
    filled = max(round(share * _METER), bool(used))
    return f"{listing.space.name:<8} [{'#' * filled:.<{_METER}}] {used:,} of {cap:,} characters ({share:.0%})"


def labels(value: Value) -> str:
    parts = [
        value.kind if value.kind != "note" else "",
        *(f"#{tag}" for tag in value.tags),
        f"topic {value.topic}" if value.topic else "",
        f"until {timestamp(value.expires)}" if value.expires else "",
    ]
    return ", ".join(filter(None, parts))


def labelled(value: Value) -> str:
    return f"{value.statement}  ({extra})" if (extra := labels(value)) else value.statement


def fact_line(fact: Fact) -> str:
    return f"  {short(fact.item.key)}  {labelled(fact.value)}"


def who(origin: Origin) -> str:
    if origin.actor == "job" and origin.via == "import":
        return f"an import ({origin.engine})"
    if origin.actor == "job" and origin.via in _JOBS:
        return _JOBS[origin.via]
    if origin.actor in ("agent", "job") and origin.engine:
        return f"a hook of {origin.engine}" if origin.actor == "job" else origin.engine
    names = {
        "person": "you",
        "script": "a script",
        "agent": "an agent",
        "job": "lore",
        "unverified": "an unverified source",
    }
    return names.get(origin.actor, "someone")


def when(ms: int) -> str:
    return timestamp(ms)[:16].replace("T", " ") + "Z"


def doer(event: Event) -> str:
    return (
        f"proposed by {who(event.proposer)}, approved"
        if event.proposer and not event.undo
        else f"by {who(event.origin)}"
    )


def event_lines(event: Event) -> list[str]:
    action = f"undo ({event.action})" if event.undo else event.action
    scope = "filemap" if event.item.cls == "filemap" else scope_name(event.item)
    return [
        f"{short(event.item.key)}  {when(event.at)}  {action} in {scope}, {doer(event)} on {event.machine}",
        *diff(event.was, event.value),
    ]


def diff(was: Value | None, value: Value | None) -> list[str]:
    return [f"  {sign} {labelled(each)}" for sign, each in (("-", was), ("+", value)) if each]


def result_lines(result: Result) -> list[str]:
    name, where = short(result.id), space_title(result.space)
    done = f"Removed {name} from {where}" if result.removal else f"Stored {name} in {where}"
    line = {
        "applied": f"{done}: {result.text}",
        "unchanged": f"Unchanged: {where} already has this as {name}.",
        "staged": f"Proposal {name} is staged; nothing changes until a person runs or types `lore approve {name}`.",
        "rejected": "Not staged: the user has rejected this before. Do not propose it again.",
    }[result.status]
    if (skill := result.skill) and result.status == "unchanged":
        line = f"Unchanged: the skill {skill} has this text already."
    elif skill and result.status == "applied":
        state = "in force." if result.value else f"retired. `lore skills restore {skill}` brings it back."
        line = f"The skill {skill} is {state}"
    return [line, result.note] if result.note else [line]
