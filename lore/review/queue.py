"""The review queue, computed from the state each time: proposals, conflicts, overflow and unverified input."""

from collections.abc import Collection, Iterator

from msgspec import Struct
from msgspec.structs import replace

from lore.base.text import digest
from lore.core import gate
from lore.core.context import Context
from lore.core.model.beliefs import belief_item
from lore.core.model.facts import Fact
from lore.core.model.merge import ItemState
from lore.core.model.ops import Claim, Del, Item, Op, Origin, Propose
from lore.core.model.queue_entry import Choice, Entry, Saying
from lore.core.scopes_and_caps import Space, cost
from lore.core.store import belief_quotes, facts_apply, facts_in_force, log, skills_apply, unverified
from lore.core.write.check_caps import overflow_id
from lore.skills import experiment_reports
from lore.skills.experiment_reports import Evaluation

_HIDDEN = "Unverified text is shown only to a person."


class Waiting(Struct, frozen=True):
    entry: Entry
    space: Space
    used: int  # of the space's cap, now
    here: bool  # False for another project's or host's
    evaluation: Evaluation | None = None

    @property
    def cost(self) -> int:
        """What approving it adds to the use of the cap."""
        if self.entry.skill:
            return 0
        value, was = self.entry.value, None if self.entry.source == "overflow" else self.entry.was
        return (cost(value.statement) if value else 0) - (cost(was.statement) if was else 0)

    @property
    def over_by(self) -> int:
        return max(0, self.used + self.cost - self.space.cap) if self.space.cap is not None and self.cost > 0 else 0


def afresh(ctx: Context) -> list[Waiting]:
    """For a person to look at: hand edits of installed skills are staged first."""
    if skills_apply.exist(ctx.store.db()) and ctx.actor.grant == gate.Grant():
        from lore.skills import install

        install.quietly(ctx)
    return pending(ctx)


def pending(ctx: Context) -> list[Waiting]:
    """Everything that waits, in every project: what belongs here first, and the most urgent first within that."""
    local = list(ctx.scopes.spaces().values())
    covered = {(space.cls, scope) for space in local for scope in space.scopes}
    granted = (each for each in facts_apply.scopes(ctx.store.db()) if ctx.actor.grant.admits(each[1]))
    others = [ctx.scopes.space_of(*each) for each in granted if each not in covered and _is_known(*each)]
    found: dict[str, Waiting] = {}
    # Wider spaces first, so that an item is judged under the cap that it shares with the most.
    for space in local + sorted(others, key=lambda space: -len(space.scopes)):
        used, overflow = facts_apply.usage(ctx.store.db(), space, ctx.clock())
        for entry in (*_conflicts(ctx, space), *_proposals(ctx, space), *_overflow(overflow)):
            found.setdefault(entry.id, Waiting(entry, space, used, space in local or space.name.startswith(gate.AGENT)))
    by_scope: dict[tuple[str, str], tuple[Space, int]] = {}
    for entry in _unverified(ctx) if ctx.actor.grant.scopes is None else ():
        where = ("memory", "user") if entry.source == "notice" else entry.item[:2]
        if where not in by_scope:
            space = ctx.scopes.space_of(*where)
            by_scope[where] = space, facts_apply.usage(ctx.store.db(), space, ctx.clock())[0]
        found[entry.id] = Waiting(entry, *by_scope[where], here=True)
    return sorted(_evaluated(ctx, found.values()), key=lambda each: (not each.here, each.entry.priority()))


def _evaluated(ctx: Context, queue: Collection[Waiting]) -> Iterator[Waiting]:
    every = experiment_reports.cabinet(ctx.root).every().values() if any(each.entry.skill for each in queue) else []
    for each in queue:
        if name := each.entry.skill:
            current = next((fact.value for fact in facts_apply.skills(ctx.store.db(), name)), None)
            each = replace(each, evaluation=experiment_reports.about(every, name, current, each.entry.value))
        yield each


def _is_known(cls: str, scope: str) -> bool:
    return scope.startswith("project:") or (cls == "memory" and scope.startswith(("machine:", gate.AGENT)))


