"""Proposes the few beliefs that are worth a person's review as facts, and keeps the best of them in the queue."""

import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from lore.base.language import compare_statements
from lore.base.text import excerpt, pluralize
from lore.core.model import facts
from lore.core.model.beliefs import INSISTED_CONFIDENCE
from lore.core.model.confidence_and_decay import StoredBelief
from lore.core.model.conversations import timestamp
from lore.core.model.facts import FactDraft, StoredFact
from lore.core.model.ops import MAX_FACT_CHARS, Propose
from lore.core.model.queue_entry import UserQuote
from lore.core.scope import USER
from lore.core.store import belief_quotes, beliefs_query, facts_query
from lore.core.write import write_beliefs
from lore.core.write.changes import Change
from lore.learning import card_rules, withdraw_old_cards
from lore.learning.by_rules.stated_rules import gives_orders
from lore.learning.learning_run import LearningRun
from lore.review.project_lines import ProjectLines

MAX_WAITING_CARDS = 25  # learned cards in one scope. The rest stay beliefs until there is room.
MAX_INFERRED_AT_ONCE = 3
MAX_REJECTIONS = 500  # that a new proposal is compared with
_MAX_LOOKED_AT = 200


class _Contender(NamedTuple):
    """A belief that has a place in the queue, or could have one."""

    belief: StoredBelief
    corrected: StoredFact | None  # the fact that it would replace
    is_waiting: bool
    is_insisted_on: bool


def _contender(run: LearningRun, belief: StoredBelief, *, is_waiting: bool) -> _Contender:
    is_insisted_on = beliefs_query.current_version(run.db, belief).claim.prior == INSISTED_CONFIDENCE
    return _Contender(belief, _fact_to_replace(run, belief), is_waiting, is_insisted_on)


def read_files_ahead(db: sqlite3.Connection, scopes: Iterable[str], project_lines: ProjectLines) -> None:
    """Read the instruction files that `propose_best` will ask for, so that no transaction has to wait for that."""
    for scope in scopes:
        if beliefs_query.worth_proposing(db, scope, 1):
            project_lines.of_scope(scope)


def propose_best(run: LearningRun, scope: str, project_lines: ProjectLines) -> None:
    """Propose the best beliefs of a scope, and withdraw the cards that they displace."""
    withdraw_old_cards.withdraw(run, scope)
    worthy = beliefs_query.worth_proposing(run.db, scope, _MAX_LOOKED_AT)
    with_cards = beliefs_query.proposed(run.db, scope)
    if not worthy and len(with_cards) <= MAX_WAITING_CARDS:
        return
    contenders = [_contender(run, belief, is_waiting=True) for belief in with_cards]
    contenders += _newcomers(run, scope, _not_in_files(run, scope, worthy, project_lines))
    sayings = belief_quotes.of_beliefs(run.db, [contender.belief.key for contender in contenders])
    contenders.sort(key=lambda contender: _rank(contender, sayings.get(contender.belief.key, [])), reverse=True)
    for contender in contenders[MAX_WAITING_CARDS:]:
        belief = contender.belief
        # Each machine withdraws its own. One that allows more cards would only propose them again.
        if contender.is_waiting and _was_proposed_here(run, belief):
            write_beliefs.withdraw_proposals(run.journal, belief, run.by)
            why = f"{MAX_WAITING_CARDS} cards rank higher. It waits for room."
            run.note("demoted", belief.text, why, belief.key)
    for contender in contenders[:MAX_WAITING_CARDS]:
        if not contender.is_waiting:
            _propose(run, contender.belief, contender.corrected)


def _was_proposed_here(run: LearningRun, belief: StoredBelief) -> bool:
    proposals = facts_query.proposals_from_belief(run.db, belief.key)
    return any(op.frame.by == run.journal.machine for op in proposals)


def _waiting_texts(run: LearningRun, scope: str) -> list[str]:
    """Return the texts of the proposals that wait in a scope, and in user memory."""
    texts = []
    for name in run.scopes_read_in(scope):
        for group in run.fact_groups(name):
            proposals = facts_query.open_proposals(run.db, group, run.now)
            texts += [proposal.value.text for _, proposal in proposals if proposal.value]
    return texts


def _not_in_files(
    run: LearningRun, scope: str, beliefs: list[StoredBelief], project_lines: ProjectLines
) -> list[StoredBelief]:
    """Retire the beliefs that an instruction file says already, and return the others.

    One that repeats or corrects a fact is about that fact, whatever the files say.
    """
    others = []
    for belief in beliefs:
        line = project_lines.of_scope(scope).line_saying(belief.text, card_rules.of_belief(run.db, belief).paths)
        if line and not run.fact_covering(scope, belief.text) and not run.fact_corrected_by(belief):
            run.retire_as_line(belief, line.place)
        else:
            others.append(belief)
    return others


