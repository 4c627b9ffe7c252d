"""Telling an empty memory from one that a paired machine has yet to fetch."""

from lore.core.context import Context
from lore.core.store import facts_in_force
from lore.errors import LoreError
from lore.memory.snapshot import NOT_FETCHED


def is_awaited(ctx: Context) -> bool:
    """Return whether this machine has a remote, and has never finished a sync."""
    try:
        is_paired = bool(ctx.settings["sync_url"])
    except LoreError:  # a bad sync setting must not keep anyone from the facts
        return False
    return is_paired and not facts_in_force.has_synced(ctx.store.db())


def remarks(ctx: Context) -> list[str]:
    """Return a remark for a list of facts that lacks those of the person's other machines, and otherwise nothing."""
    return [NOT_FETCHED] if is_awaited(ctx) else []
