"""The write path for beliefs. They need no approval, but a machine cannot undo what the person said or decided.

Each function runs inside a transaction. Claims come from `Guess.claim`, which has scrubbed them.
"""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from lore.core import gate
from lore.core.gate import Act, Actor
from lore.core.model import beliefs, blank_secrets
from lore.core.model.confidence_and_decay import Belief
from lore.core.model.facts import Fact, safe
from lore.core.model.ops import Cite, Claim, Hold, Item, Learned, Link, Op, Outcome, Propose, Reject, Status, Verdict
from lore.core.store import beliefs_apply, beliefs_in_force, beliefs_query, facts_apply, log
from lore.core.write.journal import Journal
from lore.core.write.writer import origin
from lore.errors import InvalidValue

_OVERTAKEN = ("superseded", "promoted")


class Held(NamedTuple):
    belief: Belief
    is_new: bool
    evidence: int  # how much of it was new


def hold(journal: Journal, scope: str, claim: Claim, evidence: Sequence[Cite], by: Actor) -> Held:
    """A known claim gains only evidence. Each piece is given the belief's key here."""
    claim = _admitted(journal, claim, evidence)
    item = beliefs.belief_item(scope, claim)
    known = beliefs_in_force.standing_for(journal.db, item.key)
    if known is None:
        _write(journal, item, Hold(claim, origin=origin(by)))
    now = journal.clock()
    said_before = beliefs_query.last_said(journal.db, known, now) if known else 0
    added = _cite(journal, item, evidence)
    belief = beliefs_in_force.standing_for(journal.db, item.key)
    assert belief
    if (
        known
        and added
        and known.status in _OVERTAKEN
        and beliefs_query.last_said(journal.db, belief, now) > said_before
    ):
        # Said again, after what took its place. Whether it holds now is for the dreamer's rules.
        belief = set_status(journal, belief, "active", by)
    return Held(belief, known is None, added)


def hold_as_fact(journal: Journal, scope: str, claim: Claim, evidence: Sequence[Cite], fact: Fact, by: Actor) -> Held:
    """Keep evidence for a fact, on a belief whose place that fact has taken."""
    claim = _admitted(journal, claim, evidence)
    item = beliefs.belief_item(scope, claim)
    known = beliefs_in_force.standing_for(journal.db, item.key)
    if known is None:
        _write(journal, item, Hold(claim, "promoted", fact.item.key, origin=origin(by)))
    elif known.successor != fact.item.key:
        set_status(journal, known, "promoted", by, successor=fact.item.key)
    added = _cite(journal, item, evidence)
    belief = beliefs_in_force.standing_for(journal.db, item.key)
    assert belief
    return Held(belief, known is None, added)


def _admitted(journal: Journal, claim: Claim, evidence: Sequence[Cite]) -> Claim:
    """Return the claim without erased secrets, or refuse it if it rests on forgotten conversations alone."""
    if evidence and all(_is_forgotten(journal, cite) for cite in evidence):
        hint = "Say it again in a new conversation."
        raise InvalidValue("That conversation was forgotten, so nothing is learned from it.", hint=hint)
    return blank_secrets.claim(claim, journal.kept_out.secrets)


def _is_forgotten(journal: Journal, cite: Cite) -> bool:
    return (cite.engine, cite.session) in journal.kept_out.conversations


def add_evidence(journal: Journal, belief: Belief, evidence: Sequence[Cite]) -> int:
    """Add quotes to a belief, whatever its status, and return how many were new."""
    return _cite(journal, beliefs_query.item(belief), evidence)


def revise(journal: Journal, belief: Belief, claim: Claim, by: Actor) -> Belief:
    """Write a new, active version of a belief. The claim has the same text."""
    _write(journal, beliefs_query.item(belief), Hold(claim, origin=origin(by)))
    return beliefs_in_force.get(journal.db, belief.key) or belief


