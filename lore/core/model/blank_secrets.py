"""What an op's body is without the secrets that were erased."""

from functools import partial

from msgspec.structs import replace

from lore.core.model import conversation_pages, skill_file
from lore.core.model.beliefs import wording
from lore.core.model.facts import KINDS
from lore.core.model.ops import Body, Cite, Claim, Hold, Link, Op, Outcome, Page, Propose, Put, Reject, Use, Value
from lore.core.model.secret_fingerprints import Secrets
from lore.errors import LoreError

LINKS = "project"  # the class whose texts are project ids, which every op of that project repeats


def holds(op: Op, secrets: Secrets) -> bool:
    """Return whether a text that someone composed holds a secret. If the op needs a newer lore, all its body counts."""
    if op.body is None:
        return bool(secrets.found_in(bytes(op.frame.body).decode()))
    return op.item.cls != LINKS and body(op.body, secrets) != op.body


def body(given: Body, secrets: Secrets) -> Body | None:
    """Return the body with the secrets blanked, or None if nothing valid is left of it."""
    blank = secrets.blank
    reworded = partial(blank, any_case=True)
    match given:
        case Put():
            kept = value(given.value, secrets)
            return replace(given, value=kept) if kept else None
        case Propose():
            return _proposal(given, secrets)
        case Reject():
            return replace(given, reason=blank(given.reason))
        case Hold():
            return replace(given, claim=claim(given.claim, secrets), reason=reworded(given.reason))
        case Page():
            return conversation_pages.changed(given, blank)
    return _record(given, secrets)


def _record(given: Body, secrets: Secrets) -> Body:
    blank = secrets.blank
    match given:
        case Cite():
            return replace(given, quote=blank(given.quote))
        case Outcome():
            return replace(given, note=blank(given.note))
        case Link():
            return link(given, secrets)
        case Use():
            fix = tuple(map(blank, given.fix))
            evidence = blank(given.evidence)
            return replace(given, skill=blank(given.skill), evidence=evidence, command=blank(given.command), fix=fix)
    return given


def link(given: Link, secrets: Secrets) -> Link:
    return replace(given, source=_end(given.source, secrets), target=_end(given.target, secrets))


def _end(end: str, secrets: Secrets) -> str:
    """Blank the name of an entity. An end without a colon is a key."""
    kind, colon, name = end.partition(":")
    return kind + colon + secrets.blank(name)


def _proposal(given: Propose, secrets: Secrets) -> Propose | None:
    proposed = given.value and value(given.value, secrets)
    was = given.was and value(given.was, secrets)
    if not proposed and (given.value or not was):
        return None
    why = secrets.blank(given.why, any_case=bool(given.belief))
    if proposed and given.belief:
        proposed = replace(proposed, text=secrets.blank(proposed.text, any_case=True))
    return replace(given, value=proposed, was=was, why=why, evidence=secrets.blank(given.evidence))


def value(given: Value, secrets: Secrets) -> Value | None:
    """Return the value with the secrets blanked. A label that holds one goes, and so does a skill that is none then."""
    if given.skill:
        document = secrets.blank_document(given.body)
        try:
            return given if document == given.body else skill_file.read(document)
        except LoreError:
            return None
    return replace(
        given,
        text=secrets.blank(given.text),
        path=secrets.blank(given.path),
        kind=given.kind if given.kind in KINDS else _label(given.kind, secrets) or "note",
        tags=tuple(tag for tag in given.tags if _label(tag, secrets)),
        topic=_label(given.topic, secrets),
    )


def claim(given: Claim, secrets: Secrets) -> Claim:
    """Return the claim with the secrets blanked in any case, since a model may have worded it."""
    if not secrets.found_in(" ".join([wording(given), *given.tags, given.topic]), any_case=True):
        return given
    return replace(
        given,
        text=secrets.blank(given.text, any_case=True),
        fields={name: secrets.blank(text, any_case=True) for name, text in given.fields.items()},
        tags=tuple(tag for tag in given.tags if _label(tag, secrets)),
        topic=_label(given.topic, secrets),
    )


def _label(label: str, secrets: Secrets) -> str:
    return "" if secrets.found_in(label, any_case=True) else label
