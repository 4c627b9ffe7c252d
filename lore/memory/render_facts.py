"""Facts, their history and the answer to a write, as text."""

from collections.abc import Sequence

from lore.base.text import short_id
from lore.core.model import op_classes
from lore.core.model.conversations import timestamp
from lore.core.model.facts import StoredFact
from lore.core.model.guards import describe
from lore.core.model.ops import OpOrigin, Value
from lore.core.write.changes import WriteResult
from lore.memory.edit_facts import FactListing
from lore.memory.fact_shapes import scope_name
from lore.memory.history_and_undo import FactEvent

_TITLES = {"filemap": "the file map", "links": "the project's links", "skills": "the skills"}
_JOB_NAMES = {
    "review": "the reviewer",
    "dream": "the dreamer",
    "audit": "the audit",
    "edit": "a hand edit",
    "record": "its record",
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


def globs_text(paths: Sequence[str]) -> str:
    return f"only for {' '.join(paths)}"


def labels_text(value: Value) -> str:
    """Return a fact's kind, tags, topic, expiry, globs and guards in a row. The default kind is left out."""
    guards = [describe(guard, value.paths) for guard in value.guards]
    return ", ".join([*_labels_but_guards(value), *guards])


def _labels_but_guards(value: Value) -> list[str]:
    parts = []
    if value.kind and value.kind != "note":
        parts.append(value.kind)
    parts += [f"#{tag}" for tag in value.tags]
    if value.topic:
        parts.append(f"topic {value.topic}")
    if value.expires:
        parts.append(f"until {timestamp(value.expires)}")
    if value.paths:
        parts.append(globs_text(value.paths))
    return parts


def with_labels(value: Value) -> str:
    """Return a fact's text, followed by its labels if it has any."""
    return _followed_by(value.statement, labels_text(value))


def without_guards(value: Value) -> str:
    """Return a fact's text and its other labels, for a place that shows its guards apart."""
    return _followed_by(value.statement, ", ".join(_labels_but_guards(value)))


def with_globs(value: Value) -> str:
    """Return a fact's text, followed by the files that it is for unless it is for all."""
    if not value.paths:
        return value.statement
    return _followed_by(value.statement, globs_text(value.paths))


def _followed_by(text: str, labels: str) -> str:
    if not labels:
        return text
    return f"{text}  ({labels})"


def fact_line(fact: StoredFact) -> str:
    return f"  {short_id(fact.item.key)}  {with_labels(fact.value)}"


def fact_line_for_agent(fact: StoredFact) -> str:
    """Return a fact's line with its guards only named, since they stop nothing in an agent that has no tool hooks."""
    labels = _labels_but_guards(fact.value)
    for guard in fact.value.guards:
        before = f" before `{guard.before}`" if guard.before else ""
        labels.append(f"{guard.kind} `{guard.pattern}`{before}")
    return f"  {short_id(fact.item.key)}  {_followed_by(fact.text, ', '.join(labels))}"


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
    """Return the old text after a minus and the new one after a plus."""
    lines = []
    if was:
        lines.append(f"  - {with_labels(was)}")
    if value:
        lines.append(f"  + {with_labels(value)}")
    return lines


def result_lines(result: WriteResult) -> list[str]:
    """Say what came of a write."""
    lines = [_result_line(result)]
    if result.value and result.status == "applied":
        lines += rule_lines(result.value)
    if result.note:
        lines.append(result.note)
    return lines


def rule_lines(value: Value) -> list[str]:
    """Return a line for a fact's globs, if it has any, and one for each of its guards."""
    lines = [f"  Guard: {describe(guard, value.paths)}." for guard in value.guards]
    if value.paths:
        lines.insert(0, f"  Only for: {' '.join(value.paths)}")
    return lines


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
