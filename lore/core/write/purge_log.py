"""Leaving no copy of destroyed ops: in the backups, in the word index of beliefs, or in the unused bytes of lore.db."""

import shutil
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from lore.base import files, purge_file, sqlite
from lore.base.turns import Step
from lore.core.store import backups, beliefs_apply, erase_lock, log, restore_from_backups
from lore.core.write.journal import Journal

_BEGUN = "begun"  # as the value of `PURGE_DUE`. An erasure that comes during the purge overwrites it.


def erase_in_turns(journal: Journal, steps: Iterable[Step], erase: Callable[[Step], object]) -> None:
    """Do each step of an erasure, a few to a transaction, and purge once. Inside a transaction, do them all in that."""
    steps = list(steps)
    if journal.db.in_transaction:
        for step in steps:
            erase(step)
    elif steps:
        with afterwards(journal):
            journal.turns.run(steps, erase)


@contextmanager
def afterwards(journal: Journal) -> Iterator[None]:
    """Purge once after a block, and not after each of its transactions. A block around this one does it instead."""
    is_outermost = not erase_lock.is_held_here(journal.root)
    with erase_lock.acquire_if_free(journal.root) as is_held:
        yield
        if is_held and is_outermost:
            run(journal)
    if is_held and is_outermost and _has_new_erasures(journal):  # whose writer found the lock taken
        run_unless_left_to_another(journal)


def run_unless_left_to_another(journal: Journal) -> None:
    with afterwards(journal):
        pass


def run(journal: Journal) -> None:
    """Purge if that is due. It stays due if a reader is in the way. Call it with the lock on erasing held."""
    if sqlite.get_meta(journal.db, log.PURGE_DUE):
        _purge(journal)
    while _has_new_erasures(journal):
        _purge(journal)


def is_unfinished(db: sqlite3.Connection) -> bool:
    """Return whether a purge was begun and not ended, as when a reader was in the way."""
    return sqlite.get_meta(db, log.PURGE_DUE) == _BEGUN


def _has_new_erasures(journal: Journal) -> bool:
    return sqlite.get_meta(journal.db, log.PURGE_DUE) not in ("", _BEGUN)


def _purge(journal: Journal) -> None:
    db = journal.db
    with journal.turns.take():
        sqlite.set_meta(db, log.PURGE_DUE, _BEGUN)
    _delete_copies(journal)
    with journal.turns.take():
        beliefs_apply.reindex(db)
    journal.turns.pause()
    if purge_file.run(db):
        sqlite.clear_meta_if(db, log.PURGE_DUE, _BEGUN)


def _delete_copies(journal: Journal) -> None:
    """Delete the backups and what the hook has told, and lose nothing else with them."""
    from lore.core.write import keep_erased_out

    db = journal.db
    rescued = 0
    if restore_from_backups.may_have_only_copy(db, journal.authenticator(), journal.root):
        with sqlite.transaction(db):
            rescued = restore_from_backups.rescue_from_backups(db, journal.authenticator(), journal.root)
            if rescued:
                sqlite.set_meta(db, log.UNSWEPT_AFTER, "0")
    backups.delete_all(journal.root)
    shutil.rmtree(journal.root / files.SESSIONS_CACHE, ignore_errors=True)
    sqlite.set_meta(db, log.COPIES_STALE, "1")
    if rescued:
        journal.has_ops_to_send = True
        journal.has_skill_changes = True
        keep_erased_out.sweep_if_due(journal)
