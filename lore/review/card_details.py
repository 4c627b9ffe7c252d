"""What a card shows beyond the queue's entry: the person's quotes, related facts, its checked evidence and replays.

These cost too much for a whole queue, so a surface asks for them only for the cards that it shows.
"""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from lore.base.text import comparison_key
from lore.core.context import Context
from lore.core.model.ops import Cite
from lore.core.model.queue_entry import UserQuote
from lore.core.store import belief_quotes
from lore.errors import Damaged
from lore.history.search import search_index
from lore.review import check_quote, guard_replays, related_facts, related_lines
from lore.review.check_quote import QuoteCheck
from lore.review.compare_with_lines import LineMatch
from lore.review.guard_replays import Replays
from lore.review.related_facts import RelatedFactMatch
from lore.review.review_queue import QueueItem

SHORT_QUEUE = 10
MAX_QUOTES = 10
MAX_RELATED = 3
MAX_EXAMINED = 50  # of one list, which can have thousands


class ReviewCard(Struct, frozen=True):
    """An item of the queue, as a person is shown it."""

    waiting: QueueItem
    quotes: Sequence[Cite] = ()
    related: Sequence[RelatedFactMatch] | None = None  # None if they were not looked for
    check: QuoteCheck | None = None  # None if there is no quote to check, or it was not looked for
    replays: Replays | None = None  # of the guards that it would switch on. None if they were not replayed.
    file_lines: Sequence[LineMatch] | None = None  # of the instruction files. None if they were not looked for.

    @property
    def replaceable(self) -> Sequence[RelatedFactMatch]:
        """The facts that approving it could replace."""
        return self.related or ()


class CardPage(Struct, frozen=True):
    """The cards of a listing, and how many it leaves out."""

    cards: list[ReviewCard]
    more_here: int
    elsewhere: int


def card_page(ctx: Context, queue: list[QueueItem], *, everything: bool) -> CardPage:
    """Return the first cards that belong here, or all cards of every project."""
    if everything:
        return CardPage(list_cards(ctx, queue), more_here=0, elsewhere=0)
    here = [item for item in queue if item.here]
    shown = here[:SHORT_QUEUE]
    return CardPage(list_cards(ctx, shown), more_here=len(here) - len(shown), elsewhere=len(queue) - len(here))


def list_cards(ctx: Context, queue: Sequence[QueueItem]) -> list[ReviewCard]:
    """Return a card for every entry. Only the first ones have their related facts, check and replays."""
    first_cards = _full_cards(ctx, queue[:MAX_EXAMINED])
    return first_cards + [_card_with_quotes(ctx, item) for item in queue[MAX_EXAMINED:]]


def _full_cards(ctx: Context, queue: Sequence[QueueItem]) -> list[ReviewCard]:
    finder = related_facts.RelatedFactFinder(ctx)
    line_finder = related_lines.RelatedLineFinder(ctx)
    checks = _check_quotes(ctx, queue)
    replays = guard_replays.of_entries(ctx, [item.entry for item in queue])
    cards = []
    for item in queue:
        related = finder.related_to(item.entry, item.space)[:MAX_RELATED]
        card = replace(_card_with_quotes(ctx, item), related=related, check=checks.get(item.entry.id))
        file_lines = line_finder.related_to(item.entry)[:MAX_RELATED]
        cards.append(replace(card, replays=replays.get(item.entry.id), file_lines=file_lines))
    return cards


def full_card(ctx: Context, item: QueueItem) -> ReviewCard:
    """Return the card with everything on it."""
    return _full_cards(ctx, [item])[0]


def _card_with_quotes(ctx: Context, item: QueueItem) -> ReviewCard:
    """Return the card with its quotes alone, no wording twice."""
    quotes: dict[str, Cite] = {}
    for user_quote in _conversations_first(item.entry.sayings):
        cite = belief_quotes.evidence_of(ctx.store.db(), user_quote)
        if cite:
            quotes.setdefault(comparison_key(cite.quote), cite)
        if len(quotes) == MAX_QUOTES:
            break
    return ReviewCard(item, list(quotes.values()))


def _conversations_first(latest_first: Sequence[UserQuote]) -> list[UserQuote]:
    """Put the latest quote of each conversation ahead of the others."""
    firsts: dict[tuple[str, str], UserQuote] = {}
    others = []
    for user_quote in latest_first:
        if user_quote.conversation in firsts:
            others.append(user_quote)
        else:
            firsts[user_quote.conversation] = user_quote
    return [*firsts.values(), *others]


def _check_quotes(ctx: Context, queue: Sequence[QueueItem]) -> dict[str, QuoteCheck]:
    proposals = [item.entry for item in queue if check_quote.is_needed(item.entry)]
    if not proposals:
        return {}
    try:
        with search_index.open_view(ctx, search_index.SearchFilters(everywhere=True)) as view:
            checker = check_quote.QuoteChecker(ctx, view)
            return {proposal.id: checker.check(proposal) for proposal in proposals}
    except Damaged:  # the review does not need the index, and doctor tells of the damage
        return {proposal.id: check_quote.UNCHECKED for proposal in proposals}
