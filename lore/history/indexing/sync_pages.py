"""Conversations between machines: from the index into the log as pages, and from the log into the index."""

import os
import sqlite3
import time
from collections.abc import Iterable, Iterator
from itertools import takewhile

from lore.base import sqlite
from lore.core.context import Context
from lore.core.model import conversation_pages
from lore.core.model.conversations import CLASS, Entry, Thread
from lore.core.model.ops import Erase, Forget, Item, Op, Page
from lore.core.store import log, pages_query
from lore.core.write import erase
from lore.history import excluded_projects
from lore.history.db import bookmarks, entries, index_database, threads
from lore.history.indexing.batch import FULL, Batch, batches
from lore.history.indexing.forgotten import Forgotten
from lore.history.indexing.rescrub import scrubbed
from lore.history.indexing.what_is_indexed import Policy

Conversation = tuple[str, str]


def publish(ctx: Context, db: sqlite3.Connection, chosen: Policy) -> None:
    """What the threads that sync have gained."""
    choice = excluded_projects.choice(ctx)
    for thread, shared in threads.due_for_sharing(db):
        scope = f"project:{thread.project}"
        if chosen.excludes(thread) or not choice.admits(CLASS, scope):
            continue
        journal, prefix = ctx.store.journal(), conversation_pages.prefix(thread.conversation)
        thread = thread._replace(origin=thread.origin or journal.random_id())
        with journal.transaction():
            held = set() if shared else _reconcile(ctx, db, thread)
            news = (each for each in entries.of_thread(db, thread.id, after=shared) if each.key not in held)
            for page in conversation_pages.pages(thread, news):
                journal.write(Item(CLASS, scope, conversation_pages.key(prefix, journal.random_id())), page)
        threads.note_shared(db, thread, thread.size)


def _reconcile(ctx: Context, db: sqlite3.Connection, thread: Thread) -> set[int]:
    """For a transcript that was read afresh: the keys that the log has. If it has changed, its old pages go."""
    prefix = conversation_pages.prefix(thread.conversation)
    own = [(op, page) for op, page in _pages(ctx, prefix) if page.thread == thread.origin]
    sent = [(op, each) for op, page in own for each in conversation_pages.entries(page)]
    now = entries.with_keys(db, [each.key for _, each in sent])
    if any(_is_superseded(ctx, op, each, now.get(each.key)) for op, each in sent):
        for op, _ in own:
            erase.erase_item(ctx.store.journal(), op.item)
    return {each.key for _, page in _pages(ctx, prefix) for each in conversation_pages.entries(page)}


def _is_superseded(ctx: Context, op: Op, sent: Entry, now: Entry | None) -> bool:
    if now is None:
        return True
    has_changed = (now.position, now.role) != (sent.position, sent.role)
    has_changed |= now.text != sent.text and now.text != scrubbed(sent).text
    # Another machine's version of a page differs by an erased secret, which must not be sent again.
    return has_changed and pages_query.is_local(ctx.store.db(), op.id)


def _pages(ctx: Context, prefix: str) -> Iterator[tuple[Op, Page]]:
    for op_id in pages_query.under(ctx.store.db(), prefix):
        if (op := log.get(ctx.store.db(), op_id)) and isinstance(op.body, Page):
            yield op, op.body


def expire(ctx: Context, cutoff: int) -> None:
    """Every machine has the same log, so there the shortest retention period holds."""
    old = [op.item for op, page in _pages(ctx, "") if all(each.at < cutoff for each in page.entries)]
    if old:
        with ctx.store.journal().transaction():
            for item in old:
                erase.erase_item(ctx.store.journal(), item)


def conversations_in(ctx: Context, projects: Iterable[str]) -> set[Conversation]:
    scopes = {f"project:{each}" for each in projects}
    return {(page.engine, page.session) for op, page in _pages(ctx, "") if op.item.scope in scopes}


