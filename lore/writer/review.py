"""Approving and rejecting. Each decision on an item is one op, so it is atomic wherever it arrives."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from lore.errors import InvalidValue, Stale
from lore.model import gate
from lore.model.facts import Draft, Fact, safe
from lore.model.gate import Act, Actor
from lore.model.merge import gist, latest_put, mark
from lore.model.ops import Reject, Value
from lore.model.pending import Entry
from lore.model.place import Space
from lore.model.text import excerpt, short
from lore.store import log, state, unverified
from lore.writer import erase
from lore.writer.caps import NoRoom
from lore.writer.changes import Change, Result
from lore.writer.writer import Writer, origin


class Decision(Struct, frozen=True):
    entry: Entry
    space: Space
    approve: bool
    text: str | None = None  # approve with this wording
    pick: int | None = None  # which of a conflict's choices, from 1
    swap: Sequence[Fact] = ()  # given up to make room
    reason: str = ""


def decide(writer: Writer, plan: Callable[[], Sequence[Decision]], by: Actor) -> list[Result]:
    """All or none. `plan` runs under the write lock."""
    gate.require(by, Act.REVIEW, "approve or reject")
    results = []
    with writer.journal.transaction():
        batch = writer.journal.random_id()
        for decision in plan():
            try:
                results.append((_approve if decision.approve else _reject)(writer, decision, by, batch))
            except NoRoom as refusal:
                raise refusal.error(decision.entry.id) from None
    return results


def _approve(writer: Writer, decision: Decision, by: Actor, batch: str) -> Result:
    entry, space = decision.entry, decision.space
    name = short(entry.id)
    if entry.source == "notice":
        raise InvalidValue(f"{name} is a notice; there is nothing in it to approve.", hint=entry.why)
    now = state.of(writer.db, entry.item)
    if entry.was != now.value:
        outcome = f'now reads "{excerpt(now.value.statement)}"' if now.value else "has been removed"
        raise Stale(
            f"Proposal {name} is out of date: the fact that it would change {outcome}.",
            hint=f"Clear it with `lore reject {name}`. If you still want its text, use `lore memory add` or `replace`.",
        )
    value = _chosen(decision)
    worded = value or entry.was
    draft = Draft.of(worded, decision.text) if worded and (value or decision.text is not None) else None
    settles = {
        "proposal": [entry.id],
        "unverified": [entry.id],
        "conflict": [op.id for op in now.versions + now.disputes],
        "overflow": [],
    }[entry.source]
    ranks = [fact.rank for fact in decision.swap]
    change = Change(
        space,
        draft,
        target=state.fact(writer.db, entry.item),
        item=entry.item,
        # The newcomer takes the place of what it displaces, ahead of anything else that waits for room.
        rank=min([*ranks, now.rank] if now.rank else ranks) if ranks else None,
        settles=tuple(settles),
        proposer=entry.origin if entry.source in ("proposal", "unverified") else None,
    )
    given_up = [Change(space, None, fact) for fact in decision.swap]
    keeps = entry.disputed and decision.text is None
    result = writer.apply([*given_up, change], by, batch, capped=not keeps)[-1]
    if entry.source == "proposal":
        writer.withdraw(space, gist(entry.value, entry.was), by)
    if entry.source == "unverified":
        _dismiss(writer, entry)
    return result


def _chosen(decision: Decision) -> Value | None:
    entry, pick = decision.entry, decision.pick
    if pick is None and (len(entry.choices) <= 1 or decision.text is not None):
        return entry.value
    if not entry.choices:
        raise InvalidValue(f"{short(entry.id)} has no versions to pick from.", hint="Leave out --pick.")
    if pick is None or not 1 <= pick <= len(entry.choices):
        raise InvalidValue(
            f"Conflict {short(entry.id)} needs a choice among its other versions, from 1 to {len(entry.choices)}.",
            hint=f"`lore pending` numbers them; then run `lore approve {short(entry.id)} --pick N`.",
        )
    return entry.choices[pick - 1].value


def _reject(writer: Writer, decision: Decision, by: Actor, batch: str) -> Result:
    entry, space = decision.entry, decision.space
    note = ""
    if entry.source == "proposal":
        body = Reject(mark(entry.value, entry.was), safe(decision.reason, "A reason"), origin(by))
        for op in state.proposals_like(writer.db, space, gist(entry.value, entry.was)):
            writer.journal.write(op.item, body, [op.id])
    elif entry.source == "overflow":
        writer.apply([Change(space, None, state.fact(writer.db, entry.item))], by, batch)
        note = "The fact is removed on every machine that syncs. `lore memory undo` brings it back."
    elif entry.source == "conflict":
        note = _close_conflict(writer, decision, by, batch)
    else:
        _dismiss(writer, entry)
    return Result("rejected", entry.id, entry.text, space.name, note)


def _close_conflict(writer: Writer, decision: Decision, by: Actor, batch: str) -> str:
    entry = decision.entry
    now = state.of(writer.db, entry.item)
    if now.erased:
        erase.erase_item(writer.journal, entry.item)
        return "The fact stays erased, this version too."
    value = now.value
    if entry.disputed:
        before = latest_put(log.get_all(writer.db, [each for op in now.versions for each in op.frame.drops]))
        value, rank = (before.value, before.rank) if before else (None, None)
    else:
        rank = None
    target = state.fact(writer.db, entry.item)
    settles = tuple(op.id for op in now.versions)
    change = Change(decision.space, Draft.of(value) if value else None, target, entry.item, rank, settles)
    # Keeping is never refused. If it no longer fits, it shows as overflow.
    writer.apply([change], by, batch, capped=False)
    return f"In force: {value.statement}" if value else "The fact stays out of memory."


def _dismiss(writer: Writer, entry: Entry) -> None:
    """Never logged: if the op is verified one day, a logged rejection would cancel it and the fact it replaced."""
    if entry.source == "notice":
        unverified.forget_other_key(writer.db, entry.item.key)
    else:
        unverified.dismiss(writer.db, entry.item)
        unverified.dismiss_leftovers(writer.db)
