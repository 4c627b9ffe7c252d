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
from lore.core.model.guards import describe, parse_guards
from lore.core.model.merge_and_conflicts import ItemState, change_mark, proposal_gist
from lore.core.model.ops import Op, Rank, Reject, Value
from lore.core.model.queue_entry import QueueEntry
from lore.core.store import facts_query, unverified
from lore.core.write import erase, reverse_write, write_beliefs
from lore.core.write.changes import Change, WriteResult
from lore.core.write.check_caps import NoRoom
from lore.core.write.writer import Writer, origin_of
from lore.errors import InvalidName, InvalidValue, Stale

_FROM_FILES = ("import", "repository")  # as a proposal's origin has them


class ReviewDecision(Struct, frozen=True):
    """A person's approval or rejection of one entry of the queue."""

    entry: QueueEntry
    space: CapGroup
    # Finds a group by class and scope, since a swap can give up a fact under another cap.
    space_of: Callable[[str, str], CapGroup]
    approve: bool
    text: str | None = None  # approve with this wording
    pick: int | None = None  # which of a conflict's choices, from 1
    swap: Sequence[StoredFact] = ()  # given up to make room, or because the entry takes their place
    reason: str = ""
    without_guards: bool = False  # approve the text, and leave the fact with the guards that it has now
    proposed_in: CapGroup | None = None  # if the person chose another scope, which `entry` and `space` then have

    def group_holding(self, cls: str, scope: str) -> CapGroup:
        if scope in self.space.scopes:
            return self.space
        return self.space_of(cls, scope)


def decide(
    writer: Writer, plan: Callable[[], Sequence[ReviewDecision]], by: Actor, series: str = ""
) -> list[WriteResult]:
    """Carry out decisions, all or none. `plan` runs under the write lock. One undo takes back a whole `series`."""
    gate.require(by, Action.REVIEW, "approve or reject")
    results = []
    with writer.journal.transaction():
        for decision in plan():
            batch = reverse_write.batch_in_series(series, writer.journal.random_id())
            carry_out = _approve if decision.approve else _reject
            try:
                results.append(carry_out(writer, decision, by, batch))
            except NoRoom as refusal:
                scope = decision.space.name if decision.proposed_in else ""
                raise refusal.to_error(decision.entry.id, scope=scope) from None
    return results


def _approve(writer: Writer, decision: ReviewDecision, by: Actor, batch: str) -> WriteResult:
    entry = decision.entry
    if entry.source == "notice":
        message = f"{short_id(entry.id)} is a notice; there is nothing in it to approve."
        raise InvalidValue(message, hint=entry.why)
    change = _approving_change(writer, decision)
    if decision.proposed_in:
        change = _as_new_fact(writer, decision, change)
    given_up = [Change(decision.group_holding(fact.item.cls, fact.item.scope), None, fact) for fact in decision.swap]
    gist = proposal_gist(entry.value, entry.was)
    proposals = facts_query.proposals_with_gist(writer.db, decision.proposed_in or decision.space, gist)
    only_keeps = entry.disputed and decision.text is None
    *removals, result = writer.apply([*given_up, change], by, batch, capped=not only_keeps)
    if decision.proposed_in:
        _settle_where_proposed(writer, decision, proposals, by)
    if entry.source == "proposal":
        writer.withdraw_proposals(decision.space, gist, by)
        for op in proposals:
            write_beliefs.apply_decision(writer.journal, op, by, result.id)
    if entry.source == "unverified":
        _dismiss(writer, entry)
    return _with_removals_noted(result, removals)


def _approving_change(writer: Writer, decision: ReviewDecision) -> Change:
    """Return the change that an approval makes, or raise if the entry is out of date."""
    entry = decision.entry
    state = facts_query.item_state(writer.db, entry.item)
    _refuse_if_changed_since(entry, state.value)
    value = _chosen_value(decision)
    if entry.reason == "stale":
        name = short_id(entry.id)
        hint = f"Clear it with `lore reject {name}`."
        raise Stale(f"Proposal {name} has passed its own expiry.", hint=hint)
    if value and decision.without_guards:
        value = replace(value, guards=entry.was.guards if entry.was else ())
    content: FactDraft | Value | None = value
    subject = value or entry.was
    if subject and decision.text is not None:
        content = _reworded(subject, decision.text)
    settles: tuple[str, ...] = ()
    proposer = None
    if entry.source in ("proposal", "unverified"):
        settles = (entry.id,)
        proposer = entry.origin
    elif entry.source == "conflict":
        settles = tuple(op.id for op in state.versions + state.disputes)
    return Change(
        decision.space,
        content,
        target=facts_query.get(writer.db, entry.item),
        item=entry.item,
        rank=_rank_after_swap(decision, state),
        settles=settles,
        proposer=proposer,
    )


