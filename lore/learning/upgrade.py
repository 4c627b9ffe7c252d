"""Brings what an earlier lore learned, and what it had queued, in line with this one."""

from lore.base import sqlite
from lore.core.store import beliefs_query, learning_progress
from lore.core.write.writer import Writer


def run(writer: Writer, caps: dict[str, int]) -> None:
    """Withdraw the cards that the rules would no longer make, and queue the prompts of whatever waited for a model."""
    db = writer.db
    with writer.journal.transaction():
        if beliefs_query.scopes(db):
            _withdraw_old_cards(writer, caps)
        # The next review, which waits until the transcripts have been read again, looks at whose words they were.
        learning_progress.set_scopes_to_weigh(db, beliefs_query.scopes(db))
        for old in learning_progress.queued_cursors(db, learning_progress.MODEL):
            for_prompts = learning_progress.ReviewCursor(
                old.engine, old.session, old.subagent, old.cwd, learning_progress.HISTORY, queued=old.queued
            )
            learning_progress.save_cursor(db, for_prompts)
        sqlite.set_meta(db, learning_progress.UPGRADED, "1")


def _withdraw_old_cards(writer: Writer, caps: dict[str, int]) -> None:
    # Imported here, since every new store is upgraded too, and has no beliefs.
    from lore.learning import withdraw_old_cards
    from lore.learning.learning_run import LearningRun

    upgrade = LearningRun(writer, withdraw_old_cards.UPGRADE_ACTOR, caps)
    for scope in beliefs_query.scopes(writer.db):
        withdraw_old_cards.withdraw(upgrade, scope)
    if upgrade.notes:
        logged = learning_progress.LoggedRun(upgrade.now, "review", "", "", "", upgrade.notes)
        learning_progress.log_run(writer.db, logged)
