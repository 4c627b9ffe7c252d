"""Taking back what another machine wrote, as after it was stolen."""

from collections.abc import Collection
from typing import NamedTuple

from msgspec.structs import replace

from lore.base.text import excerpt
from lore.core import gate
from lore.core.context import Context
from lore.core.gate import Act, Actor
from lore.core.model.merge import ItemState
from lore.core.model.ops import BELIEFS, Del, Erase, Hold, Item, Op, Put
from lore.core.store import facts_apply, log, op_authors, unverified
from lore.core.write.changes import Change
from lore.core.write.writer import origin
from lore.errors import MatchNotFound
from lore.history.search import dates

_VERSIONS = (Del, Erase, Hold)
_RETRACTED = "It came from a machine whose writes were undone."


class Reversal(NamedTuple):
    item: Item
    unwanted: list[Op]  # its live versions that are taken back, newest first
    restored: Op | None  # the version that holds without them; None if there was no such item


class Undone(NamedTuple):
    reversals: list[Reversal]
    superseded: list[Op]  # the machine's last change to each item that was changed again since
    erasures: int  # these cannot be taken back


def undo(ctx: Context, machine: str, since: str, *, apply: bool) -> Undone:
    """Put each fact, skill and belief that a machine changed since a date back as it was."""
    start, _ = dates.between(since, None, ctx.clock())
    if machine not in [name for name, is_this_one, _, _ in op_authors.last_writes(ctx.store.db()) if not is_this_one]:
        hint = "`lore sync status` lists them. For this machine's own changes, use `lore memory undo`."
        raise MatchNotFound(f"No other machine has written as '{excerpt(machine)}'.", hint=hint)
    if not apply:
        return _plan(ctx, op_authors.received_since(ctx.store.db(), machine, start))
    gate.require(ctx.actor, Act.OVERRULE, "undo a machine's writes")
    with ctx.store.journal().transaction():
        undone = _plan(ctx, op_authors.received_since(ctx.store.db(), machine, start))
        _carry_out(ctx, undone.reversals, ctx.actor)
    return undone


def keep_out_rejected(ctx: Context) -> None:
    """Take back what was held at a rotation and rejected, if another machine has since passed it on."""
    if not unverified.held_and_decided(ctx.store.db()):
        return
    with ctx.store.journal().transaction():
        arrived = unverified.held_and_decided(ctx.store.db())
        # An approval has dropped its op, so only the rejected ones are still live.
        _carry_out(ctx, _plan(ctx, log.get_all(ctx.store.db(), arrived)).reversals, Actor("job", "sync"))
        unverified.forget_held(ctx.store.db(), arrived)


def _plan(ctx: Context, written: list[Op]) -> Undone:
    changes = [op for op in written if isinstance(op.body, Del | Hold)]
    ids = {op.id for op in changes}
    reversals, superseded = [], []
    for item, last in {op.item: op for op in changes}.items():
        versions = [op for op in facts_apply.of(ctx.store.db(), item).live if isinstance(op.body, _VERSIONS)]
        unwanted = [op for op in versions if op.id in ids]
        if not unwanted:
            superseded.append(last)
            continue
        others = [op for op in versions if op.id not in ids]
        restored = _in_force(item, others or _replaced(ctx, unwanted, ids))
        if restored or any(op.frame.verb != "del" for op in unwanted):
            reversals.append(Reversal(item, unwanted, restored))
    return Undone(reversals, superseded, sum(isinstance(op.body, Erase) for op in written))


def _replaced(ctx: Context, unwanted: list[Op], ids: Collection[str]) -> list[Op]:
    """Return the versions that a run of the machine's changes took the place of."""
    found, seen, walking = [], {op.id for op in unwanted}, list(unwanted)
    while walking:
        later = walking.pop()
        for op in log.get_all(ctx.store.db(), set(later.frame.drops) - seen):
            seen.add(op.id)
            if op.id in ids:
                walking.append(op)
            elif op.item == later.item and isinstance(op.body, _VERSIONS):
                found.append(op)
    return found


def _in_force(item: Item, versions: list[Op]) -> Op | None:
    if item.cls == BELIEFS:
        holds = [op for op in versions if isinstance(op.body, Hold)]
        return max(holds, key=lambda op: op.frame.at, default=None)
    return ItemState(item, versions).shown


def _carry_out(ctx: Context, reversals: list[Reversal], by: Actor) -> None:
    facts = [_change(ctx, reversal) for reversal in reversals if reversal.item.cls != BELIEFS]
    # Never refused for a cap: what no longer fits shows as overflow.
    ctx.store.writer().apply(facts, by, ctx.store.journal().random_id(), capped=False)
    for item, unwanted, restored in reversals:
        version = (restored or unwanted[0]).body
        if isinstance(version, Hold):
            if not restored:
                version = replace(version, status="retracted", successor="", reason=_RETRACTED, origin=origin(by))
            ctx.store.journal().write(item, version, [op.id for op in unwanted])


def _change(ctx: Context, reversal: Reversal) -> Change:
    item, unwanted, restored = reversal
    last = unwanted[0]
    assert isinstance(last.body, Del)
    change = Change(
        ctx.scopes.space_of(item.cls, item.scope),
        None,
        facts_apply.fact(ctx.store.db(), item),
        item,
        settles=tuple(op.id for op in unwanted),
        undoes=last.body.batch or last.id,
    )
    if restored and isinstance(restored.body, Put):
        return replace(change, content=restored.value, rank=restored.body.rank, proposer=restored.body.proposer)
    return change
