"""Taking back what was learned from conversations that are forgotten."""

from collections.abc import Collection
from typing import NamedTuple

from lore.model.gate import Actor
from lore.model.ops import Propose
from lore.model.sources import Thread
from lore.service.context import Context
from lore.store import basics, log, reviews, skills
from lore.store.beliefs import records, view
from lore.tend import promoting
from lore.tend.ledger import Ledger
from lore.writer import erase


class Unlearned(NamedTuple):
    beliefs: int = 0  # that had no other evidence
    quotes_left: int = 0  # in the history of facts


def quoted(ctx: Context) -> list[Thread]:
    """The conversations that beliefs quote. The index may have lost one since, or never had it."""
    found = records.conversations(ctx.db)
    return [Thread(engine, session, "", scope.removeprefix("project:"), "", "") for engine, session, scope in found]


def forget(ctx: Context, conversations: Collection[tuple[str, str]]) -> Unlearned:
    """Their quotes go, on every machine, and so does each belief that has no other."""
    if not conversations or not ctx.has_store:
        return Unlearned()
    journal, db = ctx.journal(), ctx.db
    with journal.transaction():
        cited = [each for conversation in conversations for each in records.cited_from(db, conversation)]
        for item, _ in cited:
            erase.erase_item(journal, item)
        beliefs = filter(None, (view.get(db, key) for key in dict.fromkeys(key for _, key in cited)))
        baseless = [each for each in beliefs if not view.of_family(db, "evidence", "1", [each.key], each.scope)]
        for belief in baseless:
            erase.erase_belief(journal, belief)
        for item, use in skills.uses(db):
            if (use.origin.engine, use.origin.session) in conversations:
                erase.erase_item(journal, item)
        origins = ((op, op.body.origin) for op in log.proposals(db) if isinstance(op.body, Propose))
        derived = [op for op, by in origins if by.actor == "job" and (by.engine, by.session) in conversations]
        left = sum(not erase.erase_proposal(journal, op) for op in derived)
        # A card that was proposed with one of these quotes may have others.
        ledger = Ledger(ctx.writer, Actor("job", "review"), ctx.settings.caps)
        for scope in {op.item.scope for op in derived if op.item.cls == "memory"}:
            promoting.promote(ledger, scope)
        if sum(reviews.forget(db, each) for each in conversations):
            basics.set_meta(db, log.PURGE_DUE, "1")
    return Unlearned(len(baseless), left)
