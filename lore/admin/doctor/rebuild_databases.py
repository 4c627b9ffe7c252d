"""Finding damage in the store's three databases, and building them again from what is left."""

import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from lore.admin.doctor import salvage
from lore.base import files, project_id, sqlite, sqlite_errors
from lore.base.text import pluralize
from lore.core import gate
from lore.core.context import Context
from lore.core.gate import Action
from lore.core.store import (
    backups,
    damage_notices,
    damaged_database,
    database,
    facts_in_force,
    restore_from_backups,
    small_memory,
)
from lore.core.write.journal import Journal, read_store_key
from lore.errors import Damaged
from lore.history.db import index_database
from lore.history.semantic import prune_vectors, vector_database
from lore.sync import verify_log


def find_store_damage(ctx: Context) -> str:
    """Return what is wrong with lore.db, if anything. This reads every page and replays the log."""
    read_store_key(ctx.root)  # damage to the key has another remedy
    if damage_notices.store_is_missing(ctx.root):
        return "the file is missing"
    return _run_inspection(_inspect_store, ctx)


def find_index_damage(ctx: Context) -> str:
    """Return what is wrong with the index, if anything."""
    if not (ctx.root / index_database.FILE).exists():
        return ""
    return _run_inspection(_inspect_index, ctx)


def find_vector_damage(ctx: Context) -> str:
    """Return what is wrong with the database of embeddings, if anything."""
    if not vector_database.exists(ctx.root):
        return ""
    return _run_inspection(_inspect_vectors, ctx)


def _run_inspection(inspect: Callable[[Context], str], ctx: Context) -> str:
    """Return the damage that an inspection finds, or that makes it fail."""
    try:
        return inspect(ctx)
    except Damaged as error:
        return str(error.__cause__ or error.message).rstrip(".")
    except (sqlite3.Error, UnicodeDecodeError) as error:
        if not sqlite_errors.is_damage(error):
            raise
        return str(error)


def _inspect_store(ctx: Context) -> str:
    database.probe_lock(ctx.root)
    with (
        closing(database.open_store(ctx.root, create=False)) as db,
        closing(database.open_temporary()) as sound_db,
    ):
        corruption = damaged_database.first_corruption(db, sound_db)
    if corruption:
        return corruption
    journal = ctx.store.journal(create=False)
    findings = verify_log.verify(journal)
    if findings.store_key_lost:  # a replay would put in force what nothing vouches for
        return ""
    if findings.damaged:
        return f"the check of {len(findings.damaged):,} of its {findings.ops:,} ops fails"
    if not findings.state_matches:
        return "its state does not match its log"
    missing = restore_from_backups.count_only_in_backups(journal.db, journal.authenticator(), ctx.root)
    if missing:
        return f"it lacks {pluralize(missing, 'op')} that a backup has"
    if damage_notices.blocked_ops_notice(journal.db):
        return "ops that were written here wait for a lost one"
    return ""


def _inspect_index(ctx: Context) -> str:
    with index_database.reading(ctx.root) as db, closing(index_database.empty_like(db)) as sound_db:
        return damaged_database.first_corruption(db, sound_db)


def _inspect_vectors(ctx: Context) -> str:
    with _empty_folder() as folder:
        vector_database.create(folder)
        with vector_database.opened(folder) as sound_db, vector_database.opened(ctx.root) as db:
            return damaged_database.first_corruption(db, sound_db)


def replace_lost_index(ctx: Context) -> bool:
    """Begin a new index if the old one is gone or empty, and return whether it was."""
    path = ctx.root / index_database.FILE
    is_empty = path.exists() and not path.stat().st_size
    if not is_empty and not damage_notices.index_is_missing(ctx.root):
        return False
    with index_database.writing(ctx.root):
        damage_notices.note_lost_index(ctx.root)
    return True


def rebuild_store(ctx: Context) -> tuple[salvage.SalvageReport, Path | None]:
    """Rebuild lore.db from the signed ops in it and in its backups.

    Return what was saved and lost, and where the damaged file is kept, if there was one.
    """
    gate.require(ctx.actor, Action.CONFIGURE, "rebuild the store")
    damage_notices.note_damage(ctx.root)  # so that no backup makes way for one of the damaged file
    ctx.close()
    path = ctx.root / facts_in_force.FILE
    is_missing = not path.exists()
    if is_missing:
        path.touch(0o600)
    with (
        damaged_database.open_exclusively(path, facts_in_force.VERSION) as damaged,
        closing(database.open_temporary()) as new_db,
    ):
        journal = Journal(new_db, ctx.root, machine=project_id.host_name(), clock=ctx.clock)
        awaited = {missing for (missing,) in damaged.select("SELECT missing FROM waiting")}
        # Not the journal's own transaction, which could finish an erasure and so clear the backups too early.
        with sqlite.transaction(new_db):
            salvage.copy_store(damaged, new_db, journal.authenticator(), ctx.root)
            repair = verify_log.recompute(journal, awaited=awaited)
        report = salvage.report_on_store(damaged, new_db, skipped=repair.skipped, aside=set(repair.aside))
        damaged_copy = None if is_missing else damaged.save_copy()
        may_be_more = report.lost > len(report.ids) or not (report.is_counted or backups.list_backups(ctx.root))
        if report.ids or may_be_more:
            damage_notices.note_lost_ops(ctx.root, report.ids, ctx.clock(), may_be_more=may_be_more)
        small_memory.withdraw(str(ctx.root))
        damaged.replace_with(new_db)
    return report._replace(restored=repair.restored), damaged_copy


def rebuild_index(ctx: Context) -> tuple[salvage.SalvageReport, Path]:
    """Rebuild the index. Return what was saved and lost, and where the damaged file is kept."""
    gate.require(ctx.actor, Action.CONFIGURE, "rebuild the index")
    # It can be large, so it is made on the store's disk. What a kill leaves of it goes with the backups.
    files.make_folder(ctx.root / database.BACKUPS)
    with (
        damaged_database.open_exclusively(ctx.root / index_database.FILE, index_database.VERSION) as damaged,
        _empty_folder(ctx.root / database.BACKUPS) as folder,
        index_database.writing(folder) as new_db,
    ):
        with sqlite.transaction(new_db):
            report = salvage.copy_index(damaged, new_db)
        damaged_copy = damaged.save_copy()
        damaged.replace_with(new_db)
    prune_vectors.conversations(ctx)
    return report, damaged_copy


@contextmanager
def _empty_folder(inside: Path | None = None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=inside) as name:
        yield Path(name)
