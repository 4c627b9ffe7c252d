"""Beliefs as they are composed, and how they are named (docs/beliefs.md)."""

from collections.abc import Mapping, Sequence
from typing import Literal, get_args

from msgspec import Struct

from lore.base.clocks import DAY
from lore.base.text import comparison_key, digest, excerpt
from lore.core.model import facts
from lore.core.model.facts import clean_and_scrub, parse_label, parse_tags, require_text
from lore.core.model.ops import BELIEFS, MAX_CLAIM_CHARS, BeliefStatus, Cite, Claim, ItemId, Link, Outcome
from lore.errors import InvalidValue

KINDS = (*facts.KINDS, "fix", "root_cause", "regression")
# These tell an agent what to do, so only the person's own words can be their source.
RULE_KINDS = ("rule", "preference")
# These tell of one event. Another that differs by a word or a number is another event, and no correction.
EVENT_KINDS = ("fix", "root_cause", "regression")
FIELDS_BY_KIND = {
    "decision": ("rationale", "alternatives"),
    "root_cause": ("symptom", "cause", "fix"),
    "regression": ("symptom", "introduced_by", "fixed_by"),
}
HEADLESS = "headless"  # the speaker of a prompt that a script or an agent may have written
# In the origin of a stated belief: it is a model's card from a project's prompts, or the rules found it.
BY_HISTORY, BY_RULES = "history", "rules"
INSISTED_CONFIDENCE = 0.9  # the first confidence of a card that the person insisted on
STATUSES: tuple[BeliefStatus, ...] = get_args(BeliefStatus)
Relation = Literal["depends_on", "specializes", "explains", "contradicts", "applies_when", "relates_to"]
RELATIONS: tuple[Relation, ...] = get_args(Relation)
_MUTUAL = ("contradicts", "relates_to")


class BeliefDraft(Struct, frozen=True):
    """A claim before it is cleaned, scrubbed and held to the limits."""

    text: str
    kind: str = "note"
    tags: Sequence[str] = ()
    topic: str = ""
    fields: Mapping[str, str] = {}
    valid_from: int = 0
    valid_until: int = 0
    prior: float | None = None

    def to_claim(self, *, stated: bool = False, lasting: bool = False) -> Claim:
        require_text(text := clean_and_scrub(self.text, "A belief", MAX_CLAIM_CHARS))
        if self.kind not in KINDS:
            raise InvalidValue(f"A belief has no kind '{excerpt(self.kind)}'.", hint=f"Use one of {', '.join(KINDS)}.")
        known = FIELDS_BY_KIND.get(self.kind, ())
        if unknown := self.fields.keys() - set(known):
            hint = "; ".join(f"a {kind} has {', '.join(names)}" for kind, names in FIELDS_BY_KIND.items())
            raise InvalidValue(f"A {self.kind} has no field '{excerpt(min(unknown))}'.", hint=f"Give --kind: {hint}.")
        if 0 < self.valid_until <= self.valid_from:
            raise InvalidValue("It would end before it begins.", hint="Check the two dates.")
        if self.prior is not None and not 0 <= self.prior <= 1:
            raise InvalidValue("A confidence lies between 0 and 1.", hint="Give one such as 0.8.")
        fields = {name: value for name in known if (value := clean_and_scrub(self.fields.get(name, ""), "A field"))}
        topic = self.topic and parse_label(self.topic, "topic")
        return Claim(
            text,
            self.kind,
            parse_tags(self.tags),
            topic,
            fields,
            self.valid_from,
            self.valid_until,
            stated,
            lasting,
            self.prior,
        )


def full_text(claim: Claim) -> str:
    """All of it that can name something."""
    return " ".join([claim.text, *claim.fields.values()])


def belief_item(scope: str, claim: Claim) -> ItemId:
    """A claim that is derived again is the same belief. What was stated is never the same as what was inferred."""
    return ItemId(
        BELIEFS, scope, digest(BELIEFS, scope, "stated" if claim.stated else "inferred", comparison_key(claim.text))
    )


def evidence_item(scope: str, cite: Cite) -> ItemId:
    """An entry counts once for a belief, however often it is reviewed; so does what one caller merely says."""
    source = cite.entry or f"{cite.trust} {cite.engine} {cite.session}"
    return ItemId(BELIEFS, scope, digest("cite", cite.belief, source))


def outcome_item(scope: str, outcome: Outcome, now: int) -> ItemId:
    """The same report from the same caller counts once a day, or once in an agent's conversation."""
    by = outcome.origin
    occasion = by.session or ("" if by.actor == "job" else f"{now // DAY} {outcome.note}")
    return ItemId(BELIEFS, scope, digest("outcome", outcome.belief, outcome.verdict, by.actor, occasion))


def link_item(scope: str, link: Link) -> ItemId:
    ends = sorted([link.source, link.target]) if link.relation in _MUTUAL else [link.source, link.target]
    return ItemId(BELIEFS, scope, digest("link", link.relation, *ends))
