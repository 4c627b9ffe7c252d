"""`lore search`: which conversations the filters let through, and the hits among them."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from lore.base import project_id, settings, sqlite
from lore.base.clocks import MAX_TIME
from lore.core.context import Context
from lore.core.model.conversations import DOCUMENT, POSITION_BITS, ProjectFilter, Thread, ThreadEntry
from lore.core.scope import Scope
from lore.errors import InvalidValue, LoreError
from lore.history.db import entries, index_database, thread_sets, threads
from lore.history.db.postings import PostingFilter
from lore.history.db.thread_sets import ThreadGroup, ThreadSet
from lore.history.indexing import refresh_index, what_is_indexed
from lore.history.search import dates, find_conversation, matching, query_terms, ranking, snippets
from lore.history.search.ranking import RankedConversation

if TYPE_CHECKING:
    from lore.history.semantic.search_by_meaning import MeaningSearch

_QUOTES_DROPPED = "Nothing has the words in quotes as they stand, so they were taken one by one."
_LONGEST_WORD = 30  # characters that a snippet goes back to begin with a whole word


class SearchFilters(NamedTuple):
    """The filters, as a person gives them. The commands' options have these names."""

    everywhere: bool = False
    project: str | None = None
    agent: str | None = None
    since: str | None = None
    until: str | None = None
    roles: tuple[str, ...] = ()
    file: str | None = None
    documents: bool = False  # beside the conversations
    project_files: bool = False  # also conversations from files inside projects, which may be anyone's


class EntryLocation(NamedTuple):
    """An entry, with what it takes to go back to it."""

    thread: Thread
    entry: ThreadEntry
    reference: str  # for `lore session --around`
    resume_command: str  # empty where the client cannot


class SearchHit(NamedTuple):
    """The best entry of a conversation that a search found."""

    location: EntryLocation
    snippet: snippets.Snippet
    call: ThreadEntry | None  # the command or tool that it is, or is the result of
    status: int | None
    ranked: RankedConversation


