"""Proposes dropping the guards that the person mostly overrides (docs/fact-record.md)."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from lore.core.context import Context
from lore.core.model import op_classes
from lore.core.store import facts_query
from lore.core.write.changes import Change
from lore.guards import stop_record
from lore.guards.stop_record import GuardEvent
from lore.learning.fact_record import FactRecords
from lore.learning.learning_run import LearningRun

MIN_OVERRIDES = 3
_RETRY_WINDOW = 10 * 60_000  # a stop this soon after another is the agent trying again


class Occasions(NamedTuple):
    """How often a guard came between an agent and its work, and how often the person then lifted it."""

    total: int
    overridden: int

    @property
    def are_mostly_overridden(self) -> bool:
        return self.overridden >= MIN_OVERRIDES and 2 * self.overridden > self.total


def count_occasions(events: Sequence[GuardEvent]) -> Occasions:
    """Count a run of stops, with the override that may end it, as one occasion. The events come oldest first."""
    total = 0
    overridden = 0
    previous = None
    for event in events:
        follows_stop = previous is not None and previous.outcome == stop_record.STOPPED
        is_soon = previous is not None and event.at - previous.at <= _RETRY_WINDOW
        if event.outcome == stop_record.STOPPED:
            if not (follows_stop and is_soon):
                total += 1
        elif follows_stop:
            overridden += 1
        else:  # lifted before it stopped anything
            total += 1
            overridden += 1
        previous = event
    return Occasions(total, overridden)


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
            occasions = count_occasions([event for event in record.events if event.at >= since])
            if occasions.are_mostly_overridden:
                why = f"You overrode its guard on {occasions.overridden} of {occasions.total} occasions."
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
