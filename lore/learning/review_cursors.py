"""How far each reader of a review has got in a thread: loading its cursor, reading on from there, and moving it."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence

from lore.base.clocks import is_ahead
from lore.core.context import Context
from lore.core.model.conversations import Thread, ThreadEntry
from lore.core.store import learning_progress
from lore.core.store.learning_progress import ReviewCursor
from lore.history.db import bookmarks, entries, index_database, prompts
from lore.history.fixes.repair_steps import MAX_ENTRIES_AHEAD
from lore.history.indexing import what_is_indexed
from lore.learning.conversation_part import ConversationPart
from lore.learning.user_prompt import UserPrompt

_MAX_PART_ENTRIES = 2000
_SET_BACK = "\nafter the clock was set back"  # ends the `cwd` of a conversation's second cursor


def load(ctx: Context, thread: Thread, reader: str) -> ReviewCursor:
    """Return where a reader stands in a thread.

    The files of a conversation share a cursor, and its time says which are read. If a clock that was ahead stamped
    that time, it would pass every later file as read, so those share a second cursor.
    """
    cursor = learning_progress.get_cursor(ctx.store.db(), thread, reader)
    now = ctx.clock()
    if cursor.thread != thread.id and is_ahead(cursor.at, now) and not is_ahead(thread.last_at, now):
        set_back = thread._replace(cwd=thread.cwd + _SET_BACK)
        return learning_progress.get_cursor(ctx.store.db(), set_back, reader)
    return cursor


def starting_point(ctx: Context, thread: Thread, reader: str, *, again: bool) -> ReviewCursor:
    """Return where a reader stands in a thread, or the thread's beginning if it is to be read `again`."""
    cursor = load(ctx, thread, reader)
    if again:
        return cursor.rewound()
    return cursor


def next_part(ctx: Context, thread: Thread, cursor: ReviewCursor) -> ConversationPart:
    """Return the entries that follow a cursor, as many as one part may have, with those just before them."""
    cutoff = what_is_indexed.current_policy(ctx).cutoff
    with index_database.reading(ctx.root) as index:
        after, since = _unread_from(index, thread, cursor)
        since = max(since, cutoff)
        unread = list(entries.of_thread(index, thread.id, after=after, since=since, limit=_MAX_PART_ENTRIES))
        last_read = unread[0].position - 1 if unread else 0
        look_back_to = max(last_read - MAX_ENTRIES_AHEAD, 0)
        earlier = entries.of_thread(index, thread.id, after=look_back_to, since=cutoff, limit=MAX_ENTRIES_AHEAD)
        before = [entry for entry in earlier if entry.position <= last_read]
        return ConversationPart(thread, unread, before, headless=bookmarks.is_headless(index, thread.id))


def remaining_parts(ctx: Context, thread: Thread, cursor: ReviewCursor) -> Iterator[ConversationPart]:
    """Yield all that follows a cursor, and save nothing."""
    while True:
        part = next_part(ctx, thread, cursor)
        if not part.entries:
            return
        yield part
        cursor = after_part(cursor, part)


def unread_prompts(ctx: Context, thread: Thread, cursor: ReviewCursor) -> list[UserPrompt]:
    """Return the prompts that follow a cursor, without those that the person took back."""
    cutoff = what_is_indexed.current_policy(ctx).cutoff
    with index_database.reading(ctx.root) as index:
        after, since = _unread_from(index, thread, cursor)
        headless = bookmarks.is_headless(index, thread.id)
        unread = prompts.of_thread(index, thread.id, after=after, since=max(since, cutoff))
        kept = [entry for entry in unread if not entry.is_rewound]
        return [UserPrompt(thread, entry, prompts.answer_before(index, entry), headless) for entry in kept]


def _unread_from(index: sqlite3.Connection, thread: Thread, cursor: ReviewCursor) -> tuple[int, int]:
    """Return the position after which, and the time from which, a thread is new to a reader."""
    if not cursor.thread:
        return 0, 0
    last_read = entries.by_key(index, cursor.entry)
    if last_read and last_read.thread == thread.id:
        return last_read.position, 0
    return 0, cursor.at + 1


def after_part(cursor: ReviewCursor, part: ConversationPart) -> ReviewCursor:
    """Return the cursor after a part. After an empty one, it is at the thread's end."""
    thread = part.thread
    last = part.entries[-1] if part.entries else ThreadEntry("", "", key=cursor.entry, id=thread.size)
    at = max(cursor.at, last.at)
    if last.position >= thread.size:
        at = max(at, thread.last_at)
    return cursor._replace(entry=last.key, at=at, thread=thread.id, position=last.position)


def after_prompts(
    cursor: ReviewCursor, thread: Thread, read: Sequence[UserPrompt], *, reaches_end: bool
) -> ReviewCursor:
    """Return the cursor after these prompts. If they were all that was left, it is at the thread's end."""
    if read:
        last = read[-1].entry
        at = max(cursor.at, last.at)
        cursor = cursor._replace(entry=last.key, at=at, thread=thread.id, position=last.position)
    if reaches_end:
        cursor = cursor._replace(at=max(cursor.at, thread.last_at), thread=thread.id, position=thread.size)
    return cursor


def enqueue(ctx: Context, thread: Thread, reader: str) -> None:
    """Queue a thread for a model, unless that reader is through with it."""
    db = ctx.store.journal().db
    cursor = load(ctx, thread, reader)
    if not cursor.is_at_end(thread):
        learning_progress.save_cursor(db, cursor._replace(queued=max(cursor.queued, thread.last_at)))


def queued_threads(ctx: Context, reader: str, among: Sequence[Thread]) -> list[tuple[ReviewCursor, Thread]]:
    """Return those of these threads that wait for a model, each with its cursor."""
    threads_by_name = defaultdict(list)
    for thread in sorted(among, key=lambda thread: thread.last_at):
        threads_by_name[learning_progress.thread_key(thread)].append(thread)
    waiting = []
    for cursor in learning_progress.queued_cursors(ctx.store.db(), reader):
        name = (cursor.engine, cursor.session, cursor.subagent, cursor.cwd.removesuffix(_SET_BACK))
        for thread in threads_by_name[name]:
            if not cursor.is_at_end(thread) and load(ctx, thread, reader).cwd == cursor.cwd:
                waiting.append((cursor, thread))
    return waiting
