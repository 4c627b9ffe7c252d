"""Seeing a proposal as it would be in another scope, so that it can be approved there."""

from msgspec.structs import replace

from lore.base.text import excerpt, short_id
from lore.core.context import Context
from lore.core.find_by_name import MEMORY_SCOPES
from lore.core.model import op_classes
from lore.core.model.queue_entry import QueueEntry
from lore.core.scope import Scope
from lore.core.store import facts_query
from lore.errors import InvalidValue
from lore.review.review_queue import QueueItem


def can_change(entry: QueueEntry) -> bool:
    """Return whether the entry proposes a new fact. Any other is about something that has its scope already."""
    return entry.is_open_proposal and entry.was is None and entry.item.cls in op_classes.MEMORY_CLASSES


def in_scope(ctx: Context, item: QueueItem, scope: str | None) -> QueueItem:
    """Return the item as if it were proposed for `user`, `project` or `machine`, under the cap there.

    Without a scope, or with the kind that it was proposed for, it stays where it was proposed.
    """
    item = item.as_proposed or item
    entry = item.entry
    if scope is None or scope == Scope(entry.item.scope).kind:
        return item
    if scope not in MEMORY_SCOPES:
        raise InvalidValue(f"'{excerpt(scope)}' is no scope for a proposal.", hint="Give user, project or machine.")
    if not can_change(entry) or not entry.value:
        raise InvalidValue(
            f"{short_id(entry.id)} does not propose a new fact, so its scope cannot change.",
            hint="Decide it as it is. `lore memory move` then moves a fact to another scope.",
        )
    group = ctx.scopes.group_for(ctx.scopes.resolve_group(scope), entry.value.paths)
    group = group.for_globs(entry.value.glob_set)
    used, _ = facts_query.cap_usage(ctx.store.db(), group, ctx.clock())
    moved = replace(entry, item=entry.item._replace(scope=group.scopes[0]), reason="proposed")
    return QueueItem(moved, group, used, here=True, as_proposed=item)
