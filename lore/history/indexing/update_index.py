"""Keeping the index up to date. Light until there is something to do: every search starts here."""

import math
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from lore.base import settings, sqlite, sqlite_errors, wake_worker
from lore.base.clocks import DAY
from lore.core.context import Context
from lore.core.model.conversations import Progress
from lore.core.store import pages_query
from lore.errors import InvalidValue, Locked, LoreError, Sandboxed, Unwritable
from lore.history import excluded_projects
from lore.history.db import bookmarks, index_database, postings, threads, times
from lore.history.indexing import find_transcripts, rescrub
from lore.history.indexing.find_transcripts import Transcript
from lore.history.indexing.what_is_indexed import Policy

_EXCLUSIONS = "exclusions"
_EXPIRED_BEFORE = "log_expired_before"
_BRIEF_SECONDS = 2.0
_BRIEF_PATIENCE = 0.2
_BRIEF_REREADING_SECONDS = 0.2
_BRIEF_REREADING_BYTES = 8 << 20
_SYNC_SECONDS = 10.0


class Report(NamedTuple):
    files: int = 0
    entries: int = 0
    skipped: int = 0
    complete: bool = True


def quietly(done: int, total: int) -> None:
    pass


def policy(ctx: Context) -> Policy:
    days = ctx.settings["index_retention_days"]
    # A thread keeps this mark for good, so a variable that narrows the classes only holds back the sending.
    classes = [*ctx.settings["sync_classes"].split(","), *ctx.settings.in_file("sync_classes").split(",")]
    cutoff = max(ctx.clock() - days * DAY, 0) if days else 0
    return excluding(ctx, ctx.settings["index_exclude"])._replace(cutoff=cutoff, syncs=settings.OPT_IN_CLASS in classes)


def excluding(ctx: Context, names: list[str]) -> Policy:
    """From projects and paths as a person lists them."""
    paths = [os.path.normpath(ctx.settings.expanded(name)) for name in names if is_path(name)]
    projects = excluded_projects.ids(ctx, [name for name in names if not is_path(name)])
    chosen = Policy(projects, {*paths, *map(os.path.realpath, paths)})
    if projects or excluded_projects.holds_a_repository(ctx, chosen.paths):
        return chosen._replace(excludes_untold=True, plain_folders=excluded_projects.plain_folders(ctx))
    return chosen


def is_path(name: str) -> bool:
    return os.path.isabs(name) or name.startswith("~")


@contextmanager
def writing(ctx: Context, progress: Progress = quietly) -> Iterator[sqlite3.Connection]:
    with index_database.writing(ctx.root, waiting=lambda: progress(0, 0)) as db:
        yield db


def run(ctx: Context, progress: Progress = quietly, *, rebuild: bool = False) -> Report:
    """All that there is to do, however long it takes."""
    if ctx.settings["disable_index"]:
        raise InvalidValue("Indexing is turned off.", hint="Turn it on with `lore config unset disable_index`.")
    with writing(ctx, progress) as db:
        if rebuild:
            with sqlite.transaction(db):
                postings.rebuild(db)
                bookmarks.rewind(db)
                sqlite.set_meta(db, index_database.RECEIVED, "")
        report = update(ctx, db, math.inf, progress)
        _tend(ctx, db, slack=0)
    return report


def run_for(ctx: Context, seconds: float, progress: Progress = quietly) -> Report:
    """For the worker and for setup. Purging rewrites the whole index, so here it happens at most once a day."""
    if not (ctx.root / index_database.FILE).exists() and not _is_behind(ctx, _on_disk(ctx)):
        return Report()
    try:
        with index_database.writing(ctx.root, patience=seconds) as db:
            report = update(ctx, db, time.monotonic() + seconds, progress)
            if report.complete:
                _tend(ctx, db, slack=DAY)
            return report
    except Locked:
        return Report(complete=False)


def around_sync(ctx: Context) -> None:
    """Before a sync, so that it has the latest to send; and after, so that an erasure takes effect at once."""
    with suppress(LoreError):  # memory syncs even if conversations cannot; doctor says why
        with index_database.reading(ctx.root) as db:
            is_due = policy(ctx).syncs or _has_arrivals(ctx, db)
        if is_due:
            run_for(ctx, _SYNC_SECONDS)
        from lore.history.semantic import prune

        prune.notes(ctx)


def seed(ctx: Context, *, apply: bool) -> int:
    """Let the conversations sync that were indexed while their class did not. Returns how many."""
    if not (chosen := policy(ctx)).syncs:
        return 0
    with writing(ctx) as db:
        update(ctx, db, math.inf, quietly)
        unshared = [each for each in threads.unshared(db) if not chosen.excludes(each)]
        if apply:
            with sqlite.transaction(db):
                for thread in unshared:
                    threads.update(db, thread, syncs=True)
            _tend(ctx, db, slack=DAY)
    return len({each.conversation for each in unshared})


