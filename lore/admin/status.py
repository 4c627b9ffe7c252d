"""Memory at a glance."""

from collections import Counter

from msgspec import Struct

from lore.core.context import Context
from lore.core.store import facts_in_force
from lore.errors import InvalidValue
from lore.memory import edit_facts
from lore.review import queue
from lore.sync import remote_state


class Overview(Struct, frozen=True):
    project: str
    listings: list[edit_facts.Listing]
    pending: dict[str, int]  # here, by reason
    pending_elsewhere: int


def overview(ctx: Context) -> Overview:
    spaces, waiting = ctx.scopes.spaces(), queue.pending(ctx)
    reasons = Counter(each.entry.reason for each in waiting if each.here)
    listings = [edit_facts.listing(ctx, spaces[name]) for name in facts_in_force.CAPPED]
    return Overview(ctx.scopes.place.project, listings, dict(reasons), len(waiting) - reasons.total())


def failing_remotes(ctx: Context) -> list[str]:
    try:
        return [url for url in map(str, ctx.settings.remotes) if remote_state.get(ctx.store.db(), url).failures]
    except InvalidValue:
        return ["The setting sync_url"]
