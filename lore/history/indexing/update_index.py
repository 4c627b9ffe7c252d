"""Whole updates of the index, as `lore index`, the worker and a sync run them: the news, and then the upkeep."""

import math
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from lore.base import sqlite
from lore.base.clocks import DAY
from lore.core.context import Context
from lore.core.model.conversations import Progress
from lore.errors import InvalidValue, Locked, LoreError
from lore.history.db import bookmarks, common_words, index_database, postings, threads
from lore.history.indexing import index_news
from lore.history.indexing.index_news import IndexReport, ignore_progress
from lore.history.indexing.what_is_indexed import current_policy

_EXPIRED_BEFORE = "log_expired_before"  # in `meta`: the cutoff at which pages last left the log
_SYNC_SECONDS = 10.0


@contextmanager
def open_for_writing(ctx: Context, progress: Progress = ignore_progress) -> Iterator[sqlite3.Connection]:
    """Take the index's lock and open it. `progress` hears of any wait for another process."""
    with index_database.writing(ctx.root, on_wait=lambda: progress(0, 0)) as db:
        yield db


def run(ctx: Context, progress: Progress = ignore_progress, *, rebuild: bool = False) -> IndexReport:
    """Do all that there is to do, however long it takes."""
    if ctx.settings["disable_index"]:
        raise InvalidValue("Indexing is turned off.", hint="Turn it on with `lore config unset disable_index`.")
    from lore.core.store import erase_lock

    erase_lock.wait_until_free(ctx.root)
    _expire_in_turns(ctx, index_database.LOCK_TIMEOUT)
    with open_for_writing(ctx, progress) as db:
        if rebuild:
            with sqlite.transaction(db):
                postings.rebuild(db)
                bookmarks.rewind(db)
                sqlite.set_meta(db, index_database.RECEIVED_THROUGH, "")
        report = index_news.update(ctx, db, math.inf, progress)
        _maintain(ctx, db, interval=0)
    _purge_if_due(ctx, interval=0)
    _count_words_if_due(ctx)
    return report


def run_for(ctx: Context, seconds: float, progress: Progress = ignore_progress) -> IndexReport:
    """Update the index for a limited time, as the worker and setup do.

    Purging rewrites the whole index, so here it happens at most once a day.
    """
    if not (ctx.root / index_database.FILE).exists():
        with index_database.reading(ctx.root) as empty:
            if not index_news.is_behind(ctx, empty, index_news.check_all(ctx)):
                return IndexReport()
    try:
        _expire_in_turns(ctx, seconds)
        with index_database.writing(ctx.root, timeout=seconds) as db:
            report = index_news.update(ctx, db, time.monotonic() + seconds, progress)
            if report.complete:
                _maintain(ctx, db, interval=DAY)
        if report.complete:
            with suppress(Locked):  # another process is at it
                _purge_if_due(ctx, interval=DAY, timeout=0)
            _count_words_if_due(ctx)
        return report
    except Locked:
        return IndexReport(complete=False)


def run_around_sync(ctx: Context) -> None:
    """Update the index before a sync, so that it has the latest to send; or after, so that an erasure takes effect."""
    with suppress(LoreError):  # memory syncs even if conversations cannot; doctor says why
        with index_database.reading(ctx.root) as db:
            is_due = current_policy(ctx).syncs or index_news.has_ops_to_receive(ctx, db)
        if is_due:
            run_for(ctx, _SYNC_SECONDS)
        from lore.history.semantic import prune_vectors

        prune_vectors.notes(ctx)


def seed_conversations(ctx: Context, *, apply: bool) -> int:
    """Let the conversations sync that were indexed while their class did not. Return how many there are."""
    policy = current_policy(ctx)
    if not policy.syncs:
        return 0
    with open_for_writing(ctx) as db:
        index_news.update(ctx, db, math.inf, ignore_progress)
        to_seed = [thread for thread in threads.not_syncing(db) if not policy.excludes(thread)]
        if apply:
            with sqlite.transaction(db):
                for thread in to_seed:
                    threads.update(db, thread, syncs=True)
            _maintain(ctx, db, interval=DAY)
    return len({thread.conversation for thread in to_seed})


def _expire_in_turns(ctx: Context, timeout: float) -> None:
    """Delete what has expired while others can index, which leaves next to nothing to `_apply_policy`."""
    cutoff = current_policy(ctx).cutoff
    if not cutoff:
        return
    with index_database.reading(ctx.root) as db:
        thread_ids = threads.ids_begun_before(db, cutoff)
    if thread_ids:
        with index_database.writing_in_turns(ctx.root, timeout=timeout) as (db, turns):
            turns.run(thread_ids, lambda thread_id: threads.expire_one(db, thread_id, cutoff))
            turns.pause()


def _maintain(ctx: Context, db: sqlite3.Connection, *, interval: int) -> None:
    """Do what a search leaves undone: publish conversations, and expire their pages.

    Expiring is slow, so it waits until `interval` has passed since its last time.
    """
    policy = current_policy(ctx)
    cutoff = policy.cutoff
    is_expiry_due = bool(cutoff) and abs(cutoff - _stored_time(db, _EXPIRED_BEFORE)) >= interval
    if (policy.syncs or is_expiry_due) and not index_news.is_another_erasing(ctx):
        from lore.history.indexing import sync_conversations

        if policy.syncs:
            sync_conversations.publish(ctx, db, policy)
        if is_expiry_due:
            sync_conversations.expire(ctx, cutoff)
            sqlite.set_meta(db, _EXPIRED_BEFORE, str(cutoff))
        sync_conversations.receive(ctx, db, policy, math.inf)


def _purge_if_due(ctx: Context, *, interval: int, timeout: float = index_database.LOCK_TIMEOUT) -> None:
    """Purge deleted text, if `interval` has passed since the last time. Call it without the index's lock."""
    with index_database.reading(ctx.root) as db:
        since_last_purge = abs(ctx.clock() - _stored_time(db, index_database.PURGED_AT))
        is_due = since_last_purge >= interval and sqlite.get_meta(db, index_database.PURGE_DUE)
    if is_due and not index_news.is_another_erasing(ctx):
        from lore.history.db import purge_index
        from lore.history.semantic import prune_vectors

        purge_index.run(ctx.root, ctx.clock(), lambda: prune_vectors.conversations(ctx), timeout=timeout)


def _count_words_if_due(ctx: Context) -> None:
    """Count the common words for later searches. Call it without the index's lock."""
    with index_database.reading(ctx.root) as db:
        if not common_words.is_due(db):
            return
        counted = common_words.count_all(db)
    with suppress(Locked), index_database.writing(ctx.root, timeout=0) as db:
        common_words.save(db, counted)


def _stored_time(db: sqlite3.Connection, name: str) -> int:
    return int(sqlite.get_meta(db, name) or 0)
