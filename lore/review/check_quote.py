"""Looking for an agent's quote in the conversations, to say whose words they are (docs/review.md, "Quotes")."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from lore.base import project_id
from lore.base.language import find_quote, own_words
from lore.base.text import normalized
from lore.core.context import Context
from lore.core.model.beliefs import HEADLESS
from lore.core.model.conversations import PROSE, RESULTS, Entry, Project, Thread
from lore.core.model.queue_entry import Entry as QueueEntry
from lore.core.store import checkouts
from lore.history.db import bookmarks, entries, postings
from lore.history.search import find_conversation, query
from lore.history.search.search import Shelf

Result = Literal["own_words", "other_words", "not_found", "unchecked"]
PERSON, PASTED, AGENT, TOOL = "user", "pasted", "agent", "tool"

_MINUTE = 60_000
# A conversation is around a proposal if it was still going this long before, and had begun this long after.
_BEFORE, _AFTER = 120 * _MINUTE, _MINUTE


class QuoteCheck(NamedTuple):
    """The fields after the result are empty unless the quote was found."""

    result: Result
    speaker: str = ""
    sentence: str = ""  # the quote with the rest of its sentence, so that no "never" is cut off
    session: str = ""
    reference: str = ""  # for `lore session --around`
    at: int = 0


UNCHECKED = QuoteCheck("unchecked")


class _Find(NamedTuple):
    entry: Entry
    match: re.Match[str]
    speaker: str


def is_needed(proposal: QueueEntry) -> bool:
    """Whether the proposal has a quote that only its proposer vouches for. lore's own jobs cite what they have read."""
    origin = proposal.origin
    is_callers = origin.actor in ("agent", "script") or (origin.actor == "job" and origin.via == "cli")
    return proposal.source == "proposal" and bool(proposal.evidence) and is_callers


class Checker:
    """Looks only in the shelf's conversations, which are those that the caller may read."""

    def __init__(self, ctx: Context, shelf: Shelf) -> None:
        self._ctx = ctx
        self._shelf = shelf
        self._projects: dict[str, Project] = {}

    def check(self, proposal: QueueEntry) -> QuoteCheck:
        """Look in the conversation that the proposal names and, as that id can be missing or old, in those around."""
        named = self._named(proposal.origin.session)
        around = self._around(proposal)
        if find := self._best_find(proposal, named + around):
            result: Result = "own_words" if find.speaker == PERSON else "other_words"
            spot = self._shelf.spot(find.entry)
            sentence = find_quote.whole_sentences(find.match)
            return QuoteCheck(result, find.speaker, sentence, spot.thread.session, spot.reference, find.entry.at)
        is_here = bool(named) or any(_could_have_made(thread, proposal) for thread in around)
        is_index_behind = bool(self._shelf.remark)
        return QuoteCheck("not_found") if is_here and not is_index_behind else UNCHECKED

    def _named(self, session: str) -> list[Thread]:
        """Return a conversation's threads, with those that it was forked from, which hold its first entries."""
        sessions = [session]
        found = []
        for name in sessions:
            for thread in self._shelf.threads.values():
                if thread.session == name:
                    found.append(thread)
                    if thread.continues and thread.continues not in sessions:
                        sessions.append(thread.continues)
        return found

    def _around(self, proposal: QueueEntry) -> list[Thread]:
        """Return the threads that were going on at the time. Only a project's proposal says where it was made."""
        going = [
            thread
            for thread in self._shelf.threads.values()
            if thread.first_at - _AFTER <= proposal.at <= thread.last_at + _BEFORE
        ]
        kind, _, name = proposal.item.scope.partition(":")
        if kind != "project":
            return going
        return list(filter(self._project(name).holds, going))

    def _project(self, name: str) -> Project:
        if name not in self._projects:
            if name == self._ctx.scopes.place.project:
                self._projects[name] = find_conversation.project_here(self._ctx, linked=False)
            else:
                self._projects[name] = Project(checkouts.aliases(self._ctx.store.db(), name))
        return self._projects[name]

    def _best_find(self, proposal: QueueEntry, threads: list[Thread]) -> _Find | None:
        """Return a place where the person said it, or else the latest where anyone did."""
        quote = find_quote.trimmed(proposal.evidence)
        if not threads or not quote:
            return None
        pattern = find_quote.pattern(quote)
        other = None
        for entry in self._candidates(quote, threads):
            if other and entry.role != "user":
                break
            for match in pattern.finditer(normalized("NFC", entry.text)):
                find = _Find(entry, match, self._speaker(entry, match))
                if find.speaker == PERSON:
                    return find
                if not other and not self._is_echo(entry, proposal):
                    other = find
        return other

    def _candidates(self, quote: str, threads: list[Thread]) -> Iterator[Entry]:
        """Yield the entries that have the quote's words in a row: the prompts, then the rest, each the latest first."""
        words = re.sub(f"[{find_quote.QUOTATION_MARKS}]", " ", quote)
        within = self._shelf.filter._replace(threads={thread.id for thread in threads})
        for phrase in query.parse(f'"{words}"'):
            found = postings.find(self._shelf.db, phrase.match, within)
            for posting in sorted(found, key=_prompts_first):
                if entry := entries.get(self._shelf.db, posting >> postings.TAG_BITS):
                    yield entry

    def _speaker(self, entry: Entry, match: re.Match[str]) -> str:
        if entry.role in RESULTS:
            return TOOL
        if entry.role != "user" or self._shelf.threads[entry.thread].subagent:
            return AGENT
        if bookmarks.is_headless(self._shelf.db, entry.thread):
            return HEADLESS
        start, end = match.span()
        return PERSON if own_words.own(match.string)[start:end] == match[0] else PASTED

    def _is_echo(self, entry: Entry, proposal: QueueEntry) -> bool:
        """Whether the entry has the quote only because of the proposal: it is later, or it is the call that made it."""
        if entry.at > proposal.at:
            return True
        call = entries.call_of(self._shelf.db, entry) or entry
        # On every surface, the argument that takes the quote has this name.
        return call.role not in (*PROSE, *RESULTS) and "evidence" in call.text


def _prompts_first(posting: int) -> tuple[bool, int]:
    tag = posting % (1 << postings.TAG_BITS)
    return postings.role_of(tag) != "user", -posting


def _could_have_made(thread: Thread, proposal: QueueEntry) -> bool:
    is_same_machine = (thread.machine or project_id.host_name()) == proposal.machine
    return is_same_machine and proposal.origin.engine in ("", thread.engine)