def refresh(ctx: Context) -> str:
    """Before reading: a brief catch-up that never fails, and leaves the rest to the worker. Returns what is amiss."""
    found = _on_disk(ctx)
    if not _is_behind(ctx, found):
        return ""
    try:
        with index_database.writing(ctx.root, patience=_BRIEF_PATIENCE) as db:
            if update(ctx, db, time.monotonic() + _BRIEF_SECONDS, quietly, found, brief=True).complete:
                return ""
        wake_worker.wake(str(ctx.root), ctx.env)
    except Locked:
        pass
    except (LoreError, OSError, sqlite3.Error) as error:
        fault = sqlite_errors.named(error, str(ctx.root))
        cause = "The index cannot be written from here." if isinstance(fault, Unwritable | Sandboxed) else str(fault)
        return f"The latest conversations may be missing. {cause}"
    return "Indexing is under way, so some conversations may be missing. `lore index` waits for it."


def _on_disk(ctx: Context) -> dict[str, Transcript] | None:
    return None if ctx.settings["disable_index"] else find_transcripts.transcripts(ctx.settings, ctx.env)


def _difference(db: sqlite3.Connection, found: dict[str, Transcript] | None) -> tuple[list[Transcript], list[str]]:
    """The transcripts that have changed, and the sources that are gone."""
    if found is None:
        return [], []
    stamps = bookmarks.stamps(db)
    gone = [source for source, stamp in stamps.items() if source not in found and stamp != bookmarks.GONE]
    return [each for each in found.values() if stamps.get(each.source) != each.stamp], gone


def _is_behind(ctx: Context, found: dict[str, Transcript] | None) -> bool:
    chosen = policy(ctx)
    with index_database.reading(ctx.root) as db:
        return (
            any(_difference(db, found))
            or (found is not None and bool(bookmarks.due_for_rereading(db)))
            or threads.has_older(db, chosen.cutoff)
            or sqlite.get_meta(db, _EXCLUSIONS) != chosen.exclusions
            or postings.is_outdated(db)
            or rescrub.is_due(db)
            or _has_arrivals(ctx, db)
        )


def _has_arrivals(ctx: Context, db: sqlite3.Connection) -> bool:
    with ctx.store.read_only_db() as log:
        if log is None:
            return False
        return pages_query.keeps_out_more(log, db) or pages_query.any_after(
            log, sqlite.get_meta(db, index_database.RECEIVED)
        )


def update(
    ctx: Context,
    db: sqlite3.Connection,
    deadline: float,
    progress: Progress,
    found: dict[str, Transcript] | None = None,
    *,
    brief: bool = False,
) -> Report:
    """With the index's lock held. A `brief` update spends only a moment on reading outdated threads again."""
    from lore.history.indexing.batch import batches
    from lore.history.indexing.forgotten import Forgotten
    from lore.history.indexing.indexer import Indexer

    chosen = policy(ctx)
    forgotten = Forgotten(ctx.root)
    forgotten.set_back(ctx.clock(), lambda: times.seen(db))  # before anything new is seen
    # What a brief update scrubs is left to the worker to purge, so it does not count as complete.
    is_scrubbed = not (brief and rescrub.is_due(db))
    is_scrubbed &= rescrub.run(db, min(deadline, time.monotonic() + _BRIEF_REREADING_SECONDS) if brief else deadline)
    with batches(db) as batch:
        if postings.is_outdated(db):
            postings.rebuild(db)
        if sqlite.get_meta(db, _EXCLUSIONS) != chosen.exclusions:
            bookmarks.reopen_excluded(db)
            sqlite.set_meta(db, index_database.RECEIVED, "")
            sqlite.set_meta(db, _EXCLUSIONS, chosen.exclusions)
        threads.expire(db, chosen.cutoff)
        found = found or _on_disk(ctx)
        changed, gone = _difference(db, found)
        bookmarks.note_gone(db, gone)
        indexer = Indexer(batch, chosen, forgotten, lambda cwd: excluded_projects.locate(ctx, cwd))
        complete = indexer.run(changed, deadline, progress)
        is_reread = found is None
        if complete and is_scrubbed and found is not None:
            until = min(deadline, time.monotonic() + _BRIEF_REREADING_SECONDS) if brief else deadline
            is_reread = indexer.reread(found, until, progress, _BRIEF_REREADING_BYTES if brief else math.inf)
    if complete and _has_arrivals(ctx, db):
        from lore.history.indexing import sync_pages

        complete = sync_pages.take_in(ctx, db, chosen, deadline)
    return Report(indexer.files, batch.added, indexer.skipped, complete and is_scrubbed and is_reread)


def _tend(ctx: Context, db: sqlite3.Connection, *, slack: int) -> None:
    """What a search leaves undone. The slow parts wait until `slack` has passed since their last time."""
    chosen = policy(ctx)
    expires = chosen.cutoff and abs(chosen.cutoff - int(sqlite.get_meta(db, _EXPIRED_BEFORE) or 0)) >= slack
    if chosen.syncs or expires:
        from lore.history.indexing import sync_pages

        if chosen.syncs:
            sync_pages.publish(ctx, db, chosen)
        if expires:
            sync_pages.expire(ctx, chosen.cutoff)
            sqlite.set_meta(db, _EXPIRED_BEFORE, str(chosen.cutoff))
        sync_pages.take_in(ctx, db, chosen, math.inf)
    waited = abs(ctx.clock() - int(sqlite.get_meta(db, index_database.PURGED_AT) or 0))
    if waited >= slack and sqlite.get_meta(db, index_database.PURGE_DUE):
        from lore.history.semantic import prune

        prune.conversations(ctx)
        index_database.purge(db, ctx.clock())