def _proposals(ctx: Context, space: Space) -> Iterator[Entry]:
    """Yield one entry for each change that is proposed, however often."""
    same: dict[str, list[str]] = {}
    for op_id, gist in facts_in_force.proposals(ctx.store.db(), space, ctx.clock()):
        same.setdefault(gist, []).append(op_id)
    groups = [
        [
            _proposal(ctx, op, op.body, len(ids))
            for op in log.get_all(ctx.store.db(), ids)
            if isinstance(op.body, Propose)
        ]
        for ids in same.values()
    ]
    said = belief_quotes.of_beliefs(ctx.store.db(), [entry.belief for group in groups for entry in group])
    for group in filter(None, groups):
        entries = [_with_sayings(ctx, entry, said.get(entry.belief)) for entry in group]
        yield entries[0] if len(entries) == 1 else min(entries, key=Entry.priority)


def _with_sayings(ctx: Context, entry: Entry, said: list[Saying] | None) -> Entry:
    """A proposal for user memory can come from a project's belief, which the caller may not be granted."""
    if not said:
        return entry
    return replace(entry, sayings=tuple(saying for saying in said if ctx.actor.grant.admits(saying.scope)))


def _belief_key(op: Op, body: Propose) -> str:
    """Return the key of the belief that the proposal names, or else that of a stated belief with its text."""
    if body.belief or not body.value or op.item.cls != "memory":
        return body.belief
    return belief_item(op.item.scope, Claim(body.value.text, stated=True)).key


def _proposal(ctx: Context, op: Op, body: Propose, times: int) -> Entry:
    fact = facts_apply.fact(ctx.store.db(), op.item)
    stale = body.was != (fact.value if fact else None) or bool(body.value and body.value.expired(ctx.clock()))
    return Entry(
        id=op.id,
        source="proposal",
        reason="stale" if stale else "over_cap" if body.over_cap else "proposed",
        item=op.item,
        value=body.value,
        was=body.was,
        origin=body.origin,
        why=body.why,
        evidence=body.evidence,
        at=op.frame.at,
        machine=op.frame.by,
        times=times,
        belief=_belief_key(op, body),
    )


def _conflicts(ctx: Context, space: Space) -> Iterator[Entry]:
    return (_conflict(facts_apply.of(ctx.store.db(), item)) for item in facts_apply.conflicted(ctx.store.db(), space))


def _conflict(now: ItemState) -> Entry:
    choices = tuple(Choice(op.value, op.frame.at, op.frame.by) for op in now.rivals)
    latest = now.versions[0]
    if choices:
        why = "Changed in different ways on different machines."
    else:
        why = f"Approved on {latest.frame.by}, but rejected on {now.disputes[0].frame.by}."
        why += "" if now.value else " The approval removed a fact."
    return Entry(
        id=now.conflict or "",
        source="conflict",
        reason="conflict",
        item=now.item,
        value=choices[0].value if choices else now.value,
        was=now.value,
        choices=choices,
        disputed=not choices,
        origin=latest.body.origin if isinstance(latest.body, Del) else Origin(),
        why=why,
        at=latest.frame.at,
        machine=latest.frame.by,
    )


def _overflow(facts: list[Fact]) -> Iterator[Entry]:
    for fact in facts:
        yield Entry(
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


def _unverified(ctx: Context) -> Iterator[Entry]:
    for kid, at in unverified.other_keys(ctx.store.db()):
        why = (
            f"A bundle or a remote under another key ({kid}) could not be read. "
            "A key is one person's. If that memory is yours too, `lore sync join` with it takes its key."
        )
        yield Entry(id=digest("key", kid), source="notice", reason="unverified", item=Item("", "", kid), why=why, at=at)
    for staged in unverified.waiting(ctx.store.db()):
        if gate.is_machine(ctx.actor):
            yield Entry(id=staged.id, source="notice", reason="unverified", item=Item("", "", ""), why=_HIDDEN)
            continue
        fact = facts_apply.fact(ctx.store.db(), staged.item)
        yield Entry(
            id=staged.id,
            source="unverified",
            reason="unverified",
            item=staged.item,
            value=staged.value,
            was=fact.value if fact else None,
            origin=Origin("unverified", "import"),
            why="Its signature could not be checked, so anyone may have written it.",
            at=staged.at,
            machine=staged.machine,
        )
