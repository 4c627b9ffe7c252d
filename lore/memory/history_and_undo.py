"""The history of facts, and undo and redo."""

import heapq
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from msgspec import Struct

from lore.base.clocks import is_ahead
from lore.base.text import excerpt
from lore.core.caps_and_overflow import CapGroup
from lore.core.context import Context
from lore.core.find_by_name import FactSelector, closest_matches, groups_to_search, parse_id_prefix, require_one
from lore.core.model import op_classes
from lore.core.model.merge_and_conflicts import action_name
from lore.core.model.ops import ItemId, Op, OpOrigin, Value
from lore.core.store import facts_query, log
from lore.core.write import reverse_write
from lore.core.write.changes import Change, WriteResult
from lore.errors import MatchNotFound, Stale

_SEE_HISTORY = "`lore memory history` lists the changes."


class FactEvent(Struct, frozen=True):
    """One change in the history of a fact."""

    op: str
    item: ItemId
    action: str  # add, replace, remove or erase
    value: Value | None
    was: Value | None
    at: int
    machine: str
    origin: OpOrigin
    proposer: OpOrigin | None
    undo: bool


class UndoPlan(Struct, frozen=True):
    """What an undo or a redo would do."""

    event: FactEvent  # that it takes back
    changes: list[Change]


class UndoSteps(NamedTuple):
    """The ids of the ops that an undo and a redo of one fact would take back, where there are any."""

    undo_op: str | None = None
    redo_op: str | None = None


def history(ctx: Context, selector: FactSelector, limit: int) -> list[FactEvent]:
    """Return the changes, newest first. A removed fact is still found, by its id or by any text that it had."""
    all_writes = reverse_write.without_originals(_writes(ctx, selector))
    writes = (op for op in all_writes if not log.erases_only_a_quote(op))
    return [_event(ctx, op) for op in islice(_in_true_order(ctx, writes), limit)]


def _in_true_order(ctx: Context, writes: Iterator[Op]) -> Iterator[Op]:
    """Put the writes that a clock stamped while it was ahead where they came in the log."""

    def place(op: Op) -> int:
        return log.seq_of(ctx.store.db(), op.id)

    now = ctx.clock()
    ahead = []
    for op in writes:
        if not is_ahead(op.frame.at, now):
            writes = chain([op], writes)
            break
        ahead.append(op)
    return heapq.merge(sorted(ahead, key=place, reverse=True), writes, key=place, reverse=True)


def plan_undo(ctx: Context, selector: FactSelector) -> UndoPlan:
    """Find the last change not yet undone: that of one fact or, with none named, the last made on this machine."""
    for op in _undoable_ops(ctx, selector):
        if reverse_write.write_body(op).undoes:
            continue
        plan = _plan_reversal(ctx, op)
        if plan.changes and not selector:
            return _plan_reversal(ctx, op, whole_series=True)
        if plan.changes:
            return plan
    raise MatchNotFound(
        "There is nothing to undo here.", hint=f"{_SEE_HISTORY} No change from before an erasure can be undone."
    )


def plan_redo(ctx: Context, selector: FactSelector) -> UndoPlan:
    """Find the last undo that still stands: that of one fact or, with none named, the last made on this machine."""
    for op in _undoable_ops(ctx, selector):
        is_last = facts_query.item_state(ctx.store.db(), op.item).value == op.value
        if is_last and reverse_write.is_undo(ctx.store.db(), op):
            plan = _plan_reversal(ctx, op)
            if plan.changes:
                return plan
    raise MatchNotFound("There is no undo to take back here.", hint=_SEE_HISTORY)


def next_steps(ctx: Context, fact_id: str) -> UndoSteps:
    """Return the ops that one fact's next undo and next redo would take back."""
    steps = UndoSteps()
    for op in _undoable_ops(ctx, FactSelector(id=fact_id)):
        if not reverse_write.write_body(op).undoes:
            steps = steps._replace(undo_op=steps.undo_op or op.id)
        elif not steps.redo_op and reverse_write.is_undo(ctx.store.db(), op):
            steps = steps._replace(redo_op=op.id)
    return steps


def plan_for_op(ctx: Context, fact_id: str, op_id: str) -> UndoPlan:
    """Find what takes back one op, which the person saw as that fact's last change or as its next step."""
    selector = FactSelector(id=fact_id)
    is_last = next(_writes(ctx, selector)).id == op_id
    if not is_last and op_id not in next_steps(ctx, fact_id):
        raise Stale("That fact has changed since, so nothing was undone.", hint="Look at its history again.")
    op = next((op for op in _undoable_ops(ctx, selector) if op.id == op_id), None)
    if op:
        plan = _plan_reversal(ctx, op)
        if plan.changes:
            return plan
    raise MatchNotFound("That change cannot be undone.", hint=_SEE_HISTORY)


