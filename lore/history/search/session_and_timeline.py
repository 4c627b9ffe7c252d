"""`lore session` and `lore timeline`: reading one conversation, and following a topic or a file through many."""

import os
from collections import defaultdict
from typing import NamedTuple

from lore.base.language import words
from lore.base.text import excerpt
from lore.core.context import Context
from lore.core.model.conversations import POSITION_BITS, Thread, ThreadEntry
from lore.core.store import learning_progress
from lore.errors import InvalidValue
from lore.history.db import entries
from lore.history.search import find_conversation, query_terms, search_index, snippets
from lore.history.search.search_index import EntryLocation, SearchFilters, SearchView
from lore.history.search.snippets import Snippet

_ON_TOPIC = 0.6  # how much of the query a conversation has to cover, as a share of what the best one covers
_DEFAULT_CONTEXT = 5  # entries on each side of the one that is asked for

_Numbered = list[tuple[str, ThreadEntry]]  # entries, each after its reference


class EntryWindow(NamedTuple):
    """Which entries of a conversation to show. The command's options have these names."""

    offset: int = 0
    limit: int = 50
    grep: str | None = None
    around: str | None = None
    context: int | None = None


class SessionPage(NamedTuple):
    """Some entries of a conversation, with what is known about it."""

    thread: Thread  # the main one
    last_at: int
    resume_command: str
    entries: _Numbered
    offset: int
    total: int  # with `grep`, of those that match or stand beside a match
    remark: str
    summary: str  # by the model that reviewed it


class TimelineItem(NamedTuple):
    """One conversation in a timeline."""

    location: EntryLocation
    snippet: Snippet
    edits: int = 0
    reads: int = 0


def read_session(ctx: Context, name: str, window: EntryWindow) -> SessionPage:
    """Return a page of the conversation that has this id, or an id that starts so."""
    with search_index.open_view(ctx, SearchFilters(everywhere=True, documents=True, project_files=True)) as view:
        conversation = find_conversation.conversation_named(view.visible_threads, name)
        members = find_conversation.sort_threads(
            [thread for thread in view.visible_threads if thread.conversation == conversation]
        )
        main = members[0]
        numbered = []
        for thread_number, thread in enumerate(members):
            for entry in entries.of_thread(view.db, thread.id, since=view.posting_filter.since):
                numbered.append((find_conversation.entry_reference(thread_number, entry), entry))
        offset = window.offset
        limit = window.limit
        if window.grep is not None:
            numbered = _grep(numbered, window.grep, window.context or 0)
        elif window.around is not None:
            offset, limit = _page_around(numbered, window.around, window.context)
        resume_command = find_conversation.resume_command(view.db, main)
    with ctx.store.read_only_db() as log:
        summary = ""
        if log:
            summary = learning_progress.get_cursor(log, main, learning_progress.MODEL).summary
    last_at = max(thread.last_at for thread in members)
    page = numbered[offset : offset + limit]
    return SessionPage(main, last_at, resume_command, page, offset, len(numbered), view.remark, summary)


def _grep(numbered: _Numbered, text: str, context: int) -> _Numbered:
    """Return the entries that have a text, with `context` more on each side."""
    wanted = words.comparable(text)
    is_match = [wanted in words.comparable(entry.searchable_text) for _, entry in numbered]
    kept = []
    for index, numbered_entry in enumerate(numbered):
        if any(is_match[max(index - context, 0) : index + context + 1]):
            kept.append(numbered_entry)
    return kept


def _page_around(numbered: _Numbered, reference: str, context: int | None) -> tuple[int, int]:
    """Return the offset and the limit of the page that has an entry in its middle."""
    references = [known for known, _ in numbered]
    if reference not in references:
        hint = "Give a number that `lore search` or `lore session` shows."
        raise InvalidValue(f"This conversation has no entry '{excerpt(reference)}'.", hint=hint)
    if context is None:
        context = _DEFAULT_CONTEXT
    centre = references.index(reference)
    before = min(centre, context)
    return centre - before, before + 1 + context


def timeline(ctx: Context, topic: str, filters: SearchFilters, limit: int) -> tuple[list[TimelineItem], list[str]]:
    """Return the latest conversations about a topic or a file, or of all, the oldest first; and remarks.

    A topic that names a file counts as that file.
    """
    with search_index.open_view(ctx, filters._replace(project_files=True)) as view:
        is_path = "." in topic or "/" in topic or os.path.isfile(ctx.cwd / topic[:200])
        file = topic if is_path else ""
        if not topic:
            file = filters.file or ""
        touches = _touches_by_conversation(view, file) if file else []
        if touches:
            items = [_item_for_file(view, of_conversation) for of_conversation in touches[-limit:]]
        elif topic:
            items = _items_on_topic(view, topic, limit)
        elif file:
            items = []
        else:
            items = _latest_items(view, limit)
        items.sort(key=lambda item: item.location.entry.at)
        return items, search_index.remarks_on_search(ctx, view, filters, found=bool(items))


def _touches_by_conversation(view: SearchView, file: str) -> list[list[ThreadEntry]]:
    """Return each conversation's reads and edits of a file, in the order in which they began."""
    by_conversation = defaultdict(list)
    for entry_id in view.entries_touching(file):
        thread = view.threads.get(entry_id >> POSITION_BITS)
        if thread is None:
            continue
        entry = entries.get(view.db, entry_id)
        if entry and view.posting_filter.since <= entry.at <= view.posting_filter.until:
            by_conversation[thread.conversation].append(entry)
    return sorted(by_conversation.values(), key=lambda touches: touches[0].at)


def _item_for_file(view: SearchView, touches: list[ThreadEntry]) -> TimelineItem:
    """Return a conversation's first edit of a file, or else its first read, with the prompt that led to it."""
    edits = [entry for entry in touches if entry.role == "edit"]
    first = (edits or touches)[0]
    prompt = entries.prompt_before(view.db, first) or first
    snippet = snippets.cut(prompt.searchable_text, [])
    read_count = len(touches) - len(edits)
    return TimelineItem(view.locate(first), snippet, edits=len(edits), reads=read_count)


def _items_on_topic(view: SearchView, topic: str, limit: int) -> list[TimelineItem]:
    terms = query_terms.parse(topic)
    results = view.rank(topic, terms, len(view.threads))
    min_coverage = _ON_TOPIC * max((ranked.coverage for ranked in results), default=0)
    on_topic = [ranked for ranked in results if ranked.coverage >= min_coverage]
    on_topic.sort(key=lambda ranked: view.threads[ranked.entry_id >> POSITION_BITS].last_at)
    items = []
    for ranked in on_topic[-limit:]:
        hit = view.make_hit(ranked, terms)
        if hit:
            items.append(TimelineItem(hit.location, hit.snippet))
    return items


def _latest_items(view: SearchView, limit: int) -> list[TimelineItem]:
    """Return the latest conversations, each with its first prompt, at the time of its last entry."""
    items: list[TimelineItem] = []
    mains = find_conversation.main_threads(view.threads.values())
    for thread in sorted(mains, key=lambda thread: thread.last_at, reverse=True):
        if len(items) >= limit:
            break
        ends = entries.first_prompt_and_last_entry(
            view.db, thread.id, view.posting_filter.since, view.posting_filter.until
        )
        if ends:
            prompt, last = ends
            items.append(TimelineItem(view.locate(last), snippets.cut(prompt.searchable_text, [])))
    return items
