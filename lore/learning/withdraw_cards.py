"""Withdrawing the cards whose words turn out not to be the person's: they were rewound, or were the client's."""

import sqlite3

from lore.base.text import fold
from lore.core.context import Context
from lore.core.model.confidence_and_decay import Belief
from lore.core.model.ops import Cite
from lore.core.store import beliefs_in_force, beliefs_query
from lore.core.write import write_beliefs
from lore.history.db import entries, index_database, prompts, threads
from lore.history.indexing import update_index
from lore.learning import conversation_part
from lore.learning.run_log import Ledger

_COMPARED_CHARS = 20
_BEFORE_THE_FIRST = 60_000  # a client's notice can come before all that is kept of a thread


def withdraw(ctx: Context, ledger: Ledger, scope: str) -> None:
    """Retire each card of a scope none of whose quotes is still the person's. Saying it again brings it back."""
    cutoff = update_index.policy(ctx).cutoff  # what is older has left the index, whoever said it
    with index_database.reading(ctx.root) as index:
        for belief in beliefs_query.lasting(ledger.db, scope):
            evidence = beliefs_query.evidence(ledger.db, belief)
            if evidence and all(cite.at > cutoff and _is_disowned(index, cite) for cite in evidence):
                ledger.retire(belief, "superseded", "Its words were rewound, or were not yours.")
                _restore_what_it_reversed(ledger, belief)


def _restore_what_it_reversed(ledger: Ledger, belief: Belief) -> None:
    for earlier in beliefs_in_force.predecessors(ledger.db, belief.key):
        if earlier.status == "superseded":
            write_beliefs.set_status(ledger.journal, earlier, "active", ledger.by)


def _is_disowned(index: sqlite3.Connection, cite: Cite) -> bool:
    """Return False where the index cannot tell, as for a conversation on another machine."""
    key = conversation_part.entry_key(cite.entry)
    if key is None:
        return False
    if entry := entries.by_key(index, key):
        return entry.is_rewound or entry.role != "user"
    # A prompt that is read again may get another key, so only its words show that it is gone.
    family = [thread for thread in threads.of_conversation(index, (cite.engine, cite.session)) if not thread.machine]
    if not any(thread.last_at >= cite.at >= thread.first_at - _BEFORE_THE_FIRST for thread in family):
        return False
    start = fold(cite.quote)[:_COMPARED_CHARS]
    return not any(start in fold(prompt.text) for thread in family for prompt in prompts.of_thread(index, thread.id))
