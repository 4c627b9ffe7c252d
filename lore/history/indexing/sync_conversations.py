"""Syncing conversations between machines: from the index into the log as pages, and from the log into the index."""

import os
import sqlite3
import time
from collections.abc import Iterable, Iterator
from itertools import chain

from lore.base import sqlite
from lore.core.context import Context
from lore.core.model import conversation_pages, op_classes
from lore.core.model.conversations import Thread, ThreadEntry
from lore.core.model.ops import Erase, Forget, ItemId, Op, Page
from lore.core.scope import Scope
from lore.core.store import conversations_query, log
from lore.core.write import erase, purge_log
from lore.history import excluded_projects
from lore.history.db import bookmarks, entries, index_database, threads
from lore.history.indexing.forgotten_filter import ForgottenFilter
from lore.history.indexing.index_batch import FULL_BATCH_CHARS, IndexBatch, open_batch
from lore.history.indexing.rescrub import scrub_entry
from lore.history.indexing.what_is_indexed import IndexPolicy

ConversationId = tuple[str, str]  # its engine and its session


def publish(ctx: Context, db: sqlite3.Connection, policy: IndexPolicy) -> None:
    """Write to the log what the threads that sync have gained."""
    selection = excluded_projects.sync_selection(ctx)
    for thread, published_through in threads.due_for_publishing(db):
        scope = Scope.of_project(thread.project)
        if policy.excludes(thread) or not selection.includes_stream(op_classes.SESSIONS, scope):
            continue
        journal = ctx.store.journal()
        prefix = conversation_pages.key_prefix(thread.conversation)
        thread = thread._replace(origin=thread.origin or journal.random_id())
        with journal.transaction():
            keys_in_log: set[int] = set()
            if not published_through:
                keys_in_log = _reconcile(ctx, db, thread)
            unpublished = entries.of_thread(db, thread.id, after=published_through)
            new = (entry for entry in unpublished if entry.key not in keys_in_log)
            for page in conversation_pages.split_into_pages(thread, new):
                key = conversation_pages.page_key(prefix, journal.random_id())
                journal.write(ItemId(op_classes.SESSIONS, scope, key), page)
        threads.mark_published(db, thread, thread.size)


def _reconcile(ctx: Context, db: sqlite3.Connection, thread: Thread) -> set[int]:
    """Return the keys that the log has of a thread that was read from its start. If it changed, erase its old pages."""
    prefix = conversation_pages.key_prefix(thread.conversation)
    own_pages = [(op, page) for op, page in _pages(ctx, prefix) if page.thread == thread.origin]
    sent = [(op, entry) for op, page in own_pages for entry in conversation_pages.entries_of(page)]
    current = entries.by_keys(db, [entry.key for _, entry in sent])
    if any(_is_superseded(ctx, op, entry, current.get(entry.key)) for op, entry in sent):
        for op, _ in own_pages:
            erase.erase_item(ctx.store.journal(), op.item)
    keys: set[int] = set()
    for _, page in _pages(ctx, prefix):
        keys.update(entry.key for entry in conversation_pages.entries_of(page))
    return keys


def _is_superseded(ctx: Context, op: Op, sent: ThreadEntry, current: ThreadEntry | None) -> bool:
    if current is None:
        return True
    has_moved = current.position != sent.position or current.role != sent.role
    has_other_text = current.text != sent.text and current.text != scrub_entry(sent).text
    if not has_moved and not has_other_text:
        return False
    # Another machine's version of a page differs by an erased secret, which must not be sent again.
    return conversations_query.was_written_here(ctx.store.db(), op.id)


def _pages(ctx: Context, prefix: str) -> Iterator[tuple[Op, Page]]:
    """Yield the pages in the log whose keys start with a prefix, each with its op."""
    for op_id in conversations_query.pages_with_prefix(ctx.store.db(), prefix):
        op = log.get(ctx.store.db(), op_id)
        if op and isinstance(op.body, Page):
            yield op, op.body


def expire(ctx: Context, cutoff: int) -> None:
    """Erase the pages from before the cutoff. All machines share the log, so there the shortest retention holds."""
    expired = []
    for op, page in _pages(ctx, ""):
        if all(entry.at < cutoff for entry in page.entries):
            expired.append(op.item)
    if expired:
        journal = ctx.store.journal()
        purge_log.erase_in_turns(journal, expired, lambda item: erase.erase_item(journal, item))


def conversations_in(ctx: Context, projects: Iterable[str]) -> set[ConversationId]:
    """Return the conversations of these projects that have pages in the log."""
    scopes = {Scope.of_project(project) for project in projects}
    return {(page.engine, page.session) for op, page in _pages(ctx, "") if op.item.scope in scopes}