def _as_new_fact(writer: Writer, decision: ReviewDecision, change: Change) -> Change:
    """Return the change for a scope that it was not proposed in.

    Like a move, it replaces nothing there: a fact with the same text only gains the guards.
    """
    value = change.content.to_value(None) if isinstance(change.content, FactDraft) else change.content
    assert value, "only an addition changes its scope"
    change = replace(change, content=value, item=None, settles=())
    for twin in facts_query.with_same_text(writer.db, decision.space, value):
        if twin not in decision.swap and not twin.value.is_expired(writer.journal.clock()):
            guards = parse_guards([*twin.value.guards, *value.guards])
            return replace(change, content=replace(twin.value, guards=guards), target=twin)
    return change


def _settle_where_proposed(writer: Writer, decision: ReviewDecision, proposals: list[Op], by: Actor) -> None:
    """Take proposals that were approved for another scope out of their own scope's queue.

    A file would propose its line there again, so that one is rejected. Nothing is held against any other.
    """
    entry = decision.entry
    body = Reject(origin=origin_of(by))
    if entry.origin.via in _FROM_FILES:
        reason = f"Approved for {decision.space.name} memory instead."
        body = replace(body, mark=change_mark(entry.value), reason=reason)
    for op in proposals:
        writer.journal.write(op.item, body, [op.id])


def is_change_of_scope(reason: str) -> bool:
    """Return whether a rejection with this reason only records that its proposal was approved for another scope."""
    return reason.startswith("Approved for ") and reason.endswith(" memory instead.")


def _refuse_if_changed_since(entry: QueueEntry, current: Value | None) -> None:
    if entry.was == current:
        return
    name = short_id(entry.id)
    if entry.is_skill:
        cause = f"the skill {entry.skill} has changed since"
        advice = "`lore skills propose` sets a text against the present one."
    else:
        outcome = "has been removed"
        if current:
            outcome = f'now reads "{excerpt(current.statement)}"'
        cause = f"the fact that it would change {outcome}"
        advice = "If you still want its text, use `lore memory add` or `replace`."
    hint = f"Clear it with `lore reject {name}`. {advice}"
    raise Stale(f"Proposal {name} is out of date: {cause}.", hint=hint)


def _rank_after_swap(decision: ReviewDecision, state: ItemState) -> Rank | None:
    """Return the rank of what the newcomer displaces, which puts it ahead of anything else that waits for room."""
    ranks = [fact.rank for fact in decision.swap if fact.item.scope in decision.space.scopes]
    if not ranks:
        return None
    if state.rank:
        ranks.append(state.rank)
    return min(ranks)


def _with_removals_noted(result: WriteResult, removals: Sequence[WriteResult]) -> WriteResult:
    notes = [f'It replaces {short_id(removal.id)}, "{excerpt(removal.text)}".' for removal in removals]
    notes += [removal.note for removal in (*removals, result) if removal.note]
    return replace(result, note=" ".join(dict.fromkeys(notes)))


def _reworded(value: Value, text: str) -> FactDraft | Value:
    if not value.is_skill:
        return replace(FactDraft.from_value(value, text), spared=kept_as_typed(value))
    skill = skill_file.parse(text)
    if skill.skill != value.skill:
        hint = "For another name, save it as a file and run `lore skills propose`."
        raise InvalidName(f"The name has to stay {value.skill}.", hint=hint)
    return skill


