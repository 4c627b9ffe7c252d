"""Keeps what a review found as beliefs or as proposed rows of the file map, unless it only repeats what is known."""

from collections.abc import Sequence

from lore.base.language import compare_statements
from lore.base.text import comparison_key, short_id
from lore.core.model import facts
from lore.core.model.beliefs import BeliefDraft, belief_item
from lore.core.model.confidence_and_decay import StoredBelief
from lore.core.model.facts import StoredFact
from lore.core.model.ops import Cite
from lore.core.scope import USER
from lore.core.store import beliefs_in_force, beliefs_query, facts_query
from lore.core.write import write_beliefs
from lore.core.write.changes import Change
from lore.learning import propose_facts
from lore.learning.by_model.check_beliefs import FileMapRow
from lore.learning.conversation_part import BeliefFinding
from lore.learning.dream import merge_and_supersede
from lore.learning.learning_run import LearningRun

_MAX_WAITING_ROWS = 10
_MIN_CONTAINED_CHARS = 16  # of a known text, for a longer one that contains it to count as a repeat


def keep(run: LearningRun, scope: str, finding: BeliefFinding, *, heeds_dates: bool) -> None:
    """Hold a finding as a belief, or add its evidence to a known one, and settle it against its neighbours."""
    claim = finding.claim
    repeated_key = _repeated_memory(run, scope, finding)
    if repeated_key:
        run.note("dropped", claim.text, f"It only repeats {short_id(repeated_key)}.")
        return
    held = write_beliefs.hold(run.journal, scope, claim, finding.evidence, run.by)
    belief = held.belief
    if held.is_new:
        run.note("kept", claim.text, "", belief.key)
    elif held.new_evidence:
        run.note("reinforced", claim.text, _known_already(belief), belief.key)
    else:
        run.note("dropped", claim.text, _known_already(belief), belief.key)
    _, changed = beliefs_query.pop_unsettled(run.db, belief.key)
    if changed:
        merge_and_supersede.settle(run, changed, heeds_dates=heeds_dates)


def keep_from_model(run: LearningRun, scope: str, finding: BeliefFinding, *, heeds_dates: bool) -> None:
    """Keep what a model found in a whole conversation, unless the same words have given a card."""
    for cite in finding.evidence:
        for known in beliefs_query.citing(run.db, cite.session, cite.entry):
            if known.stated and known.text != finding.claim.text and is_made_from(known, cite.quote):
                run.note("dropped", finding.claim.text, f"{short_id(known.key)} came from the same words.")
                return
    keep(run, scope, finding, heeds_dates=heeds_dates)


def keep_repeat_of_fact(run: LearningRun, scope: str, fact: StoredFact, evidence: Sequence[Cite]) -> None:
    """Keep the quotes in which the person said a fact again, on a belief that the fact stands for."""
    kind = fact.value.kind if fact.value.kind in facts.KINDS else "note"
    claim = BeliefDraft(fact.text, kind).to_claim(stated=True, lasting=True)
    held = write_beliefs.hold_as_fact(run.journal, scope, claim, evidence, fact, run.by)
    if held.new_evidence:
        run.note("reinforced", fact.text, f"You said the fact {short_id(fact.item.key)} again.", held.belief.key)


def keep_repeat_of_line(run: LearningRun, scope: str, text: str, place: str, evidence: Sequence[Cite]) -> None:
    """Keep the quotes in which the person said a line of an instruction file, for the audit.

    The words are the file's, so their belief is put away at once: it is never proposed or recalled as the person's.
    """
    fact = run.fact_covering(scope, text)
    if fact and fact.item.scope != USER:
        keep_repeat_of_fact(run, scope, fact, evidence)
        return
    claim = BeliefDraft(text, "rule").to_claim(stated=True, lasting=True)
    known = beliefs_in_force.get_after_merges(run.db, belief_item(scope, claim).key)
    if known and known.status != "active":
        if write_beliefs.add_evidence(run.journal, known, evidence):
            run.note("reinforced", text, f"{place} says so already.", known.key)
        return
    held = write_beliefs.hold(run.journal, scope, claim, evidence, run.by)
    run.retire_as_line(held.belief, place)


def is_made_from(belief: StoredBelief, quote: str) -> bool:
    """Return whether a belief has so many words in common with a quote that it was made from it."""
    belief_words = compare_statements.parse(belief.text).words
    quote_words = compare_statements.parse(quote).words
    return compare_statements.overlap(belief_words, quote_words) >= 0.5


def propose_file_map_row(run: LearningRun, scope: str, row: FileMapRow) -> None:
    """Propose a row for the file map, unless its file is known or too many rows wait."""
    file_map = run.cap_group(scope, "filemap")
    path = row.draft.path or ""
    proposals = facts_query.open_proposals(run.db, file_map, run.now)
    waiting_paths = [proposal.value.path for _, proposal in proposals if proposal.value]
    rejections = facts_query.rejected_proposals(run.db, file_map, propose_facts.MAX_REJECTIONS)
    rejected_paths = [proposal.value.path for _, proposal, _ in rejections if proposal.value]
    text = row.draft.to_value(None).statement
    if facts_query.with_name(run.db, file_map, path) or path in waiting_paths or path in rejected_paths:
        run.note("dropped", text, "That file is in the map, waits, or was rejected.")
    elif len(waiting_paths) >= _MAX_WAITING_ROWS:
        run.note("dropped", text, "Too many rows await review.")
    else:
        result = run.writer.stage(Change(file_map, row.draft, evidence=row.evidence.quote), run.by)
        verdict = "proposed" if result.status == "staged" else "dropped"
        run.note(verdict, text, "", result.id)


def _known_already(belief: StoredBelief) -> str:
    if belief.status == "active":
        return "It is known."
    return f"It is known, and {belief.status}."


def _repeated_memory(run: LearningRun, scope: str, finding: BeliefFinding) -> str:
    """Return the key of the fact or belief that a finding only repeats, or an empty string.

    An agent repeats the memory that it was given. That is no evidence for it, or for anything like it.
    """
    trust = finding.evidence[0].trust
    if trust == "user":
        return ""
    known = [(fact.item.key, fact.text) for fact in run.facts(scope)]
    texts = [finding.claim.text]
    if trust == "agent":
        scopes = [*run.cap_group(scope).scopes, USER]
        nearest = merge_and_supersede.nearest_beliefs(run, finding.claim.text, scopes)
        known += [(belief.key, belief.text) for belief in nearest]
        texts += [cite.quote for cite in finding.evidence]
    for key, known_text in known:
        if any(_repeats(text, known_text) for text in texts):
            return key
    return ""


def _repeats(text: str, known_text: str) -> bool:
    if compare_statements.resembles(known_text, text):
        return True
    return len(known_text) >= _MIN_CONTAINED_CHARS and comparison_key(known_text) in comparison_key(text)