class SearchView:
    """The conversations that the filters let through, in one consistent view."""

    def __init__(self, ctx: Context, db: sqlite3.Connection, filters: SearchFilters, remark: str) -> None:
        self.db = db
        self.remark = remark
        self._ctx = ctx
        self._has_dropped_quotes = False
        self._with_project_files = filters.project_files
        policy = what_is_indexed.current_policy(ctx)
        self._all_groups = thread_sets.groups(db)
        indexed = self._all_groups
        if not filters.documents:
            indexed = [group for group in indexed if group.sample.engine != DOCUMENT]
        self.total_entries = sum(group.entry_count for group in indexed)
        if policy.exclusions_key:
            indexed = [group for group in indexed if not policy.excludes(group.sample)]
        self._visible = _granted(ctx, indexed) + self._unindexed_groups()
        self.has_other_projects = False  # that were not searched
        self.threads = self._thread_set(self._of_project_and_agent(filters))  # that pass the filters
        if filters.file:
            self._keep_conversations_touching(filters.file)
        since, until = dates.between(filters.since, filters.until, ctx.clock())
        since = max(since, policy.cutoff)
        if since or until < MAX_TIME:
            self.threads.remove(threads.ids_outside(db, since, until))
        has_deleted_entries = bool(sqlite.get_meta(db, index_database.PURGE_DUE))
        thread_ids = None if self.threads.is_whole and not has_deleted_entries else self.threads.ids
        self.posting_filter = PostingFilter(thread_ids, filters.roles, since, until, has_deleted_entries)

    @cached_property
    def visible_threads(self) -> list[Thread]:
        """The threads that the caller may see, whatever the filters say."""
        return list(self._thread_set(self._visible).values())

    @property
    def visible_agents(self) -> set[str]:
        return {group.sample.engine for group in self._visible}

    def _unindexed_groups(self) -> list[ThreadGroup]:
        """Return further threads to which the filters apply, although the index lacks them."""
        return []

    def _thread_set(self, groups: list[ThreadGroup]) -> ThreadSet:
        members = ThreadSet(self.db, groups, is_whole=groups == self._all_groups)
        if not self._with_project_files:
            members.remove(threads.ids_from_project_files(self.db))
        return members

    def _of_project_and_agent(self, filters: SearchFilters) -> list[ThreadGroup]:
        """Return the visible groups that pass these two filters."""
        kept = self._visible
        if filters.project:
            known = [group.sample for group in kept]
            project = find_conversation.project_named(self._ctx, filters.project, known, linked=True)
            kept = [group for group in kept if project.includes(group.sample)]
        elif not filters.everywhere:
            project = find_conversation.current_project(self._ctx, linked=True)
            kept = [group for group in kept if project.includes(group.sample)]
            self.has_other_projects = len(kept) < len(self._visible)
        if filters.agent:
            engine = filters.agent.strip().lower()
            kept = [group for group in kept if group.sample.engine == engine]
        return kept

    def _keep_conversations_touching(self, file: str) -> None:
        """Narrow the threads to the conversations that read or edited a file, and their forks."""
        thread_ids = {entry_id >> POSITION_BITS for entry_id in self.entries_touching(file)}
        candidates = self.threads.values()
        sessions = {thread.session for thread in candidates if thread.id in thread_ids}
        self.threads.remove(
            thread.id for thread in candidates if sessions.isdisjoint((thread.session, thread.continues))
        )

    def entries_touching(self, file: str) -> list[int]:
        """Return the ids of the reads and edits of a file, named from the current folder or by the end of its path.

        The name of a file that is here means that one, and no namesake in another folder.
        """
        ctx = self._ctx
        name = os.path.normpath(file).encode(errors="replace").decode()
        is_file_of_checkout = False
        if os.path.isabs(name) or name.startswith("..") or os.path.exists(ctx.cwd / name):
            path = Path(os.path.normpath(ctx.cwd / name))
            top = project_id.locate_cached(ctx.root, ctx.cwd, ctx.env).top
            if path.is_relative_to(top):
                is_file_of_checkout = os.path.isfile(path)
                path = path.relative_to(top)
            name = str(path).encode(errors="replace").decode()
        name = name.replace(os.sep, "/").strip("/").removesuffix(".")
        if is_file_of_checkout:
            return entries.ids_touching_file(self.db, name)
        return entries.ids_touching_path(self.db, name)

    def rank(self, text: str, terms: list[query_terms.Term], wanted: int) -> list[RankedConversation]:
        """Rank the conversations by the words of a query, which is given both as typed and as its terms."""
        period = dates.period_mentioned(text)
        thread_count = len(self.threads) if period else matching.FINALISTS + wanted  # a date can lift any of them
        matches = []
        if self.threads.entry_count:
            searched = matching.Searched(self.db, self.posting_filter, self.total_entries, self.threads.entry_count)
            matches = matching.match_terms(searched, terms, thread_count)
        results = ranking.rank(matches, self.threads, period, thread_count)
        has_phrases_and_words = {term.required for term in terms} == {True, False}
        if not results and has_phrases_and_words:
            # Quotes also come with a pasted error, or a title that is not remembered exactly.
            self.remark = self.remark or _QUOTES_DROPPED
            self._has_dropped_quotes = True
            return self.rank(text, query_terms.parse(text, phrases=False), wanted)
        return results

    def rank_with_meaning(
        self, meaning: "MeaningSearch | None", text: str, terms: list[query_terms.Term], wanted: int
    ) -> tuple[list[RankedConversation], dict[int, float]]:
        """Rank by words and by meaning. Also return the closeness of each conversation's closest entry, by its id."""
        by_words = self.rank(text, terms, wanted)
        if meaning is None:
            return by_words, {}
        from lore.history.semantic import fuse_scores

        # A phrase in quotes stays a condition, unless it was dropped for being nowhere.
        requires_phrase = any(term.required for term in terms) and not self._has_dropped_quotes
        by_meaning = {}
        if by_words or not requires_phrase:
            by_meaning = meaning.closest_conversations(self.db, self.threads, self.posting_filter)
        period = dates.period_mentioned(text)
        fused = fuse_scores.fuse(by_words, by_meaning, self.threads, period, only_reorder=requires_phrase)
        return fused, {closeness.entry_id: closeness.closest for closeness in by_meaning.values()}

    def rerank(self, text: str, results: list[RankedConversation]) -> list[RankedConversation]:
        """Return the results in the order that rerank_model gives them. With none set, none of that code is loaded."""
        with suppress(InvalidValue):  # it becomes a remark
            if not self._ctx.settings["rerank_model"]:
                return results
        from lore.history.semantic import rerank

        results, remark = rerank.rerank(self._ctx, self.db, text, results)
        self.remark = self.remark or remark
        return results

    def locate(self, entry: ThreadEntry) -> EntryLocation:
        """Return an entry with its thread, its number in the conversation, and the command that resumes that."""
        thread = self.threads[entry.thread]
        members = find_conversation.sort_threads(threads.of_conversation(self.db, thread.conversation))
        reference = find_conversation.entry_reference(members.index(thread), entry)
        resume_command = find_conversation.resume_command(self.db, members[0])
        return EntryLocation(thread, entry, reference, resume_command)

    def make_hit(self, ranked: RankedConversation, terms: list[query_terms.Term]) -> SearchHit | None:
        """Return what is shown of a ranked conversation, or None if its best entry is gone."""
        entry = entries.get(self.db, ranked.entry_id)
        if entry is None:
            return None
        call: ThreadEntry | None
        if entry.role == "command":
            call = entry
            result = entries.result_of(self.db, entry)
        else:
            call = entries.call_of(self.db, entry)
            result = entry
        status = result.status if result else None
        snippet = snippets.cut(text_to_show(entry, ranked), terms)
        return SearchHit(self.locate(entry), snippet, call, status, ranked)


