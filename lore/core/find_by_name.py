"""Finding the one thing that an id or a piece of text names."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from msgspec import Struct

from lore.base.text import clean, excerpt, short_id
from lore.core.caps_and_overflow import CapGroup
from lore.core.context import Context
from lore.core.model.facts import StoredFact, clean_and_scrub
from lore.core.store import facts_query
from lore.errors import EmptyText, InvalidName, MatchAmbiguous, MatchNotFound

T = TypeVar("T")
MEMORY_SCOPES = ("user", "project", "machine")


class FactSelector(Struct, frozen=True):
    """A fact, by id or by text."""

    scope: str | None = None
    id: str | None = None
    match: str | None = None
    path: str | None = None  # a file-map row's exact path
    was: str | None = None  # the text that it has to have still

    def __bool__(self) -> bool:
        return self.id is not None or self.match is not None


def groups_to_search(ctx: Context, scope: str | None) -> list[CapGroup]:
    return (
        [ctx.scopes.resolve_group(scope)]
        if scope
        else [each for each in ctx.scopes.cap_groups().values() if each.cls == "memory"]
    )


def find_fact(ctx: Context, selector: FactSelector) -> tuple[CapGroup, StoredFact]:
    spaces = groups_to_search(ctx, selector.scope)
    if selector.path is not None:
        path = clean_and_scrub(selector.path, "A path")
        rows = facts_query.with_name(ctx.store.db(), spaces[0], path)[:1]
        return spaces[0], require_one(
            rows, f"row has the path {path}", key_and_text, hint="`lore filemap show` lists them."
        )
    if selector.id is not None:
        # An id also finds a fact of another project or host, so that it can be moved or removed from here.
        classes, prefix = [spaces[0].cls] if selector.scope else ["memory", "filemap"], parse_id_prefix(selector.id)
        found = [each for cls in classes for each in facts_query.by_key_prefix(ctx.store.db(), cls, prefix)]
        found = [each for each in found if ctx.actor.grant.includes(each.item.scope)]
        here = [fact for fact in found if any(fact.item.scope in space.scopes for space in spaces)]
        elsewhere = [
            fact for fact in found if not selector.scope or _kind(fact.item.scope) == _kind(spaces[0].scopes[0])
        ]
        fact = require_one(here or elsewhere, f"fact has the id {selector.id}", key_and_text)
        return ctx.scopes.group_holding(fact.item.cls, fact.item.scope), fact
    match = selector.match or ""
    candidates = {
        (space.name, fact.text): (space, fact)
        for space in spaces
        for fact in reversed(facts_query.in_group(ctx.store.db(), space))
    }
    # A change by text stays in the project unless a scope is named: user memory is in force everywhere.
    scope = spaces[0].name if selector.scope else "project"
    matches = closest_matches([pair for pair in candidates.values() if pair[0].name == scope], match, _texts)
    others = [] if matches else closest_matches(candidates.values(), match, _texts)
    hint = f"One in {others[0][0].name} memory does; add --scope {others[0][0].name}." if others else ""
    what = f"{'row' if scope == 'filemap' else f'{scope} fact'} matches '{excerpt(clean_and_scrub(match, 'A match'))}'"
    return require_one(matches, what, lambda pair: key_and_text(pair[1]), hint=hint)


def _texts(pair: tuple[CapGroup, StoredFact]) -> tuple[str, str]:
    return pair[1].text, pair[1].value.path


def _kind(scope: str) -> str:
    return scope.partition(":")[0]


def key_and_text(fact: StoredFact) -> tuple[str, str]:
    return fact.item.key, fact.text


def closest_matches(candidates: Iterable[T], match: str, texts: Callable[[T], Sequence[str]]) -> list[T]:
    """The closest kind of match that there is: exact, exact in any case, or contained in any case."""
    needle, candidates = clean_and_scrub(match, "A match"), list(candidates)
    if not needle:
        raise EmptyText("There is no text to match.", hint="Name the fact with --match TEXT or --id ID.")
    tests: list[Callable[[str], bool]] = [
        lambda text: text == clean(match),
        lambda text: text == needle,
        lambda text: text.casefold() == needle.casefold(),
        lambda text: needle.casefold() in text.casefold() or clean(match).casefold() in text.casefold(),
    ]
    for test in tests:
        if found := [each for each in candidates if any(map(test, texts(each)))]:
            return found
    return []


def parse_id_prefix(text: str) -> str:
    prefix = text.strip().lower()
    if not re.fullmatch(r"[0-9a-f]{1,64}", prefix):
        raise InvalidName(
            f"'{excerpt(clean_and_scrub(text[:200], 'An id'), 24)}' is not an id.",
            hint="An id has only the characters 0-9 and a-f. `lore memory show` and `lore pending` list them.",
        )
    return prefix


def require_one(found: Sequence[T], what: str, describe: Callable[[T], tuple[str, str]], *, hint: str = "") -> T:
    if not found:
        raise MatchNotFound(f"No {what}.", hint=hint)
    if len(found) > 1:
        rows = [describe(each) for each in found[:5]]
        clash = len({short_id(name) for name, _ in rows}) < len(rows)
        listing = "; ".join(f'{name[:16] if clash else short_id(name)} "{excerpt(text, 40)}"' for name, text in rows)
        raise MatchAmbiguous(f"More than one {what}: {listing}{'; and more' if len(found) > 5 else ''}.")
    return found[0]
