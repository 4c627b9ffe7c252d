"""Choosing the few beliefs that are worth a person's minute, and keeping the best of them in the queue."""

from typing import NamedTuple

from lore.base.language import compare_statements
from lore.base.text import counted, excerpt
from lore.core.model import facts
from lore.core.model.beliefs import INSISTED
from lore.core.model.confidence_and_decay import Belief
from lore.core.model.conversations import timestamp
from lore.core.model.facts import Draft, Fact
from lore.core.model.ops import MAX_FACT_CHARS, Propose
from lore.core.model.queue_entry import Saying
from lore.core.store import belief_quotes, beliefs_query, facts_apply
from lore.core.write import write_beliefs
from lore.core.write.changes import Change
from lore.learning import withdraw_old_cards
from lore.learning.by_rules.stated_rules import gives_orders
from lore.learning.run_log import Ledger

QUEUE = 25  # learned cards in one scope. The rest stay beliefs until there is room.
INFERRED_AT_ONCE = 3
REJECTIONS = 500
_LOOKED_AT = 200


class _Contender(NamedTuple):
    belief: Belief
    corrected: Fact | None
    is_waiting: bool
    is_insisted_on: bool


def _contender(ledger: Ledger, belief: Belief, *, is_waiting: bool) -> _Contender:
    is_insisted_on = beliefs_query.version(ledger.db, belief).claim.prior == INSISTED
    return _Contender(belief, _fact_to_replace(ledger, belief), is_waiting, is_insisted_on)


def promote(ledger: Ledger, scope: str) -> None:
    """Propose the best beliefs of a scope, and withdraw the cards that they displace."""
    withdraw_old_cards.withdraw(ledger, scope)
    worthy = beliefs_query.worthy(ledger.db, scope, _LOOKED_AT)
    with_cards = beliefs_query.proposed(ledger.db, scope)
    if not worthy and len(with_cards) <= QUEUE:
        return
    waiting = [_contender(ledger, belief, is_waiting=True) for belief in with_cards]
    contenders = waiting + _newcomers(ledger, scope, worthy)
    said = belief_quotes.of_beliefs(ledger.db, [contender.belief.key for contender in contenders])
    contenders.sort(key=lambda contender: _rank(contender, said.get(contender.belief.key, [])), reverse=True)
    for belief, _, is_waiting, _ in contenders[QUEUE:]:
        if is_waiting and _was_proposed_here(ledger, belief):
            write_beliefs.withdraw_proposals(ledger.journal, belief, ledger.by)
            ledger.note("demoted", belief.text, f"{QUEUE} cards rank higher. It waits for room.", belief.key)
    for belief, corrected, is_waiting, _ in contenders[:QUEUE]:
        if not is_waiting:
            _propose(ledger, belief, corrected)


def _was_proposed_here(ledger: Ledger, belief: Belief) -> bool:
    """Each machine withdraws its own. One that allows more cards would only propose them again."""
    return any(op.frame.by == ledger.journal.machine for op in facts_apply.proposals_from(ledger.db, belief.key))


def _waiting(ledger: Ledger, scope: str) -> list[Propose]:
    """Return what waits in a scope, and in user memory."""
    spaces = [ledger.space(name) for name in ledger.scopes_read_in(scope)]
    return [proposal for space in spaces for _, proposal in facts_apply.open_proposals(ledger.db, space, ledger.now)]


