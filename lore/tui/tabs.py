"""What each tab of the terminal browser lists, and what it shows of a row. It is the command line's text."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from lore.base.text import OutputLine, one_line, pluralize, short_id
from lore.beliefs import edit_beliefs, render_beliefs
from lore.core.context import Context
from lore.core.find_by_name import FactSelector
from lore.core.model.facts import StoredFact
from lore.core.store.beliefs_query import BeliefFilter
from lore.history.search import render_sessions, search_index, session_and_timeline
from lore.history.search.render_hits import local_time
from lore.history.search.search_index import EntryLocation, SearchFilters
from lore.memory import edit_facts, history_and_undo, render_facts, render_labels
from lore.review import render_evidence, render_queue, review_queue
from lore.review.review_queue import QueueItem

_MAX_ROWS = 200
_MAX_CONVERSATIONS = 50
_MAX_ENTRIES = 200  # of a conversation that is shown
_MAX_ENTRY_CHARS = 2000
_MAX_EVENTS = 20  # of a fact's history


class BrowserRow(NamedTuple):
    key: str
    title: str
    subtitle: str
    detail: Callable[[Context], Iterable[OutputLine]] | QueueItem  # what waits is shown as a card
    fact: StoredFact | None = None


class BrowserTab(NamedTuple):
    name: str
    rows: Callable[[Context, str], list[BrowserRow]]  # for a query
    empty_message: str


def review_rows(ctx: Context, query: str, *, everything: bool = False) -> list[BrowserRow]:
    """Return what waits here, and a row that counts the other projects' cards. With `everything`, list those too."""
    words = query.casefold().split()
    queue = review_queue.pending_with_skill_edits(ctx)
    matches = [item for item in queue if all(word in item.entry.text.casefold() for word in words)]
    listed = [item for item in matches if everything or item.here]
    rows = [_review_row(item) for item in listed[:_MAX_ROWS]]
    elsewhere = len(matches) - len(listed)
    if elsewhere:
        title = f"Other projects have {elsewhere:,} waiting."
        rows.append(
            BrowserRow("elsewhere", title, "a lists them too", lambda _: [title, "  Press a to list them too."])
        )
    return rows


def _review_row(item: QueueItem) -> BrowserRow:
    entry = item.entry
    labels = [render_queue.headline(item), render_evidence.repetition_text(entry)]
    subtitle = ", ".join(label for label in labels if label)
    return BrowserRow(entry.id, entry.skill or entry.text, subtitle, item)


def _memory_rows(ctx: Context, query: str) -> list[BrowserRow]:
    listings = edit_facts.in_force(ctx)
    listings += [edit_facts.listing(ctx, group) for group in ctx.scopes.other_agent_groups()]
    rows = []
    for listing in listings:
        for fact in edit_facts.containing(listing.facts, query):
            detail = partial(_fact_detail, listing, fact)
            rows.append(BrowserRow(fact.item.key, fact.text, _fact_subtitle(listing, fact), detail, fact))
    return rows


def _fact_subtitle(listing: edit_facts.FactListing, fact: StoredFact) -> str:
    parts = [render_facts.memory_title(listing.space.name)]
    if fact.value.paths:
        parts.append(render_labels.globs_text(fact.value.paths))
    if fact.value.guards:
        parts.append(pluralize(len(fact.value.guards), "guard"))
    return ", ".join(parts)


def _fact_detail(listing: edit_facts.FactListing, fact: StoredFact, ctx: Context) -> list[str]:
    heading = render_labels.without_guards(fact.value)
    lines = [heading, *render_facts.guard_lines(fact.value), "", render_facts.fill_meter(listing), ""]
    for event in history_and_undo.history(ctx, FactSelector(listing.space.name, fact.item.key), _MAX_EVENTS):
        lines += render_facts.event_lines(event)
    return lines


def _belief_rows(ctx: Context, query: str) -> list[BrowserRow]:
    rows = []
    for belief in edit_beliefs.page(ctx, query, BeliefFilter(), _MAX_ROWS):
        subtitle = f"{belief.kind}, {belief.confidence:.0%}"
        rows.append(BrowserRow(belief.key, belief.text, subtitle, partial(_belief_detail, belief.key)))
    return rows


def _belief_detail(key: str, ctx: Context) -> Iterable[str]:
    return render_beliefs.detail_lines(edit_beliefs.details(ctx, key), ctx.clock())


def _conversation_rows(ctx: Context, query: str) -> list[BrowserRow]:
    """Return the hits for a query or, without one, the latest conversations."""
    remarks: list[str] = []
    if query:
        hits, remarks = search_index.search(ctx, query, SearchFilters(), _MAX_CONVERSATIONS)
        passages = [(hit.location, hit.snippet) for hit in hits]
    else:
        moments, _ = session_and_timeline.timeline(ctx, "", SearchFilters(), _MAX_CONVERSATIONS)
        passages = [(moment.location, moment.snippet) for moment in reversed(moments)]
    rows = []
    for location, snippet in passages:
        thread = location.thread
        subtitle = f"{local_time(location.entry.at)}  {thread.engine}  {short_id(thread.session)}"
        detail = partial(_conversation_detail, location, from_hit=bool(query))
        rows.append(BrowserRow(thread.session, one_line(snippet.text), subtitle, detail))
    return rows + [_remark_row(remark) for remark in remarks]


def _conversation_detail(location: EntryLocation, ctx: Context, *, from_hit: bool) -> Iterable[OutputLine]:
    """Return a conversation from its start, or from just before the entry that a search found."""
    name = ":".join(location.thread.conversation)
    offset = 0
    if from_hit:
        around_hit = session_and_timeline.EntryWindow(around=location.reference, context=2)
        offset = session_and_timeline.read_session(ctx, name, around_hit).offset
    reading = session_and_timeline.read_session(ctx, name, session_and_timeline.EntryWindow(offset, _MAX_ENTRIES))
    return render_sessions.conversation_lines(reading, None, _MAX_ENTRY_CHARS)


def _remark_row(text: str) -> BrowserRow:
    return BrowserRow(text, text, "about this search", lambda _: [text])


TABS = (
    BrowserTab("Review", review_rows, "Nothing awaits review."),
    BrowserTab("Memory", _memory_rows, "There are no facts here yet. `lore memory add` stores one."),
    BrowserTab(
        "Beliefs", _belief_rows, "There are no beliefs here. `lore backfill` derives them from your conversations."
    ),
    BrowserTab("Conversations", _conversation_rows, "This project has no conversations. See `lore index status`."),
)
