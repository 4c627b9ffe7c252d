"""Blanking erased secrets in the body of an op."""

from msgspec.structs import replace

from lore.core.model import conversation_pages, op_classes, skill_file
from lore.core.model.beliefs import full_text
from lore.core.model.facts import KINDS
from lore.core.model.ops import (
    Body,
    Cite,
    Claim,
    Guard,
    Hold,
    Link,
    Op,
    Outcome,
    Page,
    Propose,
    Put,
    Reject,
    Use,
    Value,
)
from lore.core.model.secret_fingerprints import ErasedSecrets
from lore.errors import LoreError


def op_holds_secret(op: Op, secrets: ErasedSecrets) -> bool:
    """Return whether a text that someone composed holds a secret.

    If the op needs a newer lore, all of its body counts.
    """
    if op.body is None:
        return bool(secrets.found_in(bytes(op.frame.body).decode()))
    return op.item.cls != op_classes.PROJECT_LINKS and in_body(op.body, secrets) != op.body


def in_body(body: Body, secrets: ErasedSecrets) -> Body | None:
    """Return the body with the secrets blanked, or None if nothing valid is left of it."""
    blank = secrets.blank
    match body:
        case Put():
            value = in_value(body.value, secrets)
            return replace(body, value=value) if value else None
        case Propose():
            return _in_proposal(body, secrets)
        case Reject():
            return replace(body, reason=blank(body.reason))
        case Hold():
            claim = in_claim(body.claim, secrets)
            return replace(body, claim=claim, reason=blank(body.reason, any_case=True))
        case Page():
            return conversation_pages.map_texts(body, blank)
    return _in_record(body, secrets)


def _in_record(body: Body, secrets: ErasedSecrets) -> Body:
    """Blank the secrets in evidence, an outcome, a link or a use. Any other body stays as it is."""
    blank = secrets.blank
    match body:
        case Cite():
            return replace(body, quote=blank(body.quote))
        case Outcome():
            return replace(body, note=blank(body.note))
        case Link():
            return in_link(body, secrets)
        case Use():
            return replace(
                body,
                skill=blank(body.skill),
                evidence=blank(body.evidence),
                command=blank(body.command),
                fix=tuple(map(blank, body.fix)),
            )
    return body


def in_link(link: Link, secrets: ErasedSecrets) -> Link:
    source = _in_link_end(link.source, secrets)
    target = _in_link_end(link.target, secrets)
    return replace(link, source=source, target=target)


def _in_link_end(end: str, secrets: ErasedSecrets) -> str:
    """Blank the name of an entity. An end without a colon is a key."""
    kind, colon, name = end.partition(":")
    return kind + colon + secrets.blank(name)


def _in_proposal(proposal: Propose, secrets: ErasedSecrets) -> Propose | None:
    value = None
    was = None
    if proposal.value:
        value = in_value(proposal.value, secrets)
    if proposal.was:
        was = in_value(proposal.was, secrets)
    subject = value if proposal.value else was
    if subject is None:
        return None
    # A model may have worded what comes from a belief, and changed a secret's case.
    any_case = bool(proposal.belief)
    why = secrets.blank(proposal.why, any_case=any_case)
    if value and any_case:
        value = replace(
            value,
            text=secrets.blank(value.text, any_case=True),
            paths=_in_globs(value.paths, secrets, any_case=True),
            guards=_clean_guards(value.guards, secrets, any_case=True),
        )
    evidence = secrets.blank(proposal.evidence)
    return replace(proposal, value=value, was=was, why=why, evidence=evidence)


def in_value(value: Value, secrets: ErasedSecrets) -> Value | None:
    """Return the value with the secrets blanked.

    A label or a guard that holds one is dropped. A skill that is no longer valid gives None.
    """
    if value.is_skill:
        return _in_skill(value, secrets)
    kind = value.kind
    if kind not in KINDS:
        kind = _label_if_clean(kind, secrets) or "note"
    return replace(
        value,
        text=secrets.blank(value.text),
        path=secrets.blank(value.path),
        kind=kind,
        tags=tuple(tag for tag in value.tags if _label_if_clean(tag, secrets)),
        topic=_label_if_clean(value.topic, secrets),
        paths=_in_globs(value.paths, secrets),
        guards=_clean_guards(value.guards, secrets),
    )


def _in_globs(globs: tuple[str, ...], secrets: ErasedSecrets, *, any_case: bool = False) -> tuple[str, ...]:
    """Return the globs with a * for each secret, so that they still match their files."""
    blanked = []
    for glob in globs:
        kept = glob
        for spelling in sorted(secrets.found_in(glob, any_case=any_case), key=len, reverse=True):
            kept = kept.replace(spelling, "*")
        blanked.append(kept)
    return tuple(blanked)


def _clean_guards(guards: tuple[Guard, ...], secrets: ErasedSecrets, *, any_case: bool = False) -> tuple[Guard, ...]:
    """Return the guards that hold no secret."""
    return tuple(
        guard for guard in guards if not secrets.found_in(f"{guard.pattern}\n{guard.before}", any_case=any_case)
    )


def _in_skill(skill: Value, secrets: ErasedSecrets) -> Value | None:
    document = secrets.blank_document(skill.body)
    if document == skill.body:
        return skill
    try:
        return skill_file.parse(document)
    except LoreError:
        return None


def in_claim(claim: Claim, secrets: ErasedSecrets) -> Claim:
    """Return the claim with the secrets blanked in any case, since a model may have worded it."""
    patterns = [text for guard in claim.guards for text in (guard.pattern, guard.before)]
    all_text = " ".join([full_text(claim), *claim.tags, claim.topic, *claim.paths, *patterns])
    if not secrets.found_in(all_text, any_case=True):
        return claim
    return replace(
        claim,
        text=secrets.blank(claim.text, any_case=True),
        fields={name: secrets.blank(text, any_case=True) for name, text in claim.fields.items()},
        tags=tuple(tag for tag in claim.tags if _label_if_clean(tag, secrets)),
        topic=_label_if_clean(claim.topic, secrets),
        paths=_in_globs(claim.paths, secrets, any_case=True),
        guards=_clean_guards(claim.guards, secrets, any_case=True),
    )


def _label_if_clean(label: str, secrets: ErasedSecrets) -> str:
    return "" if secrets.found_in(label, any_case=True) else label
