"""What each tab lists, and what it shows of a row. It is the command line's text."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from lore.base.text import Line, one_line, short
from lore.beliefs import edit_beliefs, render_beliefs
from lore.core.context import Context
from lore.core.find_by_name import Selector
from lore.core.store.beliefs_query import Choice
from lore.history.search import render_sessions, search, session_and_timeline
from lore.history.search.render_hits import local
from lore.history.search.search import Spot, Where
from lore.memory import edit_facts, history_and_undo, render_facts
from lore.review import queue, render_evidence, render_queue
from lore.review.queue import Waiting

_MOST = 200


class Row(NamedTuple):
    key: str
    title: str
    about: str
    detail: Callable[[Context], Iterable[Line]] | Waiting  # what waits is shown as a card


class Shelf(NamedTuple):
    name: str
    rows: Callable[[Context, str], list[Row]]
    nothing: str


def _review(ctx: Context, query: str) -> list[Row]:
    def row(each: Waiting) -> Row:
        about = ", ".join(filter(None, [render_queue.headline(each), render_evidence.repetition(each.entry)]))
        return Row(each.entry.id, each.entry.skill or each.entry.text, about, each)

    words = query.casefold().split()
    return [row(each) for each in queue.afresh(ctx) if all(word in each.entry.text.casefold() for word in words)][
        :_MOST
    ]


def _memory(ctx: Context, query: str) -> list[Row]:
    def detail(listing: edit_facts.Listing, key: str, text: str, ctx: Context) -> list[str]:
        events = history_and_undo.history(ctx, Selector(listing.space.name, key), 20)
        return [
            text,
            "",
            render_facts.meter(listing),
            "",
            *(line for each in events for line in render_facts.event_lines(each)),
        ]

    return [
        Row(
            each.item.key,
            each.text,
            render_facts.space_title(listing.space.name),
            partial(detail, listing, each.item.key, render_facts.labelled(each.value)),
        )
        for listing in (
            *edit_facts.in_force(ctx),
            *(edit_facts.listing(ctx, each) for each in ctx.scopes.other_agents()),
        )
        for each in edit_facts.containing(listing.facts, query)
    ]


def _beliefs(ctx: Context, query: str) -> list[Row]:
    def detail(key: str, ctx: Context) -> Iterable[str]:
        return render_beliefs.dossier_lines(edit_beliefs.show(ctx, key), ctx.clock())

    found = edit_beliefs.page(ctx, query, Choice(), _MOST)
    return [
        Row(each.key, each.text, f"{each.kind}, {each.confidence:.0%}", partial(detail, each.key)) for each in found
    ]


def _conversations(ctx: Context, query: str) -> list[Row]:
    def detail(spot: Spot, ctx: Context) -> Iterable[Line]:
        window = (
            session_and_timeline.Window(around=spot.reference, context=2) if query else session_and_timeline.Window()
        )
        name = ":".join(spot.thread.conversation)
        offset = session_and_timeline.read(ctx, name, window).offset if query else 0
        return render_sessions.reading_lines(
            session_and_timeline.read(ctx, name, session_and_timeline.Window(offset, _MOST)), None, 2000
        )

    remarks: list[str] = []
    if query:
        hits, remarks = search.search(ctx, query, Where(), 50)
        found = [(hit.spot, hit.snippet) for hit in hits]
    else:
        found = [(each.spot, each.snippet) for each in reversed(session_and_timeline.timeline(ctx, "", Where(), 50)[0])]
    rows = [
        Row(
            spot.thread.session,
            one_line(snippet.text),
            f"{local(spot.entry.at)}  {spot.thread.engine}  {short(spot.thread.session)}",
            partial(detail, spot),
        )
        for spot, snippet in found
    ]
    return rows + list(map(_remark, remarks))


def _remark(text: str) -> Row:
    return Row(text, text, "about this search", lambda _: [text])


SHELVES = (
    Shelf("Review", _review, "Nothing awaits review."),
    Shelf("Memory", _memory, "There are no facts here yet. `lore memory add` stores one."),
    Shelf("Beliefs", _beliefs, "There are no beliefs here. `lore backfill` derives them from your conversations."),
    Shelf("Conversations", _conversations, "This project has no conversations. See `lore index status`."),
)
