"""Holding the index and this machine's files to what was erased or forgotten elsewhere, or before a restore."""

import sqlite3
from contextlib import suppress
from pathlib import Path

import msgspec

from lore.base import files, sqlite
from lore.base.secrets.scrub import blanked
from lore.core.context import Context
from lore.core.model.secret_fingerprints import Secrets
from lore.core.store import backups, pages_query
from lore.history.db import entries, find_erased, index_database, threads
from lore.history.indexing.forgotten import Forgotten
from lore.history.semantic import prune
from lore.skills import experiment_reports, install, installed_folder, traces

_BLANKED_SECRETS = "blanked_secrets"  # in the index's meta: the version of the secrets that it is without


def catch_up(ctx: Context, db: sqlite3.Connection) -> None:
    """With the index's lock held. Do nothing unless the list has grown since the last time."""
    version = sqlite.get_meta(ctx.store.db(), pages_query.KEPT_OUT)
    if sqlite.get_meta(db, pages_query.KEPT_OUT) == version:
        return
    forgotten = Forgotten(ctx.root)
    with sqlite.transaction(db):
        drop_forgotten(ctx, db, forgotten)
        if sqlite.get_meta(db, _BLANKED_SECRETS) != forgotten.secrets_version:
            _blank_index(ctx, db, forgotten.secrets)
            _clear_files(ctx, forgotten.secrets)
        sqlite.set_meta(db, _BLANKED_SECRETS, forgotten.secrets_version)
        sqlite.set_meta(db, pages_query.KEPT_OUT, version)
    prune.notes(ctx)


def drop_forgotten(ctx: Context, db: sqlite3.Connection, forgotten: Forgotten) -> None:
    """Inside a transaction of the index."""
    traces.cabinet(ctx.root).discard(lambda trace: (trace.engine, trace.session) in forgotten.conversations)
    if doomed := [thread.id for thread in threads.every(db) if forgotten.covers(thread)]:
        threads.delete(db, doomed, for_good=True)
        purge_soon(ctx, db)


def drop_entries(ctx: Context, db: sqlite3.Connection, forgotten: Forgotten, banned: list[int]) -> None:
    """Inside a transaction of the index. Delete the entries with these keys, and those that an export had blanked."""
    keys = set(banned)
    for thread in threads.every(db):
        stored = entries.of_thread(db, thread.id)
        if doomed := [entry.key for entry in stored if entry.key in keys or forgotten.is_unblanked(thread, entry)]:
            threads.give_up(db, thread.id, doomed)
            purge_soon(ctx, db)
    entries.ban(db, keys)


def purge_soon(ctx: Context, db: sqlite3.Connection) -> None:
    """Have deleted text taken out of the index's files at the next chance, and not within a day."""
    sqlite.set_meta(db, index_database.PURGED_AT, "")
    backups.discard_other_copies(ctx.root)


def _blank_index(ctx: Context, db: sqlite3.Connection, secrets: Secrets) -> None:
    for known in secrets.fingerprints:
        if known.any_case:
            continue
        candidates = find_erased.texts_with(db, known.start)
        if secret := next((found for text in candidates for found in known.spellings_in(text)), ""):
            entries.replace_in(db, entries.holding(db, secret), secret, blanked(secret, [secret]))
            purge_soon(ctx, db)


def _clear_files(ctx: Context, secrets: Secrets) -> None:
    for cabinet in (traces.cabinet(ctx.root), experiment_reports.cabinet(ctx.root)):
        cabinet.discard(lambda document: _holds(msgspec.to_builtins(document), secrets))
    files.remove(ctx.root / files.HOOK_FAILURE)
    installed = [
        shelf.look(name).file for shelf in install.shelves(ctx) for name in installed_folder.owned(shelf.folder)
    ]
    if spellings := {found for path in installed for found in secrets.found_in(_text_of(path))}:
        install.erase(ctx, spellings, apply=True)


def _holds(data: object, secrets: Secrets) -> bool:
    """Return whether any string in this JSON holds a secret."""
    if isinstance(data, dict):
        return _holds(list(data.values()), secrets)
    if isinstance(data, list | tuple):
        return any(_holds(part, secrets) for part in data)
    return isinstance(data, str) and bool(secrets.found_in(data))


def _text_of(path: Path) -> str:
    with suppress(OSError):
        return path.read_text("utf-8", "replace")
    return ""
