"""Checking the log's hashes and signatures and the state against a replay, and mending what fails."""

from collections.abc import Collection
from contextlib import closing

from msgspec import Struct

from lore.base import sqlite
from lore.core.model.ops import ZERO_KEY, Op, Skip
from lore.core.store import apply_ops, backups, damage_notices, database, log, pages_query, restore_from_backups
from lore.core.write.journal import Journal
from lore.errors import Damaged


class Findings(Struct):
    ops: int
    damaged: list[str]  # ids of the rows that fail their hash or their signature
    state_matches: bool
    store_key_lost: bool

    @property
    def ok(self) -> bool:
        return self.state_matches and not self.damaged


class Mended(Struct):
    restored: int  # ops that were taken from the backups
    skipped: list[str]  # ids of the lost ops that others followed
    aside: list[str]  # ids of the rows that fail their check, and that no backup has


def verify(journal: Journal) -> Findings:
    while (findings := _compared(journal)) is None:
        journal.catch_up()
    return findings


def _compared(journal: Journal) -> Findings | None:
    """None while a large import is still being applied, since the state is then behind the log."""
    db, authentic = journal.db, journal.authenticator()
    count, damaged = 0, []
    with closing(database.scratch()) as fresh, sqlite.transaction(db, write=False), sqlite.transaction(fresh):
        if apply_ops.has_due(db):
            return None
        for page in log.pages(db):
            count += len(page)
            damaged += [row.id for row in page if not authentic(row)]
            log.copy_rows(fresh, page)
        apply_ops.replay(fresh)
        matches = all(log.table_digest(db, table) == log.table_digest(fresh, table) for table in apply_ops.STATE_TABLES)
    return Findings(count, damaged, matches, journal.key_is_lost())


def mend(journal: Journal) -> Mended:
    """Set failing rows aside, take good copies from the backups, and compute the state again."""
    with journal.transaction():
        mended = recompute(journal, awaited=log.gaps(journal.db))
    if lost := mended.skipped + mended.aside:
        damage_notices.note_lost_ops(journal.root, lost, journal.clock())
    damage_notices.note_mended(journal.root)
    return mended


def recompute(journal: Journal, *, awaited: Collection[str]) -> Mended:
    """Inside a transaction, make the state what the signed ops of the log and of its backups give.

    An op that this store had and has lost is skipped, so that it holds up no other. The `awaited` ones never arrived,
    and what follows them goes on waiting.
    """
    db = journal.db
    unsound = failing(journal)
    log.set_aside(db, unsound)
    apply_ops.replay(db)
    restored = restore_from_backups.merge_backups(db, journal.authenticator(), journal.root)
    skipped = []
    if not journal.key_is_lost():  # else nothing is lost, once a person has signed it again
        gaps = log.gaps(db)
        skipped = [missing for missing in gaps if missing not in awaited or pages_query.is_local(db, gaps[missing].id)]
        for missing in skipped:
            journal.write(gaps[missing].item._replace(key=ZERO_KEY), Skip({missing: ()}))
        # Those behind a skip are only due so far.
        restore_from_backups.apply_due(db)
    aside = [row.id for row in unsound if not backups.is_accounted_for(db, row.id)]
    return Mended(restored, skipped, aside)


def unsigned(journal: Journal) -> list[tuple[Op, bool]]:
    """Whole ops, each with whether it was written here, that the store key does not vouch for."""
    found = []
    for row in failing(journal) + log.rows_aside(journal.db):
        try:
            found.append((log.checked(row.id, row.data), row.local))
        except Damaged:
            continue
    return found


def vouch(journal: Journal) -> None:
    """Sign every whole op under the present store key, as after the old one was lost."""
    with journal.transaction():
        whole = unsigned(journal)
        log.set_aside(journal.db, failing(journal))
        apply_ops.replay(journal.db)
        journal.adopt_key()
        for op, local in whole:
            journal.accept(op, local=local)
        log.clear_restored(journal.db)


def failing(journal: Journal) -> list[log.Row]:
    """The rows that fail their hash or their signature."""
    authentic = journal.authenticator()
    return [row for page in log.pages(journal.db) for row in page if not authentic(row)]
