"""A fact's text on one line, with its labels, globs and guards."""

from collections.abc import Sequence

from lore.core.model.conversations import timestamp
from lore.core.model.guards import describe
from lore.core.model.ops import Value


def globs_text(paths: Sequence[str]) -> str:
    if not paths:
        return "for all files"
    return f"only for {' '.join(paths)}"


def labels(value: Value) -> list[str]:
    """Return a fact's kind, tags, topic, expiry and globs. The default kind is left out."""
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
    """Return a fact's text, followed by its labels and its guards if it has any."""
    return _followed_by(value, [*labels(value), *_guards(value)])


def without_guards(value: Value) -> str:
    """Return a fact's text and its labels, for a place that shows its guards apart."""
    return _followed_by(value, labels(value))


def with_guards(value: Value) -> str:
    """Return a fact's text and its guards, for a person who may give the fact up."""
    return _followed_by(value, _guards(value))


def with_globs(value: Value) -> str:
    """Return a fact's text, followed by the files that it is for unless it is for all."""
    if not value.paths:
        return value.statement
    return _followed_by(value, [globs_text(value.paths)])


def for_agent(value: Value) -> str:
    """Return a fact's text and its labels. Guards are only named: they stop nothing in an agent with no tool hooks."""
    parts = labels(value)
    for guard in value.guards:
        before = f" before `{guard.before}`" if guard.before else ""
        parts.append(f"{guard.kind} `{guard.pattern}`{before}")
    return _followed_by(value, parts)


def _guards(value: Value) -> list[str]:
    return [describe(guard, value.paths) for guard in value.guards]


def _followed_by(value: Value, parts: list[str]) -> str:
    if not parts:
        return value.statement
    return f"{value.statement}  ({', '.join(parts)})"
