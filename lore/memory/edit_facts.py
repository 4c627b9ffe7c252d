"""Facts and file-map rows: add, replace, remove, move and list."""

from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from lore.base.text import clean, excerpt
from lore.core import gate
from lore.core.caps_and_overflow import CapGroup, cost_against_cap
from lore.core.context import Context
from lore.core.find_by_name import FactSelector, find_fact, groups_to_search
from lore.core.model import op_classes
from lore.core.model.facts import FactDraft, StoredFact, clean_and_scrub
from lore.core.model.guard_kinds import DENY_EDIT
from lore.core.model.guards import parse_guards
from lore.core.model.ops import Value
from lore.core.scope import MACHINE, Scope
from lore.core.store import facts_query
from lore.core.write import resolve_change
from lore.core.write.changes import Change, WriteResult
from lore.errors import EmptyText, InvalidValue, PersonRequired, Stale


class FactListing(Struct, frozen=True):
    """The facts that share one cap."""

    space: CapGroup
    facts: list[StoredFact]  # in force
    overflow: list[StoredFact]  # approved, but past the cap
    expired: list[StoredFact]

    @property
    def used(self) -> int:
        return sum(cost_against_cap(fact.text) for fact in self.facts)


def add(ctx: Context, scope: str, draft: FactDraft, *, why: str = "", evidence: str = "") -> WriteResult:
    """Add a fact. For a caller who may not, the gate stages it as a proposal."""
    _require_person_for_as_typed(ctx, draft)
    _refuse_absolute_globs(ctx, draft)
    paths = draft.to_value(None).paths  # first, since bad input should not leave an empty store behind

    def plan() -> list[Change]:
        group = ctx.scopes.group_for(ctx.scopes.resolve_group(scope), paths)
        return [Change(group, draft, why=why, evidence=evidence)]

    return ctx.store.writer().submit(plan, ctx.actor)[0]


def change(
    ctx: Context, selector: FactSelector, draft: FactDraft | None, *, why: str = "", evidence: str = ""
) -> WriteResult:
    """Replace a fact or, without a draft, remove it."""
    _require_person_for_as_typed(ctx, draft)

    def plan() -> list[Change]:
        group, fact = find_fact(ctx, selector)
        if selector.was not in (None, fact.text):
            message = f'The fact has changed since, and now reads "{excerpt(fact.text, 200)}".'
            raise Stale(message, hint="Look at it again.")
        return plan_change(ctx, Change(group, draft, fact, why=why, evidence=evidence))

    return ctx.store.writer().submit(plan, ctx.actor)[-1]


def remove(ctx: Context, selectors: list[FactSelector], *, why: str = "", evidence: str = "") -> list[WriteResult]:
    """Remove facts, all or none, as one change. For a caller who may not, each removal is a proposal of its own."""

    def plan() -> list[Change]:
        removals = {}
        for selector in selectors:
            group, fact = find_fact(ctx, selector)
            removals[fact.item] = Change(group, None, fact, why=why, evidence=evidence)
        return list(removals.values())

    writer = ctx.store.writer()
    if gate.allows(ctx.actor, gate.Action.WRITE):
        return writer.submit(plan, ctx.actor)
    with writer.journal.transaction():
        return [writer.stage(removal, ctx.actor) for removal in plan()]


def plan_change(ctx: Context, edit: Change) -> list[Change]:
    """Return the edit of a fact, or a move if it gains its first glob or loses its last, which changes its class."""
    if not isinstance(edit.content, FactDraft) or not edit.target:
        return [edit]
    _refuse_absolute_globs(ctx, edit.content)
    base = edit.target.value
    if base.is_expired(ctx.clock()):
        base = replace(base, expires=0)
    value = edit.content.to_value(base)
    group = ctx.scopes.group_for(edit.space, value.paths)
    if group.cls == edit.space.cls:
        return [edit]
    if ctx.actor.role != "person":
        hint = "Propose it as a new fact instead."
        raise PersonRequired("Only a person can give a fact its first path, or take its last away.", hint=hint)
    scope_of_fact = edit.target.item.scope
    own_scope_first = sorted(group.scopes, key=lambda scope: scope != scope_of_fact)
    target = CapGroup(group.name, group.cls, own_scope_first, group.cap)
    return [Change(edit.space, None, edit.target), Change(target, value, proposer=edit.target.proposer)]


