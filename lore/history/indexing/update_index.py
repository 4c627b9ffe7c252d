"""Keeping the index up to date. Light until there is something to do: every search starts here."""

import math
import os
import sqlite3
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from lore.base import settings, sqlite, sqlite_errors, wake_worker
from lore.base.clocks import DAY
from lore.core.context import Context
from lore.core.model.conversations import Progress
from lore.core.store import conversations_query
from lore.errors import InvalidValue, Locked, LoreError, Sandboxed, Unwritable
from lore.history import excluded_projects
from lore.history.db import activity_times, bookmarks, index_database, postings, threads, watch_list
from lore.history.indexing import check_for_news, find_transcripts, project_folders, rescrub
from lore.history.indexing.check_for_news import Check
from lore.history.indexing.find_transcripts import Transcript
from lore.history.indexing.what_is_indexed import IndexPolicy

# The names in `meta`.
_EXCLUSIONS = "exclusions"  # under which the index was last updated
_EXPIRED_BEFORE = "log_expired_before"  # the cutoff at which pages last left the log

# The limits of the brief update that comes before a search.
_BRIEF_SECONDS = 2.0
_BRIEF_LOCK_TIMEOUT = 0.2
_BRIEF_REREADING_SECONDS = 0.2
_BRIEF_REREADING_BYTES = 8 << 20

_SYNC_SECONDS = 10.0


class IndexReport(NamedTuple):
    """What one update of the index did."""

    files: int = 0
    entries: int = 0
    skipped: int = 0
    complete: bool = True


def ignore_progress(done: int, total: int) -> None:
    pass


def current_policy(ctx: Context) -> IndexPolicy:
    """Return what the settings keep out of the index now, and whether conversations sync."""
    days = ctx.settings["index_retention_days"]
    # A thread keeps this mark for good, so a variable that narrows the classes only holds back the sending.
    classes = ctx.settings["sync_classes"].split(",")
    classes += ctx.settings.saved_value("sync_classes").split(",")
    cutoff = max(ctx.clock() - days * DAY, 0) if days else 0
    exclusions = policy_excluding(ctx, ctx.settings["index_exclude"])
    return exclusions._replace(cutoff=cutoff, syncs=settings.OPT_IN_CLASS in classes)


def policy_excluding(ctx: Context, names: list[str]) -> IndexPolicy:
    """Return a policy that excludes these projects and paths, which are named as a person lists them."""
    paths = [os.path.normpath(ctx.settings.expand_home(name)) for name in names if is_path(name)]
    projects = excluded_projects.all_ids(ctx, [name for name in names if not is_path(name)])
    policy = IndexPolicy(projects, {*paths, *map(os.path.realpath, paths)})
    if projects or excluded_projects.contains_repository(ctx, policy.excluded_paths):
        plain_folders = excluded_projects.plain_folder_ids(ctx)
        return policy._replace(excludes_unidentified=True, plain_folders=plain_folders)
    return policy


def is_path(name: str) -> bool:
    """Return whether an exclusion names a path, and not a project."""
    return os.path.isabs(name) or name.startswith("~")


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
        report = update(ctx, db, math.inf, progress)
        _maintain(ctx, db, interval=0)
    _purge_if_due(ctx, interval=0)
    return report


def run_for(ctx: Context, seconds: float, progress: Progress = ignore_progress) -> IndexReport:
    """Update the index for a limited time, as the worker and setup do.

    Purging rewrites the whole index, so here it happens at most once a day.
    """
    if not (ctx.root / index_database.FILE).exists():
        with index_database.reading(ctx.root) as empty:
            if not _is_behind(ctx, empty, _check_all(ctx)):
                return IndexReport()
    try:
        _expire_in_turns(ctx, seconds)
        with index_database.writing(ctx.root, timeout=seconds) as db:
            report = update(ctx, db, time.monotonic() + seconds, progress)
            if report.complete:
                _maintain(ctx, db, interval=DAY)
        if report.complete:
            with suppress(Locked):  # another process is at it
                _purge_if_due(ctx, interval=DAY, timeout=0)
        return report
    except Locked:
        return IndexReport(complete=False)


def run_around_sync(ctx: Context) -> None:
    """Update the index before a sync, so that it has the latest to send; or after, so that an erasure takes effect."""
    with suppress(LoreError):  # memory syncs even if conversations cannot; doctor says why
        with index_database.reading(ctx.root) as db:
            is_due = current_policy(ctx).syncs or _has_ops_to_receive(ctx, db)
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
        update(ctx, db, math.inf, ignore_progress)
        to_seed = [thread for thread in threads.not_syncing(db) if not policy.excludes(thread)]
        if apply:
            with sqlite.transaction(db):
                for thread in to_seed:
                    threads.update(db, thread, syncs=True)
            _maintain(ctx, db, interval=DAY)
    return len({thread.conversation for thread in to_seed})


