"""The write path for beliefs. They need no approval, but an agent cannot undo what the person said or decided.

Each function runs inside a transaction. Claims come from `BeliefDraft.to_claim`, which has scrubbed them.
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

_REPLACED_STATUSES = ("superseded", "promoted")
_REJECTED = "Its proposal was rejected."


class HoldResult(NamedTuple):
    """The belief that a claim is now, and what was new about it."""

    belief: StoredBelief
    is_new: bool
    new_evidence: int  # how many pieces


class NewBelief(NamedTuple):
    """A claim and its evidence, with the items that they would be."""

    item: ItemId
    claim: Claim
    evidence: dict[ItemId, Cite]


def new_belief(item: ItemId, claim: Claim, cites: Sequence[Cite]) -> NewBelief:
    """Return a claim with its evidence, which names the item already. Of cites from one source the first is kept."""
    evidence: dict[ItemId, Cite] = {}
    for cite in cites:
        evidence.setdefault(beliefs.evidence_item(item.scope, cite), cite)
    return NewBelief(item, claim, evidence)


def has_nothing_kept_out(journal: Journal, new: NewBelief) -> bool:
    """Return whether the claim holds no erased secret, and none of its evidence is from a forgotten conversation."""
    kept_out = journal.erased_and_forgotten
    if kept_out.conversations and any(_is_forgotten(journal, cite) for cite in new.evidence.values()):
        return False
    return not kept_out.secrets or blank_secrets.in_claim(new.claim, kept_out.secrets) == new.claim


def hold_all_unknown(journal: Journal, candidates: Sequence[NewBelief], by: Actor) -> int:
    """Store those that the log has nothing on, as `hold` would but much faster, and return how many that was.

    Each must have passed `has_nothing_kept_out`.
    """
    keys = [item.key for new in candidates for item in (new.item, *new.evidence)]
    taken = log.keys_with_live_ops(journal.db, keys)
    origin = origin_of(by)
    writes: list[tuple[ItemId, BeliefBody]] = []
    count = 0
    for new in candidates:
        if new.item.key in taken:
            continue
        taken.add(new.item.key)
        count += 1
        writes.append((new.item, Hold(new.claim, origin=origin)))
        for item, cite in new.evidence.items():
            if item.key not in taken:
                writes.append((item, cite))
    journal.write_first_ops(writes)
    return count


def hold(journal: Journal, scope: str, claim: Claim, evidence: Sequence[Cite], by: Actor) -> HoldResult:
    """Store a claim as a belief, with its evidence.

    A known claim gains only evidence. Each piece is given the belief's key here.
    """
    claim = _checked_claim(journal, claim, evidence)
    item = beliefs.belief_item(scope, claim)
    known = beliefs_in_force.get_after_merges(journal.db, item.key)
    if known is None:
        _write(journal, item, Hold(claim, origin=origin_of(by)))
    now = journal.clock()
    said_before = beliefs_query.last_said(journal.db, known, now) if known else 0
    added = _add_cites(journal, item, evidence)
    belief = beliefs_in_force.get_after_merges(journal.db, item.key)
    assert belief
    was_replaced = known is not None and known.status in _REPLACED_STATUSES
    if was_replaced and added and beliefs_query.last_said(journal.db, belief, now) > said_before:
        # Said again, after what took its place. Whether it holds now is for the dreamer's rules.
        belief = set_status(journal, belief, "active", by)
    return HoldResult(belief, known is None, added)


def hold_as_fact(
    journal: Journal, scope: str, claim: Claim, evidence: Sequence[Cite], fact: StoredFact, by: Actor
) -> HoldResult:
    """Keep evidence for a fact, on a belief whose place that fact has taken."""
    claim = _checked_claim(journal, claim, evidence)
    item = beliefs.belief_item(scope, claim)
    known = beliefs_in_force.get_after_merges(journal.db, item.key)
    if known is None:
        _write(journal, item, Hold(claim, "promoted", fact.item.key, origin=origin_of(by)))
    elif known.successor != fact.item.key:
        set_status(journal, known, "promoted", by, successor=fact.item.key)
    added = _add_cites(journal, item, evidence)
    belief = beliefs_in_force.get_after_merges(journal.db, item.key)
    assert belief
    return HoldResult(belief, known is None, added)


def _checked_claim(journal: Journal, claim: Claim, evidence: Sequence[Cite]) -> Claim:
    """Return the claim without erased secrets, or refuse it if it rests on forgotten conversations alone."""
    if evidence and all(_is_forgotten(journal, cite) for cite in evidence):
        hint = "Say it again in a new conversation."
        raise InvalidValue("That conversation was forgotten, so nothing is learned from it.", hint=hint)
    return blank_secrets.in_claim(claim, journal.erased_and_forgotten.secrets)


def _is_forgotten(journal: Journal, cite: Cite) -> bool:
    return (cite.engine, cite.session) in journal.erased_and_forgotten.conversations


def add_evidence(journal: Journal, belief: StoredBelief, evidence: Sequence[Cite]) -> int:
    """Add quotes to a belief, whatever its status, and return how many were new."""
    return _add_cites(journal, beliefs_query.item_of(belief), evidence)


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
    """Write a version of a belief with another status. One that is no longer active loses its proposals."""
    if by.role == "agent" and (belief.stated or belief.status in ("retracted", "archived")):
        gate.require(by, Action.CONFIGURE, "change a belief that the person stated, or one that was put away")
    before = beliefs_query.current_version(journal.db, belief)
    reason = clean_and_scrub(reason, "A reason")
    after = replace(before, status=status, successor=successor, reason=reason, origin=origin_of(by))
    _write(journal, beliefs_query.item_of(belief), after)
    if status != "active":
        withdraw_proposals(journal, belief, by)
    return beliefs_in_force.get(journal.db, belief.key) or belief


def move(journal: Journal, moving: Sequence[StoredBelief], scope: str, by: Actor) -> None:
    """Move beliefs to another scope, with their evidence, outcomes and links.

    A key has its scope in it, so each gets a new one.
    """
    db = journal.db
    new_keys = {}
    for belief in moving:
        claim = beliefs_query.current_version(db, belief).claim
        moved = hold(journal, scope, claim, beliefs_query.evidence(db, belief), by).belief
        if moved.successor == belief.key:  # it is moving back
            set_status(journal, moved, "active", by)
        for at, outcome in beliefs_query.outcomes(db, belief):
            carried = replace(outcome, belief=moved.key)
            _write_if_new(journal, beliefs.outcome_item(scope, carried, at), carried)
        set_status(journal, belief, "superseded", by, successor=moved.key, reason="It moved with its project.")
        new_keys[belief.key] = moved.key
    old_scopes = list({belief.scope for belief in moving})
    for source, relation, target in beliefs_query.all_links(db, old_scopes):
        edge = new_keys.get(source, source), relation, new_keys.get(target, target)
        set_link(journal, scope, edge, by)


def apply_decision(journal: Journal, proposal: Op, by: Actor, fact_key: str | None) -> None:
    """Retire the belief whose proposal was decided: it is now that fact or, without one, it was rejected."""
    if not isinstance(proposal.body, Propose) or not proposal.body.belief:
        return
    belief = beliefs_in_force.get_after_merges(journal.db, proposal.body.belief)
    if not belief or belief.status != "active":
        return
    if fact_key is None:
        set_status(journal, belief, "archived", by, reason=_REJECTED)
    else:
        set_status(journal, belief, "promoted", by, successor=fact_key)


def undo_rejection(journal: Journal, proposal: Propose, by: Actor) -> None:
    """Make a belief active again, if the rejection of its proposal is what put it away."""
    belief = beliefs_in_force.get_after_merges(journal.db, proposal.belief) if proposal.belief else None
    if belief and belief.status == "archived" and beliefs_query.current_version(journal.db, belief).reason == _REJECTED:
        set_status(journal, belief, "active", by)


def report_outcome(journal: Journal, belief: StoredBelief, verdict: OutcomeVerdict, note: str, by: Actor) -> bool:
    """Record whether a belief held. Return False if that was reported already."""
    note = journal.erased_and_forgotten.secrets.blank(clean_and_scrub(note, "A note"))
    outcome = Outcome(belief.key, verdict, note, origin_of(by))
    item = beliefs.outcome_item(belief.scope, outcome, journal.clock())
    return _write_if_new(journal, item, outcome)


def set_link(journal: Journal, scope: str, edge: tuple[str, str, str], by: Actor, *, remove: bool = False) -> bool:
    """Add or remove a link, given as (source, relation, target). Return False if nothing changes."""
    link = Link(*edge, removed=remove, origin=origin_of(by))
    body = blank_secrets.in_link(link, journal.erased_and_forgotten.secrets)
    item = beliefs.link_item(scope, body)
    current = _current_op(journal, item)
    exists = current is not None and isinstance(current.body, Link) and not current.body.removed
    should_exist = not remove
    if exists == should_exist:
        return False
    _write(journal, item, body)
    return True


def _add_cites(journal: Journal, item: ItemId, evidence: Sequence[Cite]) -> int:
    """Write the evidence that is new and not forgotten, and return how many pieces that was."""
    cites = [replace(cite, belief=item.key) for cite in evidence if not _is_forgotten(journal, cite)]
    added = 0
    for cite in cites:
        if _write_if_new(journal, beliefs.evidence_item(item.scope, cite), cite):
            added += 1
    return added


def _current_op(journal: Journal, item: ItemId) -> Op | None:
    return beliefs_apply.winning_version(log.of_item(journal.db, item, "live = 1"))


def _write_if_new(journal: Journal, item: ItemId, body: BeliefBody) -> bool:
    if _current_op(journal, item) is not None:
        return False
    _write(journal, item, body)
    return True


def _write(journal: Journal, item: ItemId, body: BeliefBody) -> None:
    live = log.of_item(journal.db, item, "live = 1")
    journal.write(item, body, [op.id for op in live])
