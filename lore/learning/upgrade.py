"""Bringing what an earlier lore learned, and what it had queued, in line with this one."""

from lore.base import sqlite
from lore.core.store import beliefs_query, learning_progress
from lore.core.write.writer import Writer
from lore.learning import withdraw_old_cards
from lore.learning.run_log import Ledger


def run(writer: Writer, caps: dict[str, int]) -> None:
    """Withdraw the cards that the rules would no longer make, and queue the prompts of whatever waited for a model."""
    with writer.journal.transaction():
        ledger = Ledger(writer, withdraw_old_cards.UPGRADE, caps)
        for scope in beliefs_query.scopes(ledger.db):
            withdraw_old_cards.withdraw(ledger, scope)
        # The next review, which waits until the transcripts have been read again, looks at whose words they were.
        learning_progress.set_scopes_to_weigh(ledger.db, beliefs_query.scopes(ledger.db))
        if ledger.notes:
            learning_progress.log(ledger.db, learning_progress.Run(ledger.now, "review", "", "", "", ledger.notes))
        for mark in learning_progress.queued(ledger.db, learning_progress.MODEL):
            learning_progress.save(
                ledger.db, learning_progress.Mark(*mark[:4], learning_progress.HISTORY, queued=mark.queued)
            )
        sqlite.set_meta(ledger.db, learning_progress.UPGRADED, "1")
