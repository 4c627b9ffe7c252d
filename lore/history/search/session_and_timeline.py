"""`lore session` and `lore timeline`: reading one conversation, and following a topic or a file through many."""

import os
import re
from collections import defaultdict
from typing import NamedTuple

from lore.base.language import entities, words
from lore.base.text import excerpt
from lore.core.context import Context
from lore.core.model.conversations import POSITION_BITS, Thread, ThreadEntry
from lore.core.store import learning_progress
from lore.errors import InvalidValue
from lore.history.db import entries
from lore.history.search import find_conversation, query_terms, search_index, snippets
from lore.history.search.ranking import RankedConversation
from lore.history.search.search_index import EntryLocation, SearchFilters, SearchView
from lore.history.search.snippets import Snippet

_ON_TOPIC = 0.6  # how much of the query a conversation has to cover, as a share of what the best one covers
_DEFAULT_CONTEXT = 5  # entries on each side of the one that is asked for
# One word with a dot or a slash in it, such as src/cart.py, app/[id]/page.tsx, node.js or ci/cd.
_DOTTED_NAME = re.compile(r"[\w./\\~@$+()\[\]-]*(\.\w+|[/\\][\w-]*)")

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
    subagent_starts: list[str]  # the reference of each subagent's first entry
    forks: list[str]  # the ids of the conversations that continue this one


class TimelineItem(NamedTuple):
    """One conversation in a timeline."""

    location: EntryLocation
    snippet: Snippet
    edits: int = 0
    reads: int = 0


class Timeline(NamedTuple):
    """The latest conversations that were asked for, the oldest first."""

    items: list[TimelineItem]
    has_earlier: bool  # than the limit let through
    remarks: list[str]


def read_session(ctx: Context, name: str, window: EntryWindow) -> SessionPage:
    """Return a page of the conversation that has this id, or an id that starts so."""
    with search_index.open_view(ctx, SearchFilters(everywhere=True, documents=True, project_files=True)) as view:
        conversation = find_conversation.conversation_named(view.visible_threads, name)
        members = find_conversation.sort_threads(
            [thread for thread in view.visible_threads if thread.conversation == conversation]
        )
        main = members[0]
        numbered = []
        subagent_starts = []
        for thread_number, thread in enumerate(members):
            of_thread = [
                (find_conversation.entry_reference(thread_number, entry), entry)
                for entry in entries.of_thread(view.db, thread.id, since=view.posting_filter.since)
            ]
            numbered += of_thread
            if thread_number and of_thread:
                subagent_starts.append(of_thread[0][0])
        forks = _forks_of(main, view.visible_threads)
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
    return SessionPage(
        thread=main,
        last_at=last_at,
        resume_command=resume_command,
        entries=page,
        offset=offset,
        total=len(numbered),
        remark=view.remark,
        summary=summary,
        subagent_starts=subagent_starts,
        forks=forks,
    )


def _forks_of(main: Thread, known: list[Thread]) -> list[str]:
    """Return the ids of the conversations that were forked from this one."""
    continuing = [thread for thread in known if (thread.engine, thread.continues) == main.conversation]
    return [thread.session for thread in continuing if not thread.subagent]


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
    """Return the items of `read_timeline`, and its remarks with one more if the limit left some out."""
    found = read_timeline(ctx, topic, filters, limit)
    remarks = list(found.remarks)
    if found.has_earlier:
        remarks.append("There are earlier conversations. A higher limit shows them.")
    return found.items, remarks


def read_timeline(ctx: Context, topic: str, filters: SearchFilters, limit: int) -> Timeline:
    """Return the latest conversations about a topic or a file, or of all.

    A topic that names a file counts as that file. If no conversation touched it, those that have its name are taken.
    """
    with search_index.open_view(ctx, filters._replace(project_files=True)) as view:
        is_on_disk = os.path.isfile(ctx.cwd / topic[:200])
        is_path = is_on_disk or "." in topic or "/" in topic
        file = topic if is_path else ""
        if not topic:
            file = filters.file or ""
        touches = _touches_by_conversation(view, file) if file else []
        remarks = []
        wanted = limit + 1  # one more tells whether there are earlier ones
        if touches:
            items = [_item_for_file(view, of_conversation) for of_conversation in touches[-wanted:]]
        elif is_on_disk or _DOTTED_NAME.fullmatch(topic):
            items = _items_naming(view, topic.removeprefix("./"), wanted)
            if is_on_disk or entities.find_files(topic):
                remarks.append(_untouched_remark(topic, is_named=bool(items)))
        elif topic:
            items = _items_on_topic(view, topic, wanted)
        elif file:
            items = []
        else:
            items = _latest_items(view, wanted)
        latest = sorted(items[-limit:], key=lambda item: item.location.entry.at)
        remarks += search_index.remarks_on_search(ctx, view, filters, found=bool(items))
        return Timeline(latest, len(items) > limit, remarks)


def _untouched_remark(file: str, *, is_named: bool) -> str:
    remark = f"No conversation read or edited {excerpt(file)} with its agent's own tools."
    if is_named:
        remark += " These only name it."
    return remark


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
    return _latest_as_items(view, on_topic, terms, limit)


def _items_naming(view: SearchView, name: str, limit: int) -> list[TimelineItem]:
    """Return the conversations that have this very name: for cart.py neither test_cart.py nor cart.js."""
    phrase = f'"{name}"'
    terms = query_terms.parse(phrase)
    whole_name = re.compile(rf"(?<![\w-]){re.escape(name)}(?!(?<=\w)\w)", re.IGNORECASE)
    naming = []
    for ranked in view.rank(phrase, terms, len(view.threads)):
        entry = _entry_matching(view, ranked, whole_name)
        if entry:
            naming.append(ranked._replace(entry_id=entry.id))
    return _latest_as_items(view, naming, terms, limit)


def _entry_matching(view: SearchView, ranked: RankedConversation, pattern: re.Pattern[str]) -> ThreadEntry | None:
    """Return the best entry if it has the pattern, or else the first of its thread that does."""
    best = entries.get(view.db, ranked.entry_id)
    if best and pattern.search(best.searchable_text):
        return best
    allowed = view.posting_filter
    for entry in entries.of_thread(view.db, ranked.entry_id >> POSITION_BITS, since=allowed.since):
        has_role = not allowed.roles or entry.role in allowed.roles
        if has_role and entry.at <= allowed.until and pattern.search(entry.searchable_text):
            return entry
    return None


def _latest_as_items(
    view: SearchView, results: list[RankedConversation], terms: list[query_terms.Term], limit: int
) -> list[TimelineItem]:
    by_time = sorted(results, key=lambda ranked: view.threads[ranked.entry_id >> POSITION_BITS].last_at)
    items = []
    for ranked in by_time[-limit:]:
        hit = view.make_hit(ranked, terms)
        if hit:
            items.append(TimelineItem(hit.location, hit.snippet))
    return items


def _latest_items(view: SearchView, limit: int) -> list[TimelineItem]:
    """Return the latest conversations, the oldest first, each with its first prompt at its last entry's time."""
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
    return items[::-1]
