"""Withdrawing the cards that an earlier lore made from weighted cues, here or on a machine that still runs it."""

from lore.base.language import compare_statements
from lore.base.text import short
from lore.core.gate import Actor
from lore.core.model.beliefs import RULES
from lore.core.model.confidence_and_decay import Belief
from lore.core.store import beliefs_query, learning_progress
from lore.core.write import write_beliefs
from lore.learning.by_rules import stated_rules
from lore.learning.run_log import Ledger

UPGRADE = Actor("job", "upgrade")
_WHY = "Its words do not say plainly that it is meant to last."


def withdraw(ledger: Ledger, scope: str) -> None:
    """Retire each such belief that the rules would not find now. That holds nothing against its text."""
    suspects = [belief for belief in beliefs_query.lasting(ledger.db, scope) if _is_from_cues(ledger, belief)]
    by_models = learning_progress.kept_by_models(ledger.db) if suspects else set()
    for belief in suspects:
        if short(belief.key) not in by_models:
            write_beliefs.set_status(ledger.journal, belief, "superseded", UPGRADE, reason=_WHY)
            ledger.note("demoted", belief.text, _WHY, belief.key)


def _is_from_cues(ledger: Ledger, belief: Belief) -> bool:
    """Those rules wrote no labels, and no words but the person's. Today's cards have origins of their own."""
    version = beliefs_query.version(ledger.db, belief)
    origin = version.origin
    has_labels = bool(version.claim.tags or belief.topic)
    if (origin.actor, origin.via) != ("job", "review") or belief.kind not in RULES or has_labels:
        return False
    quotes = [cite.quote for cite in beliefs_query.evidence(ledger.db, belief)]
    words = compare_statements.read(belief.text).words
    if not any(words <= compare_statements.read(quote).words for quote in quotes):
        return False
    facts = [fact.text for fact in ledger.facts(belief.scope)]
    # A quote has an item of a list after its heading and an ellipsis.
    return not any(any(stated_rules.statements(quote.replace(": … ", ":\n- "), facts)) for quote in quotes)
