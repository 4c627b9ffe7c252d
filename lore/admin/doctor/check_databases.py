"""Checking the store and the index. A damaged database is rebuilt, and the person is told what was lost."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import suppress

from lore.admin import index_status
from lore.admin.doctor import rebuild_databases, salvage
from lore.admin.doctor.doctor_check import MAX_LISTED, DoctorCheck, failed, ok, warning
from lore.agents import generic_transcript, registry
from lore.base import files, network_file_systems, sqlite_errors
from lore.base.text import pluralize
from lore.core.context import Context
from lore.core.store import backups, damage_notices, damaged_database, facts_in_force, log
from lore.history.db import index_database
from lore.history.indexing import refresh_index
from lore.history.semantic import vector_database
from lore.sync.local_envelopes import LOST_KEY_HINT

_PROBE_BYTES = 64 << 10  # about what one write to the store needs
_SYNC_REMEDY = "`lore sync` fetches what a remote has."


def check_store(ctx: Context) -> Iterator[DoctorCheck]:
    """Check lore.db and its folder, rebuild it if it is damaged, and back it up."""
    yield from _check_writable(ctx)
    yield from _check_local_disk(ctx)
    if not ctx.store.exists and not damage_notices.store_is_missing(ctx.root):
        yield ok("store", f"Empty. The first fact or proposal creates it in {ctx.root}.")
        return
    damage = rebuild_databases.find_store_damage(ctx)
    if damage:
        yield from _rebuild_store(ctx, damage)
    counts = log.counts(ctx.store.db())
    with suppress(OSError):  # a folder that cannot be written was named above
        damage_notices.note_repaired(ctx.root)
    yield ok("store", f"{pluralize(counts['ops'], 'op')} in {ctx.root / facts_in_force.FILE}")
    yield _update_backups(ctx)
    if not damage:
        yield from _check_ops_lost_earlier(ctx)
    if ctx.store.journal(create=False).key_is_lost():
        yield failed("store", LOST_KEY_HINT)
    if counts["quarantined"]:
        yield warning("store", f"Ops that wait for missing ones: {counts['quarantined']:,}. See `lore sync status`.")
    if counts["needs_newer_lore"]:
        yield warning("store", f"Ops that need a newer lore: {counts['needs_newer_lore']:,}. Upgrade this machine.")
    yield from _check_files(ctx)


def _check_writable(ctx: Context) -> Iterator[DoctorCheck]:
    folder = next(folder for folder in (ctx.root, *ctx.root.parents) if folder.exists())
    probe = folder / f"lore-doctor-{os.urandom(4).hex()}"
    try:
        files.write(probe, [bytes(_PROBE_BYTES)])
        files.remove(probe)
    except OSError as error:
        if error.errno in sqlite_errors.NO_ROOM:
            cause = "is on a full disk"
            remedy = "Make room."
        else:
            cause = "is read-only or not a folder"
            remedy = "Check its permissions."
        yield failed("store", f"{folder} {cause}, so nothing can be stored. {remedy}")


def _check_local_disk(ctx: Context) -> Iterator[DoctorCheck]:
    file_system = network_file_systems.network_file_system(ctx.root)
    if file_system:
        risk = "where SQLite's locks may fail and damage it"
        remedy = "Move it to a local disk and set LORE_ROOT. To share memory between machines, use `lore sync`."
        yield warning("store", f"{ctx.root} is on a network file system ({file_system}), {risk}. {remedy}")


def _check_ops_lost_earlier(ctx: Context) -> Iterator[DoctorCheck]:
    notice = damage_notices.lost_ops_notice(ctx.store.db(), ctx.root, ctx.clock())
    if notice:
        yield warning("store", f"{notice} {_SYNC_REMEDY} {_how_to_dismiss(ctx, damage_notices.LOST_OPS)}")


def _check_files(ctx: Context) -> Iterator[DoctorCheck]:
    """Report the files that other users can read, and the copies of damaged databases."""
    for path in (ctx.root / facts_in_force.FILE, *ctx.root.glob("keys/*")):
        if os.name == "posix" and path.stat().st_mode & 0o077:
            yield warning("store", f"Other users can read {path}. Run `chmod 600` on it.")
    for path in damaged_database.saved_copies(ctx.root):
        yield warning("store", f"Delete {path} when you miss nothing. Erasing or forgetting also does.")


def _update_backups(ctx: Context) -> DoctorCheck:
    try:
        backups.update(ctx.store.db(), ctx.root, ctx.clock())
    except (OSError, sqlite3.Error) as error:
        fault = sqlite_errors.to_lore_error(error, str(ctx.root))
        return warning("store", f"It could not be backed up. {fault}")
    paths = backups.list_backups(ctx.root)
    if not paths:
        return warning("store", "It has no backup while an erasure waits for another program to close it.")
    return ok("store", f"{pluralize(len(paths), 'backup')}; the newest is {paths[0]}")


def _how_to_dismiss(ctx: Context, notice_file: str) -> str:
    return f"Each start says so for a week, or until you delete {ctx.root / notice_file}."


def _rebuild_store(ctx: Context, damage: str) -> Iterator[DoctorCheck]:
    yield failed("store", f"{ctx.root / facts_in_force.FILE} is damaged: {damage}.")
    has_backups = bool(backups.list_backups(ctx.root))
    report, damaged_copy = rebuild_databases.rebuild_store(ctx)
    detail = f"Rebuilt it from {pluralize(report.saved, 'op')}"
    if report.restored:
        detail += f", {report.restored:,} of them from its backups"
    detail += "."
    if damaged_copy:
        detail += f" The damaged file is {damaged_copy}."
    yield ok("store", detail)
    yield from _report_store_losses(report, has_backups=has_backups)


def _report_store_losses(report: salvage.SalvageReport, *, has_backups: bool) -> Iterator[DoctorCheck]:
    loss = _describe_loss(report, "Ops")
    if has_backups and not report.is_counted and not report.lost:
        yield warning("store", f"An op that no backup had got yet would be missing. {_SYNC_REMEDY}")
    elif loss:
        yield failed("store", f"{loss} All others apply. {_SYNC_REMEDY}")
    if report.unsigned:
        remedy = "If that key was lost, `lore sync resign --force` lists them and can sign them again."
        yield failed("store", f"Ops set aside, as the store key did not sign them: {report.unsigned:,}. {remedy}")
    for text in report.facts:
        yield warning("store", f"Not saved: {text}")
    for text in report.revived:
        yield warning("store", f"In force again, as its removal was lost: {text}")
    if report.tables and has_backups:
        yield warning("store", "This machine's own notes, such as how far it reviewed, are the last backup's.")
    elif report.tables:
        yield warning("store", f"This machine's own notes are lost in part: {', '.join(report.tables)}.")


def _describe_loss(report: salvage.SalvageReport, what: str) -> str:
    if not report.is_counted:
        return f"{what} may be missing; the damaged file does not tell how many it had."
    if report.lost:
        return f"{what} that could not be saved: {report.lost:,}."
    return ""


def check_index(ctx: Context) -> Iterator[DoctorCheck]:
    """Check the index and the embeddings, rebuild what is damaged, and report the transcripts that cannot be read."""
    yield from _repair_index(ctx)
    behind_notice = refresh_index.refresh(ctx)
    if behind_notice:
        yield warning("index", behind_notice)
    status = index_status.status(ctx)
    detail = f"{pluralize(sum(status.agents.values()), 'conversation')} can be searched."
    if ctx.settings["disable_index"]:
        detail += " Indexing is turned off."
    yield ok("index", detail)
    yield from _check_transcript_folders(ctx)
    for bookmark in status.troubled[:MAX_LISTED]:
        yield warning("index", index_status.describe_trouble(bookmark))
    unlisted = len(status.troubled) - MAX_LISTED
    if unlisted > 0:
        yield warning("index", f"And {pluralize(unlisted, 'more file')}. `lore index status` lists them.")


def _repair_index(ctx: Context) -> Iterator[DoctorCheck]:
    vector_damage = rebuild_databases.find_vector_damage(ctx)
    if vector_damage:
        yield failed("index", f"{ctx.root / vector_database.FILE} is damaged: {vector_damage}.")
        vector_database.discard(ctx.root)
        yield ok("index", "Deleted it, which loses nothing. `lore index` makes it again.")
    if rebuild_databases.replace_lost_index(ctx):
        yield failed("index", f"{ctx.root / index_database.FILE} was missing or empty, and is begun again.")
    notice = damage_notices.lost_index_notice(ctx.root, ctx.clock())
    if notice:
        remedy = "Import again what you had imported, or put back a copy of your own."
        yield warning("index", f"{notice} {remedy} {_how_to_dismiss(ctx, damage_notices.LOST_INDEX)}")
    damage = rebuild_databases.find_index_damage(ctx)
    if damage:
        yield from _rebuild_index(ctx, damage)


def _rebuild_index(ctx: Context, damage: str) -> Iterator[DoctorCheck]:
    yield failed("index", f"{ctx.root / index_database.FILE} is damaged: {damage}.")
    report, damaged_copy = rebuild_databases.rebuild_index(ctx)
    yield ok("index", f"Rebuilt it from {report.saved:,} of its entries. The damaged file is {damaged_copy}.")
    loss = _describe_loss(report, "Entries")
    if loss:
        yield warning("index", f"{loss} Those whose transcript is still on disk are read again.")


def _check_transcript_folders(ctx: Context) -> Iterator[DoctorCheck]:
    """Report each setting that names a folder of transcripts which does not exist."""
    names = [agent.transcripts.setting for agent in registry.all_agents() if agent.transcripts]
    for name in filter(None, [*names, generic_transcript.SETTING]):
        folder = ctx.settings.folder(name)
        if folder and not folder.exists():
            yield warning("index", f"{name} is {folder}, which does not exist.")
