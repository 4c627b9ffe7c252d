"""The facts that a proposal repeats or contradicts, and so could replace."""

from typing import NamedTuple

from lore.core.caps_and_overflow import CapGroup
from lore.core.context import Context
from lore.core.model import op_classes
from lore.core.model.facts import StoredFact
from lore.core.model.queue_entry import QueueEntry
from lore.core.store import belief_quotes, facts_query
from lore.review import compare_with_facts
from lore.review.compare_with_facts import Nearness, Relation


class RelatedFactMatch(NamedTuple):
    fact: StoredFact
    relation: Relation


class RelatedFactFinder:
    """A finder of the related facts of any number of proposals. It reads each scope's facts only once."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._local_groups = ctx.scopes.cap_groups()
        self._in_force: dict[tuple[str, str], list[StoredFact]] = {}

    def related_to(self, entry: QueueEntry, group: CapGroup) -> list[RelatedFactMatch]:
        """Return the facts in force that the entry's text comes near, contradictions first."""
        is_open = entry.source in ("proposal", "unverified") and entry.reason != "stale"
        if not is_open or not entry.value or entry.item.cls not in op_classes.MEMORY_CLASSES:
            return []
        contradicted_keys = belief_quotes.contradicting_keys(self._ctx.store.db(), entry.belief)
        related = []
        for fact in self._candidates(group):
            nearness = compare_with_facts.measure(entry.value.text, fact.text)
            if fact.item.key in contradicted_keys:
                nearness = Nearness("contradicts", 1)
            if nearness and fact.item != entry.item:
                related.append((nearness, fact))
        related.sort(key=lambda pair: compare_with_facts.sort_key(pair[0]))
        return [RelatedFactMatch(fact, nearness.relation) for nearness, fact in related]

    def _candidates(self, group: CapGroup) -> list[StoredFact]:
        """Return the facts to compare with. An agent gets the project's and the user's together, so they can clash.

        A fact for some files is an exception to those for all, so it is held only against those with its own globs.
        """
        if group.glob_set:
            return self._facts(group)
        if group.name == "project":
            return self._facts(group) + self._facts(self._local_groups["user"])
        if group.name == "user":
            return self._facts(group) + self._facts(self._local_groups["project"])
        return self._facts(group)

    def _facts(self, group: CapGroup) -> list[StoredFact]:
        key = group.scopes[0], group.glob_set
        if key not in self._in_force:
            in_force, _overflow, _expired = facts_query.split_by_cap(self._ctx.store.db(), group, self._ctx.clock())
            self._in_force[key] = in_force
        return self._in_force[key]
