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
from lore.core.store import backups, damage_notices, damaged_database, database, facts_in_force, restore_from_backups
from lore.core.write.journal import Journal, read_store_key
from lore.errors import Damaged
from lore.history.db import index_database
from lore.history.semantic import prune_vectors, vector_database
from lore.sync import verify_log


def find_store_damage(ctx: Context) -> str:
    """Empty for a sound one. It reads every page and replays the log."""

    def look() -> str:
        database.probe_lock(ctx.root)
        with closing(database.open_store(ctx.root, create=False)) as db, closing(database.open_temporary()) as model:
            if found := damaged_database.first_corruption(db, model):
                return found
        journal = ctx.store.journal(create=False)
        findings = verify_log.verify(journal)
        if findings.store_key_lost:  # a replay would put in force what nothing vouches for
            return ""
        if findings.damaged:
            return f"the check of {len(findings.damaged):,} of its {findings.ops:,} ops fails"
        if not findings.state_matches:
            return "its state does not match its log"
        if lacking := restore_from_backups.count_only_in_backups(journal.db, journal.authenticator(), ctx.root):
            return f"it lacks {pluralize(lacking, 'op')} that a backup has"
        return "ops that were written here wait for a lost one" if damage_notices.blocked_ops_notice(journal.db) else ""

    read_store_key(ctx.root)  # damage to the key has another remedy
    if damage_notices.store_is_missing(ctx.root):
        return "the file is missing"
    return _flaw(look)


def find_index_damage(ctx: Context) -> str:
    def look() -> str:
        with _empty_folder() as folder, index_database.reading(folder) as model, index_database.reading(ctx.root) as db:
            return damaged_database.first_corruption(db, model)

    return _flaw(look) if (ctx.root / index_database.FILE).exists() else ""


def replace_lost_index(ctx: Context) -> bool:
    """Begin a new index if the old one is gone or empty, and return whether it was."""
    path = ctx.root / index_database.FILE
    is_empty = path.exists() and not path.stat().st_size
    if not is_empty and not damage_notices.index_is_missing(ctx.root):
        return False
    with index_database.writing(ctx.root):
        damage_notices.note_lost_index(ctx.root)
    return True


def find_vector_damage(ctx: Context) -> str:
    def look() -> str:
        with _empty_folder() as folder:
            vector_database.create(folder)
            with vector_database.opened(folder) as model, vector_database.opened(ctx.root) as db:
                return damaged_database.first_corruption(db, model)

    return _flaw(look) if vector_database.exists(ctx.root) else ""


def _flaw(look: Callable[[], str]) -> str:
    try:
        return look()
    except Damaged as error:
        return str(error.__cause__ or error.message).rstrip(".")
    except (sqlite3.Error, UnicodeDecodeError) as error:
        if not sqlite_errors.is_damage(error):
            raise
        return str(error)


def rebuild_store(ctx: Context) -> tuple[salvage.SalvageReport, Path | None]:
    """Rebuild it from the signed ops in it and in its backups. Also return where the damaged file is kept, if any."""
    gate.require(ctx.actor, Action.CONFIGURE, "rebuild the store")
    damage_notices.note_damage(ctx.root)  # so that no backup makes way for one of the damaged file
    ctx.close()
    path = ctx.root / facts_in_force.FILE
    is_missing = not path.exists()
    if is_missing:
        path.touch(0o600)
    with (
        damaged_database.open_exclusively(path, facts_in_force.VERSION) as damaged,
        closing(database.open_temporary()) as new,
    ):
        journal = Journal(new, ctx.root, machine=project_id.host_name(), clock=ctx.clock)
        awaited = {missing for (missing,) in damaged.select("SELECT missing FROM waiting")}
        # Not the journal's own transaction, which could finish an erasure and so clear the backups too early.
        with sqlite.transaction(new):
            salvage.copy_store(damaged, new, journal.authenticator(), ctx.root)
            mended = verify_log.recompute(journal, awaited=awaited)
        loss = salvage.loss_of_store(damaged, new, skipped=mended.skipped, aside=set(mended.aside))
        kept = None if is_missing else damaged.save_copy()
        may_be_more = loss.lost > len(loss.ids) or not (loss.is_counted or backups.list_backups(ctx.root))
        if loss.ids or may_be_more:
            damage_notices.note_lost_ops(ctx.root, loss.ids, ctx.clock(), may_be_more=may_be_more)
        damaged.replace_with(new)
    return loss._replace(restored=mended.restored), kept


def rebuild_index(ctx: Context) -> tuple[salvage.SalvageReport, Path]:
    """Also returns where the damaged file is kept."""
    gate.require(ctx.actor, Action.CONFIGURE, "rebuild the index")
    # It can be large, so it is made on the store's disk. What a kill leaves of it goes with the backups.
    files.make_folder(ctx.root / database.BACKUPS)
    with (
        damaged_database.open_exclusively(ctx.root / index_database.FILE, index_database.VERSION) as damaged,
        _empty_folder(ctx.root / database.BACKUPS) as folder,
        index_database.writing(folder) as new,
    ):
        with sqlite.transaction(new):
            loss = salvage.copy_index(damaged, new)
        kept = damaged.save_copy()
        damaged.replace_with(new)
    prune_vectors.conversations(ctx)
    return loss, kept


@contextmanager
def _empty_folder(inside: Path | None = None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=inside) as name:
        yield Path(name)
