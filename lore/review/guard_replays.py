"""Replaying the guards that an approval would switch on, over the history that the caller may read."""

import time
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from lore.core.context import Context
from lore.core.model.guards import describe
from lore.core.model.ops import ItemId, Value
from lore.core.model.queue_entry import QueueEntry
from lore.core.store import facts_query
from lore.core.write.changes import WriteResult
from lore.errors import Damaged
from lore.guards import replay
from lore.guards.replay_shapes import GuardReplayJson
from lore.history.indexing import refresh_index
from lore.memory import fact_diff

Replays = dict[str, GuardReplayJson]  # by the guard's description
# A list stops replaying at either limit. The card that passes one still has all of its own replays.
MAX_REPLAYED = 10
_MAX_CPU_SECONDS = 1


def of_entries(ctx: Context, entries: Sequence[QueueEntry]) -> dict[str, Replays]:
    """Return the replays of each entry by its id. In a long list, the later entries with new guards are left out."""
    by_id: dict[str, Replays] = {}
    replayed = 0
    seconds = 0.0
    for entry in entries:
        values = with_new_guards(entry)
        if values and (replayed >= MAX_REPLAYED or seconds >= _MAX_CPU_SECONDS):
            continue
        if values and not replayed:
            with suppress(Damaged):  # the review does not need the index, and doctor tells of the damage
                refresh_index.refresh(ctx)
        by_id[entry.id] = {}
        started = time.thread_time()
        for value in values:
            by_id[entry.id].update(_replays(ctx, value, entry.item.scope))
            replayed += len(value.guards)
        seconds += time.thread_time() - started
    return by_id


def with_new_guards(entry: QueueEntry) -> list[Value]:
    """Return the values by which an entry could switch a guard on, each with only such guards."""
    if entry.reason == "stale":
        return []
    if entry.choices:
        values = [_only_new_guards(entry.was, choice.value) for choice in entry.choices]
    elif entry.was == entry.value:  # past the cap, or disputed
        values = [_only_new_guards(None, entry.value)]
    else:
        values = [_only_new_guards(entry.was, entry.value)]
    return [value for value in values if value]


def of_result(ctx: Context, result: WriteResult) -> Replays:
    """Return the replays of the guards that an approval has just switched on."""
    value = _only_new_guards(result.was, result.value)
    if not value or result.status != "applied":
        return {}
    db = ctx.store.db()
    for cls, scope in facts_query.classes_and_scopes(db):
        if facts_query.get(db, ItemId(cls, scope, result.id)):
            return _replays(ctx, value, scope)
    return {}


def _only_new_guards(was: Value | None, value: Value | None) -> Value | None:
    starting = {row.guard for row in fact_diff.guard_rows(was, value) if row.guard}
    if not value or not starting:
        return None
    return replace(value, guards=tuple(guard for guard in value.guards if describe(guard, value.paths) in starting))


def _replays(ctx: Context, value: Value, scope: str) -> Replays:
    descriptions = [describe(guard, value.paths) for guard in value.guards]
    return dict(zip(descriptions, replay.replay(ctx, value, scope), strict=True))