def _refuse_absolute_globs(ctx: Context, draft: FactDraft) -> None:
    """Raise for a glob that begins with the checkout's own path, which is how agents name files."""
    denied = [guard.pattern for guard in draft.guards or () if guard.kind == DENY_EDIT]
    for glob in [*(draft.paths or ()), *denied]:
        top = ctx.checkout.top.as_posix()
        # Under a top such as /app, `/app/**` may well mean the folder `app` in it.
        if glob.lstrip("!").startswith(f"{top}/") and not (ctx.checkout.top / top.lstrip("/")).exists():
            hint = f"Write it from the checkout's top: '{excerpt(glob.replace(top, '', 1))}'."
            raise InvalidValue(f"The glob '{excerpt(glob)}' is an absolute path.", hint=hint)


def _require_person_for_as_typed(ctx: Context, draft: FactDraft | None) -> None:
    if draft and draft.as_typed and ctx.actor.role != "person":
        raise PersonRequired("Only a person can keep a fact as typed.", hint="Leave out --as-typed.")


def move(ctx: Context, selector: FactSelector, *, to_scope: str, to_project: str = "") -> list[WriteResult]:
    """Move a fact to another scope or, with `to_project`, to another project."""

    def plan() -> list[Change]:
        source, fact = find_fact(ctx, selector)
        if to_project:
            target = ctx.scopes.group_holding(source.cls, Scope.of_project(to_project))
        else:
            target = ctx.scopes.group_for(ctx.scopes.resolve_group(to_scope), fact.value.paths)
        return plan_move(ctx, [(source, fact)], target)

    return ctx.store.writer().submit(plan, ctx.actor)


def plan_move(ctx: Context, facts: list[tuple[CapGroup, StoredFact]], target: CapGroup) -> list[Change]:
    """Return the changes that move these facts.

    A move replaces nothing: a text that is already there only gains the guards, and a clash of names is refused.
    """
    now = ctx.clock()
    target_scope = target.scopes[0]
    moving = [(source, fact) for source, fact in facts if fact.item.scope != target_scope]
    leaving = frozenset(fact.item for _, fact in moving)
    arrivals: dict[tuple[str, str], Change] = {}
    for _, fact in moving:
        earlier = arrivals.get((fact.text, fact.value.glob_set))
        if earlier and isinstance(earlier.content, Value):  # a twin of this one moves too
            merged = replace(earlier.content, guards=parse_guards([*earlier.content.guards, *fact.value.guards]))
            arrivals[fact.text, fact.value.glob_set] = replace(earlier, content=merged)
            continue
        twins = facts_query.with_same_text(ctx.store.db(), target, fact.value)
        there = [twin for twin in twins if twin.item.scope == target_scope and not twin.value.is_expired(now)]
        if there and not set(fact.value.guards) <= set(there[0].value.guards):
            guards = parse_guards([*there[0].value.guards, *fact.value.guards])
            arrivals[fact.text, fact.value.glob_set] = Change(target, replace(there[0].value, guards=guards), there[0])
        elif not there:
            resolve_change.refuse_name_clash(ctx.store.db(), target, fact.value, leaving)
            arrivals[fact.text, fact.value.glob_set] = Change(target, fact.value, proposer=fact.proposer)
    # Removals first: where one scope reads the other, they free the room that the arrivals need.
    removals = [Change(source, None, fact) for source, fact in moving]
    return [*removals, *arrivals.values()]


def listing(ctx: Context, group: CapGroup) -> FactListing:
    return FactListing(group, *facts_query.split_by_cap(ctx.store.db(), group, ctx.clock()))


