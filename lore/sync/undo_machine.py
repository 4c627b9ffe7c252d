"""`lore sync undo`: taking back what another machine wrote, as after it was stolen."""

from collections.abc import Collection
from typing import NamedTuple

from msgspec.structs import replace

from lore.base.text import excerpt
from lore.core import gate
from lore.core.context import Context
from lore.core.gate import Action, Actor
from lore.core.model import op_classes
from lore.core.model.merge_and_conflicts import ItemState
from lore.core.model.ops import Erase, Hold, ItemId, Op, Put, PutOrDel
from lore.core.store import facts_query, log, op_authors, unverified
from lore.core.write.changes import Change
from lore.core.write.writer import origin_of
from lore.errors import MatchNotFound
from lore.history.search import dates

_VERSION_BODIES = (PutOrDel, Erase, Hold)  # of ops that are a version of their item
_RETRACTION_REASON = "It came from a machine whose writes were undone."


class ItemReversal(NamedTuple):
    item: ItemId
    unwanted: list[Op]  # its live versions that are taken back, newest first
    restored: Op | None  # the version that holds without them; None if there was no such item


class MachineUndo(NamedTuple):
    reversals: list[ItemReversal]
    superseded: list[Op]  # the machine's last change to each item that was changed again since
    erasures: int  # these cannot be taken back


def undo(ctx: Context, machine: str, since: str, *, apply: bool) -> MachineUndo:
    """Put each fact, skill and belief that a machine changed since a date back as it was."""
    start, _ = dates.between(since, None, ctx.clock())
    last_writes = op_authors.last_writes(ctx.store.db())
    other_machines = [name for name, is_this_one, _, _ in last_writes if not is_this_one]
    if machine not in other_machines:
        hint = "`lore sync status` lists them. For this machine's own changes, use `lore memory undo`."
        raise MatchNotFound(f"No other machine has written as '{excerpt(machine)}'.", hint=hint)
    if not apply:
        return _plan_undo(ctx, op_authors.received_since(ctx.store.db(), machine, start))
    gate.require(ctx.actor, Action.OVERRULE, "undo a machine's writes")
    with ctx.store.journal().transaction():
        plan = _plan_undo(ctx, op_authors.received_since(ctx.store.db(), machine, start))
        _write_reversals(ctx, plan.reversals, ctx.actor)
    return plan


def keep_out_rejected(ctx: Context) -> None:
    """Take back what was held at a rotation and rejected, if another machine has since passed it on."""
    if not unverified.held_and_decided(ctx.store.db()):
        return
    with ctx.store.journal().transaction():
        arrived_ids = unverified.held_and_decided(ctx.store.db())
        # An approval has dropped its op, so only the rejected ones are still live.
        plan = _plan_undo(ctx, log.get_all(ctx.store.db(), arrived_ids))
        _write_reversals(ctx, plan.reversals, Actor("job", "sync"))
        unverified.forget_held(ctx.store.db(), arrived_ids)


def _plan_undo(ctx: Context, written: list[Op]) -> MachineUndo:
    changes = [op for op in written if isinstance(op.body, PutOrDel | Hold)]
    change_ids = {op.id for op in changes}
    last_changes = {op.item: op for op in changes}
    reversals = []
    superseded = []
    for item, last_change in last_changes.items():
        live_ops = facts_query.item_state(ctx.store.db(), item).live
        versions = [op for op in live_ops if isinstance(op.body, _VERSION_BODIES)]
        unwanted = [op for op in versions if op.id in change_ids]
        if not unwanted:
            superseded.append(last_change)
            continue
        remaining = [op for op in versions if op.id not in change_ids]
        if not remaining:
            remaining = _replaced_versions(ctx, unwanted, change_ids)
        restored = _version_in_force(item, remaining)
        if restored or any(op.frame.verb != "del" for op in unwanted):
            reversals.append(ItemReversal(item, unwanted, restored))
    erasures = sum(isinstance(op.body, Erase) for op in written)
    return MachineUndo(reversals, superseded, erasures)


def _replaced_versions(ctx: Context, unwanted: list[Op], change_ids: Collection[str]) -> list[Op]:
    """Return the versions that a run of the machine's changes took the place of."""
    replaced = []
    seen_ids = {op.id for op in unwanted}
    to_visit = list(unwanted)
    while to_visit:
        later = to_visit.pop()
        for op in log.get_all(ctx.store.db(), set(later.frame.drops) - seen_ids):
            seen_ids.add(op.id)
            if op.id in change_ids:
                to_visit.append(op)
            elif op.item == later.item and isinstance(op.body, _VERSION_BODIES):
                replaced.append(op)
    return replaced


def _version_in_force(item: ItemId, versions: list[Op]) -> Op | None:
    if item.cls == op_classes.BELIEFS:
        belief_versions = [op for op in versions if isinstance(op.body, Hold)]
        return max(belief_versions, key=lambda op: op.frame.at, default=None)
    return ItemState(item, versions).shown


def _write_reversals(ctx: Context, reversals: list[ItemReversal], actor: Actor) -> None:
    fact_changes = [_fact_change(ctx, reversal) for reversal in reversals if reversal.item.cls != op_classes.BELIEFS]
    # Never refused for a cap: what no longer fits shows as overflow.
    ctx.store.writer().apply(fact_changes, actor, ctx.store.journal().random_id(), capped=False)
    for item, unwanted, restored in reversals:
        body = (restored or unwanted[0]).body
        if not isinstance(body, Hold):
            continue
        if not restored:
            body = replace(body, status="retracted", successor="", reason=_RETRACTION_REASON, origin=origin_of(actor))
        ctx.store.journal().write(item, body, [op.id for op in unwanted])


def _fact_change(ctx: Context, reversal: ItemReversal) -> Change:
    item, unwanted, restored = reversal
    newest = unwanted[0]
    assert isinstance(newest.body, PutOrDel)
    change = Change(
        ctx.scopes.group_holding(item.cls, item.scope),
        None,
        facts_query.get(ctx.store.db(), item),
        item,
        settles=tuple(op.id for op in unwanted),
        undoes=newest.body.batch or newest.id,
    )
    if restored and isinstance(restored.body, Put):
        put = restored.body
        return replace(change, content=restored.value, rank=put.rank, proposer=put.proposer)
    return change
