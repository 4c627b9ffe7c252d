"""Finding the one fact, or other thing, that an id or a piece of text names."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from msgspec import Struct

from lore.base.text import clean, excerpt, short_id
from lore.core.caps_and_overflow import CapGroup
from lore.core.context import Context
from lore.core.model import op_classes
from lore.core.model.facts import StoredFact, clean_and_scrub
from lore.core.scope import MACHINE, PROJECT, USER, Scope
from lore.core.store import facts_query
from lore.errors import EmptyText, InvalidName, MatchAmbiguous, MatchNotFound

T = TypeVar("T")
MEMORY_SCOPES = (USER, PROJECT, MACHINE)
_MAX_LISTED = 5  # of the candidates for an ambiguous name


class FactSelector(Struct, frozen=True):
    """A caller's name for a fact: its id, its path or a piece of its text."""

    scope: str | None = None
    id: str | None = None
    match: str | None = None
    path: str | None = None  # a file-map row's exact path
    was: str | None = None  # the text that it has to have still

    def __bool__(self) -> bool:
        return self.id is not None or self.match is not None


def groups_to_search(ctx: Context, scope: str | None) -> list[CapGroup]:
    """Return the caller's groups of memory, those for paths last: all of them, or those of the scope that it named."""
    groups = ctx.scopes.cap_groups().values()
    for_paths = [group for group in groups if group.cls == op_classes.PATH_FACTS]
    if scope:
        named = ctx.scopes.resolve_group(scope)
        return [named, *(group for group in for_paths if group.name == named.name)]
    return [*(group for group in groups if group.cls == op_classes.MEMORY), *for_paths]


def find_fact(ctx: Context, selector: FactSelector) -> tuple[CapGroup, StoredFact]:
    """Return the one fact that a selector names, with its cap group, or raise."""
    groups = groups_to_search(ctx, selector.scope)
    if selector.path is not None:
        return groups[0], _find_by_path(ctx, groups[0], selector.path)
    if selector.id is not None:
        fact = _find_by_id(ctx, groups, selector.id, has_named_scope=bool(selector.scope))
        return ctx.scopes.group_holding(fact.item.cls, fact.item.scope), fact
    # A change by text stays in the project unless a scope is named: user memory is in force everywhere.
    group_name = groups[0].name if selector.scope else "project"
    return _find_by_text(ctx, groups, group_name, selector.match or "")


def _find_by_path(ctx: Context, group: CapGroup, path: str) -> StoredFact:
    path = clean_and_scrub(path, "A path")
    rows = facts_query.with_name(ctx.store.db(), group, path)[:1]
    hint = "`lore filemap show` lists them."
    return require_one(rows, f"row has the path {path}", key_and_text, hint=hint)


def _find_by_id(ctx: Context, groups: list[CapGroup], typed_id: str, *, has_named_scope: bool) -> StoredFact:
    """Return the fact with that id, preferring one in these groups.

    An id also finds a fact of another project or host, so that it can be moved or removed from here.
    """
    prefix = parse_id_prefix(typed_id)
    classes = [group.cls for group in groups] if has_named_scope else op_classes.FACT_CLASSES
    facts: list[StoredFact] = []
    for cls in classes:
        facts += facts_query.by_key_prefix(ctx.store.db(), cls, prefix)
    facts = [fact for fact in facts if ctx.actor.grant.includes(fact.item.scope)]
    scopes_here = {scope for group in groups for scope in group.scopes}
    facts_here = [fact for fact in facts if fact.item.scope in scopes_here]
    if facts_here:
        facts = facts_here
    elif has_named_scope:
        kind = Scope(groups[0].scopes[0]).kind
        facts = [fact for fact in facts if Scope(fact.item.scope).kind == kind]
    return require_one(facts, f"fact has the id {typed_id}", key_and_text)


def _find_by_text(ctx: Context, groups: list[CapGroup], group_name: str, match: str) -> tuple[CapGroup, StoredFact]:
    """Return the fact in the named group that matches. A match in another group only gives a hint."""
    candidates = {}
    for group in groups:
        # Of several facts with one text, the first in rank is kept, unless another has guards.
        facts = reversed(facts_query.in_group(ctx.store.db(), group))
        for fact in sorted(facts, key=lambda fact: bool(fact.value.guards)):
            candidates[group.name, fact.text, fact.value.paths] = group, fact
    in_group = [(group, fact) for group, fact in candidates.values() if group.name == group_name]
    matches = closest_matches(in_group, match, _texts)
    hint = ""
    if not matches:
        elsewhere = closest_matches(candidates.values(), match, _texts)
        if elsewhere:
            other_group, _ = elsewhere[0]
            hint = f"One in {other_group.name} memory does; add --scope {other_group.name}."
    noun = "row" if group_name == "filemap" else f"{group_name} fact"
    what = f"{noun} matches '{excerpt(clean_and_scrub(match, 'A match'))}'"
    return require_one(matches, what, lambda pair: key_and_text(pair[1]), hint=hint)


def _texts(candidate: tuple[CapGroup, StoredFact]) -> tuple[str, str]:
    _, fact = candidate
    return fact.text, fact.value.path


def key_and_text(fact: StoredFact) -> tuple[str, str]:
    return fact.item.key, fact.text


def closest_matches(candidates: Iterable[T], match: str, texts: Callable[[T], Sequence[str]]) -> list[T]:
    """Return the candidates with the closest kind of match that there is.

    The kinds are: exact, exact in any case, and contained in any case.
    """
    needle = clean_and_scrub(match, "A match")
    candidates = list(candidates)
    if not needle:
        raise EmptyText("There is no text to match.", hint="Name the fact with --match TEXT or --id ID.")
    tests: list[Callable[[str], bool]] = [
        lambda text: text == clean(match),
        lambda text: text == needle,
        lambda text: text.casefold() == needle.casefold(),
        lambda text: needle.casefold() in text.casefold() or clean(match).casefold() in text.casefold(),
    ]
    for test in tests:
        matches = [candidate for candidate in candidates if any(map(test, texts(candidate)))]
        if matches:
            return matches
    return []


def parse_id_prefix(text: str) -> str:
    prefix = text.strip().lower()
    if not re.fullmatch(r"[0-9a-f]{1,64}", prefix):
        raise InvalidName(
            f"'{excerpt(clean_and_scrub(text[:200], 'An id'), 24)}' is not an id.",
            hint="An id has only the characters 0-9 and a-f. `lore memory show` and `lore pending` list them.",
        )
    return prefix


def require_one(
    matches: Sequence[T],
    what: str,
    describe: Callable[[T], tuple[str, str]],
    *,
    hint: str = "",
) -> T:
    """Return the only match, or raise. `describe` gives a match's id and text, to list it if there are several."""
    if not matches:
        raise MatchNotFound(f"No {what}.", hint=hint)
    if len(matches) == 1:
        return matches[0]
    rows = [describe(match) for match in matches[:_MAX_LISTED]]
    short_ids_clash = len({short_id(full_id) for full_id, _ in rows}) < len(rows)
    listing = []
    for full_id, text in rows:
        shown_id = full_id[:16] if short_ids_clash else short_id(full_id)
        listing.append(f'{shown_id} "{excerpt(text, 40)}"')
    if len(matches) > _MAX_LISTED:
        listing.append("and more")
    raise MatchAmbiguous(f"More than one {what}: {'; '.join(listing)}.")