def refresh(ctx: Context) -> str:
    """Catch up briefly before the index is read, and leave the rest to the worker.

    It never fails. Return a remark if the index is still behind.
    """
    check = _check_all(ctx, brief=True)
    with index_database.reading(ctx.root) as db:
        is_behind = _is_behind(ctx, db, check, brief=True)
    return _catch_up(ctx, check, is_behind=is_behind)


@contextmanager
def open_for_search(ctx: Context, matches: Collection[str]) -> Iterator[tuple[sqlite3.Connection, str]]:
    """Open the index for reading, and yield it with the remark of a `refresh`.

    In a long history, that checks only the transcripts that may be in use. If the index then has nothing for one of
    these FTS5 expressions, it sweeps the others too.
    """
    with index_database.reading(ctx.root) as db:
        check = _check_quickly(ctx, db, sweep=False)
        is_behind = check is not None and _is_behind(ctx, db, check, brief=True)
        if check and not is_behind and check.watched == check.based_on and _has_all(db, matches):
            yield db, ""  # as most searches do, which so open the index only once
            return
    remark = _catch_up(ctx, check, is_behind=is_behind) if check else refresh(ctx)
    with index_database.reading(ctx.root) as db:
        if remark or check is None or check.has_swept or _has_all(db, matches):
            yield db, remark
            return
        check = _check_quickly(ctx, db, sweep=True) or _check_all(ctx, brief=True)
        is_behind = _is_behind(ctx, db, check, brief=True)
    remark = _catch_up(ctx, check, is_behind=is_behind)
    with index_database.reading(ctx.root) as db:
        yield db, remark


def _has_all(db: sqlite3.Connection, matches: Collection[str]) -> bool:
    return all(postings.exists(db, match) for match in matches)


def _catch_up(ctx: Context, check: Check | None, *, is_behind: bool) -> str:
    """Index the news that a check has found, for a moment. Return a remark if the index is still behind."""
    if not is_behind:
        if check and check.watched != check.based_on:
            with suppress(LoreError, OSError, sqlite3.Error), index_database.writing(ctx.root, timeout=0) as db:
                check_for_news.store_watch_list(db, check)  # without it, the next search only takes longer
        return ""
    try:
        with index_database.writing(ctx.root, timeout=_BRIEF_LOCK_TIMEOUT) as db:
            deadline = time.monotonic() + _BRIEF_SECONDS
            report = update(ctx, db, deadline, ignore_progress, check, brief=True)
        if report.complete:
            return ""
        wake_worker.wake(str(ctx.root), ctx.env)
    except Locked:
        pass
    except (LoreError, OSError, sqlite3.Error) as error:
        cause = sqlite_errors.to_lore_error(error, str(ctx.root))
        if isinstance(cause, Unwritable | Sandboxed):
            return "The latest conversations may be missing. The index cannot be written from here."
        return f"The latest conversations may be missing. {cause}"
    return "Indexing is under way, so some conversations may be missing. `lore index` waits for it."


def _check_all(ctx: Context, *, brief: bool = False) -> Check | None:
    """Look at all transcripts, unless indexing is off. Inside projects, a `brief` look covers only the current one."""
    if ctx.settings["disable_index"]:
        return None
    folders = project_folders.around(ctx.cwd)
    if not brief:
        folders += project_folders.all_known(ctx)
    check = check_for_news.check_all(ctx, current_policy(ctx).exclusions_key)
    check.transcripts.update(find_transcripts.in_projects(folders))
    return check


def _check_quickly(ctx: Context, db: sqlite3.Connection, *, sweep: bool) -> Check | None:
    """Look at the transcripts that may be in use. Return None if indexing is off, or that is not enough now."""
    if ctx.settings["disable_index"]:
        return None
    check = check_for_news.check_quickly(ctx, db, current_policy(ctx).exclusions_key, sweep=sweep)
    if check:
        check.transcripts.update(find_transcripts.in_projects(project_folders.around(ctx.cwd)))
    return check


def _changed_and_gone(
    db: sqlite3.Connection, check: Check | None, *, brief: bool
) -> tuple[list[Transcript], list[str]]:
    """Return the transcripts that have changed, and the sources that are gone."""
    if check is None:
        return [], []
    transcripts = check.transcripts
    stamps = bookmarks.stamps_of(db, transcripts) if check.is_quick else bookmarks.stamps_by_source(db)
    changed = []
    for source, transcript in transcripts.items():
        if stamps.get(source) != transcript.stamp:
            changed.append(transcript)
    gone = []
    for source, stamp in stamps.items():
        if brief and source.startswith(find_transcripts.IN_PROJECT):
            continue  # it may not have been looked for
        if source not in transcripts and stamp != bookmarks.GONE:
            gone.append(source)
    return changed, gone


def _is_behind(ctx: Context, db: sqlite3.Connection, check: Check | None, *, brief: bool = False) -> bool:
    policy = current_policy(ctx)
    return (
        any(_changed_and_gone(db, check, brief=brief))
        or (check is not None and not check.is_quick and bool(bookmarks.due_for_rereading(db)))
        or threads.has_older(db, policy.cutoff)
        or sqlite.get_meta(db, _EXCLUSIONS) != policy.exclusions_key
        or postings.is_outdated(db)
        or rescrub.is_due(db)
        or _has_ops_to_receive(ctx, db)
    )