def take_back(ctx: Context, plan: Callable[[], UndoPlan], shown: UndoPlan | None = None) -> list[WriteResult]:
    """Make the changes of a plan, but only if they are still those that were `shown`."""

    def changes() -> list[Change]:
        current = plan()
        if shown and _effect(current) != _effect(shown):
            raise Stale("Memory has changed meanwhile, so nothing was taken back.", hint="Run it again.")
        return current.changes

    return ctx.store.writer().submit(changes, ctx.actor)


def undo(ctx: Context, selector: FactSelector) -> list[WriteResult]:
    return take_back(ctx, lambda: plan_undo(ctx, selector))


def _effect(planned: UndoPlan) -> list[object]:
    return [(change.item, change.target, change.content, change.undoes) for change in planned.changes]


def _plan_reversal(ctx: Context, op: Op, *, whole_series: bool = False) -> UndoPlan:
    event = _event(ctx, op)
    ops_of_change = reverse_write.ops_of_batch(ctx.store.db(), op)
    if whole_series:
        ops_of_series = reverse_write.ops_of_series(ctx.store.db(), op)
        ops_of_change = [other for other in ops_of_series if other.item.cls != op_classes.SKILLS] or ops_of_change
    return UndoPlan(event, reverse_write.reversing_changes(ctx.store.db(), ops_of_change, ctx.scopes.group_holding))


def _undoable_ops(ctx: Context, selector: FactSelector) -> Iterator[Op]:
    """Yield an op of each change that was not taken back and could be, the last first."""
    db = ctx.store.db()
    scopes: set[str] = set()
    for group in _cap_groups(ctx, selector):
        scopes.update(group.scopes)
    writes = _writes(ctx, selector) if selector else log.own_writes(db)
    finished_batches = set()  # those that were undone, or already yielded
    # An erasure may have destroyed half of an earlier move or swap.
    for op in log.since_erasure(db, writes):
        body = reverse_write.write_body(op)
        batch = reverse_write.batch_id(op)
        if batch in finished_batches:
            continue
        if body.origin.actor == "job" or op.item.cls == op_classes.SKILLS:
            continue
        finished_batches.add(body.undoes)
        if op.item.scope not in scopes:
            continue
        if selector and facts_query.item_state(db, op.item).value != op.value:
            continue
        finished_batches.add(batch)
        yield op


def _cap_groups(ctx: Context, selector: FactSelector) -> list[CapGroup]:
    groups = groups_to_search(ctx, selector.scope)
    if selector.scope:
        return groups
    return [*groups, ctx.scopes.cap_groups()["filemap"], *ctx.scopes.other_agent_groups()]


def _writes(ctx: Context, selector: FactSelector) -> Iterator[Op]:
    """Return the writes of the fact that is selected or, if none is, those of all facts here."""
    groups = _cap_groups(ctx, selector)
    db = ctx.store.db()
    if not selector:
        return log.writes(db, groups)
    if selector.id is not None:
        matches = list(log.writes(db, groups, parse_id_prefix(selector.id)))
        what = f"fact here had the id {selector.id}"
    else:
        words = selector.match or ""
        puts = [op for op in log.writes(db, groups) if op.value]
        matches = closest_matches(puts, words, lambda op: [_text(op)])
        what = f"fact here ever matched '{excerpt(words)}'"
    text_by_item = {op.item: _text(op) for op in matches}
    item = require_one(list(text_by_item), what, lambda item: (item.key, text_by_item[item]))
    return (op for op in log.writes(db, groups, item.key) if op.item == item)


def _text(op: Op) -> str:
    return op.value.statement if op.value else ""


def _event(ctx: Context, op: Op) -> FactEvent:
    body = reverse_write.write_body(op)
    before = reverse_write.previous_put(ctx.store.db(), op)
    was = before.value if before else None
    return FactEvent(
        op=op.id,
        item=op.item,
        action="erase" if op.frame.verb == "erase" else action_name(op.value, was),
        value=op.value,
        was=was,
        at=op.frame.at,
        machine=op.frame.by,
        origin=body.origin,
        proposer=body.proposer,
        undo=bool(body.undoes),
    )
