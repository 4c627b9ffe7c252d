"""Checking the log's hashes and signatures and the state against a replay, and repairing what fails."""

from collections.abc import Collection
from contextlib import closing

from msgspec import Struct

from lore.base import sqlite
from lore.core.model.ops import ZERO_KEY, Op, Skip
from lore.core.store import (
    apply_ops,
    backups,
    conversations_query,
    damage_notices,
    database,
    facts_in_force,
    log,
    restore_from_backups,
)
from lore.core.write.journal import Journal
from lore.errors import Damaged


class LogCheck(Struct):
    ops: int
    damaged: list[str]  # ids of the rows that fail their hash or their signature
    state_matches: bool
    store_key_lost: bool

    @property
    def ok(self) -> bool:
        return self.state_matches and not self.damaged


class LogRepair(Struct):
    restored: int  # ops that were taken from the backups
    skipped: list[str]  # ids of the lost ops that others followed
    aside: list[str]  # ids of the rows that fail their check, and that no backup has


def verify(journal: Journal) -> LogCheck:
    """Check every op's hash and signature, and compare the stored state with a replay of the log."""
    while True:
        check = _compare_with_replay(journal)
        if check is not None:
            return check
        journal.catch_up()


def _compare_with_replay(journal: Journal) -> LogCheck | None:
    """Return None while a large import is still being applied, since the state is then behind the log."""
    db = journal.db
    is_authentic = journal.authenticator()
    op_count = 0
    damaged_ids = []
    with (
        closing(database.open_temporary()) as replayed,
        sqlite.transaction(db, write=False),
        sqlite.transaction(replayed),
    ):
        if apply_ops.has_due_ops(db):
            return None
        for page in log.row_pages(db):
            op_count += len(page)
            damaged_ids += [row.id for row in page if not is_authentic(row)]
            log.copy_rows(replayed, page)
        apply_ops.replay(replayed)
        state_matches = all(
            log.table_digest(db, table) == log.table_digest(replayed, table) for table in apply_ops.STATE_TABLES
        )
    return LogCheck(op_count, damaged_ids, state_matches, journal.key_is_lost())


def repair(journal: Journal) -> LogRepair:
    """Set failing rows aside, take good copies from the backups, and compute the state again."""
    with journal.transaction():
        result = recompute(journal, awaited=log.gaps(journal.db))
    lost_ids = result.skipped + result.aside
    if lost_ids:
        damage_notices.note_lost_ops(journal.root, lost_ids, journal.clock())
    damage_notices.note_repaired(journal.root)
    return result


def recompute(journal: Journal, *, awaited: Collection[str]) -> LogRepair:
    """Make the state what the signed ops of the log and of its backups give. Call it inside a transaction.

    An op that this store had and has lost is skipped, so that it holds up no other. The `awaited` ones never arrived,
    and what follows them goes on waiting.
    """
    db = journal.db
    damaged_rows = failing_rows(journal)
    log.set_aside(db, damaged_rows)
    apply_ops.replay(db)
    sqlite.set_meta(db, facts_in_force.LAST_REPAIR, journal.random_id())
    restored = restore_from_backups.merge_backups(db, journal.authenticator(), journal.root)
    skipped_ids = []
    if not journal.key_is_lost():  # else nothing is lost, once a person has signed it again
        skipped_ids = _skip_lost_ops(journal, awaited)
    aside_ids = [row.id for row in damaged_rows if not backups.is_accounted_for(db, row.id)]
    return LogRepair(restored, skipped_ids, aside_ids)


def _skip_lost_ops(journal: Journal, awaited: Collection[str]) -> list[str]:
    db = journal.db
    gaps = log.gaps(db)
    lost_ids = [
        op_id for op_id in gaps if op_id not in awaited or conversations_query.was_written_here(db, gaps[op_id].id)
    ]
    for op_id in lost_ids:
        journal.write(gaps[op_id].item._replace(key=ZERO_KEY), Skip({op_id: ()}))
    # Those behind a skip are only due so far.
    restore_from_backups.apply_due(db)
    return lost_ids


def unsigned_ops(journal: Journal) -> list[tuple[Op, bool]]:
    """Return the whole ops that the store key does not vouch for, each with whether it was written here."""
    whole_ops = []
    for row in failing_rows(journal) + log.rows_set_aside(journal.db):
        try:
            op = log.decode_checked(row.id, row.data)
        except Damaged:
            continue
        whole_ops.append((op, row.local))
    return whole_ops


def sign_again(journal: Journal) -> None:
    """Sign every whole op under the present store key, as after the old one was lost."""
    with journal.transaction():
        whole_ops = unsigned_ops(journal)
        log.set_aside(journal.db, failing_rows(journal))
        apply_ops.replay(journal.db)
        journal.adopt_key()
        for op, is_local in whole_ops:
            journal.accept(op, local=is_local)
        log.clear_restored(journal.db)


def failing_rows(journal: Journal) -> list[log.LogRow]:
    """Return the rows that fail their hash or their signature."""
    is_authentic = journal.authenticator()
    rows = []
    for page in log.row_pages(journal.db):
        rows += [row for row in page if not is_authentic(row)]
    return rows