def _granted(ctx: Context, indexed: list[ThreadGroup]) -> list[ThreadGroup]:
    """Return the groups of threads that the caller's grant lets it see."""
    grant = ctx.actor.grant
    if grant.scopes is None:
        return indexed
    here = ProjectFilter(())
    if grant.includes(Scope.of_project(ctx.scopes.location.project)):
        here = find_conversation.current_project(ctx, linked=False)
    granted = []
    for group in indexed:
        if grant.includes(Scope.of_project(group.sample.project)) or here.includes(group.sample):
            granted.append(group)
    return granted


def text_to_show(entry: ThreadEntry, ranked: RankedConversation) -> str:
    """Return an entry's text. If it was found by meaning, start at the word in which the close piece begins."""
    if not ranked.start:
        return entry.searchable_text
    space = entry.text.rfind(" ", ranked.start - _LONGEST_WORD, ranked.start)
    start = space + 1 if space >= 0 else ranked.start
    return "…" + entry.text[start:]


def meaning_search_for(ctx: Context, text: str) -> "MeaningSearch | None":
    """Return a search by meaning, or None if no model is set. None of that code is loaded then."""
    with suppress(InvalidValue):  # it becomes a remark
        if not ctx.settings["embedding_model"]:
            return None
    from lore.history.semantic.search_by_meaning import MeaningSearch

    return MeaningSearch(ctx, text)


@contextmanager
def open_view(ctx: Context, filters: SearchFilters, *, refresh: bool = True) -> Iterator[SearchView]:
    """Open a view of the index, by default after a brief update."""
    remark = refresh_index.refresh(ctx) if refresh else ""
    with index_database.reading(ctx.root) as db:
        yield SearchView(ctx, db, filters, remark)


def search(ctx: Context, text: str, filters: SearchFilters, limit: int) -> tuple[list[SearchHit], list[str]]:
    """Search the conversations and documents. Return the hits, and remarks for whoever asked."""
    terms = query_terms.parse(text)
    meaning = meaning_search_for(ctx, text)
    matches = [term.match for term in terms if not term.is_pair]
    filters = filters._replace(documents=True, project_files=True)
    searched = partial(_threads_that_may_have_news, ctx, filters)
    with ctx.store.reusing_read_only_db(), refresh_index.open_for_search(ctx, matches, searched) as (db, remark):
        view = SearchView(ctx, db, filters, remark)
        results, _ = view.rank_with_meaning(meaning, text, terms, limit)
        results = view.rerank(text, results)
        # An agent's own conversation has the very words that it asks with, so it comes last.
        results.sort(key=lambda ranked: ranked.conversation[1] == ctx.actor.session)
        hits = list(filter(None, (view.make_hit(ranked, terms) for ranked in results[:limit])))
        all_remarks = remarks_on_search(ctx, view, filters, found=bool(hits))
    if meaning and meaning.remark:
        all_remarks.append(meaning.remark)
    return hits, all_remarks


def _threads_that_may_have_news(ctx: Context, filters: SearchFilters, db: sqlite3.Connection) -> ThreadSet | None:
    """Return the threads whose next entries could pass the filters, or None if that cannot be told yet."""
    try:
        return SearchView(ctx, db, filters._replace(since=None, until=None, file=None), "").threads
    except LoreError:  # the news may bring the project that was named
        return None


def remarks_on_search(ctx: Context, view: SearchView, filters: SearchFilters, *, found: bool) -> list[str]:
    """Return what is amiss with the index, or else, if nothing was found, why that may be."""
    if view.remark:
        return [view.remark]
    if found or ctx.actor.grant.scopes is not None:
        return []
    engines = view.visible_agents
    if not engines:
        if ctx.settings["disable_index"]:
            return ["No conversation is indexed, and disable_index is set. See `lore index status`."]
        return ["No conversation is indexed. See `lore index status`."]
    if filters.agent and filters.agent.strip().lower() not in engines:
        return [f"The agents in the index are {', '.join(sorted(engines))}."]
    hints = []
    if view.has_other_projects:
        hints.append("Only this project was searched. --all searches every one.")
    if ctx.settings["sync_url"] and not _syncs_conversations(ctx):
        hints.append(
            "Only conversations from this machine were searched, because conversations do not sync by default. "
            f"To sync them, add `{settings.OPT_IN_CLASS}` to the setting sync_classes on each machine."
        )
    return hints


def _syncs_conversations(ctx: Context) -> bool:
    return settings.OPT_IN_CLASS in ctx.settings["sync_classes"].split(",")


def remarks_for_programs(remarks: list[str]) -> list[str]:
    """Return the remarks with the name that the tools and the APIs have for --all."""
    return [remark.replace("--all", "all_projects") for remark in remarks]
