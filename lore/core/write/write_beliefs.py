"""The write path for beliefs. They need no approval, but a machine cannot undo what the person said or decided.

Each function runs inside a transaction. Claims come from `Guess.claim`, which has scrubbed them.
"""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from lore.core import gate
from lore.core.gate import Action, Actor
from lore.core.model import beliefs, blank_secrets
from lore.core.model.confidence_and_decay import StoredBelief
from lore.core.model.facts import StoredFact, clean_and_scrub
from lore.core.model.ops import (
    BeliefBody,
    BeliefStatus,
    Cite,
    Claim,
    Hold,
    ItemId,
    Link,
    Op,
    Outcome,
    OutcomeVerdict,
    Propose,
    Reject,
)
from lore.core.store import beliefs_apply, beliefs_in_force, beliefs_query, facts_query, log
from lore.core.write.journal import Journal
from lore.core.write.writer import origin_of
from lore.errors import InvalidValue

_OVERTAKEN = ("superseded", "promoted")


class HoldResult(NamedTuple):
    belief: StoredBelief
    is_new: bool
    new_evidence: int  # how much of it was new


def hold(journal: Journal, scope: str, claim: Claim, evidence: Sequence[Cite], by: Actor) -> HoldResult:
    """A known claim gains only evidence. Each piece is given the belief's key here."""
    claim = _admitted(journal, claim, evidence)
    item = beliefs.belief_item(scope, claim)
    known = beliefs_in_force.get_after_merges(journal.db, item.key)
    if known is None:
        _write(journal, item, Hold(claim, origin=origin_of(by)))
    now = journal.clock()
    said_before = beliefs_query.last_said(journal.db, known, now) if known else 0
    added = _cite(journal, item, evidence)
    belief = beliefs_in_force.get_after_merges(journal.db, item.key)
    assert belief
    if (
        known
        and added
        and known.status in _OVERTAKEN
        and beliefs_query.last_said(journal.db, belief, now) > said_before
    ):
        # Said again, after what took its place. Whether it holds now is for the dreamer's rules.
        belief = set_status(journal, belief, "active", by)
    return HoldResult(belief, known is None, added)


def hold_as_fact(
    journal: Journal, scope: str, claim: Claim, evidence: Sequence[Cite], fact: StoredFact, by: Actor
) -> HoldResult:
    """Keep evidence for a fact, on a belief whose place that fact has taken."""
    claim = _admitted(journal, claim, evidence)
    item = beliefs.belief_item(scope, claim)
    known = beliefs_in_force.get_after_merges(journal.db, item.key)
    if known is None:
        _write(journal, item, Hold(claim, "promoted", fact.item.key, origin=origin_of(by)))
    elif known.successor != fact.item.key:
        set_status(journal, known, "promoted", by, successor=fact.item.key)
    added = _cite(journal, item, evidence)
    belief = beliefs_in_force.get_after_merges(journal.db, item.key)
    assert belief
    return HoldResult(belief, known is None, added)


def _admitted(journal: Journal, claim: Claim, evidence: Sequence[Cite]) -> Claim:
    """Return the claim without erased secrets, or refuse it if it rests on forgotten conversations alone."""
    if evidence and all(_is_forgotten(journal, cite) for cite in evidence):
        hint = "Say it again in a new conversation."
        raise InvalidValue("That conversation was forgotten, so nothing is learned from it.", hint=hint)
    return blank_secrets.in_claim(claim, journal.erased_and_forgotten.secrets)


def _is_forgotten(journal: Journal, cite: Cite) -> bool:
    return (cite.engine, cite.session) in journal.erased_and_forgotten.conversations


def add_evidence(journal: Journal, belief: StoredBelief, evidence: Sequence[Cite]) -> int:
    """Add quotes to a belief, whatever its status, and return how many were new."""
    return _cite(journal, beliefs_query.item_of(belief), evidence)


def revise(journal: Journal, belief: StoredBelief, claim: Claim, by: Actor) -> StoredBelief:
    """Write a new, active version of a belief. The claim has the same text."""
    _write(journal, beliefs_query.item_of(belief), Hold(claim, origin=origin_of(by)))
    return beliefs_in_force.get(journal.db, belief.key) or belief


