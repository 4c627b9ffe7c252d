"""Approving and rejecting. Each decision on an item is one op, so it is atomic wherever it arrives."""

from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from lore.base.text import excerpt, short_id
from lore.core import gate
from lore.core.caps_and_overflow import CapGroup
from lore.core.gate import Action, Actor
from lore.core.model import skill_file
from lore.core.model.facts import FactDraft, StoredFact, clean_and_scrub, kept_as_typed
from lore.core.model.merge_and_conflicts import change_mark, proposal_gist
from lore.core.model.ops import Reject, Value
from lore.core.model.queue_entry import QueueEntry
from lore.core.store import facts_query, unverified
from lore.core.write import erase, reverse_write, write_beliefs
from lore.core.write.changes import Change, WriteResult
from lore.core.write.check_caps import NoRoom
from lore.core.write.writer import Writer, origin_of
from lore.errors import InvalidName, InvalidValue, Stale


class ReviewDecision(Struct, frozen=True):
    entry: QueueEntry
    space: CapGroup
    space_of: Callable[[str, str], CapGroup]  # by class and scope, since a swap can give up a fact under another cap
    approve: bool
    text: str | None = None  # approve with this wording
    pick: int | None = None  # which of a conflict's choices, from 1
    swap: Sequence[StoredFact] = ()  # given up to make room, or because the entry takes their place
    reason: str = ""

    def group_holding(self, cls: str, scope: str) -> CapGroup:
        return self.space if scope in self.space.scopes else self.space_of(cls, scope)


def decide(writer: Writer, plan: Callable[[], Sequence[ReviewDecision]], by: Actor) -> list[WriteResult]:
    """All or none. `plan` runs under the write lock."""
    gate.require(by, Action.REVIEW, "approve or reject")
    results = []
    with writer.journal.transaction():
        for decision in plan():
            batch = writer.journal.random_id()
            try:
                results.append((_approve if decision.approve else _reject)(writer, decision, by, batch))
            except NoRoom as refusal:
                raise refusal.to_error(decision.entry.id) from None
    return results


def _approve(writer: Writer, decision: ReviewDecision, by: Actor, batch: str) -> WriteResult:
    entry, space = decision.entry, decision.space
    name = short_id(entry.id)
    if entry.source == "notice":
        raise InvalidValue(f"{name} is a notice; there is nothing in it to approve.", hint=entry.why)
    now = facts_query.item_state(writer.db, entry.item)
    if entry.was != now.value and entry.skill:
        hint = f"Clear it with `lore reject {name}`. `lore skills propose` sets a text against the present one."
        raise Stale(f"Proposal {name} is out of date: the skill {entry.skill} has changed since.", hint=hint)
    if entry.was != now.value:
        outcome = f'now reads "{excerpt(now.value.statement)}"' if now.value else "has been removed"
        raise Stale(
            f"Proposal {name} is out of date: the fact that it would change {outcome}.",
            hint=f"Clear it with `lore reject {name}`. If you still want its text, use `lore memory add` or `replace`.",
        )
    value = _chosen(decision)
    if entry.reason == "stale":
        raise Stale(f"Proposal {name} has passed its own expiry.", hint=f"Clear it with `lore reject {name}`.")
    worded = value or entry.was
    content = _reworded(worded, decision.text) if worded and decision.text is not None else value
    settles = {
        "proposal": [entry.id],
        "unverified": [entry.id],
        "conflict": [op.id for op in now.versions + now.disputes],
        "overflow": [],
    }[entry.source]
    ranks = [fact.rank for fact in decision.swap if fact.item.scope in space.scopes]
    change = Change(
        space,
        content,
        target=facts_query.get(writer.db, entry.item),
        item=entry.item,
        # The newcomer takes the place of what it displaces, ahead of anything else that waits for room.
        rank=min([*ranks, now.rank] if now.rank else ranks) if ranks else None,
        settles=tuple(settles),
        proposer=entry.origin if entry.source in ("proposal", "unverified") else None,
    )
    given_up = [Change(decision.group_holding(fact.item.cls, fact.item.scope), None, fact) for fact in decision.swap]
    proposals = facts_query.proposals_with_gist(writer.db, space, proposal_gist(entry.value, entry.was))
    keeps = entry.disputed and decision.text is None
    *removals, result = writer.apply([*given_up, change], by, batch, capped=not keeps)
    if entry.source == "proposal":
        writer.withdraw_proposals(space, proposal_gist(entry.value, entry.was), by)
        for op in proposals:
            write_beliefs.apply_decision(writer.journal, op, by, result.id)
    if entry.source == "unverified":
        _dismiss(writer, entry)
    return _naming_removals(result, removals)