def _chosen_value(decision: ReviewDecision) -> Value | None:
    """Return the entry's value or, for a conflict, the version that was picked."""
    entry = decision.entry
    pick = decision.pick
    count = len(entry.choices)
    if pick is None and (count <= 1 or decision.text is not None):
        return entry.value
    name = short_id(entry.id)
    if not entry.choices:
        raise InvalidValue(f"{name} has no versions to pick from.", hint="Leave out --pick.")
    if pick is None or not 1 <= pick <= count:
        raise InvalidValue(
            f"Conflict {name} needs a choice among its other versions, from 1 to {count}.",
            hint=f"`lore pending` numbers them; then run `lore approve {name} --pick N`.",
        )
    return entry.choices[pick - 1].value


def _reject(writer: Writer, decision: ReviewDecision, by: Actor, batch: str) -> WriteResult:
    entry = decision.entry
    group = decision.space
    note = ""
    if entry.reason == "stale":
        # It could not be approved, so clearing it says nothing against its text.
        writer.journal.write(entry.item, Reject(origin=origin_of(by)), [entry.id])
    elif entry.source == "proposal":
        reason = clean_and_scrub(decision.reason, "A reason")
        body = Reject(change_mark(entry.value, entry.was), reason, origin_of(by))
        gist = proposal_gist(entry.value, entry.was)
        for op in facts_query.proposals_with_gist(writer.db, group, gist):
            writer.journal.write(op.item, body, [op.id])
            write_beliefs.apply_decision(writer.journal, op, by, None)
    elif entry.source == "overflow":
        fact = facts_query.get(writer.db, entry.item)
        writer.apply([Change(group, None, fact)], by, batch)
        note = "The fact is removed on every machine that syncs. `lore memory undo` brings it back."
    elif entry.source == "conflict":
        note = _close_conflict(writer, decision, by, batch)
    else:
        _dismiss(writer, entry)
    return WriteResult("rejected", entry.id, entry.text, group.name, note, value=entry.value, was=entry.was)


def _close_conflict(writer: Writer, decision: ReviewDecision, by: Actor, batch: str) -> str:
    """Keep what is in force, or take back a disputed approval. Return a note on the outcome."""
    entry = decision.entry
    db = writer.db
    state = facts_query.item_state(db, entry.item)
    if state.is_wholly_erased:
        erase.erase_item(writer.journal, entry.item)
        return "The fact stays erased, this version too."
    settles = tuple(op.id for op in state.versions)
    fact = facts_query.get(db, entry.item)
    change = Change(decision.space, state.value, fact, entry.item, settles=settles)
    restorations = []
    if entry.disputed:
        approval = state.versions[0]
        change = replace(change, content=None, undoes=reverse_write.batch_id(approval))
        put = reverse_write.previous_put(db, approval)
        if put:
            change = replace(change, content=put.value, rank=put.rank)
        # What was given up to make room for it comes back, unless someone has touched that since.
        removals = [op for op in reverse_write.ops_of_batch(db, approval) if op.item != entry.item]
        untouched = [op for op in removals if facts_query.item_state(db, op.item).versions == [op]]
        restorations = reverse_write.reversing_changes(db, untouched, decision.group_holding)
    # Keeping is never refused. If it no longer fits, it shows as overflow.
    results = writer.apply([change, *restorations], by, batch, capped=False)
    kept = results[0]
    outcome = "The fact stays out of memory." if kept.removal else f"In force: {kept.text}"
    return " ".join([outcome, *(note for result in results for note in _notes_on_guards(result))])


def _notes_on_guards(result: WriteResult) -> list[str]:
    """Say which guards came back or ended with a change that was taken back."""
    before = [describe(guard, result.was.paths) for guard in result.was.guards] if result.was else []
    after = [describe(guard, result.value.paths) for guard in result.value.guards] if result.value else []
    fact = short_id(result.id)
    ended = [f"{fact} loses the guard that {does}." for does in before if does not in after]
    return ended + [f"{fact} gets back the guard that {does}." for does in after if does not in before]


def _dismiss(writer: Writer, entry: QueueEntry) -> None:
    """Take a notice or unverified input out of the queue, on this machine only.

    It is never logged: if the op is verified one day, a logged rejection would cancel it and the
    fact it replaced.
    """
    if entry.source == "notice":
        unverified.forget_other_key(writer.db, entry.item.key)
    else:
        unverified.dismiss(writer.db, entry.item)
        unverified.dismiss_leftovers(writer.db)