def withdraw_proposals(journal: Journal, belief: StoredBelief, by: Actor) -> None:
    """Take a belief's proposals out of the queue, and hold nothing against their text."""
    for op in facts_query.proposals_from_belief(journal.db, belief.key):
        journal.write(op.item, Reject(origin=origin_of(by)), [op.id])


def set_status(
    journal: Journal, belief: StoredBelief, status: BeliefStatus, by: Actor, *, successor: str = "", reason: str = ""
) -> StoredBelief:
    if by.role == "agent" and (belief.stated or belief.status in ("retracted", "archived")):
        gate.require(by, Action.CONFIGURE, "change a belief that the person stated, or one that was put away")
    before = beliefs_query.current_version(journal.db, belief)
    after = replace(
        before, status=status, successor=successor, reason=clean_and_scrub(reason, "A reason"), origin=origin_of(by)
    )
    _write(journal, beliefs_query.item_of(belief), after)
    if status != "active":
        withdraw_proposals(journal, belief, by)
    return beliefs_in_force.get(journal.db, belief.key) or belief


def move(journal: Journal, moving: Sequence[StoredBelief], scope: str, by: Actor) -> None:
    """With their evidence, outcomes and links. A key has its scope in it, so each gets a new one."""
    db, keys = journal.db, {}
    for belief in moving:
        moved = hold(
            journal, scope, beliefs_query.current_version(db, belief).claim, beliefs_query.evidence(db, belief), by
        ).belief
        if moved.successor == belief.key:  # it is moving back
            set_status(journal, moved, "active", by)
        for at, outcome in beliefs_query.outcomes(db, belief):
            carried = replace(outcome, belief=moved.key)
            _add(journal, beliefs.outcome_item(scope, carried, at), carried)
        set_status(journal, belief, "superseded", by, successor=moved.key, reason="It moved with its project.")
        keys[belief.key] = moved.key
    for source, relation, target in beliefs_query.all_links(db, list({each.scope for each in moving})):
        set_link(journal, scope, (keys.get(source, source), relation, keys.get(target, target)), by)


def apply_decision(journal: Journal, proposal: Op, by: Actor, fact: str | None) -> None:
    """A belief whose proposal was decided is no longer told as a belief: it is that fact, or it was turned down."""
    key = proposal.body.belief if isinstance(proposal.body, Propose) else ""
    if key and (belief := beliefs_in_force.get_after_merges(journal.db, key)) and belief.status == "active":
        if fact is None:
            set_status(journal, belief, "archived", by, reason="Its proposal was rejected.")
        else:
            set_status(journal, belief, "promoted", by, successor=fact)


def report_outcome(journal: Journal, belief: StoredBelief, verdict: OutcomeVerdict, note: str, by: Actor) -> bool:
    """False if that was reported already."""
    note = journal.erased_and_forgotten.secrets.blank(clean_and_scrub(note, "A note"))
    outcome = Outcome(belief.key, verdict, note, origin_of(by))
    return _add(journal, beliefs.outcome_item(belief.scope, outcome, journal.clock()), outcome)


def set_link(journal: Journal, scope: str, edge: tuple[str, str, str], by: Actor, *, remove: bool = False) -> bool:
    """False if nothing changes."""
    body = blank_secrets.in_link(
        Link(*edge, removed=remove, origin=origin_of(by)), journal.erased_and_forgotten.secrets
    )
    item = beliefs.link_item(scope, body)
    before = beliefs_apply.winning_version(log.of_item(journal.db, item, "live = 1"))
    if remove != bool(before and isinstance(before.body, Link) and not before.body.removed):
        return False
    _write(journal, item, body)
    return True


def _cite(journal: Journal, item: ItemId, evidence: Sequence[Cite]) -> int:
    cites = [replace(cite, belief=item.key) for cite in evidence if not _is_forgotten(journal, cite)]
    return sum(_add(journal, beliefs.evidence_item(item.scope, cite), cite) for cite in cites)


def _add(journal: Journal, item: ItemId, body: BeliefBody) -> bool:
    if is_new := beliefs_apply.winning_version(log.of_item(journal.db, item, "live = 1")) is None:
        _write(journal, item, body)
    return is_new


def _write(journal: Journal, item: ItemId, body: BeliefBody) -> None:
    journal.write(item, body, [op.id for op in log.of_item(journal.db, item, "live = 1")])
