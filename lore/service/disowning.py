"""Withdrawing the cards whose words turn out not to be the person's: they were rewound, or were the client's."""

import sqlite3

from lore.derive import parts
from lore.model.ops import Cite
from lore.model.standing import Belief
from lore.model.text import fold
from lore.service import indexing
from lore.service.context import Context
from lore.store.beliefs import records, view
from lore.store.index import database, entries, prompts, threads
from lore.tend.ledger import Ledger
from lore.writer import beliefs

_COMPARED_CHARS = 20
_BEFORE_THE_FIRST = 60_000  # a client's notice can come before all that is kept of a thread


def withdraw(ctx: Context, ledger: Ledger, scope: str) -> None:
    """Retire each card of a scope none of whose quotes is still the person's. Saying it again brings it back."""
    cutoff = indexing.policy(ctx).cutoff  # what is older has left the index, whoever said it
    with database.reading(ctx.root) as index:
        for belief in records.lasting(ledger.db, scope):
            evidence = records.evidence(ledger.db, belief)
            if evidence and all(cite.at > cutoff and _is_disowned(index, cite) for cite in evidence):
                ledger.retire(belief, "superseded", "Its words were rewound, or were not yours.")
                _restore_what_it_reversed(ledger, belief)


def _restore_what_it_reversed(ledger: Ledger, belief: Belief) -> None:
    for earlier in view.predecessors(ledger.db, belief.key):
        if earlier.status == "superseded":
            beliefs.set_status(ledger.journal, earlier, "active", ledger.by)


def _is_disowned(index: sqlite3.Connection, cite: Cite) -> bool:
    """Return False where the index cannot tell, as for a conversation on another machine."""
    key = parts.entry_key(cite.entry)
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
