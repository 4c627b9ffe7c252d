"""What each tab lists, and what it shows of a row. It is the command line's text."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from lore.model.text import Line, one_line, short
from lore.present import beliefs as shown_beliefs
from lore.present import browsing as shown_browsing
from lore.present import facts, grounds
from lore.present import queue as shown_queue
from lore.present.conversations import local
from lore.service import believing, browsing, history, memory, queue, searching
from lore.service.context import Context
from lore.service.lookup import Selector
from lore.service.queue import Waiting
from lore.service.searching import Spot, Where
from lore.store.beliefs.records import Choice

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
        about = ", ".join(filter(None, [shown_queue.headline(each), grounds.repetition(each.entry)]))
        return Row(each.entry.id, each.entry.skill or each.entry.text, about, each)

    words = query.casefold().split()
    return [row(each) for each in queue.afresh(ctx) if all(word in each.entry.text.casefold() for word in words)][
        :_MOST
    ]


def _memory(ctx: Context, query: str) -> list[Row]:
    def detail(listing: memory.Listing, key: str, text: str, ctx: Context) -> list[str]:
        events = history.history(ctx, Selector(listing.space.name, key), 20)
        return [text, "", facts.meter(listing), "", *(line for each in events for line in facts.event_lines(each))]

    return [
        Row(
            each.item.key,
            each.text,
            facts.space_title(listing.space.name),
            partial(detail, listing, each.item.key, facts.labelled(each.value)),
        )
        for listing in (*memory.in_force(ctx), *(memory.listing(ctx, each) for each in ctx.other_agents()))
        for each in memory.containing(listing.facts, query)
    ]


def _beliefs(ctx: Context, query: str) -> list[Row]:
    def detail(key: str, ctx: Context) -> Iterable[str]:
        return shown_beliefs.dossier_lines(believing.show(ctx, key), ctx.clock())

    found = believing.page(ctx, query, Choice(), _MOST)
    return [
        Row(each.key, each.text, f"{each.kind}, {each.confidence:.0%}", partial(detail, each.key)) for each in found
    ]


def _conversations(ctx: Context, query: str) -> list[Row]:
    def detail(spot: Spot, ctx: Context) -> Iterable[Line]:
        window = browsing.Window(around=spot.reference, context=2) if query else browsing.Window()
        name = ":".join(spot.thread.conversation)
        offset = browsing.read(ctx, name, window).offset if query else 0
        return shown_browsing.reading_lines(browsing.read(ctx, name, browsing.Window(offset, _MOST)), None, 2000)

    remarks: list[str] = []
    if query:
        hits, remarks = searching.search(ctx, query, Where(), 50)
        found = [(hit.spot, hit.snippet) for hit in hits]
    else:
        found = [(each.spot, each.snippet) for each in reversed(browsing.timeline(ctx, "", Where(), 50)[0])]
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
