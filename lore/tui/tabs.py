"""What each tab of the terminal browser lists, and what it shows of a row. It is the command line's text."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from lore.base.text import Line, one_line, short
from lore.beliefs import edit_beliefs, render_beliefs
from lore.core.context import Context
from lore.core.find_by_name import Selector
from lore.core.model.facts import Fact
from lore.core.store.beliefs_query import Choice
from lore.history.search import render_sessions, search, session_and_timeline
from lore.history.search.render_hits import local
from lore.history.search.search import Spot, Where
from lore.memory import edit_facts, history_and_undo, render_facts
from lore.review import queue, render_evidence, render_queue
from lore.review.queue import Waiting

_MAX_ROWS = 200
_MAX_CONVERSATIONS = 50
_MAX_ENTRIES = 200  # of a conversation that is shown
_MAX_ENTRY_CHARS = 2000
_MAX_EVENTS = 20  # of a fact's history


class Row(NamedTuple):
    key: str
    title: str
    subtitle: str
    detail: Callable[[Context], Iterable[Line]] | Waiting  # what waits is shown as a card


class Shelf(NamedTuple):
    name: str
    rows: Callable[[Context, str], list[Row]]  # for a query
    nothing: str


def _review_rows(ctx: Context, query: str) -> list[Row]:
    words = query.casefold().split()
    rows = []
    for item in queue.afresh(ctx):
        entry = item.entry
        if all(word in entry.text.casefold() for word in words):
            labels = [render_queue.headline(item), render_evidence.repetition(entry)]
            subtitle = ", ".join(label for label in labels if label)
            rows.append(Row(entry.id, entry.skill or entry.text, subtitle, item))
    return rows[:_MAX_ROWS]


def _memory_rows(ctx: Context, query: str) -> list[Row]:
    listings = edit_facts.in_force(ctx)
    listings += [edit_facts.listing(ctx, group) for group in ctx.scopes.other_agents()]
    rows = []
    for listing in listings:
        subtitle = render_facts.space_title(listing.space.name)
        for fact in edit_facts.containing(listing.facts, query):
            rows.append(Row(fact.item.key, fact.text, subtitle, partial(_fact_detail, listing, fact)))
    return rows


def _fact_detail(listing: edit_facts.Listing, fact: Fact, ctx: Context) -> list[str]:
    lines = [render_facts.labelled(fact.value), "", render_facts.meter(listing), ""]
    for event in history_and_undo.history(ctx, Selector(listing.space.name, fact.item.key), _MAX_EVENTS):
        lines += render_facts.event_lines(event)
    return lines


def _belief_rows(ctx: Context, query: str) -> list[Row]:
    rows = []
    for belief in edit_beliefs.page(ctx, query, Choice(), _MAX_ROWS):
        subtitle = f"{belief.kind}, {belief.confidence:.0%}"
        rows.append(Row(belief.key, belief.text, subtitle, partial(_belief_detail, belief.key)))
    return rows


def _belief_detail(key: str, ctx: Context) -> Iterable[str]:
    return render_beliefs.dossier_lines(edit_beliefs.show(ctx, key), ctx.clock())


def _conversation_rows(ctx: Context, query: str) -> list[Row]:
    """Return the hits for a query or, without one, the latest conversations."""
    remarks: list[str] = []
    if query:
        hits, remarks = search.search(ctx, query, Where(), _MAX_CONVERSATIONS)
        passages = [(hit.spot, hit.snippet) for hit in hits]
    else:
        moments, _ = session_and_timeline.timeline(ctx, "", Where(), _MAX_CONVERSATIONS)
        passages = [(moment.spot, moment.snippet) for moment in reversed(moments)]
    rows = []
    for location, snippet in passages:
        thread = location.thread
        subtitle = f"{local(location.entry.at)}  {thread.engine}  {short(thread.session)}"
        detail = partial(_conversation_detail, location, from_hit=bool(query))
        rows.append(Row(thread.session, one_line(snippet.text), subtitle, detail))
    return rows + [_remark_row(remark) for remark in remarks]


def _conversation_detail(location: Spot, ctx: Context, *, from_hit: bool) -> Iterable[Line]:
    """Return a conversation from its start, or from just before the entry that a search found."""
    name = ":".join(location.thread.conversation)
    offset = 0
    if from_hit:
        around_hit = session_and_timeline.Window(around=location.reference, context=2)
        offset = session_and_timeline.read(ctx, name, around_hit).offset
    reading = session_and_timeline.read(ctx, name, session_and_timeline.Window(offset, _MAX_ENTRIES))
    return render_sessions.reading_lines(reading, None, _MAX_ENTRY_CHARS)


def _remark_row(text: str) -> Row:
    return Row(text, text, "about this search", lambda _: [text])


SHELVES = (
    Shelf("Review", _review_rows, "Nothing awaits review."),
    Shelf("Memory", _memory_rows, "There are no facts here yet. `lore memory add` stores one."),
    Shelf("Beliefs", _belief_rows, "There are no beliefs here. `lore backfill` derives them from your conversations."),
    Shelf("Conversations", _conversation_rows, "This project has no conversations. See `lore index status`."),
)
