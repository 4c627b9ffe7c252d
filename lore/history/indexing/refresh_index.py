"""The brief update that comes before the index is read. It never fails, and leaves long work to the worker."""

import sqlite3
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from lore.core.context import Context
from lore.errors import Locked, LoreError, Sandboxed, Unwritable
from lore.history.db import index_database, postings
from lore.history.indexing import check_for_news, find_transcripts, index_news, project_folders
from lore.history.indexing.check_for_news import Check, SearchedThreads
from lore.history.indexing.what_is_indexed import current_policy

_SECONDS = 2.0
_LOCK_TIMEOUT = 0.2


def refresh(ctx: Context) -> str:
    """Check every transcript, and catch up briefly. Return a remark if the index is still behind."""
    check = index_news.check_all(ctx, brief=True)
    with index_database.reading(ctx.root) as db:
        is_behind = index_news.is_behind(ctx, db, check, brief=True)
    return _catch_up(ctx, check, is_behind=is_behind)


@contextmanager
def open_for_search(
    ctx: Context, matches: Collection[str], searched: SearchedThreads
) -> Iterator[tuple[sqlite3.Connection, str]]:
    """Open the index for reading, and yield it with the remark of a `refresh`.

    In a long history, that checks only the transcripts that may be in use. If the index then has nothing for one of
    these FTS5 expressions, it sweeps the others too.
    """
    with index_database.reading(ctx.root) as db:
        check = _check_quickly(ctx, db, searched, sweep=False)
        if check:
            remark = _catch_up_while_open(ctx, db, check)
            if not remark and not check.has_swept and not all(postings.exists(db, match) for match in matches):
                check = _check_quickly(ctx, db, searched, sweep=True) or index_news.check_all(ctx, brief=True)
                remark = _catch_up_while_open(ctx, db, check)
            yield db, remark
            return
    remark = refresh(ctx)
    with index_database.reading(ctx.root) as db:
        yield db, remark


def _check_quickly(ctx: Context, db: sqlite3.Connection, searched: SearchedThreads, *, sweep: bool) -> Check | None:
    """Look at the transcripts that may be in use. Return None if indexing is off, or that is not enough now."""
    if ctx.settings["disable_index"]:
        return None
    check = check_for_news.check_quickly(ctx, db, current_policy(ctx), searched, sweep=sweep)
    if check:
        check.transcripts.update(find_transcripts.in_projects(project_folders.around(ctx.cwd)))
    return check


def _catch_up_while_open(ctx: Context, db: sqlite3.Connection, check: Check | None) -> str:
    """Catch up, and have a reader see the result. That spares opening the index again."""
    is_behind = index_news.is_behind(ctx, db, check, brief=True)
    with index_database.between_views(db):
        return _catch_up(ctx, check, is_behind=is_behind)


def _catch_up(ctx: Context, check: Check | None, *, is_behind: bool) -> str:
    """Index the news that a check has found, for a moment. Return a remark if the index is still behind."""
    if not is_behind:
        if check and check.watched != check.based_on:
            with suppress(LoreError, OSError, sqlite3.Error), index_database.writing(ctx.root, timeout=0) as db:
                check_for_news.store_watch_list(db, check)  # without it, the next search only takes longer
        return ""
    try:
        with index_database.writing(ctx.root, timeout=_LOCK_TIMEOUT) as db:
            deadline = time.monotonic() + _SECONDS
            report = index_news.update(ctx, db, deadline, index_news.ignore_progress, check, brief=True)
        if report.complete:
            return ""
        from lore.base import wake_worker

        wake_worker.wake(str(ctx.root), ctx.env)
    except Locked:
        pass
    except (LoreError, OSError, sqlite3.Error) as error:
        return _remark_on_failure(ctx, error)
    return "Indexing is under way, so some conversations may be missing. `lore index` waits for it."


def _remark_on_failure(ctx: Context, error: Exception) -> str:
    from lore.base import sqlite_errors

    cause = sqlite_errors.to_lore_error(error, str(ctx.root))
    if isinstance(cause, Unwritable | Sandboxed):
        return "The latest conversations may be missing. The index cannot be written from here."
    return f"The latest conversations may be missing. {cause}"
