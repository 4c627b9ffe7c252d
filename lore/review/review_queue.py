"""The review queue, computed from the state each time: proposals, conflicts, overflow and unverified input."""

from collections.abc import Collection, Iterator, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from lore.base.text import digest
from lore.core import gate
from lore.core.caps_and_overflow import CapGroup, cost_against_cap
from lore.core.context import Context
from lore.core.find_by_name import parse_id_prefix
from lore.core.model import op_classes
from lore.core.model.beliefs import belief_item
from lore.core.model.facts import StoredFact
from lore.core.model.merge_and_conflicts import ItemState, proposal_gist
from lore.core.model.ops import Claim, ItemId, Op, OpOrigin, Propose, PutOrDel, Value
from lore.core.model.queue_entry import ConflictVersion, QueueEntry, UserQuote
from lore.core.scope import AGENT, USER, Scope
from lore.core.store import belief_quotes, facts_in_force, facts_query, log, skills_query, unverified
from lore.core.write.check_caps import overflow_id
from lore.skills import experiment_reports
from lore.skills.experiment_reports import Evaluation


class QueueItem(Struct, frozen=True):
    """An entry of the queue, with the cap that it falls under."""

    entry: QueueEntry
    space: CapGroup
    used: int  # of that cap, now
    here: bool  # False for another project's or host's
    evaluation: Evaluation | None = None
    as_proposed: "QueueItem | None" = None  # if the person chose another scope, which the other fields then have

    @property
    def chosen_scope(self) -> str | None:
        """The scope that the person chose in the place of the proposed one, if they did."""
        return self.space.name if self.as_proposed else None

    @property
    def cost(self) -> int:
        """What approving it adds to the use of the cap."""
        if self.entry.is_skill:
            return 0
        added = 0
        if self.entry.value:
            added += cost_against_cap(self.entry.value.statement)
        was = self.entry.was
        # A fact that is past the cap, or under that of other globs, frees no room.
        if was and self.entry.source != "overflow" and was.glob_set == self.space.glob_set:
            added -= cost_against_cap(was.statement)
        return added

    @property
    def over_by(self) -> int:
        """How far past the cap approving it would go."""
        if self.space.cap is None or self.cost <= 0:
            return 0
        return max(0, self.used + self.cost - self.space.cap)


def pending_with_skill_edits(ctx: Context) -> list[QueueItem]:
    """Stage any hand edits of installed skills, and then return the queue. This is the one for a person to look at."""
    if skills_query.any_approved(ctx.store.db()) and ctx.actor.grant == gate.ScopeGrant():
        from lore.skills import install_skills

        install_skills.install_ignoring_errors(ctx)
    return pending(ctx)


def pending(ctx: Context) -> list[QueueItem]:
    """Return all that waits, in every project: what belongs here first, and the most urgent first within that."""
    local_groups = list(ctx.scopes.cap_groups().values())
    by_id: dict[str, QueueItem] = {}
    for group in local_groups + _other_groups(ctx, local_groups):
        used, overflow = facts_query.cap_usage(ctx.store.db(), group, ctx.clock())
        is_here = _is_here(group, local_groups)
        for entry in (*_conflicts(ctx, group), *_proposals(ctx, group), *_overflow(overflow)):
            by_id.setdefault(entry.id, _under_its_cap(ctx, QueueItem(entry, group, used, is_here)))
    if ctx.actor.grant.scopes is None:
        for item in _unverified_items(ctx):
            by_id[item.entry.id] = item
    items = _with_evaluations(ctx, by_id.values())
    return sorted(items, key=lambda item: (not item.here, item.entry.priority()))


def id_prefixes(ids: Sequence[str]) -> list[str]:
    """Return the ids one by one. Each argument may have several, with commas between them."""
    prefixes = []
    for argument in ids:
        prefixes += [parse_id_prefix(name) for name in argument.strip(",").split(",")]
    return prefixes


def item_of_proposal(ctx: Context, op: Op, body: Propose, local_groups: list[CapGroup]) -> QueueItem:
    """Return a proposal that no longer waits as an item, to name it by. The use of its cap is not counted."""
    holding = [group for group in local_groups if group.cls == op.item.cls and op.item.scope in group.scopes]
    group = holding[0] if holding else ctx.scopes.group_holding(op.item.cls, op.item.scope)
    return QueueItem(_proposal(ctx, op, body, 1), group, 0, _is_here(group, local_groups))


def _is_here(group: CapGroup, local_groups: list[CapGroup]) -> bool:
    return group in local_groups or Scope(group.name).kind == AGENT


