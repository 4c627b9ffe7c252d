"""Taking back what was learned from conversations that are forgotten."""

from collections.abc import Collection
from typing import NamedTuple

from lore.core.context import Context
from lore.core.gate import Actor
from lore.core.model.conversations import Thread
from lore.core.scope import Scope
from lore.core.store import beliefs_query
from lore.core.write import keep_erased_out, purge_log
from lore.learning import propose_facts
from lore.learning.learning_run import LearningRun
from lore.review.project_lines import ProjectLines


class ForgottenLearning(NamedTuple):
    beliefs: int = 0  # that had no other evidence


def quoted_conversations(ctx: Context) -> list[Thread]:
    """Return the conversations that beliefs quote. The index may have lost one since, or never had it."""
    rows = beliefs_query.quoted_conversations(ctx.store.db())
    return [Thread(engine, session, "", Scope(scope).project or scope, "", "") for engine, session, scope in rows]


def forget(ctx: Context, conversations: Collection[tuple[str, str]]) -> ForgottenLearning:
    """Erase their quotes, on every machine, and each belief that has no other."""
    if not conversations or not ctx.store.exists:
        return ForgottenLearning()
    journal = ctx.store.journal()
    with purge_log.afterwards(journal):
        erased_beliefs, scopes = keep_erased_out.forget_conversations(journal, conversations)
        # A card that was proposed with one of these quotes may have others.
        learning_run = LearningRun(ctx.store.writer(), Actor("job", "review"), ctx.settings.caps)
        journal.turns.run(scopes, lambda scope: propose_facts.propose_best(learning_run, scope, ProjectLines(ctx)))
        keep_erased_out.sweep_in_turns(journal)
    return ForgottenLearning(erased_beliefs)
