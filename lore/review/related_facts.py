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
    """A finder of the related facts of any number of proposals. It reads each scope's facts only once."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._local_groups = ctx.scopes.spaces()
        self._in_force: dict[str, list[Fact]] = {}

    def related_to(self, entry: Entry, group: Space) -> list[RelatedFact]:
        """Return the facts in force that the entry's text comes near, contradictions first."""
        is_open = entry.source in ("proposal", "unverified") and entry.reason != "stale"
        if not is_open or not entry.value or entry.item.cls != "memory":
            return []
        contradicted_keys = belief_quotes.contradicted(self._ctx.store.db(), entry.belief)
        related = []
        for fact in self._candidates(group):
            nearness = compare_with_facts.measure(entry.value.text, fact.text)
            if fact.item.key in contradicted_keys:
                nearness = Nearness("contradicts", 1)
            if nearness and fact.item != entry.item:
                related.append((nearness, fact))
        related.sort(key=lambda pair: compare_with_facts.order(pair[0]))
        return [RelatedFact(fact, nearness.relation) for nearness, fact in related]

    def _candidates(self, group: Space) -> list[Fact]:
        """Return the facts to compare with. An agent gets the project's and the user's together, so they can clash."""
        if group.name == "project":
            return self._facts(group) + self._facts(self._local_groups["user"])
        if group.name == "user":
            return self._facts(group) + self._facts(self._local_groups["project"])
        return self._facts(group)

    def _facts(self, group: Space) -> list[Fact]:
        scope = group.scopes[0]
        if scope not in self._in_force:
            in_force, _overflow, _expired = facts_apply.admitted(self._ctx.store.db(), group, self._ctx.clock())
            self._in_force[scope] = in_force
        return self._in_force[scope]
