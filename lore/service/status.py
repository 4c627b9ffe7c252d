"""Memory at a glance."""

from collections import Counter

from msgspec import Struct

from lore.errors import InvalidValue
from lore.service import memory, queue
from lore.service.context import Context
from lore.store import remotes, view


class Overview(Struct, frozen=True):
    project: str
    listings: list[memory.Listing]
    pending: dict[str, int]  # here, by reason
    pending_elsewhere: int


def overview(ctx: Context) -> Overview:
    spaces, waiting = ctx.spaces(), queue.pending(ctx)
    reasons = Counter(each.entry.reason for each in waiting if each.here)
    listings = [memory.listing(ctx, spaces[name]) for name in view.CAPPED]
    return Overview(ctx.place.project, listings, dict(reasons), len(waiting) - reasons.total())


def failing_remotes(ctx: Context) -> list[str]:
    try:
        return [url for url in map(str, ctx.settings.remotes) if remotes.get(ctx.db, url).failures]
    except InvalidValue:
        return ["The setting sync_url"]