def withdraw(ctx: Context, conversations: Iterable[Conversation]) -> int:
    """Erase their pages, and tell every machine that has them to forget. Returns how many had any."""
    held = {each: [op.item for op, _ in _pages(ctx, conversation_pages.prefix(each))] for each in conversations}
    if any(held.values()):
        with (journal := ctx.store.journal()).transaction():
            for conversation, items in held.items():
                for item in {item.scope: item for item in items}.values():
                    journal.write(
                        item._replace(key=conversation_pages.key(item.key, journal.random_id())), Forget(*conversation)
                    )
                for item in items:
                    erase.erase_item(journal, item)
    return sum(map(bool, held.values()))


def take_in(ctx: Context, db: sqlite3.Connection, chosen: Policy, deadline: float) -> bool:
    """False if time ran out first."""
    ctx.upkeep.before_indexing(ctx, db)
    # Taking in can write to the log, as when a page is of a conversation that was forgotten here.
    while waiting := pages_query.after(ctx.store.db(), sqlite.get_meta(db, index_database.RECEIVED)):
        with batches(db) as batch:
            arrivals = _Arrivals(ctx, batch, chosen)
            for op_id, place in takewhile(lambda _: time.monotonic() < deadline, waiting):
                if op := log.get(ctx.store.db(), op_id):
                    arrivals.take(op)
                sqlite.set_meta(db, index_database.RECEIVED, place)
                if batch.size >= FULL:
                    batch.commit()
            arrivals.finish()
        if time.monotonic() >= deadline:
            return False
    return True


class _Arrivals:
    def __init__(self, ctx: Context, batch: Batch, chosen: Policy) -> None:
        self._ctx = ctx
        self._batch = batch
        self._db = batch.db
        self._chosen = chosen
        self._forgotten = Forgotten(ctx.root)
        self._renewed: set[str] = set()
        self._to_withdraw: set[Conversation] = set()

    def take(self, op: Op) -> None:
        if isinstance(op.body, Page):
            self._add(op, op.body)
        elif isinstance(op.body, Forget):
            conversation = op.body.engine, op.body.session
            self._forgotten.add_conversations([conversation])
            self._to_withdraw.add(conversation)
            self._drop(threads.of_conversation(self._db, conversation), for_good=True)
        elif isinstance(op.body, Erase) and (prefix := conversation_pages.key(op.item.key, "")) not in self._renewed:
            # Which entries the page had is no longer known, so the conversation is taken in again from what is left.
            self._renewed.add(prefix)
            self._drop(
                [each for each in threads.received(self._db) if conversation_pages.prefix(each.conversation) == prefix]
            )
            for left, page in _pages(self._ctx, prefix):
                self._add(left, page)

    def _drop(self, doomed: list[Thread], *, for_good: bool = False) -> None:
        threads.delete(self._db, [each.id for each in doomed], for_good=for_good)
        if doomed:
            sqlite.set_meta(self._db, index_database.PURGED_AT, "")  # this purge cannot wait for a day

    def _add(self, op: Op, page: Page) -> None:
        new = conversation_pages.thread(page, op.item.scope.removeprefix("project:"), op.frame.by or "unknown")
        if new.conversation in self._forgotten.conversations:
            self._to_withdraw.add(new.conversation)  # its writer had not heard of that yet
            return
        thread = next(
            (each for each in threads.of_conversation(self._db, new.conversation) if each.origin == page.thread), new
        )
        # This machine's own pages count only where no transcript can make up for damage to its index.
        counts = thread.machine or not os.path.exists(bookmarks.path_of(self._db, thread.id))
        if counts and (
            found := self._chosen.admitted(thread, map(scrubbed, conversation_pages.entries(page)), self._forgotten)
        ):
            self._batch.add(thread, found)

    def finish(self) -> None:
        self._ctx.upkeep.after_forgetting(self._ctx, self._to_withdraw)
        withdraw(self._ctx, self._to_withdraw)
