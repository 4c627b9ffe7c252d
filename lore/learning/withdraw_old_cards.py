"""Withdraws the cards that an earlier lore made from weighted cues, here or on a machine that still runs it."""

from lore.base.language import compare_statements
from lore.base.text import short_id
from lore.core.gate import Actor
from lore.core.model.beliefs import RULE_KINDS
from lore.core.model.confidence_and_decay import StoredBelief
from lore.core.store import beliefs_query, learning_progress
from lore.core.write import write_beliefs
from lore.learning.by_rules import stated_rules
from lore.learning.learning_run import LearningRun

UPGRADE_ACTOR = Actor("job", "upgrade")
_WHY = "Its words do not say plainly that it is meant to last."


def withdraw(run: LearningRun, scope: str) -> None:
    """Retire each such belief that the rules would not find now. That holds nothing against its text."""
    suspects = [belief for belief in beliefs_query.lasting(run.db, scope) if _is_from_cues(run, belief)]
    if not suspects:
        return
    kept_by_models = learning_progress.kept_by_models(run.db)
    for belief in suspects:
        if short_id(belief.key) not in kept_by_models:
            write_beliefs.set_status(run.journal, belief, "superseded", UPGRADE_ACTOR, reason=_WHY)
            run.note("demoted", belief.text, _WHY, belief.key)


def _is_from_cues(run: LearningRun, belief: StoredBelief) -> bool:
    """Return whether only the earlier rules would have made this belief.

    They wrote no labels, and no words but the person's. Today's cards have origins of their own.
    """
    version = beliefs_query.current_version(run.db, belief)
    is_from_a_review = version.origin.actor == "job" and version.origin.via == "review"
    has_labels = bool(version.claim.tags or belief.topic)
    if not is_from_a_review or belief.kind not in RULE_KINDS or has_labels:
        return False
    quotes = [cite.quote for cite in beliefs_query.evidence(run.db, belief)]
    words = compare_statements.parse(belief.text).words
    if not any(words <= compare_statements.parse(quote).words for quote in quotes):
        return False
    fact_texts = [fact.text for fact in run.facts(belief.scope)]
    for quote in quotes:
        # A quote has an item of a list after its heading and an ellipsis.
        as_typed = quote.replace(": … ", ":\n- ")
        if any(stated_rules.statements(as_typed, fact_texts)):
            return False
    return True