def repeats_with_id(ctx: Context, items: list[QueueItem], prefix: str) -> list[QueueItem]:
    """Return the proposals with that id which share a card among these, as one with another guard does."""
    repeats = []
    for item in items:
        if item.entry.times > 1:
            gist = proposal_gist(item.entry.value, item.entry.was)
            for op in facts_query.proposals_with_gist(ctx.store.db(), item.space, gist):
                if op.id.startswith(prefix) and isinstance(op.body, Propose):
                    repeats.append(replace(item, entry=_proposal(ctx, op, op.body, item.entry.times)))
    return repeats


def _under_its_cap(ctx: Context, item: QueueItem) -> QueueItem:
    """Narrow the item of a fact for a path to the facts with the same globs."""
    subject = item.entry.value or item.entry.was
    if not subject or not subject.paths:
        return item
    group = item.space.for_globs(subject.glob_set)
    used, _ = facts_query.cap_usage(ctx.store.db(), group, ctx.clock())
    return replace(item, space=group, used=used)


def _other_groups(ctx: Context, local_groups: list[CapGroup]) -> list[CapGroup]:
    """Return the cap groups of the other projects, hosts and agents that the caller is granted."""
    covered: set[tuple[str, str]] = set()
    for group in local_groups:
        covered.update((group.cls, scope) for scope in group.scopes)
    others = []
    for cls, scope in facts_query.classes_and_scopes(ctx.store.db()):
        if scope == USER or (cls, scope) in covered:
            continue
        if ctx.actor.grant.includes(scope) and op_classes.can_have_scope(cls, scope):
            others.append(ctx.scopes.group_holding(cls, scope))
    # Wider groups first, so that an item is judged under the cap that it shares with the most.
    return sorted(others, key=lambda group: -len(group.scopes))


def _unverified_items(ctx: Context) -> Iterator[QueueItem]:
    usage_by_scope: dict[tuple[str, str], tuple[CapGroup, int]] = {}
    for entry in _unverified(ctx):
        cls_and_scope = entry.item.cls, entry.item.scope
        if entry.source == "notice":
            cls_and_scope = op_classes.MEMORY, USER
        if cls_and_scope not in usage_by_scope:
            group = ctx.scopes.group_holding(*cls_and_scope)
            used, _ = facts_query.cap_usage(ctx.store.db(), group, ctx.clock())
            usage_by_scope[cls_and_scope] = group, used
        group, used = usage_by_scope[cls_and_scope]
        yield _under_its_cap(ctx, QueueItem(entry, group, used, here=True))


def _with_evaluations(ctx: Context, items: Collection[QueueItem]) -> Iterator[QueueItem]:
    """Yield the items, each skill's with the report of its experiment."""
    reports: list[experiment_reports.ExperimentReport] = []
    if any(item.entry.is_skill for item in items):
        reports += experiment_reports.folder(ctx.root).read_all().values()
    for item in items:
        if not item.entry.is_skill:
            yield item
            continue
        name = item.entry.skill
        in_force = facts_query.skills(ctx.store.db(), name)
        current = in_force[0].value if in_force else None
        evaluation = experiment_reports.find_evaluation(reports, name, current, item.entry.value)
        yield replace(item, evaluation=evaluation)


def _proposals(ctx: Context, group: CapGroup) -> Iterator[QueueEntry]:
    """Yield one entry for each change that is proposed, however often."""
    db = ctx.store.db()
    op_ids_by_gist: dict[str, list[str]] = {}
    for op_id, gist in facts_in_force.proposals(db, group, ctx.clock()):
        op_ids_by_gist.setdefault(gist, []).append(op_id)
    changes: list[list[QueueEntry]] = []  # each with an entry for every time that it was proposed
    belief_keys = []
    for op_ids in op_ids_by_gist.values():
        ops = log.get_all(db, op_ids)
        repeats = [_proposal(ctx, op, op.body, len(op_ids)) for op in ops if isinstance(op.body, Propose)]
        if repeats:
            changes.append(repeats)
            belief_keys += [entry.belief for entry in repeats]
    quotes_by_belief = belief_quotes.of_beliefs(db, belief_keys)
    for repeats in changes:
        entries = [_with_quotes(ctx, entry, quotes_by_belief.get(entry.belief)) for entry in repeats]
        yield entries[0] if len(entries) == 1 else min(entries, key=QueueEntry.priority)


def _with_quotes(ctx: Context, entry: QueueEntry, quotes: list[UserQuote] | None) -> QueueEntry:
    """Attach the quotes that the caller is granted. A proposal for user memory can come from a project's belief."""
    if not quotes:
        return entry
    granted = tuple(quote for quote in quotes if ctx.actor.grant.includes(quote.scope))
    return replace(entry, sayings=granted)


def _belief_key(op: Op, body: Propose) -> str:
    """Return the key of the belief that the proposal names, or else that of a stated belief with its text."""
    if body.belief or not body.value or op.item.cls not in op_classes.MEMORY_CLASSES:
        return body.belief
    return belief_item(op.item.scope, Claim(body.value.text, stated=True)).key


