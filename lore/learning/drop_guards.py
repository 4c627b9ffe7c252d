"""Proposes dropping the guards that the person mostly overrides (docs/guard-reference.md)."""

from collections.abc import Sequence

from msgspec.structs import replace

from lore.core.context import Context
from lore.core.model import op_classes
from lore.core.store import facts_query
from lore.core.write.changes import Change
from lore.guards import stop_record
from lore.learning.fact_record import FactRecords
from lore.learning.learning_run import LearningRun

MIN_OVERRIDES = 3


def mostly_overridden(ctx: Context) -> list[Change]:
    """Return a change for each fact, in any project, whose guards were mostly overridden since they last changed."""
    db = ctx.store.db()
    records = FactRecords(ctx)
    changes = []
    for key, events in records.events_by_key.items():
        if not any(event.outcome == stop_record.ALLOWED for event in events):
            continue
        facts = [fact for cls in op_classes.MEMORY_CLASSES for fact in facts_query.by_key_prefix(db, cls, key)]
        for fact in facts:
            if not fact.value.guards or fact.value.is_expired(ctx.clock()):
                continue
            record = records.of_fact(fact, belief_scopes=[])
            since = record.lineage.guards_changed_at
            recent = [event for event in record.events if event.at >= since]
            # An agent may try several times, and one override lifts a guard for the whole conversation.
            met = {event.conversation for event in recent}
            lifted = {event.conversation for event in recent if event.outcome == stop_record.ALLOWED}
            if len(lifted) >= MIN_OVERRIDES and 2 * len(lifted) > len(met):
                why = f"You overrode its guard in {len(lifted)} of {len(met)} conversations."
                group = ctx.scopes.group_holding(fact.item.cls, fact.item.scope)
                changes.append(Change(group, replace(fact.value, guards=()), fact, why=why))
    return changes


def propose(run: LearningRun, changes: Sequence[Change]) -> None:
    """Stage those of the changes that neither wait already nor were rejected."""
    for change in changes:
        assert change.target
        state = facts_query.item_state(run.db, change.target.item)
        is_waiting = any(proposal.value == change.content for _, proposal in state.proposals)
        if is_waiting or state.value != change.target.value:
            continue
        result = run.writer.stage(change, run.by)
        if result.status == "staged":
            run.note("proposed", f"to drop the guard of: {change.target.text}", change.why, result.id)