def withdraw(ctx: Context, conversations: Iterable[ConversationId]) -> int:
    """Erase these conversations' pages, and tell every machine that has them to forget. Return how many had any."""
    page_items = {}
    for conversation in conversations:
        items = [op.item for op, _ in _pages(ctx, conversation_pages.key_prefix(conversation))]
        if items:
            page_items[conversation] = items
    if not page_items:
        return 0
    journal = ctx.store.journal()

    def tell_others(conversation: ConversationId) -> None:
        one_per_scope = {item.scope: item for item in page_items[conversation]}
        for item in one_per_scope.values():
            key = conversation_pages.page_key(item.key, journal.random_id())
            journal.write(item._replace(key=key), Forget(*conversation))

    with purge_log.afterwards(journal):
        journal.turns.run(page_items, tell_others)
        journal.turns.run(chain(*page_items.values()), lambda item: erase.erase_item(journal, item))
    return len(page_items)


def receive(ctx: Context, db: sqlite3.Connection, policy: IndexPolicy, deadline: float) -> bool:
    """Apply to the index the ops about conversations that the log has gained. Return False if time ran out first."""
    ctx.upkeep.before_indexing(ctx, db)
    # Applying them can write to the log, as when a page is of a conversation that was forgotten here.
    while True:
        received_through = sqlite.get_meta(db, index_database.RECEIVED_THROUGH)
        waiting = conversations_query.ops_after(ctx.store.db(), received_through)
        if not waiting:
            return True
        with open_batch(db) as batch:
            receiver = _Receiver(ctx, batch, policy)
            for op_id, place in waiting:
                if time.monotonic() >= deadline:
                    break
                op = log.get(ctx.store.db(), op_id)
                if op:
                    receiver.apply(op)
                sqlite.set_meta(db, index_database.RECEIVED_THROUGH, place)
                if batch.pending_chars >= FULL_BATCH_CHARS:
                    batch.commit()
            receiver.finish()
        if time.monotonic() >= deadline:
            return False


class _Receiver:
    """Applies pages, and the ops that forget or erase them, to the index."""

    def __init__(self, ctx: Context, batch: IndexBatch, policy: IndexPolicy) -> None:
        self._ctx = ctx
        self._batch = batch
        self._db = batch.db
        self._policy = policy
        self._forgotten = ForgottenFilter(ctx.root)
        self._reloaded_prefixes: set[str] = set()
        self._to_withdraw: set[ConversationId] = set()
        self._received_by_prefix: dict[str, set[ConversationId]] = {}  # complete once any prefix is reloaded

    def apply(self, op: Op) -> None:
        if isinstance(op.body, Page):
            self._add_page(op, op.body)
        elif isinstance(op.body, Forget):
            self._forget((op.body.engine, op.body.session))
        elif isinstance(op.body, Erase):
            # Which entries the page had is no longer known, so the conversation is taken in again from what is left.
            self._reload(conversation_pages.page_key(op.item.key, ""))

    def finish(self) -> None:
        self._ctx.upkeep.after_forgetting(self._ctx, self._to_withdraw)
        withdraw(self._ctx, self._to_withdraw)

    def _add_page(self, op: Op, page: Page) -> None:
        project = Scope(op.item.scope).project or op.item.scope
        new_thread = conversation_pages.thread_of(page, project, op.frame.by or "unknown")
        if new_thread.conversation in self._forgotten.conversations:
            self._to_withdraw.add(new_thread.conversation)  # its writer had not heard of that yet
            return
        stored = threads.of_conversation(self._db, new_thread.conversation)
        thread = next((thread for thread in stored if thread.origin == page.thread), new_thread)
        # This machine's own pages count only where no transcript can make up for damage to its index.
        if not thread.machine and os.path.exists(bookmarks.transcript_path(self._db, thread.id)):
            return
        admitted = self._policy.admitted_entries(
            thread, map(scrub_entry, conversation_pages.entries_of(page)), self._forgotten
        )
        if admitted:
            self._batch.add(thread, admitted)
            self._note_received(thread)

    def _note_received(self, thread: Thread) -> None:
        prefix = conversation_pages.key_prefix(thread.conversation)
        self._received_by_prefix.setdefault(prefix, set()).add(thread.conversation)

    def _forget(self, conversation: ConversationId) -> None:
        self._forgotten.add_conversations([conversation])
        self._to_withdraw.add(conversation)
        self._delete(threads.of_conversation(self._db, conversation), forget=True)

    def _reload(self, prefix: str) -> None:
        """Replace what was received of a conversation by the pages that the log still has, once."""
        if prefix in self._reloaded_prefixes:
            return
        if not self._reloaded_prefixes:
            for thread in threads.received(self._db):
                self._note_received(thread)
        self._reloaded_prefixes.add(prefix)
        outdated = []
        for conversation in self._received_by_prefix.get(prefix, ()):
            outdated += [thread for thread in threads.of_conversation(self._db, conversation) if thread.machine]
        self._delete(outdated)
        for op, page in _pages(self._ctx, prefix):
            self._add_page(op, page)

    def _delete(self, to_delete: list[Thread], *, forget: bool = False) -> None:
        threads.delete(self._db, [thread.id for thread in to_delete], forget=forget)
        if to_delete:
            sqlite.set_meta(self._db, index_database.PURGED_AT, "")  # this purge cannot wait for a day
