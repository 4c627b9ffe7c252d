"""Finding and erasing a secret in the index of conversations, and forgetting conversations there."""

import sqlite3

from lore.base import sqlite
from lore.base.secrets.scrub import redact
from lore.core.context import Context
from lore.core.model.conversations import POSITION_BITS
from lore.core.model.secret_fingerprints import ErasedSecrets, Fingerprint
from lore.core.store import backups
from lore.erasing.jobs import EraseJob, ForgetJob
from lore.errors import Locked, LoreError
from lore.history.db import entries, find_erased, index_database, purge_index, threads
from lore.history.indexing import refresh_index, update_index
from lore.history.indexing.forgotten_filter import ForgottenFilter
from lore.history.semantic import prune_vectors


def find_secret(ctx: Context, job: EraseJob) -> None:
    """Report the conversations and documents that hold the secret."""
    refresh_index.refresh(ctx)
    with index_database.reading(ctx.root) as index:
        entry_ids = []
        for spelling in job.spellings:
            entry_ids += entries.ids_containing(index, spelling)
        job.report.conversations |= _conversations_of(index, entry_ids)


def erase_secret(ctx: Context, job: EraseJob) -> None:
    """Blank the secret. A failure only goes into the report, since the remotes still have to hear of the rest."""
    try:
        job.report.conversations |= _blank_and_purge(ctx, job.spellings)
    except LoreError as error:
        job.report.index_error = error


def _blank_and_purge(ctx: Context, spellings: list[str]) -> set[tuple[str, str]]:
    """Return the conversations that had the secret."""
    conversations = set()
    with index_database.writing_in_turns(ctx.root) as (index, turns):
        for spelling in spellings:
            with turns.take():
                conversations |= _conversations_of(index, _blank(index, spelling))
        is_purge_due = bool(sqlite.get_meta(index, index_database.PURGE_DUE))
    if is_purge_due:
        purge_now(ctx)
    return conversations


def _blank(index: sqlite3.Connection, spelling: str) -> list[int]:
    """Blank one spelling of a secret, and return the ids of the entries that had it."""
    entry_ids = entries.ids_containing(index, spelling)
    entries.replace_text(index, entry_ids, spelling, redact(spelling, [spelling]))
    return entry_ids


def _conversations_of(index: sqlite3.Connection, entry_ids: list[int]) -> set[tuple[str, str]]:
    thread_ids = {entry_id >> POSITION_BITS for entry_id in entry_ids}
    return {thread.conversation for thread in threads.with_documents(index) if thread.id in thread_ids}


def erase_listed_secrets(ctx: Context, index: sqlite3.Connection, secrets: ErasedSecrets) -> None:
    """Blank every secret on the list of what was erased, going by its fingerprint."""
    for fingerprint in secrets.fingerprints:
        if fingerprint.any_case:
            continue
        spelling = _spelling_in_index(index, fingerprint)
        if spelling:
            _blank(index, spelling)
            purge_soon(ctx, index)


def _spelling_in_index(index: sqlite3.Connection, fingerprint: Fingerprint) -> str:
    """Return the text that has this fingerprint, or nothing if no entry holds it."""
    for text in find_erased.texts_containing(index, fingerprint.start):
        for spelling in fingerprint.spellings_in(text):
            return spelling
    return ""


def forget(ctx: Context, _job: ForgetJob) -> None:
    """Delete the conversations, which are listed as forgotten by now. `purge_now` has to follow."""
    forgotten = ForgottenFilter(ctx.root)
    with index_database.writing_in_turns(ctx.root) as (index, turns):
        with turns.take():
            purge_soon(ctx, index)
        thread_ids = _forgotten_thread_ids(index, forgotten)
        turns.run(thread_ids, lambda thread_id: threads.delete(index, [thread_id], forget=True))


def forget_listed(ctx: Context, index: sqlite3.Connection, forgotten: ForgottenFilter) -> None:
    """Delete what is listed as forgotten, and leave the purge to the next chance."""
    thread_ids = _forgotten_thread_ids(index, forgotten)
    if thread_ids:
        threads.delete(index, thread_ids, forget=True)
        purge_soon(ctx, index)


def _forgotten_thread_ids(index: sqlite3.Connection, forgotten: ForgottenFilter) -> list[int]:
    return [thread.id for thread in threads.without_documents(index) if forgotten.covers(thread)]


def purge_soon(ctx: Context, index: sqlite3.Connection) -> None:
    """Have deleted text taken out of the index's files at the next chance, and not within a day."""
    sqlite.set_meta(index, index_database.PURGED_AT, "")
    backups.discard_other_copies(ctx.root)


def purge_now(ctx: Context) -> None:
    """Take deleted text out of the index's files, its vectors and its damaged copies."""
    with update_index.open_for_writing(ctx) as index:
        purge_soon(ctx, index)  # if this is cut short, the worker finishes it at once
    if not purge_index.run(ctx.root, ctx.clock(), lambda: prune_vectors.conversations(ctx)):
        raise Locked("The text is out of the index, but not yet out of its files.", hint="Run `lore index`.")
