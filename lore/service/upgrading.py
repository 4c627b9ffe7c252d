"""Bringing what an earlier lore learned, and what it had queued, in line with this one."""

from lore.store import basics, reviews
from lore.store.beliefs import records
from lore.tend import old_rules
from lore.tend.ledger import Ledger
from lore.writer.writer import Writer


def run(writer: Writer, caps: dict[str, int]) -> None:
    """Withdraw the cards that the rules would no longer make, and queue the prompts of whatever waited for a model."""
    with writer.journal.transaction():
        ledger = Ledger(writer, old_rules.UPGRADE, caps)
        for scope in records.scopes(ledger.db):
            old_rules.withdraw(ledger, scope)
        # The next review, which waits until the transcripts have been read again, looks at whose words they were.
        reviews.set_scopes_to_weigh(ledger.db, records.scopes(ledger.db))
        if ledger.notes:
            reviews.log(ledger.db, reviews.Run(ledger.now, "review", "", "", "", ledger.notes))
        for mark in reviews.queued(ledger.db, reviews.MODEL):
            reviews.save(ledger.db, reviews.Mark(*mark[:4], reviews.HISTORY, queued=mark.queued))
        basics.set_meta(ledger.db, reviews.UPGRADED, "1")
