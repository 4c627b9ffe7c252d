"""Facts and file-map rows: add, replace, remove, move and list."""

from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from lore.base.text import clean, excerpt
from lore.core.context import Context
from lore.core.find_by_name import Selector, find_fact, searched
from lore.core.model.facts import Draft, Fact, safe
from lore.core.scope import MACHINE, Scope
from lore.core.scopes_and_caps import Space, cost
from lore.core.store import facts_apply
from lore.core.write import resolve_change
from lore.core.write.changes import Change, Result
from lore.errors import EmptyText, InvalidValue, PersonRequired, Stale
from lore.memory import snapshot


class Listing(Struct, frozen=True):
    """The facts that share one cap."""

    space: Space
    facts: list[Fact]  # in force
    overflow: list[Fact]  # approved, but past the cap
    expired: list[Fact]

    @property
    def used(self) -> int:
        return sum(cost(fact.text) for fact in self.facts)


def add(ctx: Context, scope: str, draft: Draft, *, why: str = "", evidence: str = "") -> Result:
    """Add a fact. For a caller who may not, the gate stages it as a proposal."""
    _require_person_for_as_typed(ctx, draft)
    draft.over(None)  # bad input should not leave an empty store behind

    def plan() -> list[Change]:
        return [Change(ctx.scopes.space(scope), draft, why=why, evidence=evidence)]

    return ctx.store.writer().submit(plan, ctx.actor)[0]


def change(ctx: Context, selector: Selector, draft: Draft | None, *, why: str = "", evidence: str = "") -> Result:
    """Replace a fact or, without a draft, remove it."""
    _require_person_for_as_typed(ctx, draft)

    def plan() -> list[Change]:
        space, fact = find_fact(ctx, selector)
        if selector.was not in (None, fact.text):
            message = f'The fact has changed since, and now reads "{excerpt(fact.text, 200)}".'
            raise Stale(message, hint="Look at it again.")
        return [Change(space, draft, fact, why=why, evidence=evidence)]

    return ctx.store.writer().submit(plan, ctx.actor)[0]


def _require_person_for_as_typed(ctx: Context, draft: Draft | None) -> None:
    if draft and draft.as_typed and ctx.actor.role != "person":
        raise PersonRequired("Only a person can keep a fact as typed.", hint="Leave out --as-typed.")


def move(ctx: Context, selector: Selector, *, to_scope: str, to_project: str = "") -> list[Result]:
    """Move a fact to another scope or, with `to_project`, to another project."""

    def plan() -> list[Change]:
        source, fact = find_fact(ctx, selector)
        if to_project:
            target = ctx.scopes.space_of(source.cls, Scope.of_project(to_project))
        else:
            target = ctx.scopes.space(to_scope)
        return relocation(ctx, [(source, fact)], target)

    return ctx.store.writer().submit(plan, ctx.actor)


def relocation(ctx: Context, facts: list[tuple[Space, Fact]], target: Space) -> list[Change]:
    """Return the changes that move these facts.

    A move replaces nothing: a text that is already there is left as it is, and a clash of names is refused.
    """
    now = ctx.clock()
    target_scope = target.scopes[0]
    moving = [(source, fact) for source, fact in facts if fact.item.scope != target_scope]
    leaving = frozenset(fact.item for _, fact in moving)
    arrivals: dict[str, Change] = {}
    for _, fact in moving:
        twins = facts_apply.twins(ctx.store.db(), target, fact.value)
        is_there = any(twin.item.scope == target_scope and not twin.value.expired(now) for twin in twins)
        if not is_there:
            resolve_change.refuse_clash(ctx.store.db(), target, fact.value, leaving)
            arrivals.setdefault(fact.text, Change(target, fact.value, proposer=fact.proposer))
    # Removals first: where one scope reads the other, they free the room that the arrivals need.
    removals = [Change(source, None, fact) for source, fact in moving]
    return [*removals, *arrivals.values()]


def listing(ctx: Context, group: Space) -> Listing:
    return Listing(group, *facts_apply.admitted(ctx.store.db(), group, ctx.clock()))


def show(ctx: Context, scope: str | None = None) -> list[Listing]:
    """List the scopes in force, then those of agents, and those of other hosts, which a copied store can hold."""
    groups = list(searched(ctx, scope))
    if not scope:
        groups += ctx.scopes.other_agents()
    if scope in (None, "machine"):
        groups += _other_hosts(ctx)
    return [listing(ctx, group) for group in groups]


def _other_hosts(ctx: Context) -> list[Space]:
    groups = []
    for cls, scope in facts_apply.scopes(ctx.store.db()):
        is_granted_host = Scope(scope).kind == MACHINE and ctx.actor.grant.admits(scope)
        if is_granted_host and scope != Scope.of_machine(ctx.scopes.place.host):
            groups.append(ctx.scopes.space_of(cls, scope))
    return groups


def in_force(ctx: Context, scope: str = "all") -> list[Listing]:
    """List the facts in force here, with the file map, and without what the caller is not granted."""
    groups = ctx.scopes.capped_spaces() if scope == "all" else [ctx.scopes.space(scope)]
    return [listing(ctx, group) for group in groups if ctx.actor.grant.admits(group.scopes[0])]


def propose(ctx: Context, scope: str, draft: Draft, *, why: str, evidence: str) -> Result:
    """Add a fact or, if the draft has a path, a row of the file map. It is for a surface with one call for both."""
    if not draft.path:
        return add(ctx, scope, draft, why=why, evidence=evidence)
    if scope not in ("", "project"):
        raise InvalidValue("A path belongs to the project's file map.", hint="Leave out the scope, or the path.")
    row = replace(draft, path=map_path(ctx, draft.path))
    return add(ctx, "filemap", row, why=why, evidence=evidence)


def containing(facts: list[Fact], words: str) -> list[Fact]:
    """Return the facts that have every word somewhere in their text, kind, topic or tags, in any case."""
    scrubbed_words = safe(words, "A match").casefold().split()
    typed_words = clean(words).casefold().split()
    matches = []
    for fact in facts:
        text = " ".join([fact.text, fact.value.kind, fact.value.topic, *fact.value.tags]).casefold()
        if all(word in text for word in scrubbed_words) or all(word in text for word in typed_words):
            matches.append(fact)
    return matches


def snapshot_parts(ctx: Context) -> list[str]:
    """Return the text that an agent would get here, in its parts."""
    memory, overflow = snapshot.read(ctx.store.db(), ctx.scopes.spaces(), ctx.clock())
    return [text for text, _ in snapshot.parts(memory, overflow)]


def map_row(ctx: Context, path: str, purpose: str) -> Draft:
    return Draft(purpose, path=map_path(ctx, path))


def map_path(ctx: Context, path: str) -> str:
    """Return a path as the file map keeps it.

    One inside the checkout is made relative to its top, so that it means the same in every clone.
    """
    if not safe(path, "A path"):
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
