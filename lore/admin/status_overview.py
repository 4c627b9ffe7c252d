"""What `lore status` shows: how full each part of memory is, what awaits review, and which remotes fail."""

from collections import Counter

from msgspec import Struct

from lore.core.context import Context
from lore.core.model import op_classes
from lore.core.model.facts import StoredFact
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
    groups = ctx.scopes.cap_groups()
    waiting = review_queue.pending(ctx)
    reasons = Counter(item.entry.reason for item in waiting if item.here)
    return StatusOverview(
        project=ctx.scopes.location.project,
        listings=[edit_facts.listing(ctx, groups[name]) for name in op_classes.CAPPED_GROUPS],
        pending=dict(reasons),
        pending_elsewhere=len(waiting) - reasons.total(),
    )


def path_facts(ctx: Context) -> list[StoredFact]:
    """Return the facts in force here that are for some files only."""
    groups = ctx.scopes.cap_groups()
    return [fact for key in op_classes.PATH_GROUPS for fact in edit_facts.listing(ctx, groups[key]).facts]


def count_facts(status: StatusOverview, for_paths: list[StoredFact]) -> int:
    return len(for_paths) + sum(len(listing.facts) for listing in status.listings)


def failing_remotes(ctx: Context) -> list[str]:
    """Return the URLs of the remotes whose last sync failed, or the setting's name if it cannot be read."""
    try:
        urls = map(str, ctx.settings.remotes)
        return [url for url in urls if remote_state.get(ctx.store.db(), url).failures]
    except InvalidValue:
        return ["The setting sync_url"]