def _naming_removals(result: WriteResult, removals: Sequence[WriteResult]) -> WriteResult:
    notes = [f'It replaces {short_id(removal.id)}, "{excerpt(removal.text)}".' for removal in removals]
    notes += [removal.note for removal in (*removals, result) if removal.note]
    return replace(result, note=" ".join(dict.fromkeys(notes)))


def _reworded(value: Value, text: str) -> FactDraft | Value:
    if not value.skill:
        return replace(FactDraft.from_value(value, text), spared=kept_as_typed(value))
    if (skill := skill_file.parse(text)).skill != value.skill:
        hint = "For another name, save it as a file and run `lore skills propose`."
        raise InvalidName(f"The name has to stay {value.skill}.", hint=hint)
    return skill


def _chosen(decision: ReviewDecision) -> Value | None:
    entry, pick = decision.entry, decision.pick
    if pick is None and (len(entry.choices) <= 1 or decision.text is not None):
        return entry.value
    if not entry.choices:
        raise InvalidValue(f"{short_id(entry.id)} has no versions to pick from.", hint="Leave out --pick.")
    if pick is None or not 1 <= pick <= len(entry.choices):
        raise InvalidValue(
            f"Conflict {short_id(entry.id)} needs a choice among its other versions, from 1 to {len(entry.choices)}.",
            hint=f"`lore pending` numbers them; then run `lore approve {short_id(entry.id)} --pick N`.",
        )
    return entry.choices[pick - 1].value


def _reject(writer: Writer, decision: ReviewDecision, by: Actor, batch: str) -> WriteResult:
    entry, space = decision.entry, decision.space
    note = ""
    if entry.reason == "stale":
        # It could not be approved, so clearing it says nothing against its text.
        writer.journal.write(entry.item, Reject(origin=origin_of(by)), [entry.id])
    elif entry.source == "proposal":
        body = Reject(change_mark(entry.value, entry.was), clean_and_scrub(decision.reason, "A reason"), origin_of(by))
        for op in facts_query.proposals_with_gist(writer.db, space, proposal_gist(entry.value, entry.was)):
            writer.journal.write(op.item, body, [op.id])
            write_beliefs.apply_decision(writer.journal, op, by, None)
    elif entry.source == "overflow":
        writer.apply([Change(space, None, facts_query.get(writer.db, entry.item))], by, batch)
        note = "The fact is removed on every machine that syncs. `lore memory undo` brings it back."
    elif entry.source == "conflict":
        note = _close_conflict(writer, decision, by, batch)
    else:
        _dismiss(writer, entry)
    return WriteResult("rejected", entry.id, entry.text, space.name, note, value=entry.value, was=entry.was)


def _close_conflict(writer: Writer, decision: ReviewDecision, by: Actor, batch: str) -> str:
    entry = decision.entry
    now = facts_query.item_state(writer.db, entry.item)
    if now.is_wholly_erased:
        erase.erase_item(writer.journal, entry.item)
        return "The fact stays erased, this version too."
    settles = tuple(op.id for op in now.versions)
    change = Change(decision.space, now.value, facts_query.get(writer.db, entry.item), entry.item, settles=settles)
    restorations = []
    if entry.disputed:
        approval = now.versions[0]
        put = reverse_write.previous_put(writer.db, approval)
        change = replace(
            change, content=put and put.value, rank=put and put.rank, undoes=reverse_write.batch_id(approval)
        )
        # What was given up to make room for it comes back, unless someone has touched that since.
        removals = [op for op in reverse_write.ops_of_batch(writer.db, approval) if op.item != entry.item]
        untouched = [op for op in removals if facts_query.item_state(writer.db, op.item).versions == [op]]
        restorations = reverse_write.reversing_changes(writer.db, untouched, decision.group_holding)
    # Keeping is never refused. If it no longer fits, it shows as overflow.
    kept = writer.apply([change, *restorations], by, batch, capped=False)[0]
    return "The fact stays out of memory." if kept.removal else f"In force: {kept.text}"


def _dismiss(writer: Writer, entry: QueueEntry) -> None:
    """Never logged: if the op is verified one day, a logged rejection would cancel it and the fact it replaced."""
    if entry.source == "notice":
        unverified.forget_other_key(writer.db, entry.item.key)
    else:
        unverified.dismiss(writer.db, entry.item)
        unverified.dismiss_leftovers(writer.db)
