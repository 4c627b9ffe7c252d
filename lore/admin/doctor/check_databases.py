"""Whether the databases are sound. A damaged one is rebuilt, and what that cost is told."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import suppress

from lore.admin import index_status
from lore.admin.doctor import rebuild_databases, salvage
from lore.admin.doctor.doctor_check import MAX_LISTED, DoctorCheck
from lore.base import files, network_file_systems, sqlite_errors
from lore.base.text import pluralize
from lore.core.context import Context
from lore.core.store import backups, damage_notices, damaged_database, facts_in_force, log
from lore.history.db import index_database
from lore.history.indexing import update_index
from lore.history.semantic import vector_database
from lore.sync.local_envelopes import LOST_KEY_HINT

_PROBE_BYTES = 64 << 10  # about what one write to the store needs
_FETCH = "`lore sync` fetches what a remote has."


def check_store(ctx: Context) -> Iterator[DoctorCheck]:
    yield from _room(ctx)
    if kind := network_file_systems.network_file_system(ctx.root):
        risk = "where SQLite's locks may fail and damage it"
        remedy = "Move it to a local disk and set LORE_ROOT. To share memory between machines, use `lore sync`."
        yield DoctorCheck("store", "warning", f"{ctx.root} is on a network file system ({kind}), {risk}. {remedy}")
    if not ctx.store.exists and not damage_notices.store_is_missing(ctx.root):
        yield DoctorCheck("store", "ok", f"Empty. The first fact or proposal creates it in {ctx.root}.")
        return
    if flaw := rebuild_databases.find_store_damage(ctx):
        yield from _rebuilt_store(ctx, flaw)
    counts = log.counts(ctx.store.db())
    with suppress(OSError):  # a folder that cannot be written was named above
        damage_notices.note_repaired(ctx.root)
    yield DoctorCheck("store", "ok", f"{pluralize(counts['ops'], 'op')} in {ctx.root / facts_in_force.FILE}")
    yield _backups(ctx)
    if not flaw and (lost := damage_notices.lost_ops_notice(ctx.store.db(), ctx.root, ctx.clock())):
        yield DoctorCheck("store", "warning", f"{lost} {_FETCH} {_until_dismissed(ctx, damage_notices.LOST_OPS)}")
    if ctx.store.journal(create=False).key_is_lost():
        yield DoctorCheck("store", "failed", LOST_KEY_HINT)
    if counts["quarantined"]:
        yield DoctorCheck(
            "store", "warning", f"Ops that wait for missing ones: {counts['quarantined']:,}. See `lore sync status`."
        )
    if counts["needs_newer_lore"]:
        yield DoctorCheck(
            "store", "warning", f"Ops that need a newer lore: {counts['needs_newer_lore']:,}. Upgrade this machine."
        )
    for path in (ctx.root / facts_in_force.FILE, *ctx.root.glob("keys/*")):
        if os.name == "posix" and path.stat().st_mode & 0o077:
            yield DoctorCheck("store", "warning", f"Other users can read {path}. Run `chmod 600` on it.")
    for path in damaged_database.saved_copies(ctx.root):
        yield DoctorCheck("store", "warning", f"Delete {path} when you miss nothing. Erasing or forgetting also does.")


def _backups(ctx: Context) -> DoctorCheck:
    try:
        backups.update(ctx.store.db(), ctx.root, ctx.clock())
    except (OSError, sqlite3.Error) as error:
        return DoctorCheck(
            "store", "warning", f"It could not be backed up. {sqlite_errors.to_lore_error(error, str(ctx.root))}"
        )
    found = backups.list_backups(ctx.root)
    if not found:
        return DoctorCheck(
            "store", "warning", "It has no backup while an erasure waits for another program to close it."
        )
    return DoctorCheck("store", "ok", f"{pluralize(len(found), 'backup')}; the newest is {found[0]}")


def _until_dismissed(ctx: Context, note: str) -> str:
    return f"Each start says so for a week, or until you delete {ctx.root / note}."


def _room(ctx: Context) -> Iterator[DoctorCheck]:
    folder = next(each for each in (ctx.root, *ctx.root.parents) if each.exists())
    probe = folder / f"lore-doctor-{os.urandom(4).hex()}"
    try:
        files.write(probe, [bytes(_PROBE_BYTES)])
        files.remove(probe)
    except OSError as error:
        cause = "is on a full disk" if error.errno in sqlite_errors.NO_ROOM else "is read-only or not a folder"
        remedy = "Make room." if error.errno in sqlite_errors.NO_ROOM else "Check its permissions."
        yield DoctorCheck("store", "failed", f"{folder} {cause}, so nothing can be stored. {remedy}")


def _rebuilt_store(ctx: Context, flaw: str) -> Iterator[DoctorCheck]:
    yield DoctorCheck("store", "failed", f"{ctx.root / facts_in_force.FILE} is damaged: {flaw}.")
    has_backups = bool(backups.list_backups(ctx.root))
    loss, kept = rebuild_databases.rebuild_store(ctx)
    restored = f", {loss.restored:,} of them from its backups" if loss.restored else ""
    where = f" The damaged file is {kept}." if kept else ""
    yield DoctorCheck("store", "ok", f"Rebuilt it from {pluralize(loss.saved, 'op')}{restored}.{where}")
    if has_backups and not loss.is_counted and not loss.lost:
        yield DoctorCheck("store", "warning", f"An op that no backup had got yet would be missing. {_FETCH}")
    elif lost := _lost(loss, "Ops"):
        yield DoctorCheck("store", "failed", f"{lost} All others apply. {_FETCH}")
    if loss.unsigned:
        remedy = "If that key was lost, `lore sync resign --force` lists them and can sign them again."
        yield DoctorCheck(
            "store", "failed", f"Ops set aside, as the store key did not sign them: {loss.unsigned:,}. {remedy}"
        )
    yield from (DoctorCheck("store", "warning", f"Not saved: {text}") for text in loss.facts)
    yield from (
        DoctorCheck("store", "warning", f"In force again, as its removal was lost: {text}") for text in loss.revived
    )
    if loss.tables and has_backups:
        yield DoctorCheck(
            "store", "warning", "This machine's own notes, such as how far it reviewed, are the last backup's."
        )
    elif loss.tables:
        yield DoctorCheck("store", "warning", f"This machine's own notes are lost in part: {', '.join(loss.tables)}.")


def _lost(loss: salvage.SalvageReport, what: str) -> str:
    if not loss.is_counted:
        return f"{what} may be missing; the damaged file does not tell how many it had."
    return f"{what} that could not be saved: {loss.lost:,}." if loss.lost else ""


def check_index(ctx: Context) -> Iterator[DoctorCheck]:
    if flaw := rebuild_databases.find_vector_damage(ctx):
        yield DoctorCheck("index", "failed", f"{ctx.root / vector_database.FILE} is damaged: {flaw}.")
        vector_database.discard(ctx.root)
        yield DoctorCheck("index", "ok", "Deleted it, which loses nothing. `lore index` makes it again.")
    if rebuild_databases.replace_lost_index(ctx):
        yield DoctorCheck(
            "index", "failed", f"{ctx.root / index_database.FILE} was missing or empty, and is begun again."
        )
    if lost := damage_notices.lost_index_notice(ctx.root, ctx.clock()):
        remedy = "Import again what you had imported, or put back a copy of your own."
        yield DoctorCheck("index", "warning", f"{lost} {remedy} {_until_dismissed(ctx, damage_notices.LOST_INDEX)}")
    if flaw := rebuild_databases.find_index_damage(ctx):
        yield from _rebuilt_index(ctx, flaw)
    if behind := update_index.refresh(ctx):
        yield DoctorCheck("index", "warning", behind)
    found = index_status.status(ctx)
    off = " Indexing is turned off." if ctx.settings["disable_index"] else ""
    yield DoctorCheck("index", "ok", f"{pluralize(sum(found.agents.values()), 'conversation')} can be searched.{off}")
    for name in ("projects_dir", "codex_sessions_dir", "transcripts_dir"):
        if (folder := ctx.settings.folder(name)) and not folder.exists():
            yield DoctorCheck("index", "warning", f"{name} is {folder}, which does not exist.")
    yield from (
        DoctorCheck("index", "warning", index_status.describe_trouble(each)) for each in found.troubled[:MAX_LISTED]
    )
    if more := found.troubled[MAX_LISTED:]:
        yield DoctorCheck(
            "index", "warning", f"And {pluralize(len(more), 'more file')}. `lore index status` lists them."
        )


def _rebuilt_index(ctx: Context, flaw: str) -> Iterator[DoctorCheck]:
    yield DoctorCheck("index", "failed", f"{ctx.root / index_database.FILE} is damaged: {flaw}.")
    loss, kept = rebuild_databases.rebuild_index(ctx)
    yield DoctorCheck("index", "ok", f"Rebuilt it from {loss.saved:,} of its entries. The damaged file is {kept}.")
    if lost := _lost(loss, "Entries"):
        yield DoctorCheck("index", "warning", f"{lost} Those whose transcript is still on disk are read again.")
