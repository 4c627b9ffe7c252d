"""Taking back what was learned from conversations that are forgotten."""

from collections.abc import Collection
from typing import NamedTuple

from lore.model.gate import Actor
from lore.model.sources import Thread
from lore.service.context import Context
from lore.store.beliefs import records
from lore.tend import promoting
from lore.tend.ledger import Ledger
from lore.writer import sweep


class Unlearned(NamedTuple):
    beliefs: int = 0  # that had no other evidence


def quoted(ctx: Context) -> list[Thread]:
    """The conversations that beliefs quote. The index may have lost one since, or never had it."""
    found = records.conversations(ctx.db)
    return [Thread(engine, session, "", scope.removeprefix("project:"), "", "") for engine, session, scope in found]


def forget(ctx: Context, conversations: Collection[tuple[str, str]]) -> Unlearned:
    """Their quotes go, on every machine, and so does each belief that has no other."""
    if not conversations or not ctx.has_store:
        return Unlearned()
    journal = ctx.journal()
    with journal.transaction():
        baseless, scopes = sweep.forget(journal, conversations)
        # A card that was proposed with one of these quotes may have others.
        ledger = Ledger(ctx.writer, Actor("job", "review"), ctx.settings.caps)
        for scope in scopes:
            promoting.promote(ledger, scope)
        sweep.run(journal)
    return Unlearned(baseless)
