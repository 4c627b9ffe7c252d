"""Taking what a reader has not read of a thread from the index, and moving its mark."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence

from lore.base.clocks import is_ahead
from lore.core.context import Context
from lore.core.model.conversations import Entry, Thread
from lore.core.store import learning_progress
from lore.core.store.learning_progress import Mark
from lore.history.db import bookmarks, entries, index_database, prompts
from lore.history.fixes.steps import HORIZON
from lore.history.indexing import update_index
from lore.learning.conversation_part import Part
from lore.learning.user_prompt import Prompt

_ENTRIES = 2000  # in one part, at most
_SET_BACK = "\nafter the clock was set back"  # ends the `cwd` of a conversation's second mark


def of(ctx: Context, thread: Thread, reader: str) -> Mark:
    """Return where a reader stands in a thread.

    The files of a conversation share a mark, and its time says which are read. If a clock that was ahead stamped that
    time, it would pass every later file as read, so those share a second mark.
    """
    mark = learning_progress.mark(ctx.store.db(), thread, reader)
    now = ctx.clock()
    if mark.thread != thread.id and is_ahead(mark.at, now) and not is_ahead(thread.last_at, now):
        return learning_progress.mark(ctx.store.db(), thread._replace(cwd=thread.cwd + _SET_BACK), reader)
    return mark


def start(ctx: Context, thread: Thread, reader: str, *, again: bool) -> Mark:
    """Return where a reader stands in a thread, or the thread's beginning if it is to be read `again`."""
    mark = of(ctx, thread, reader)
    return mark.rewound() if again else mark


def next_part(ctx: Context, thread: Thread, mark: Mark) -> Part:
    cutoff = update_index.policy(ctx).cutoff
    with index_database.reading(ctx.root) as index:
        after, since = _place(index, thread, mark)
        new = list(entries.of_thread(index, thread.id, after=after, since=max(since, cutoff), limit=_ENTRIES))
        first = new[0].position - 1 if new else 0
        earlier = entries.of_thread(index, thread.id, after=max(first - HORIZON, 0), since=cutoff, limit=HORIZON)
        before = [each for each in earlier if each.position <= first]
        return Part(thread, new, before, headless=bookmarks.is_headless(index, thread.id))


def parts(ctx: Context, thread: Thread, mark: Mark) -> Iterator[Part]:
    """Yield all that follows a mark, and save nothing."""
    while (part := next_part(ctx, thread, mark)).entries:
        yield part
        mark = past(mark, part)


def unread_prompts(ctx: Context, thread: Thread, mark: Mark) -> list[Prompt]:
    """Return the prompts that follow a mark, without those that the person took back."""
    cutoff = update_index.policy(ctx).cutoff
    with index_database.reading(ctx.root) as index:
        after, since = _place(index, thread, mark)
        headless = bookmarks.is_headless(index, thread.id)
        found = prompts.of_thread(index, thread.id, after=after, since=max(since, cutoff))
        kept = [entry for entry in found if not entry.is_rewound]
        return [Prompt(thread, entry, prompts.answer_before(index, entry), headless) for entry in kept]


def _place(index: sqlite3.Connection, thread: Thread, mark: Mark) -> tuple[int, int]:
    """The position and the time after which a thread is new to a reader."""
    if not mark.thread:
        return 0, 0
    last = entries.by_key(index, mark.entry)
    return (last.position, 0) if last and last.thread == thread.id else (0, mark.at + 1)


def past(mark: Mark, part: Part) -> Mark:
    thread = part.thread
    last = part.entries[-1] if part.entries else Entry("", "", key=mark.entry, id=thread.size)
    at = max(mark.at, last.at, thread.last_at if last.position >= thread.size else 0)
    return mark._replace(entry=last.key, at=at, thread=thread.id, position=last.position)


def past_prompts(mark: Mark, thread: Thread, read: Sequence[Prompt], *, is_all: bool) -> Mark:
    """Return the mark after these prompts. If they were all that was left, it is at the thread's end."""
    if read:
        last = read[-1].entry
        mark = mark._replace(entry=last.key, at=max(mark.at, last.at), thread=thread.id, position=last.position)
    if is_all:
        mark = mark._replace(at=max(mark.at, thread.last_at), thread=thread.id, position=thread.size)
    return mark


def enqueue(ctx: Context, thread: Thread, reader: str) -> None:
    """Have a thread wait for a model, unless that reader is through with it."""
    db = ctx.store.journal().db
    mark = of(ctx, thread, reader)
    if not mark.is_at_end(thread):
        learning_progress.save(db, mark._replace(queued=max(mark.queued, thread.last_at)))


def queued(ctx: Context, reader: str, among: Sequence[Thread]) -> list[tuple[Mark, Thread]]:
    """Return those of these threads that wait for a model, each with its mark."""
    by_name = defaultdict(list)
    for thread in sorted(among, key=lambda thread: thread.last_at):
        by_name[learning_progress.name(thread)].append(thread)
    pairs = []
    for mark in learning_progress.queued(ctx.store.db(), reader):
        for thread in by_name[mark.engine, mark.session, mark.subagent, mark.cwd.removesuffix(_SET_BACK)]:
            if not mark.is_at_end(thread) and of(ctx, thread, reader).cwd == mark.cwd:
                pairs.append((mark, thread))
    return pairs
