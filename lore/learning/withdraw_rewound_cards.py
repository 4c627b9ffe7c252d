"""Withdraws the cards whose words turn out not to be the person's: they were rewound, or were the client's."""

import sqlite3

from lore.base.text import comparison_key
from lore.core.context import Context
from lore.core.model.confidence_and_decay import StoredBelief
from lore.core.model.ops import Cite
from lore.core.store import beliefs_in_force, beliefs_query
from lore.core.write import write_beliefs
from lore.history.db import entries, index_database, prompts, threads
from lore.history.indexing import what_is_indexed
from lore.learning import conversation_part
from lore.learning.learning_run import LearningRun

_COMPARED_CHARS = 20
_NOTICE_LEAD_TIME = 60_000  # a client's notice can come before all that is kept of a thread


def withdraw(ctx: Context, run: LearningRun, scope: str) -> None:
    """Retire each card of a scope none of whose quotes is still the person's. Saying it again brings it back."""
    cutoff = what_is_indexed.current_policy(ctx).cutoff  # what is older has left the index, whoever said it
    with index_database.reading(ctx.root) as index:
        for belief in beliefs_query.lasting(run.db, scope):
            evidence = beliefs_query.evidence(run.db, belief)
            if evidence and all(cite.at > cutoff and _is_disowned(index, cite) for cite in evidence):
                run.retire(belief, "superseded", "Its words were rewound, or were not yours.")
                _restore_what_it_reversed(run, belief)


def _restore_what_it_reversed(run: LearningRun, belief: StoredBelief) -> None:
    for earlier in beliefs_in_force.predecessors(run.db, belief.key):
        if earlier.status == "superseded":
            write_beliefs.set_status(run.journal, earlier, "active", run.by)


def _is_disowned(index: sqlite3.Connection, cite: Cite) -> bool:
    """Return whether a quote is not the person's. It is False where the index cannot tell, as for another machine."""
    key = conversation_part.entry_key(cite.entry)
    if key is None:
        return False
    entry = entries.by_key(index, key)
    if entry:
        return entry.is_rewound or entry.role != "user"
    # A prompt that is read again may get another key, so only its words show that it is gone.
    conversation = threads.of_conversation(index, (cite.engine, cite.session))
    own_threads = [thread for thread in conversation if not thread.machine]
    if not any(thread.first_at - _NOTICE_LEAD_TIME <= cite.at <= thread.last_at for thread in own_threads):
        return False
    opening = comparison_key(cite.quote)[:_COMPARED_CHARS]
    for thread in own_threads:
        if any(opening in comparison_key(prompt.text) for prompt in prompts.of_thread(index, thread.id)):
            return False
    return True
