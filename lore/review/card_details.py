"""What a card shows beyond the queue's entry: the person's quotes, the related facts and the check of its evidence.

These cost too much for a whole queue, so a surface asks for them only for the cards that it shows.
"""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from lore.base.text import fold
from lore.core.context import Context
from lore.core.model.ops import Cite
from lore.core.model.queue_entry import Saying
from lore.core.store import belief_quotes
from lore.errors import Damaged
from lore.history.search import search
from lore.review import check_quote, related_facts
from lore.review.check_quote import QuoteCheck
from lore.review.queue import Waiting
from lore.review.related_facts import RelatedFact

SHORT_QUEUE = 10
MAX_QUOTES = 10
MAX_RELATED = 3
MAX_EXAMINED = 50  # of one list, which can have thousands


class Card(Struct, frozen=True):
    waiting: Waiting
    quotes: Sequence[Cite] = ()
    related: Sequence[RelatedFact] | None = None  # None if they were not looked for
    check: QuoteCheck | None = None  # None if there is no quote to check, or it was not looked for

    @property
    def replaceable(self) -> Sequence[RelatedFact]:
        return self.related or ()


class Page(Struct, frozen=True):
    """The cards of a listing, and how many it leaves out."""

    cards: list[Card]
    more_here: int
    elsewhere: int


def for_reading(ctx: Context, queue: list[Waiting], *, everything: bool) -> Page:
    """Return the first cards that belong here, or all cards of every project."""
    chosen = [waiting for waiting in queue if everything or waiting.here]
    shown = chosen if everything else chosen[:SHORT_QUEUE]
    return Page(listed(ctx, shown), len(chosen) - len(shown), len(queue) - len(chosen))


def listed(ctx: Context, queue: Sequence[Waiting]) -> list[Card]:
    """Return a card for every entry. Only the first ones have their related facts and their check."""
    return _examined(ctx, queue[:MAX_EXAMINED]) + [_quoted(ctx, waiting) for waiting in queue[MAX_EXAMINED:]]


def _examined(ctx: Context, queue: Sequence[Waiting]) -> list[Card]:
    finder = related_facts.Finder(ctx)
    checks = _checks(ctx, queue)
    cards = []
    for waiting in queue:
        facts = finder.related_to(waiting.entry, waiting.space)[:MAX_RELATED]
        cards.append(replace(_quoted(ctx, waiting), related=facts, check=checks.get(waiting.entry.id)))
    return cards


def one(ctx: Context, waiting: Waiting) -> Card:
    """Return the card with everything on it."""
    return _examined(ctx, [waiting])[0]


def _quoted(ctx: Context, waiting: Waiting) -> Card:
    """Return the card with its quotes alone, no wording twice."""
    quotes: dict[str, Cite] = {}
    for saying in _conversations_first(waiting.entry.sayings):
        if cite := belief_quotes.cite(ctx.store.db(), saying):
            quotes.setdefault(fold(cite.quote), cite)
        if len(quotes) == MAX_QUOTES:
            break
    return Card(waiting, list(quotes.values()))


def _conversations_first(latest_first: Sequence[Saying]) -> list[Saying]:
    """Put the latest saying of each conversation ahead of the others."""
    firsts: dict[tuple[str, str], Saying] = {}
    others = []
    for saying in latest_first:
        if saying.conversation in firsts:
            others.append(saying)
        else:
            firsts[saying.conversation] = saying
    return [*firsts.values(), *others]


def _checks(ctx: Context, queue: Sequence[Waiting]) -> dict[str, QuoteCheck]:
    proposals = [waiting.entry for waiting in queue if check_quote.is_needed(waiting.entry)]
    if not proposals:
        return {}
    try:
        with search.opened(ctx, search.Where(everywhere=True)) as shelf:
            checker = check_quote.Checker(ctx, shelf)
            return {proposal.id: checker.check(proposal) for proposal in proposals}
    except Damaged:  # the review does not need the index, and doctor tells of the damage
        return {proposal.id: check_quote.UNCHECKED for proposal in proposals}
