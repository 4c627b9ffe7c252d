"""What happened to facts, and taking it back."""

import heapq
from collections.abc import Callable, Iterator
from itertools import chain, islice

from msgspec import Struct

from lore.base.clocks import is_ahead
from lore.base.text import excerpt
from lore.core.context import Context
from lore.core.find_by_name import Selector, id_prefix, matching, only, searched
from lore.core.model.merge import action
from lore.core.model.ops import SKILLS, Item, Op, Origin, Value
from lore.core.scopes_and_caps import Space
from lore.core.store import facts_apply, log
from lore.core.write import reverse_write
from lore.core.write.changes import Change, Result
from lore.errors import MatchNotFound, Stale

_SEE_HISTORY = "`lore memory history` lists the changes."


class Event(Struct, frozen=True):
    op: str
    item: Item
    action: str  # add, replace, remove or erase
    value: Value | None
    was: Value | None
    at: int
    machine: str
    origin: Origin
    proposer: Origin | None
    undo: bool


class Reversal(Struct, frozen=True):
    """What an undo or a redo would do."""

    event: Event  # that it takes back
    changes: list[Change]


def history(ctx: Context, selector: Selector, limit: int) -> list[Event]:
    """Newest first. A removed fact is still found, by its id or by any text that it had."""
    writes = (op for op in _writes(ctx, selector) if not log.is_of_a_quote(op))
    return [_event(ctx, op) for op in islice(_in_true_order(ctx, writes), limit)]


def _in_true_order(ctx: Context, writes: Iterator[Op]) -> Iterator[Op]:
    """Put the writes that a clock stamped while it was ahead where they came in the log."""

    def place(op: Op) -> int:
        return log.place_of(ctx.store.db(), op.id)

    now = ctx.clock()
    ahead = []
    for op in writes:
        if not is_ahead(op.frame.at, now):
            writes = chain([op], writes)
            break
        ahead.append(op)
    return heapq.merge(sorted(ahead, key=place, reverse=True), writes, key=place, reverse=True)


def plan_undo(ctx: Context, selector: Selector) -> Reversal:
    """Find the last change not yet undone: that of one fact or, with none named, the last made on this machine."""
    for op in _standing(ctx, selector):
        if not reverse_write.body(op).undoes and (found := _reversal(ctx, op)).changes:
            return found
    raise MatchNotFound(
        "There is nothing to undo here.", hint=f"{_SEE_HISTORY} No change from before an erasure can be undone."
    )


def plan_redo(ctx: Context, selector: Selector) -> Reversal:
    """Find the last undo that still stands: that of one fact or, with none named, the last made on this machine."""
    for op in _standing(ctx, selector):
        is_last = facts_apply.of(ctx.store.db(), op.item).value == op.value
        if is_last and reverse_write.is_undo(ctx.store.db(), op) and (found := _reversal(ctx, op)).changes:
            return found
    raise MatchNotFound("There is no undo to take back here.", hint=_SEE_HISTORY)


def plan_for_op(ctx: Context, fact_id: str, op_id: str) -> Reversal:
    """Find what takes back one op, which the person saw as that fact's last."""
    selector = Selector(id=fact_id)
    if next(_writes(ctx, selector)).id != op_id:
        raise Stale("That fact has changed since, so nothing was undone.", hint="Look at its history again.")
    op = next(_standing(ctx, selector), None)
    if op and op.id == op_id and (found := _reversal(ctx, op)).changes:
        return found
    raise MatchNotFound("That change cannot be undone.", hint=_SEE_HISTORY)


def take_back(ctx: Context, plan: Callable[[], Reversal], shown: Reversal | None = None) -> list[Result]:
    """Make the changes of a plan, but only if they are still those that were `shown`."""

    def changes() -> list[Change]:
        found = plan()
        if shown and _effect(found) != _effect(shown):
            raise Stale("Memory has changed meanwhile, so nothing was taken back.", hint="Run it again.")
        return found.changes

    return ctx.store.writer().submit(changes, ctx.actor)


def undo(ctx: Context, selector: Selector) -> list[Result]:
    return take_back(ctx, lambda: plan_undo(ctx, selector))


def _effect(planned: Reversal) -> list[object]:
    return [(change.item, change.target, change.content, change.undoes) for change in planned.changes]


def _reversal(ctx: Context, op: Op) -> Reversal:
    return Reversal(
        _event(ctx, op),
        reverse_write.reverse(ctx.store.db(), reverse_write.companions(ctx.store.db(), op), ctx.scopes.space_of),
    )


def _standing(ctx: Context, selector: Selector) -> Iterator[Op]:
    """Yield an op of each change that was not taken back and could be, the last first."""
    scopes = {scope for space in _spaces(ctx, selector) for scope in space.scopes}
    passed = set()
    # An erasure may have destroyed half of an earlier move or swap.
    for op in log.since_erasure(ctx.store.db(), _writes(ctx, selector) if selector else log.own_writes(ctx.store.db())):
        body = reverse_write.body(op)
        if reverse_write.batch(op) in passed or body.origin.actor == "job" or op.item.cls == SKILLS:
            continue
        passed.add(body.undoes)
        if op.item.scope in scopes and not (selector and facts_apply.of(ctx.store.db(), op.item).value != op.value):
            passed.add(reverse_write.batch(op))
            yield op


def _spaces(ctx: Context, selector: Selector) -> list[Space]:
    return searched(ctx, selector.scope) + (
        [] if selector.scope else [ctx.scopes.spaces()["filemap"], *ctx.scopes.other_agents()]
    )


def _writes(ctx: Context, selector: Selector) -> Iterator[Op]:
    spaces = _spaces(ctx, selector)
    if not selector:
        return log.writes(ctx.store.db(), spaces)
    if selector.id is not None:
        found, what = (
            list(log.writes(ctx.store.db(), spaces, id_prefix(selector.id))),
            f"fact here had the id {selector.id}",
        )
    else:
        puts = [op for op in log.writes(ctx.store.db(), spaces) if op.value]
        found = matching(puts, selector.match or "", lambda op: [_text(op)])
        what = f"fact here ever matched '{excerpt(selector.match or '')}'"
    items = {op.item: _text(op) for op in found}
    item = only(list(items), what, lambda item: (item.key, items[item]))
    return (op for op in log.writes(ctx.store.db(), spaces, item.key) if op.item == item)


def _text(op: Op) -> str:
    return op.value.statement if op.value else ""


def _event(ctx: Context, op: Op) -> Event:
    body, before = reverse_write.body(op), reverse_write.before(ctx.store.db(), op)
    was = before.value if before else None
    what = "erase" if op.frame.verb == "erase" else action(op.value, was)
    return Event(
        op.id, op.item, what, op.value, was, op.frame.at, op.frame.by, body.origin, body.proposer, bool(body.undoes)
    )
