"""Brings what an earlier lore learned, and what it had queued, in line with this one."""

from lore.base import sqlite
from lore.core.store import beliefs_query, learning_progress
from lore.core.write.writer import Writer
from lore.learning import withdraw_old_cards
from lore.learning.learning_run import LearningRun


def run(writer: Writer, caps: dict[str, int]) -> None:
    """Withdraw the cards that the rules would no longer make, and queue the prompts of whatever waited for a model."""
    db = writer.db
    with writer.journal.transaction():
        upgrade = LearningRun(writer, withdraw_old_cards.UPGRADE_ACTOR, caps)
        for scope in beliefs_query.scopes(db):
            withdraw_old_cards.withdraw(upgrade, scope)
        # The next review, which waits until the transcripts have been read again, looks at whose words they were.
        learning_progress.set_scopes_to_weigh(db, beliefs_query.scopes(db))
        if upgrade.notes:
            logged = learning_progress.LoggedRun(upgrade.now, "review", "", "", "", upgrade.notes)
            learning_progress.log_run(db, logged)
        for old in learning_progress.queued_cursors(db, learning_progress.MODEL):
            for_prompts = learning_progress.ReviewCursor(
                old.engine, old.session, old.subagent, old.cwd, learning_progress.HISTORY, queued=old.queued
            )
            learning_progress.save_cursor(db, for_prompts)
        sqlite.set_meta(db, learning_progress.UPGRADED, "1")
