"""Belief drafts, their kinds, and the keys of beliefs, evidence, outcomes and links (docs/learning-reference.md)."""

from collections.abc import Mapping, Sequence
from typing import Literal, get_args

from msgspec import Struct

from lore.base.clocks import DAY
from lore.base.text import comparison_key, digest, excerpt
from lore.core.model import facts
from lore.core.model.facts import clean_and_scrub, parse_label, parse_tags, require_text
from lore.core.model.op_classes import BELIEFS
from lore.core.model.ops import MAX_CLAIM_CHARS, BeliefStatus, Cite, Claim, ItemId, Link, Outcome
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
BY_HISTORY = "history"
BY_RULES = "rules"
INSISTED_CONFIDENCE = 0.9  # the first confidence of a card that the person insisted on
STATUSES: tuple[BeliefStatus, ...] = get_args(BeliefStatus)
Relation = Literal["depends_on", "specializes", "explains", "contradicts", "applies_when", "relates_to"]
RELATIONS: tuple[Relation, ...] = get_args(Relation)
_MUTUAL_RELATIONS = ("contradicts", "relates_to")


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
        """Return the claim to store: cleaned, scrubbed and within the limits."""
        text = clean_and_scrub(self.text, "A belief", MAX_CLAIM_CHARS)
        require_text(text)
        self._validate()
        fields = {}
        for name in FIELDS_BY_KIND.get(self.kind, ()):
            field_text = clean_and_scrub(self.fields.get(name, ""), "A field")
            if field_text:
                fields[name] = field_text
        topic = parse_label(self.topic, "topic") if self.topic else ""
        return Claim(
            text=text,
            kind=self.kind,
            tags=parse_tags(self.tags),
            topic=topic,
            fields=fields,
            valid_from=self.valid_from,
            valid_until=self.valid_until,
            stated=stated,
            lasting=lasting,
            prior=self.prior,
        )

    def _validate(self) -> None:
        if self.kind not in KINDS:
            hint = f"Use one of {', '.join(KINDS)}."
            raise InvalidValue(f"A belief has no kind '{excerpt(self.kind)}'.", hint=hint)
        unknown = self.fields.keys() - set(FIELDS_BY_KIND.get(self.kind, ()))
        if unknown:
            known = [f"a {kind} has {', '.join(names)}" for kind, names in FIELDS_BY_KIND.items()]
            hint = f"Give --kind: {'; '.join(known)}."
            raise InvalidValue(f"A {self.kind} has no field '{excerpt(min(unknown))}'.", hint=hint)
        if 0 < self.valid_until <= self.valid_from:
            raise InvalidValue("It would end before it begins.", hint="Check the two dates.")
        if self.prior is not None and not 0 <= self.prior <= 1:
            raise InvalidValue("A confidence lies between 0 and 1.", hint="Give one such as 0.8.")


def full_text(claim: Claim) -> str:
    """Return a claim's text with its fields: all of it that can name something."""
    return " ".join([claim.text, *claim.fields.values()])


def belief_item(scope: str, claim: Claim) -> ItemId:
    """Return the item of a claim, so that one which is derived again is the same belief.

    What was stated is never the same as what was inferred.
    """
    basis = "stated" if claim.stated else "inferred"
    return ItemId(BELIEFS, scope, digest(BELIEFS, scope, basis, comparison_key(claim.text)))


def evidence_item(scope: str, cite: Cite) -> ItemId:
    """Return the item of a piece of evidence.

    An entry counts once for a belief, however often it is reviewed. So does what one caller merely
    says.
    """
    source = cite.entry or f"{cite.trust} {cite.engine} {cite.session}"
    return ItemId(BELIEFS, scope, digest("cite", cite.belief, source))


def outcome_item(scope: str, outcome: Outcome, now: int) -> ItemId:
    """Return the item of an outcome.

    The same report from the same caller counts once a day, or once in an agent's conversation.
    """
    origin = outcome.origin
    occasion = origin.session
    if not occasion and origin.actor != "job":
        occasion = f"{now // DAY} {outcome.note}"
    key = digest("outcome", outcome.belief, outcome.verdict, origin.actor, occasion)
    return ItemId(BELIEFS, scope, key)


def link_item(scope: str, link: Link) -> ItemId:
    """Return the item of a link. A mutual relation has the same one in both directions."""
    ends = [link.source, link.target]
    if link.relation in _MUTUAL_RELATIONS:
        ends.sort()
    return ItemId(BELIEFS, scope, digest("link", link.relation, *ends))