def _listings(ctx: Context, groups: list[CapGroup]) -> list[FactListing]:
    """Return a listing for each cap: one for most groups, and one for each set of globs that has facts."""
    listings = []
    for group in groups:
        whole = listing(ctx, group)
        if group.cls == op_classes.PATH_FACTS:
            listings += _by_glob_set(whole)
        else:
            listings.append(whole)
    return listings


def _by_glob_set(whole: FactListing) -> list[FactListing]:
    parts: dict[str, FactListing] = {}

    def part_for(fact: StoredFact) -> FactListing:
        glob_set = fact.value.glob_set
        return parts.setdefault(glob_set, FactListing(whole.space.for_globs(glob_set), [], [], []))

    for fact in whole.facts:
        part_for(fact).facts.append(fact)
    for fact in whole.overflow:
        part_for(fact).overflow.append(fact)
    for fact in whole.expired:
        part_for(fact).expired.append(fact)
    return [parts[glob_set] for glob_set in sorted(parts)]


def show(ctx: Context, scope: str | None = None) -> list[FactListing]:
    """List the scopes in force, then those of agents, and those of other hosts, which a copied store can hold."""
    groups = list(groups_to_search(ctx, scope))
    if not scope:
        groups += ctx.scopes.other_agent_groups()
    if scope in (None, "machine"):
        groups += _other_hosts(ctx)
    return _listings(ctx, groups)


def _other_hosts(ctx: Context) -> list[CapGroup]:
    groups = []
    for cls, scope in facts_query.classes_and_scopes(ctx.store.db()):
        is_granted_host = Scope(scope).kind == MACHINE and ctx.actor.grant.includes(scope)
        if is_granted_host and scope != Scope.of_machine(ctx.scopes.location.host):
            groups.append(ctx.scopes.group_holding(cls, scope))
    return groups


def in_force(ctx: Context, scope: str = "all") -> list[FactListing]:
    """List the facts in force here, with the file map, and without what the caller is not granted."""
    groups = ctx.scopes.groups_with_cap()
    if scope != "all":
        groups = groups_to_search(ctx, ctx.scopes.resolve_group(scope).name)
    return _listings(ctx, [group for group in groups if ctx.actor.grant.includes(group.scopes[0])])


def propose(ctx: Context, scope: str, draft: FactDraft, *, why: str, evidence: str) -> WriteResult:
    """Add a fact or, if the draft has a path, a row of the file map. It is for a surface with one call for both."""
    if not draft.path:
        return add(ctx, scope, draft, why=why, evidence=evidence)
    if scope not in ("", "project"):
        raise InvalidValue("A path belongs to the project's file map.", hint="Leave out the scope, or the path.")
    row = replace(draft, path=file_map_path(ctx, draft.path))
    return add(ctx, "filemap", row, why=why, evidence=evidence)


def containing(facts: list[StoredFact], words: str) -> list[StoredFact]:
    """Return the facts that have every word somewhere in their text, labels or globs, in any case."""
    scrubbed_words = clean_and_scrub(words, "A match").casefold().split()
    typed_words = clean(words).casefold().split()
    matches = []
    for fact in facts:
        text = " ".join([fact.text, fact.value.kind, fact.value.topic, *fact.value.tags, *fact.value.paths]).casefold()
        if all(word in text for word in scrubbed_words) or all(word in text for word in typed_words):
            matches.append(fact)
    return matches


def file_map_draft(ctx: Context, path: str, purpose: str) -> FactDraft:
    return FactDraft(purpose, path=file_map_path(ctx, path))


def file_map_path(ctx: Context, path: str) -> str:
    """Return a path as the file map keeps it.

    One inside the checkout is made relative to its top, so that it means the same in every clone.
    """
    if not clean_and_scrub(path, "A path"):
        raise EmptyText("The path is empty.")
    top = ctx.checkout.top
    path = path.strip()
    from_here = ctx.cwd.resolve() / path
    try:
        if Path(path).is_absolute() or from_here.exists() or path.startswith(("./", "../")):
            inside = (from_here.parent.resolve() / from_here.name).relative_to(top).as_posix()
            return f"{inside}/" if path.endswith("/") else inside
    except (OSError, ValueError):
        pass
    return path
