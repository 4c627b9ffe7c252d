"""Facts, their history and the answer to a write, as text."""

from lore.base.text import short_id
from lore.core.model import op_classes
from lore.core.model.conversations import timestamp
from lore.core.model.facts import StoredFact
from lore.core.model.guards import describe
from lore.core.model.ops import OpOrigin, Value
from lore.core.write.changes import WriteResult
from lore.memory import fact_diff
from lore.memory.edit_facts import FactListing
from lore.memory.fact_shapes import scope_name
from lore.memory.history_and_undo import FactEvent
from lore.memory.render_labels import globs_text, with_labels

_TITLES = {"filemap": "the file map", "links": "the project's links", "skills": "the skills"}
_JOB_NAMES = {
    "review": "the reviewer",
    "dream": "the dreamer",
    "audit": "the audit",
    "edit": "a hand edit",
    "record": "its record",
    "repository": "the repository",
}
_ACTOR_NAMES = {
    "person": "you",
    "script": "a script",
    "agent": "an agent",
    "job": "lore",
    "unverified": "an unverified source",
}
_METER_WIDTH = 20


def memory_title(name: str) -> str:
    """Return what a sentence calls the memory of that name, such as "user memory" or "the file map"."""
    return _TITLES.get(name, f"{name} memory")


def fill_meter(listing: FactListing) -> str:
    """Return a bar that shows how much of a cap is used."""
    used = listing.used
    cap = listing.space.cap or 0
    share = used / cap if cap else 1
    filled = round(share * _METER_WIDTH)
    if used:
        filled = max(filled, 1)
    bar = ("#" * filled).ljust(_METER_WIDTH, ".")
    meter = f"{listing.space.name:<8} [{bar}] {used:,} of {cap:,} characters ({share:.0%})"
    if listing.space.glob_set:
        return f"{meter}, {globs_text(listing.space.glob_set.splitlines())}"
    return meter


def fact_line(fact: StoredFact) -> str:
    return f"  {short_id(fact.item.key)}  {with_labels(fact.value)}"


def author_name(origin: OpOrigin) -> str:
    """Return what a sentence calls the author of a change."""
    if origin.actor == "job":
        if origin.via == "import":
            return f"an import ({origin.engine})"
        if origin.via in _JOB_NAMES:
            return _JOB_NAMES[origin.via]
        if origin.engine:
            return f"a hook of {origin.engine}"
    if origin.actor == "agent" and origin.engine:
        return origin.engine
    return _ACTOR_NAMES.get(origin.actor, "someone")


def utc_time(ms: int) -> str:
    """Return a time in UTC, to the minute."""
    return timestamp(ms)[:16].replace("T", " ") + "Z"


def attribution(event: FactEvent) -> str:
    """Say who made a change, or who proposed it if it was approved."""
    if event.proposer and not event.undo:
        return f"proposed by {author_name(event.proposer)}, approved"
    return f"by {author_name(event.origin)}"


def event_lines(event: FactEvent) -> list[str]:
    action = event.action
    if event.undo:
        action = f"undo ({action})"
    scope = scope_name(event.item.scope)
    if event.item.cls == op_classes.FILEMAP:
        scope = "filemap"
    summary = f"{action} in {scope}, {attribution(event)} on {event.machine}"
    heading = f"{short_id(event.item.key)}  {utc_time(event.at)}  {summary}"
    return [heading, *diff_lines(event.was, event.value)]


def diff_lines(was: Value | None, value: Value | None) -> list[str]:
    """Return what goes after a minus and what comes after a plus: a text, globs, and each guard."""
    return [row.line for row in fact_diff.rows(was, value)]


def result_lines(result: WriteResult) -> list[str]:
    """Say what came of a write."""
    lines = [_result_line(result)]
    if result.value and result.status == "applied":
        lines += rule_lines(result.value)
    if result.was and result.status == "applied":
        lines += _dropped_guard_lines(result.was, result.value)
    if result.status == "staged":
        lines += [f"  It {row.text}." for row in fact_diff.guard_rows(result.was, result.value) if row.sign != " "]
    if result.note:
        lines.append(result.note)
    return lines


def rule_lines(value: Value) -> list[str]:
    """Return a line for a fact's globs, if it has any, and one for each of its guards."""
    lines = guard_lines(value)
    if value.paths:
        lines.insert(0, f"  Only for: {' '.join(value.paths)}")
    return lines


def guard_lines(value: Value) -> list[str]:
    return [guard_line(describe(guard, value.paths)) for guard in value.guards]


def guard_line(description: str) -> str:
    return f"  Guard: {description}."


def _dropped_guard_lines(was: Value, value: Value | None) -> list[str]:
    kept = value.guards if value else ()
    return [f"  Dropped the guard that {describe(guard, was.paths)}." for guard in was.guards if guard not in kept]


def _result_line(result: WriteResult) -> str:
    name = short_id(result.id)
    if result.status == "staged":
        return f"Proposal {name} is staged; nothing changes until a person runs or types `lore approve {name}`."
    if result.status == "rejected":
        return "Not staged: the user has rejected this before. Do not propose it again."
    if result.is_skill:
        return _skill_result_line(result)
    memory = memory_title(result.space)
    if result.status == "unchanged":
        return f"Unchanged: {memory} already has this as {name}."
    if result.removal:
        return f"Removed {name} from {memory}: {result.text}"
    return f"Stored {name} in {memory}: {result.text}"


def _skill_result_line(result: WriteResult) -> str:
    if result.status == "unchanged":
        return f"Unchanged: the skill {result.skill} has this text already."
    if result.value:
        return f"The skill {result.skill} is in force."
    return f"The skill {result.skill} is retired. `lore skills restore {result.skill}` brings it back."
