"""The facts that a proposal repeats or contradicts, and so could replace."""

from typing import NamedTuple

from lore.core.context import Context
from lore.core.model.facts import Fact
from lore.core.model.queue_entry import Entry
from lore.core.scopes_and_caps import Space
from lore.core.store import belief_quotes, facts_apply
from lore.review import compare_with_facts
from lore.review.compare_with_facts import Nearness, Relation


class RelatedFact(NamedTuple):
    fact: Fact
    relation: Relation


class Finder:
    """Finds the related facts of any number of proposals, and reads each scope's facts only once."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._here = ctx.scopes.spaces()
        self._in_force: dict[str, list[Fact]] = {}

    def related_to(self, entry: Entry, space: Space) -> list[RelatedFact]:
        """Return the facts in force that the entry's text comes near, contradictions first."""
        is_open = entry.source in ("proposal", "unverified") and entry.reason != "stale"
        if not is_open or not entry.value or entry.item.cls != "memory":
            return []
        linked = belief_quotes.contradicted(self._ctx.store.db(), entry.belief)
        found = []
        for fact in self._candidates(space):
            near = compare_with_facts.measure(entry.value.text, fact.text)
            if fact.item.key in linked:
                near = Nearness("contradicts", 1)
            if near and fact.item != entry.item:
                found.append((near, fact))
        found.sort(key=lambda pair: compare_with_facts.order(pair[0]))
        return [RelatedFact(fact, near.relation) for near, fact in found]

    def _candidates(self, space: Space) -> list[Fact]:
        """An agent gets the project's facts and the user's together, so each can clash with the other."""
        if space.name == "project":
            return self._facts(space) + self._facts(self._here["user"])
        if space.name == "user":
            return self._facts(space) + self._facts(self._here["project"])
        return self._facts(space)

    def _facts(self, space: Space) -> list[Fact]:
        scope = space.scopes[0]
        if scope not in self._in_force:
            self._in_force[scope] = facts_apply.admitted(self._ctx.store.db(), space, self._ctx.clock())[0]
        return self._in_force[scope]