def _newcomers(run: LearningRun, scope: str, worthy: list[StoredBelief]) -> list[_Contender]:
    """Return the beliefs that say something new. Retire any that is a fact, or was rejected."""
    waiting_texts = _waiting_texts(run, scope)
    rejected = []
    for group in run.fact_groups(scope):
        rejected += [proposal for _, proposal, _ in facts_query.rejected_proposals(run.db, group, MAX_REJECTIONS)]
    newcomers: list[_Contender] = []
    inferred_count = 0
    for belief in worthy:
        if not _could_be_a_fact(belief, run.now):
            continue
        corrected = _fact_to_replace(run, belief)
        fact = run.fact_covering(scope, belief.text)
        if fact:
            run.retire_as_fact(belief, fact)
            continue
        if any(_is_like(proposal, belief, corrected) for proposal in rejected):
            run.retire(belief, "archived", "A proposal like it was rejected.")
            continue
        if any(compare_statements.covers(text, belief.text) for text in waiting_texts):
            continue
        if not belief.stated:
            # Only the person's word is set against what they approved.
            if inferred_count >= MAX_INFERRED_AT_ONCE or run.fact_corrected_by(belief):
                continue
            inferred_count += 1
        newcomers.append(_contender(run, belief, is_waiting=False))
        waiting_texts.append(belief.text)
    return newcomers


def _fact_to_replace(run: LearningRun, belief: StoredBelief) -> StoredFact | None:
    """Return the fact that a belief's proposal would replace.

    A project's belief replaces no fact about the user: its quote would leave a project that may not sync.
    """
    fact = run.fact_corrected_by(belief)
    if fact and fact.item.scope == USER and belief.scope != USER:
        return None
    return fact


def _could_be_a_fact(belief: StoredBelief, now: int) -> bool:
    is_untrusted_order = belief.trust != "user" and gives_orders(belief.text)
    return belief.state(now) == "active" and len(belief.text) <= MAX_FACT_CHARS and not is_untrusted_order


def _is_like(proposal: Propose, belief: StoredBelief, corrected: StoredFact | None) -> bool:
    replaced = corrected.value if corrected else None
    if not proposal.value or proposal.was != replaced:
        return False
    return compare_statements.resembles(proposal.value.text, belief.text)


def _rank(contender: _Contender, sayings: list[UserQuote]) -> tuple[object, ...]:
    """Return what orders the contenders, the highest first. To insist counts as saying it in one more conversation."""
    belief = contender.belief
    weight = len({saying.conversation for saying in sayings}) + contender.is_insisted_on
    is_correction = contender.corrected is not None
    return (
        is_correction,
        belief.stated,
        weight,
        contender.is_insisted_on,
        len(sayings),
        belief.said,
        belief.key,
    )


def _propose(run: LearningRun, belief: StoredBelief, corrected: StoredFact | None) -> None:
    claim = beliefs_query.current_version(run.db, belief).claim
    paths, guards = card_rules.of_belief(run.db, belief)
    if corrected:  # it keeps its own labels and paths, but its guards enforce what no longer holds
        paths = paths or corrected.value.paths
        draft = FactDraft(claim.text, expires=claim.valid_until)
    else:
        kind = claim.kind if claim.kind in facts.KINDS else "hazard"
        draft = FactDraft(claim.text, kind, claim.tags, claim.topic, claim.valid_until)
    draft = replace(draft, paths=paths, guards=guards)
    evidence = beliefs_query.evidence(run.db, belief)
    best_cite = next((cite for cite in evidence if cite.trust == belief.trust), None)
    quote = ""
    actor = run.by
    if best_cite:
        quote = excerpt(best_cite.quote, MAX_FACT_CHARS)
        actor = actor._replace(engine=best_cite.engine, session=best_cite.session)
    why = _reason_for_proposing(run, belief, corrected)
    group = run.fact_group(belief.scope, paths)
    change = Change(group, draft, corrected, why=why, evidence=quote, belief=belief.key)
    result = run.writer.stage(change, actor)
    if result.status == "staged":
        run.note("proposed", claim.text, why, result.id)
    elif result.status == "rejected":
        run.retire(belief, "archived", "It was rejected before.")
    else:
        run.retire(belief, "archived", "It is a fact.")


def _reason_for_proposing(run: LearningRun, belief: StoredBelief, corrected: StoredFact | None) -> str:
    last_said = run.last_said(belief)
    day = timestamp(last_said or belief.said)[:10]
    if belief.stated and run.is_headless(belief):
        return f"The prompt of a headless run said so on {day}. A script or an agent may have written it."
    if corrected and last_said >= run.fact_last_said(corrected):
        return f"You said otherwise on {day}."
    if corrected:
        return f"You said otherwise on {day}, though before the fact was last written."
    if belief.stated:
        return f"You said so on {day}."
    support = f"Borne out in {pluralize(belief.witnesses, 'conversation')}"
    if belief.confirmed:
        support += f", and confirmed {pluralize(belief.confirmed, 'time')}"
    return f"Inferred, not stated. {support}."