def _has_ops_to_receive(ctx: Context, db: sqlite3.Connection) -> bool:
    """Return whether the log has pages, or word of something forgotten or erased, that the index has not seen."""
    with ctx.store.read_only_db() as log:
        if log is None:
            return False
        if conversations_query.index_needs_sweep(log, db):
            return True
        received_through = sqlite.get_meta(db, index_database.RECEIVED_THROUGH)
        return conversations_query.has_ops_after(log, received_through)


def update(
    ctx: Context,
    db: sqlite3.Connection,
    deadline: float,
    progress: Progress,
    check: Check | None = None,
    *,
    brief: bool = False,
) -> IndexReport:
    """Bring the index in line with the transcripts, the settings and the log. Call it with the index's lock held.

    A `brief` update spends only a moment on scrubbing or reading again what an earlier lore indexed.
    """
    from lore.history.indexing.forgotten_filter import ForgottenFilter
    from lore.history.indexing.index_batch import open_batch
    from lore.history.indexing.indexer import Indexer

    policy = current_policy(ctx)
    forgotten = ForgottenFilter(ctx.root)
    forgotten.correct_future_times(ctx.clock(), lambda: activity_times.all_seen(db))  # before anything new is seen
    is_scrubbed = _rescrub(db, deadline, brief=brief)
    with open_batch(db) as batch:
        if postings.is_outdated(db):
            postings.rebuild(db)
        _apply_policy(db, policy)
        check = check or _check_all(ctx, brief=brief)
        changed, gone = _changed_and_gone(db, check, brief=brief)
        bookmarks.mark_gone(db, gone)
        indexer = Indexer(batch, policy, forgotten, lambda cwd: excluded_projects.locate_checkout(ctx, cwd))
        is_current = indexer.run(changed, deadline, progress)
        if check is None or not check.is_quick or any(found.is_in_project for found in check.transcripts.values()):
            threads.delete(db, [copy.id for copy in threads.copies_in_project_files(db)])
        is_reread = check is None or check.is_quick  # there is a watch list only once all has been read again
        if is_current and is_scrubbed and check and not check.is_quick:
            transcripts = check.transcripts
            if brief:
                is_reread = indexer.reread(transcripts, _brief_deadline(deadline), progress, _BRIEF_REREADING_BYTES)
            else:
                is_reread = indexer.reread(transcripts, deadline, progress, math.inf)
        if not is_current or not is_reread:
            watch_list.clear(db)
    if check and is_current and is_reread:
        check_for_news.store_watch_list(db, check)
    if is_current and _has_ops_to_receive(ctx, db):
        from lore.history.indexing import sync_conversations

        is_current = not _is_another_erasing(ctx) and sync_conversations.receive(ctx, db, policy, deadline)
    return IndexReport(
        indexer.files_read,
        batch.added_entries,
        indexer.skipped_records,
        complete=is_current and is_scrubbed and is_reread,
    )


def _brief_deadline(deadline: float) -> float:
    return min(deadline, time.monotonic() + _BRIEF_REREADING_SECONDS)


def _rescrub(db: sqlite3.Connection, deadline: float, *, brief: bool) -> bool:
    """Scrub what an earlier lore indexed. Return whether nothing is left to do about it."""
    if not brief:
        return rescrub.run(db, deadline)
    # What a brief update scrubs is left to the worker to purge, so it does not count as complete.
    was_due = rescrub.is_due(db)
    is_finished = rescrub.run(db, _brief_deadline(deadline))
    return is_finished and not was_due


def _apply_policy(db: sqlite3.Connection, policy: IndexPolicy) -> None:
    """Delete what has expired. If the exclusions have changed, have all that was left out looked at again."""
    if sqlite.get_meta(db, _EXCLUSIONS) != policy.exclusions_key:
        bookmarks.reopen_excluded(db)
        sqlite.set_meta(db, index_database.RECEIVED_THROUGH, "")
        sqlite.set_meta(db, _EXCLUSIONS, policy.exclusions_key)
    threads.expire(db, policy.cutoff)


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
    if (policy.syncs or is_expiry_due) and not _is_another_erasing(ctx):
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
    if is_due and not _is_another_erasing(ctx):
        from lore.history.db import purge_index
        from lore.history.semantic import prune_vectors

        purge_index.run(ctx.root, ctx.clock(), lambda: prune_vectors.conversations(ctx), timeout=timeout)


def _is_another_erasing(ctx: Context) -> bool:
    """Return whether another process is halfway through an erasure, which must be neither repeated nor undone."""
    from lore.core.store import erase_lock

    return erase_lock.is_held_elsewhere(ctx.root)


def _stored_time(db: sqlite3.Connection, name: str) -> int:
    return int(sqlite.get_meta(db, name) or 0)
