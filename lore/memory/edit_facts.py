"""Facts and file-map rows: add, replace, remove, move and list."""

from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from lore.base.text import clean, excerpt
from lore.core.context import Context
from lore.core.find_by_name import Selector, find_fact, searched
from lore.core.model.facts import Draft, Fact, safe
from lore.core.scopes_and_caps import Space, cost
from lore.core.store import facts_apply
from lore.core.write import resolve_change
from lore.core.write.changes import Change, Result
from lore.errors import EmptyText, InvalidValue, PersonRequired, Stale
from lore.memory import snapshot


class Listing(Struct, frozen=True):
    space: Space
    facts: list[Fact]  # in force
    overflow: list[Fact]
    expired: list[Fact]

    @property
    def used(self) -> int:
        return sum(cost(fact.text) for fact in self.facts)


def add(ctx: Context, scope: str, draft: Draft, *, why: str = "", evidence: str = "") -> Result:
    _require_person_to_keep(ctx, draft)
    draft.over(None)  # bad input should not leave an empty store behind
    return ctx.store.writer().submit(
        lambda: [Change(ctx.scopes.space(scope), draft, why=why, evidence=evidence)], ctx.actor
    )[0]


def change(ctx: Context, selector: Selector, draft: Draft | None, *, why: str = "", evidence: str = "") -> Result:
    """Replace a fact or, without a draft, remove it."""
    _require_person_to_keep(ctx, draft)

    def plan() -> list[Change]:
        space, fact = find_fact(ctx, selector)
        if selector.was not in (None, fact.text):
            raise Stale(
                f'The fact has changed since, and now reads "{excerpt(fact.text, 200)}".', hint="Look at it again."
            )
        return [Change(space, draft, fact, why=why, evidence=evidence)]

    return ctx.store.writer().submit(plan, ctx.actor)[0]


def _require_person_to_keep(ctx: Context, draft: Draft | None) -> None:
    if draft and draft.as_typed and ctx.actor.role != "person":
        raise PersonRequired("Only a person can keep a fact as typed.", hint="Leave out --as-typed.")


def move(ctx: Context, selector: Selector, *, to_scope: str, to_project: str = "") -> list[Result]:
    def plan() -> list[Change]:
        space, fact = find_fact(ctx, selector)
        there = ctx.scopes.space_of(space.cls, f"project:{to_project}") if to_project else ctx.scopes.space(to_scope)
        return relocation(ctx, [(space, fact)], there)

    return ctx.store.writer().submit(plan, ctx.actor)


def relocation(ctx: Context, facts: list[tuple[Space, Fact]], there: Space) -> list[Change]:
    """A move replaces nothing: a text that is already there is left as it is, and a clash of names is refused."""
    now = ctx.clock()
    moving = [(space, fact) for space, fact in facts if fact.item.scope != there.scopes[0]]
    leaving = frozenset(fact.item for _, fact in moving)
    arrivals: dict[str, Change] = {}
    for _, fact in moving:
        twins = facts_apply.twins(ctx.store.db(), there, fact.value)
        if not any(twin.item.scope == there.scopes[0] and not twin.value.expired(now) for twin in twins):
            resolve_change.refuse_clash(ctx.store.db(), there, fact.value, leaving)
            arrivals.setdefault(fact.text, Change(there, fact.value, proposer=fact.proposer))
    # Removals first: where one scope reads the other, they free the room that the arrivals need.
    return [*(Change(space, None, fact) for space, fact in moving), *arrivals.values()]


def listing(ctx: Context, space: Space) -> Listing:
    return Listing(space, *facts_apply.admitted(ctx.store.db(), space, ctx.clock()))


def show(ctx: Context, scope: str | None = None) -> list[Listing]:
    """The scopes in force, then those of agents, and of other hosts, which a copied store can hold."""
    spaces = searched(ctx, scope) + ([] if scope else ctx.scopes.other_agents())
    if scope in (None, "machine"):
        hosts = (
            each
            for each in facts_apply.scopes(ctx.store.db())
            if each[1].startswith("machine:") and ctx.actor.grant.admits(each[1])
        )
        spaces += [ctx.scopes.space_of(*each) for each in hosts if each[1] != f"machine:{ctx.scopes.place.host}"]
    return [listing(ctx, space) for space in spaces]


def in_force(ctx: Context, scope: str = "all") -> list[Listing]:
    """With the file map, and without what the caller is not granted."""
    spaces = ctx.scopes.capped_spaces() if scope == "all" else [ctx.scopes.space(scope)]
    return [listing(ctx, each) for each in spaces if ctx.actor.grant.admits(each.scopes[0])]


def propose(ctx: Context, scope: str, draft: Draft, *, why: str, evidence: str) -> Result:
    """For a surface with one call for both: a draft with a path is a row of the file map."""
    if draft.path and scope not in ("", "project"):
        raise InvalidValue("A path belongs to the project's file map.", hint="Leave out the scope, or the path.")
    row = replace(draft, path=map_path(ctx, draft.path)) if draft.path else None
    return add(ctx, "filemap" if row else scope, row or draft, why=why, evidence=evidence)


def containing(facts: list[Fact], words: str) -> list[Fact]:
    """Those with every word somewhere in their text, kind, topic or tags, in any case."""
    spellings = [safe(words, "A match").casefold().split(), clean(words).casefold().split()]
    texts = (" ".join([each.text, each.value.kind, each.value.topic, *each.value.tags]).casefold() for each in facts)
    found = []
    for fact, text in zip(facts, texts, strict=True):
        if any(all(word in text for word in wanted) for wanted in spellings):
            found.append(fact)
    return found


def snapshot_parts(ctx: Context) -> list[str]:
    return [text for text, _ in snapshot.parts(*snapshot.read(ctx.store.db(), ctx.scopes.spaces(), ctx.clock()))]


def map_row(ctx: Context, path: str, purpose: str) -> Draft:
    return Draft(purpose, path=map_path(ctx, path))


def map_path(ctx: Context, path: str) -> str:
    """Relative to the top of the checkout where it lies inside it, so that it means the same in every clone."""
    if not safe(path, "A path"):
        raise EmptyText("The path is empty.")
    top, path = ctx.checkout.top, path.strip()
    from_here = ctx.cwd.resolve() / path
    try:
        if Path(path).is_absolute() or from_here.exists() or path.startswith(("./", "../")):
            inside = (from_here.parent.resolve() / from_here.name).relative_to(top).as_posix()
            return f"{inside}/" if path.endswith("/") else inside
    except (OSError, ValueError):
        pass
    return path
