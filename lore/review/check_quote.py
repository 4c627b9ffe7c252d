"""Looking for an agent's quote in the conversations, to say whose words they are (docs/review-reference.md)."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from lore.base import project_id
from lore.base.language import find_quote, own_words
from lore.base.text import normalized
from lore.core.context import Context
from lore.core.model.beliefs import HEADLESS
from lore.core.model.conversations import PROSE_ROLES, RESULT_ROLES, ProjectFilter, Thread, ThreadEntry
from lore.core.model.queue_entry import QueueEntry
from lore.core.scope import PROJECT, Scope
from lore.core.store import checkouts
from lore.history.db import bookmarks, entries, postings
from lore.history.search import find_conversation, query_terms
from lore.history.search.search_index import SearchView

CheckResult = Literal["own_words", "other_words", "not_found", "unchecked"]
# Who said it.
PERSON = "user"
PASTED = "pasted"
AGENT = "agent"
TOOL = "tool"

_MINUTE = 60_000
# A conversation is around a proposal if it was still going this long before, and had begun this long after.
_BEFORE = 120 * _MINUTE
_AFTER = _MINUTE


class QuoteCheck(NamedTuple):
    """Where a quote was found, and who said it. The fields after the result are empty unless it was found."""

    result: CheckResult
    speaker: str = ""
    sentence: str = ""  # the quote with the rest of its sentence, so that no "never" is cut off
    session: str = ""
    reference: str = ""  # for `lore session --around`
    at: int = 0


UNCHECKED = QuoteCheck("unchecked")


class _Occurrence(NamedTuple):
    entry: ThreadEntry
    match: re.Match[str]
    speaker: str


def is_needed(proposal: QueueEntry) -> bool:
    """Return whether only the proposer vouches for the proposal's quote. lore's own jobs cite what they have read."""
    origin = proposal.origin
    is_from_caller = origin.actor in ("agent", "script") or (origin.actor == "job" and origin.via == "cli")
    return proposal.source == "proposal" and bool(proposal.evidence) and is_from_caller


class QuoteChecker:
    """A checker of quotes. It looks only in the view's conversations, which are those that the caller may read."""

    def __init__(self, ctx: Context, view: SearchView) -> None:
        self._ctx = ctx
        self._view = view
        self._projects: dict[str, ProjectFilter] = {}

    def check(self, proposal: QueueEntry) -> QuoteCheck:
        """Look in the conversation that the proposal names and, as that id can be missing or old, in those around."""
        named = self._named_threads(proposal.origin.session)
        around = self._threads_around(proposal)
        occurrence = self._best_occurrence(proposal, named + around)
        if occurrence:
            return self._describe(occurrence)
        has_conversation = bool(named) or any(_could_have_made(thread, proposal) for thread in around)
        is_index_behind = bool(self._view.remark)
        if has_conversation and not is_index_behind:
            return QuoteCheck("not_found")
        return UNCHECKED

    def _describe(self, occurrence: _Occurrence) -> QuoteCheck:
        location = self._view.locate(occurrence.entry)
        return QuoteCheck(
            result="own_words" if occurrence.speaker == PERSON else "other_words",
            speaker=occurrence.speaker,
            sentence=find_quote.whole_sentences(occurrence.match),
            session=location.thread.session,
            reference=location.reference,
            at=occurrence.entry.at,
        )

    def _named_threads(self, session: str) -> list[Thread]:
        """Return a conversation's threads, with those that it was forked from, which hold its first entries."""
        sessions = [session]
        named = []
        for name in sessions:  # which grows on the way
            for thread in self._view.threads.values():
                if thread.session == name:
                    named.append(thread)
                    if thread.continues and thread.continues not in sessions:
                        sessions.append(thread.continues)
        return named

    def _threads_around(self, proposal: QueueEntry) -> list[Thread]:
        """Return the threads that were going on at the time. Only a project's proposal says where it was made."""
        ongoing = [
            thread
            for thread in self._view.threads.values()
            if thread.first_at - _AFTER <= proposal.at <= thread.last_at + _BEFORE
        ]
        scope = Scope(proposal.item.scope)
        if scope.kind != PROJECT:
            return ongoing
        project = self._project(scope.name)
        return [thread for thread in ongoing if project.includes(thread)]

    def _project(self, name: str) -> ProjectFilter:
        if name not in self._projects:
            if name == self._ctx.scopes.location.project:
                self._projects[name] = find_conversation.current_project(self._ctx, linked=False)
            else:
                self._projects[name] = ProjectFilter(checkouts.aliases(self._ctx.store.db(), name))
        return self._projects[name]

    def _best_occurrence(self, proposal: QueueEntry, threads: list[Thread]) -> _Occurrence | None:
        """Return a place where the person said it, or else the latest where anyone did."""
        quote = find_quote.trim(proposal.evidence)
        if not threads or not quote:
            return None
        pattern = find_quote.pattern(quote)
        by_someone_else = None
        for entry in self._candidates(quote, threads):
            if by_someone_else and entry.role != "user":
                break
            for match in pattern.finditer(normalized("NFC", entry.text)):
                occurrence = _Occurrence(entry, match, self._speaker(entry, match))
                if occurrence.speaker == PERSON:
                    return occurrence
                if not by_someone_else and not self._is_echo(entry, proposal):
                    by_someone_else = occurrence
        return by_someone_else

    def _candidates(self, quote: str, threads: list[Thread]) -> Iterator[ThreadEntry]:
        """Yield the entries that have the quote's words in a row: the prompts, then the rest, each the latest first."""
        words = re.sub(f"[{find_quote.QUOTATION_MARKS}]", " ", quote)
        within = self._view.posting_filter._replace(threads={thread.id for thread in threads})
        for phrase in query_terms.parse(f'"{words}"'):
            matches = postings.find(self._view.db, phrase.match, within)
            for posting in sorted(matches, key=_prompts_first):
                entry = entries.get(self._view.db, posting >> postings.TAG_BITS)
                if entry:
                    yield entry

    def _speaker(self, entry: ThreadEntry, match: re.Match[str]) -> str:
        if entry.role in RESULT_ROLES:
            return TOOL
        if entry.role != "user" or self._view.threads[entry.thread].subagent:
            return AGENT
        if bookmarks.is_headless(self._view.db, entry.thread):
            return HEADLESS
        start, end = match.span()
        if own_words.blank_pasted(match.string)[start:end] == match[0]:
            return PERSON
        return PASTED

    def _is_echo(self, entry: ThreadEntry, proposal: QueueEntry) -> bool:
        """Return whether the entry only echoes the proposal: it is later, or it is the call that made it."""
        if entry.at > proposal.at:
            return True
        call = entries.call_of(self._view.db, entry) or entry
        # On every surface, the argument that takes the quote has this name.
        return call.role not in (*PROSE_ROLES, *RESULT_ROLES) and "evidence" in call.text


def _prompts_first(posting: int) -> tuple[bool, int]:
    tag = posting % (1 << postings.TAG_BITS)
    return postings.role_of(tag) != "user", -posting


def _could_have_made(thread: Thread, proposal: QueueEntry) -> bool:
    is_same_machine = (thread.machine or project_id.host_name()) == proposal.machine
    return is_same_machine and proposal.origin.engine in ("", thread.engine)
