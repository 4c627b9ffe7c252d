"""Memory at a glance."""

from collections import Counter

from msgspec import Struct

from lore.core.context import Context
from lore.core.store import facts_in_force
from lore.errors import InvalidValue
from lore.memory import edit_facts
from lore.review import review_queue
from lore.sync import remote_state


class StatusOverview(Struct, frozen=True):
    project: str
    listings: list[edit_facts.FactListing]
    pending: dict[str, int]  # here, by reason
    pending_elsewhere: int


def overview(ctx: Context) -> StatusOverview:
    spaces, waiting = ctx.scopes.cap_groups(), review_queue.pending(ctx)
    reasons = Counter(each.entry.reason for each in waiting if each.here)
    listings = [edit_facts.listing(ctx, spaces[name]) for name in facts_in_force.CAPPED]
    return StatusOverview(ctx.scopes.location.project, listings, dict(reasons), len(waiting) - reasons.total())


def failing_remotes(ctx: Context) -> list[str]:
    try:
        return [url for url in map(str, ctx.settings.remotes) if remote_state.get(ctx.store.db(), url).failures]
    except InvalidValue:
        return ["The setting sync_url"]
