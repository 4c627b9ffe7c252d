"""What happened to facts, and taking it back."""

from collections.abc import Iterable, Iterator
from itertools import groupby, islice

from msgspec import Struct

from lore.errors import MatchNotFound, Stale
from lore.model.facts import Draft
from lore.model.merge import action, latest_put
from lore.model.ops import Del, Item, Op, Origin, Put, Value
from lore.model.text import excerpt, short
from lore.service.context import Context
from lore.service.lookup import Selector, id_prefix, matching, only, searched
from lore.store import log, state
from lore.writer.changes import Change, Result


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


def history(ctx: Context, selector: Selector, limit: int) -> list[Event]:
    """Newest first. A removed fact is still found, by its id or by any text that it had."""
    return [_event(ctx, op) for op in islice(_writes(ctx, selector), limit)]


def undo(ctx: Context, selector: Selector) -> list[Result]:
    """Take back one fact's last change or, with no fact named, the last command on this machine not yet undone."""

    def plan() -> list[Change]:
        if selector:
            item = next(_writes(ctx, selector)).item
            now = state.of(ctx.db, item)
            return _reversal(ctx, [op for op in now.versions if op.value == now.value][:1], strict=True)
        scopes = {scope for space in searched(ctx, selector.scope) for scope in space.scopes}
        undone = set()
        for batch, group in groupby(log.own_writes(ctx.db), lambda op: _body(op).batch):
            ops = list(group)
            if undoes := _body(ops[0]).undoes:
                undone.add(undoes)
            elif (
                batch not in undone and any(op.item.scope in scopes for op in ops) and (changes := _reversal(ctx, ops))
            ):
                return changes
        raise MatchNotFound("There is nothing to undo here.", hint="`lore memory history` lists the changes.")

    return ctx.writer.submit(plan, ctx.actor)


def _reversal(ctx: Context, ops: Iterable[Op], *, strict: bool = False) -> list[Change]:
    changes = []
    for op in ops:
        fact, before = state.fact(ctx.db, op.item), _before(ctx, op)
        current, restored = fact.value if fact else None, before.value if before else None
        if restored in (op.value, current):
            continue
        if current != op.value:
            raise Stale(
                f"Fact {short(op.item.key)} has changed again since this machine last changed it.",
                hint=f"`lore memory undo --id {short(op.item.key)}` takes back that later change.",
            )
        space, draft = ctx.space_of(op.item.cls, op.item.scope), Draft.of(restored) if restored else None
        proposer, rank = (before.proposer, before.rank) if before else (None, None)
        changes.append(Change(space, draft, fact, op.item, rank, proposer=proposer, undoes=_body(op).batch or op.id))
    if strict and not changes:
        raise MatchNotFound("This fact has no change to undo.", hint="`lore memory history` lists the changes.")
    return changes


def _writes(ctx: Context, selector: Selector) -> Iterator[Op]:
    spaces = searched(ctx, selector.scope) + ([] if selector.scope else [ctx.spaces()["filemap"]])
    if not selector:
        return log.writes(ctx.db, spaces)
    if selector.id is not None:
        found, what = list(log.writes(ctx.db, spaces, id_prefix(selector.id))), f"fact here had the id {selector.id}"
    else:
        puts = [op for op in log.writes(ctx.db, spaces) if op.value]
        found = matching(puts, selector.match or "", lambda op: [_text(op)])
        what = f"fact here ever matched '{excerpt(selector.match or '')}'"
    items = {op.item: _text(op) for op in found}
    item = only(list(items), what, lambda item: (item.key, items[item]))
    return (op for op in log.writes(ctx.db, spaces, item.key) if op.item == item)


def _text(op: Op) -> str:
    return op.value.statement if op.value else ""


def _body(op: Op) -> Del:
    return op.body if isinstance(op.body, Del) else Del()


def _before(ctx: Context, op: Op) -> Put | None:
    """What was in force for the writer of an op: nothing, if one of the versions that it dropped was a removal."""
    dropped = log.get_all(ctx.db, op.frame.drops)
    return None if any(each.frame.verb in ("del", "erase") for each in dropped) else latest_put(dropped)


def _event(ctx: Context, op: Op) -> Event:
    body, before = _body(op), _before(ctx, op)
    was = before.value if before else None
    what = "erase" if op.frame.verb == "erase" else action(op.value, was)
    return Event(
        op.id, op.item, what, op.value, was, op.frame.at, op.frame.by, body.origin, body.proposer, bool(body.undoes)
    )
