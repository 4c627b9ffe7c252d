"""Whether the index is behind the transcripts, the settings or the log, and bringing it in line with them.

Light until there is something to do: every search comes here.
"""

import math
import sqlite3
import time
from pathlib import Path
from typing import NamedTuple

from lore.base import project_id, sqlite
from lore.core.context import Context
from lore.core.model.conversations import Progress
from lore.core.store import conversations_query
from lore.history.db import activity_times, bookmarks, index_database, postings, threads, watch_list
from lore.history.indexing import check_for_news, find_transcripts, project_folders, rescrub
from lore.history.indexing.check_for_news import Check
from lore.history.indexing.find_transcripts import Transcript
from lore.history.indexing.what_is_indexed import IndexPolicy, current_policy

_EXCLUSIONS = "exclusions"  # in `meta`: those under which the index was last updated
_BRIEF_REREADING_SECONDS = 0.2
_BRIEF_REREADING_BYTES = 8 << 20


class IndexReport(NamedTuple):
    """What one update of the index did."""

    files: int = 0
    entries: int = 0
    skipped: int = 0
    complete: bool = True


def ignore_progress(done: int, total: int) -> None:
    pass


def check_all(ctx: Context, *, brief: bool = False) -> Check | None:
    """Look at all transcripts, unless indexing is off. Inside projects, a `brief` look covers only the current one."""
    if ctx.settings["disable_index"]:
        return None
    folders = project_folders.around(ctx.cwd)
    if not brief:
        folders += project_folders.all_known(ctx)
    check = check_for_news.check_all(ctx, current_policy(ctx).exclusions_key)
    check.transcripts.update(find_transcripts.in_projects(folders))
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


def is_behind(ctx: Context, db: sqlite3.Connection, check: Check | None, *, brief: bool = False) -> bool:
    """Return whether `update` would have anything to do."""
    policy = current_policy(ctx)
    return (
        any(_changed_and_gone(db, check, brief=brief))
        or (check is not None and not check.is_quick and bool(bookmarks.due_for_rereading(db)))
        or threads.has_older(db, policy.cutoff)
        or sqlite.get_meta(db, _EXCLUSIONS) != policy.exclusions_key
        or postings.is_outdated(db)
        or rescrub.is_due(db)
        or has_ops_to_receive(ctx, db)
    )


def has_ops_to_receive(ctx: Context, db: sqlite3.Connection) -> bool:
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
        check = check or check_all(ctx, brief=brief)
        changed, gone = _changed_and_gone(db, check, brief=brief)
        bookmarks.mark_gone(db, gone)
        indexer = Indexer(batch, policy, forgotten, lambda cwd: _locate_checkout(ctx, cwd))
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
    if is_current and has_ops_to_receive(ctx, db):
        from lore.history.indexing import sync_conversations

        is_current = not is_another_erasing(ctx) and sync_conversations.receive(ctx, db, policy, deadline)
    return IndexReport(
        indexer.files_read,
        batch.added_entries,
        indexer.skipped_records,
        complete=is_current and is_scrubbed and is_reread,
    )


def _locate_checkout(ctx: Context, cwd: Path) -> project_id.Checkout:
    from lore.history import excluded_projects

    return excluded_projects.locate_checkout(ctx, cwd)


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


def is_another_erasing(ctx: Context) -> bool:
    """Return whether another process is halfway through an erasure, which must be neither repeated nor undone."""
    from lore.core.store import erase_lock

    return erase_lock.is_held_elsewhere(ctx.root)