def _newcomers(ledger: Ledger, scope: str, worthy: list[Belief]) -> list[_Contender]:
    """Return those that say something new. One that is a fact, or was rejected, is retired."""
    waiting = [proposal.value.text for proposal in _waiting(ledger, scope) if proposal.value]
    rejected = [proposal for _, proposal, _ in facts_apply.rejected(ledger.db, ledger.space(scope), REJECTIONS)]
    newcomers: list[_Contender] = []
    inferred = 0
    for belief in worthy:
        if not _could_be_a_fact(belief, ledger.now):
            continue
        corrected = _fact_to_replace(ledger, belief)
        if fact := ledger.fact_covering(scope, belief.text):
            ledger.retire_as(belief, fact)
        elif any(_is_like(proposal, belief, corrected) for proposal in rejected):
            ledger.retire(belief, "archived", "A proposal like it was rejected.")
        elif any(compare_statements.covers(text, belief.text) for text in waiting):
            continue
        # Only the person's word is set against what they approved.
        elif belief.stated or (inferred < INFERRED_AT_ONCE and not ledger.fact_corrected_by(belief)):
            newcomers.append(_contender(ledger, belief, is_waiting=False))
            waiting.append(belief.text)
            inferred += not belief.stated
    return newcomers


def _fact_to_replace(ledger: Ledger, belief: Belief) -> Fact | None:
    """A project's belief replaces no fact about the user: its quote would leave a project that may not sync."""
    fact = ledger.fact_corrected_by(belief)
    return None if fact and fact.item.scope == "user" and belief.scope != "user" else fact


def _could_be_a_fact(belief: Belief, now: int) -> bool:
    is_instruction = belief.trust != "user" and gives_orders(belief.text)
    return belief.state(now) == "active" and len(belief.text) <= MAX_FACT_CHARS and not is_instruction


def _is_like(proposal: Propose, belief: Belief, corrected: Fact | None) -> bool:
    if not proposal.value or proposal.was != (corrected.value if corrected else None):
        return False
    return compare_statements.resembles(proposal.value.text, belief.text)


def _rank(contender: _Contender, said: list[Saying]) -> tuple[object, ...]:
    """Return what orders the contenders, the highest first. To insist counts as saying it in one more conversation."""
    belief = contender.belief
    weight = len({saying.conversation for saying in said}) + contender.is_insisted_on
    is_correction = contender.corrected is not None
    return is_correction, belief.stated, weight, contender.is_insisted_on, len(said), belief.said, belief.key


def _propose(ledger: Ledger, belief: Belief, corrected: Fact | None) -> None:
    claim, evidence = beliefs_query.version(ledger.db, belief).claim, beliefs_query.evidence(ledger.db, belief)
    best = next((each for each in evidence if each.trust == belief.trust), None)
    kind = claim.kind if claim.kind in facts.KINDS else "hazard"
    if corrected:  # it keeps its own labels
        draft = Draft(claim.text, expires=claim.valid_until)
    else:
        draft = Draft(claim.text, kind, claim.tags, claim.topic, claim.valid_until)
    space = ledger.space(belief.scope)
    why, quote = _why(ledger, belief, corrected), excerpt(best.quote, MAX_FACT_CHARS) if best else ""
    by = ledger.by._replace(engine=best.engine, session=best.session) if best else ledger.by
    result = ledger.writer.stage(Change(space, draft, corrected, why=why, evidence=quote, belief=belief.key), by)
    if result.status == "staged":
        ledger.note("proposed", claim.text, why, result.id)
    else:
        ledger.retire(belief, "archived", "It was rejected before." if result.status == "rejected" else "It is a fact.")


def _why(ledger: Ledger, belief: Belief, corrected: Fact | None) -> str:
    day = timestamp(ledger.last_said(belief) or belief.said)[:10]
    if belief.stated and ledger.is_headless(belief):
        return f"The prompt of a headless run said so on {day}. A script or an agent may have written it."
    if corrected:
        order = (
            "" if ledger.last_said(belief) >= ledger.said_at(corrected) else ", though before the fact was last written"
        )
        return f"You said otherwise on {day}{order}."
    if belief.stated:
        return f"You said so on {day}."
    outcomes = f", and confirmed {counted(belief.confirmed, 'time')}" if belief.confirmed else ""
    return f"Inferred, not stated. Borne out in {counted(belief.witnesses, 'conversation')}{outcomes}."
