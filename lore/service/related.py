"""The facts that a proposal repeats or contradicts, and so could replace."""

from typing import NamedTuple

from lore.model import nearness
from lore.model.facts import Fact
from lore.model.nearness import Nearness, Relation
from lore.model.pending import Entry
from lore.model.place import Space
from lore.service.context import Context
from lore.store import state
from lore.store.beliefs import sayings


class RelatedFact(NamedTuple):
    fact: Fact
    relation: Relation


class Finder:
    """Finds the related facts of any number of proposals, and reads each scope's facts only once."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._here = ctx.spaces()
        self._in_force: dict[str, list[Fact]] = {}

    def related_to(self, entry: Entry, space: Space) -> list[RelatedFact]:
        """Return the facts in force that the entry's text comes near, contradictions first."""
        is_open = entry.source in ("proposal", "unverified") and entry.reason != "stale"
        if not is_open or not entry.value or entry.item.cls != "memory":
            return []
        linked = sayings.contradicted(self._ctx.db, entry.belief)
        found = []
        for fact in self._candidates(space):
            near = nearness.measure(entry.value.text, fact.text)
            if fact.item.key in linked:
                near = Nearness("contradicts", 1)
            if near and fact.item != entry.item:
                found.append((near, fact))
        found.sort(key=lambda pair: nearness.order(pair[0]))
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
            self._in_force[scope] = state.admitted(self._ctx.db, space, self._ctx.clock())[0]
        return self._in_force[scope]