def withdraw_proposals(journal: Journal, belief: Belief, by: Actor) -> None:
    """Take a belief's proposals out of the queue, and hold nothing against their text."""
    for op in facts_apply.proposals_from(journal.db, belief.key):
        journal.write(op.item, Reject(origin=origin(by)), [op.id])


def set_status(
    journal: Journal, belief: Belief, status: Status, by: Actor, *, successor: str = "", reason: str = ""
) -> Belief:
    if by.role == "agent" and (belief.stated or belief.status in ("retracted", "archived")):
        gate.require(by, Act.CONFIGURE, "change a belief that the person stated, or one that was put away")
    before = beliefs_query.version(journal.db, belief)
    after = replace(before, status=status, successor=successor, reason=safe(reason, "A reason"), origin=origin(by))
    _write(journal, beliefs_query.item(belief), after)
    if status != "active":
        withdraw_proposals(journal, belief, by)
    return beliefs_in_force.get(journal.db, belief.key) or belief


def move(journal: Journal, moving: Sequence[Belief], scope: str, by: Actor) -> None:
    """With their evidence, outcomes and links. A key has its scope in it, so each gets a new one."""
    db, keys = journal.db, {}
    for belief in moving:
        moved = hold(
            journal, scope, beliefs_query.version(db, belief).claim, beliefs_query.evidence(db, belief), by
        ).belief
        if moved.successor == belief.key:  # it is moving back
            set_status(journal, moved, "active", by)
        for at, outcome in beliefs_query.outcomes(db, belief):
            carried = replace(outcome, belief=moved.key)
            _add(journal, beliefs.outcome_item(scope, carried, at), carried)
        set_status(journal, belief, "superseded", by, successor=moved.key, reason="It moved with its project.")
        keys[belief.key] = moved.key
    for source, relation, target in beliefs_query.every_link(db, list({each.scope for each in moving})):
        link(journal, scope, (keys.get(source, source), relation, keys.get(target, target)), by)


def conclude(journal: Journal, proposal: Op, by: Actor, fact: str | None) -> None:
    """A belief whose proposal was decided is no longer told as a belief: it is that fact, or it was turned down."""
    key = proposal.body.belief if isinstance(proposal.body, Propose) else ""
    if key and (belief := beliefs_in_force.standing_for(journal.db, key)) and belief.status == "active":
        if fact is None:
            set_status(journal, belief, "archived", by, reason="Its proposal was rejected.")
        else:
            set_status(journal, belief, "promoted", by, successor=fact)


def report(journal: Journal, belief: Belief, verdict: Verdict, note: str, by: Actor) -> bool:
    """False if that was reported already."""
    note = journal.kept_out.secrets.blank(safe(note, "A note"))
    outcome = Outcome(belief.key, verdict, note, origin(by))
    return _add(journal, beliefs.outcome_item(belief.scope, outcome, journal.clock()), outcome)


def link(journal: Journal, scope: str, edge: tuple[str, str, str], by: Actor, *, remove: bool = False) -> bool:
    """False if nothing changes."""
    body = blank_secrets.link(Link(*edge, removed=remove, origin=origin(by)), journal.kept_out.secrets)
    item = beliefs.link_item(scope, body)
    before = beliefs_apply.shown(log.of_item(journal.db, item, "live = 1"))
    if remove != bool(before and isinstance(before.body, Link) and not before.body.removed):
        return False
    _write(journal, item, body)
    return True


def _cite(journal: Journal, item: Item, evidence: Sequence[Cite]) -> int:
    cites = [replace(cite, belief=item.key) for cite in evidence if not _is_forgotten(journal, cite)]
    return sum(_add(journal, beliefs.evidence_item(item.scope, cite), cite) for cite in cites)


def _add(journal: Journal, item: Item, body: Learned) -> bool:
    if is_new := beliefs_apply.shown(log.of_item(journal.db, item, "live = 1")) is None:
        _write(journal, item, body)
    return is_new


def _write(journal: Journal, item: Item, body: Learned) -> None:
    journal.write(item, body, [op.id for op in log.of_item(journal.db, item, "live = 1")])
