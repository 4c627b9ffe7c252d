"""What an op's body is without the secrets that were erased."""

from functools import partial

from msgspec.structs import replace

from lore.core.model import conversation_pages, skill_file
from lore.core.model.beliefs import full_text
from lore.core.model.facts import KINDS
from lore.core.model.ops import Body, Cite, Claim, Hold, Link, Op, Outcome, Page, Propose, Put, Reject, Use, Value
from lore.core.model.secret_fingerprints import ErasedSecrets
from lore.errors import LoreError

LINKS = "project"  # the class whose texts are project ids, which every op of that project repeats


def op_holds_secret(op: Op, secrets: ErasedSecrets) -> bool:
    """Return whether a text that someone composed holds a secret. If the op needs a newer lore, all its body counts."""
    if op.body is None:
        return bool(secrets.found_in(bytes(op.frame.body).decode()))
    return op.item.cls != LINKS and in_body(op.body, secrets) != op.body


def in_body(given: Body, secrets: ErasedSecrets) -> Body | None:
    """Return the body with the secrets blanked, or None if nothing valid is left of it."""
    blank = secrets.blank
    reworded = partial(blank, any_case=True)
    match given:
        case Put():
            kept = in_value(given.value, secrets)
            return replace(given, value=kept) if kept else None
        case Propose():
            return _proposal(given, secrets)
        case Reject():
            return replace(given, reason=blank(given.reason))
        case Hold():
            return replace(given, claim=in_claim(given.claim, secrets), reason=reworded(given.reason))
        case Page():
            return conversation_pages.map_texts(given, blank)
    return _record(given, secrets)


def _record(given: Body, secrets: ErasedSecrets) -> Body:
    blank = secrets.blank
    match given:
        case Cite():
            return replace(given, quote=blank(given.quote))
        case Outcome():
            return replace(given, note=blank(given.note))
        case Link():
            return in_link(given, secrets)
        case Use():
            fix = tuple(map(blank, given.fix))
            evidence = blank(given.evidence)
            return replace(given, skill=blank(given.skill), evidence=evidence, command=blank(given.command), fix=fix)
    return given


def in_link(given: Link, secrets: ErasedSecrets) -> Link:
    return replace(given, source=_end(given.source, secrets), target=_end(given.target, secrets))


def _end(end: str, secrets: ErasedSecrets) -> str:
    """Blank the name of an entity. An end without a colon is a key."""
    kind, colon, name = end.partition(":")
    return kind + colon + secrets.blank(name)


def _proposal(given: Propose, secrets: ErasedSecrets) -> Propose | None:
    proposed = given.value and in_value(given.value, secrets)
    was = given.was and in_value(given.was, secrets)
    if not proposed and (given.value or not was):
        return None
    why = secrets.blank(given.why, any_case=bool(given.belief))
    if proposed and given.belief:
        proposed = replace(proposed, text=secrets.blank(proposed.text, any_case=True))
    return replace(given, value=proposed, was=was, why=why, evidence=secrets.blank(given.evidence))


def in_value(given: Value, secrets: ErasedSecrets) -> Value | None:
    """Return the value with the secrets blanked. A label that holds one goes, and so does a skill that is none then."""
    if given.skill:
        document = secrets.blank_document(given.body)
        try:
            return given if document == given.body else skill_file.parse(document)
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


def in_claim(given: Claim, secrets: ErasedSecrets) -> Claim:
    """Return the claim with the secrets blanked in any case, since a model may have worded it."""
    if not secrets.found_in(" ".join([full_text(given), *given.tags, given.topic]), any_case=True):
        return given
    return replace(
        given,
        text=secrets.blank(given.text, any_case=True),
        fields={name: secrets.blank(text, any_case=True) for name, text in given.fields.items()},
        tags=tuple(tag for tag in given.tags if _label(tag, secrets)),
        topic=_label(given.topic, secrets),
    )


def _label(label: str, secrets: ErasedSecrets) -> str:
    return "" if secrets.found_in(label, any_case=True) else label
