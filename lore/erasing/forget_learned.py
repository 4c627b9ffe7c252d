"""Taking back what was learned from conversations that are forgotten."""

from collections.abc import Collection
from typing import NamedTuple

from lore.core.context import Context
from lore.core.gate import Actor
from lore.core.model.conversations import Thread
from lore.core.store import beliefs_query
from lore.core.write import keep_erased_out
from lore.learning import propose_facts
from lore.learning.run_log import Ledger


class Unlearned(NamedTuple):
    beliefs: int = 0  # that had no other evidence


def quoted(ctx: Context) -> list[Thread]:
    """The conversations that beliefs quote. The index may have lost one since, or never had it."""
    found = beliefs_query.conversations(ctx.store.db())
    return [Thread(engine, session, "", scope.removeprefix("project:"), "", "") for engine, session, scope in found]


def forget(ctx: Context, conversations: Collection[tuple[str, str]]) -> Unlearned:
    """Their quotes go, on every machine, and so does each belief that has no other."""
    if not conversations or not ctx.store.exists:
        return Unlearned()
    journal = ctx.store.journal()
    with journal.transaction():
        baseless, scopes = keep_erased_out.forget(journal, conversations)
        # A card that was proposed with one of these quotes may have others.
        ledger = Ledger(ctx.store.writer(), Actor("job", "review"), ctx.settings.caps)
        for scope in scopes:
            propose_facts.promote(ledger, scope)
        keep_erased_out.run(journal)
    return Unlearned(baseless)