def _proposal(ctx: Context, op: Op, body: Propose, times: int) -> QueueEntry:
    body = _with_present_guards(body, _current_value(ctx, op.item))
    first = _first_proposal(ctx, op)
    return QueueEntry(
        id=op.id,
        source="proposal",
        reason=_reason_to_wait(ctx, op, body),
        item=op.item,
        value=body.value,
        was=body.was,
        origin=body.origin,
        why=body.why,
        evidence=body.evidence,
        at=first.frame.at,
        machine=first.frame.by,
        times=times,
        belief=_belief_key(op, body),
    )


def _first_proposal(ctx: Context, op: Op) -> Op:
    """Return the op that first proposed this. Undoing a rejection writes it again, later and maybe elsewhere."""
    while True:
        earlier = [other for other in log.get_all(ctx.store.db(), op.frame.drops) if isinstance(other.body, Propose)]
        if not earlier:
            return op
        op = earlier[0]


def _with_present_guards(proposal: Propose, current: Value | None) -> Propose:
    """Let a proposal that is not about guards keep those that the fact has now, which its writer may not have known."""
    was = proposal.was
    if not was or not current or replace(was, guards=current.guards) != current:
        return proposal
    if not proposal.value:
        return replace(proposal, was=current)
    if proposal.value.guards != was.guards:
        return proposal
    return replace(proposal, was=current, value=replace(proposal.value, guards=current.guards))


def _reason_to_wait(ctx: Context, op: Op, body: Propose) -> Literal["stale", "over_cap", "proposed"]:
    if body.was != _current_value(ctx, op.item):
        return "stale"
    if body.value and body.value.is_expired(ctx.clock()):
        return "stale"
    if body.over_cap:
        return "over_cap"
    return "proposed"


def _current_value(ctx: Context, item: ItemId) -> Value | None:
    fact = facts_query.get(ctx.store.db(), item)
    return fact.value if fact else None


def _conflicts(ctx: Context, group: CapGroup) -> Iterator[QueueEntry]:
    for item in facts_query.items_in_conflict(ctx.store.db(), group):
        yield _conflict(facts_query.item_state(ctx.store.db(), item))


def _conflict(state: ItemState) -> QueueEntry:
    choices = tuple(ConflictVersion(op.value, op.frame.at, op.frame.by) for op in state.conflicting_versions)
    latest = state.versions[0]
    in_force = next(op for op in state.versions if op.value == state.value)
    if choices:
        value = choices[0].value
        why = "Changed in different ways on different machines."
    else:
        value = state.value
        why = f"Approved on {latest.frame.by}, but rejected on {state.disputes[0].frame.by}."
        if not state.value:
            why += " The approval removed a fact."
    return QueueEntry(
        id=state.conflict_id or "",
        source="conflict",
        reason="conflict",
        item=state.item,
        value=value,
        was=state.value,
        choices=choices,
        in_force=ConflictVersion(in_force.value, in_force.frame.at, in_force.frame.by),
        disputed=not choices,
        origin=latest.body.origin if isinstance(latest.body, PutOrDel) else OpOrigin(),
        why=why,
        at=latest.frame.at,
        machine=latest.frame.by,
    )


def _overflow(facts: list[StoredFact]) -> Iterator[QueueEntry]:
    for fact in facts:
        yield QueueEntry(
            id=overflow_id(fact),
            source="overflow",
            reason="over_cap",
            item=fact.item,
            value=fact.value,
            was=fact.value,
            origin=fact.origin,
            why="Approved, but past the cap, so agents do not get it. It comes back by itself when there is room.",
            at=fact.at,
            machine=fact.machine,
        )


def _unverified(ctx: Context) -> Iterator[QueueEntry]:
    """Yield a notice for each unknown sync key, and an entry for each op whose signature could not be checked."""
    for key_id, at in unverified.other_keys(ctx.store.db()):
        why = (
            f"A bundle or a remote under another key ({key_id}) could not be read. "
            "A key is one person's. If that memory is yours too, `lore sync join` with it takes its key."
        )
        yield _notice(digest("key", key_id), why, key=key_id, at=at)
    for staged in unverified.waiting(ctx.store.db()):
        if gate.is_agent_or_job(ctx.actor):
            yield _notice(staged.id, "Unverified text is shown only to a person.")
            continue
        yield QueueEntry(
            id=staged.id,
            source="unverified",
            reason="unverified",
            item=staged.item,
            value=staged.value,
            was=_current_value(ctx, staged.item),
            origin=OpOrigin("unverified", "import"),
            why="Its signature could not be checked, so anyone may have written it.",
            at=staged.at,
            machine=staged.machine,
        )


def _notice(notice_id: str, why: str, *, key: str = "", at: int = 0) -> QueueEntry:
    item = ItemId("", "", key)
    return QueueEntry(id=notice_id, source="notice", reason="unverified", item=item, why=why, at=at)
