"""A fact's record: when the person said it, and what its guards stopped (docs/guard-reference.md)."""

from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from lore.base.language import compare_statements
from lore.core.context import Context
from lore.core.model.confidence_and_decay import StoredBelief
from lore.core.model.facts import StoredFact
from lore.core.model.ops import Cite, Guard, Propose, Put, Reject, values_in
from lore.core.store import belief_quotes, beliefs_in_force, beliefs_query, facts_query, log
from lore.guards import stop_record
from lore.guards.stop_record import GuardEvent
from lore.learning.fact_lineage import Lineage, LineageFinder


class Saying(NamedTuple):
    """A prompt in which the person said a fact."""

    scope: str  # of the belief that keeps the quote
    cite: Cite

    @property
    def conversation(self) -> tuple[str, str]:
        return self.cite.engine, self.cite.session


class FactRecord(NamedTuple):
    """What is known of how a fact has fared."""

    fact: StoredFact
    lineage: Lineage
    sayings: list[Saying]  # the latest first
    events: list[GuardEvent]  # on this machine, the oldest first

    @property
    def said_before(self) -> int:
        return len({saying.conversation for saying in self.sayings if saying.cite.at <= self.lineage.approved_at})

    @property
    def said_since(self) -> int:
        return len({saying.conversation for saying in self.sayings if saying.cite.at > self.lineage.approved_at})

    def count_events(self, outcome: str) -> int:
        return sum(event.outcome == outcome for event in self.events)

    @property
    def unguarded_repeats(self) -> list[Saying]:
        """The sayings since the fact has been in force without a guard, the latest first."""
        if self.fact.value.guards:
            return []
        since = self.lineage.guards_changed_at
        return [saying for saying in self.sayings if saying.cite.at > since]

    @property
    def declined_guards(self) -> list[Guard]:
        """The guards that it once had or was offered with, and does not have."""
        values = [value for op in self.lineage.ops for value in values_in(op.body)]
        guards = dict.fromkeys(guard for value in values for guard in value.guards)
        return [guard for guard in guards if guard not in self.fact.value.guards]

    @property
    def was_guard_rejected(self) -> bool:
        """Whether the person rejected a proposal to give it a guard, or approved that without the guard."""
        offers = {op.id for op in self.lineage.ops if isinstance(op.body, Propose) and offers_first_guard(op.body)}
        for op in self.lineage.ops:
            is_rejection = isinstance(op.body, Reject) and bool(op.body.mark)
            is_unguarded_put = isinstance(op.body, Put) and not op.body.value.guards
            if (is_rejection or is_unguarded_put) and offers.intersection(op.frame.drops):
                return True
        return False


def offers_first_guard(proposal: Propose) -> bool:
    """Return whether a proposal would give a fact that has no guard one, and leave its text."""
    if not proposal.value or not proposal.was:
        return False
    return proposal.value.text == proposal.was.text and bool(proposal.value.guards) and not proposal.was.guards


class FactRecords:
    """Reads the records of facts, as far as the caller is granted."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._db = ctx.store.db()
        self._lineages = LineageFinder(self._db)
        self._stated_by_scope: dict[str, dict[compare_statements.Words, list[StoredBelief]]] = {}

    def of_fact(self, fact: StoredFact, belief_scopes: list[str]) -> FactRecord:
        """Return a fact's record. A belief in `belief_scopes` that says the same counts before a review finds that."""
        lineage = self._lineages.of_fact(fact)
        beliefs = self._promoted_to(lineage)
        for text in {version.value.text for version in lineage.versions}:
            beliefs += self._saying_the_same(text, belief_scopes)
        events = [event for key in lineage.keys for event in self.events_by_key.get(key, [])]
        if lineage.replaced_another:
            events = [event for event in events if event.at >= lineage.approved_at]
        events.sort(key=lambda event: event.at)
        return FactRecord(fact, lineage, self._sayings(beliefs), events)

    def has_guard_proposal(self, fact: StoredFact) -> bool:
        """Return whether a proposal to give the fact a guard waits."""
        proposals = [proposal for _, proposal in facts_query.item_state(self._db, fact.item).proposals]
        return any(offers_first_guard(proposal) and proposal.was == fact.value for proposal in proposals)

    @cached_property
    def events_by_key(self) -> dict[str, list[GuardEvent]]:
        by_key = defaultdict(list)
        for event in stop_record.read(str(self._ctx.root)):
            by_key[event.fact_key].append(event)
        return dict(by_key)

    def _promoted_to(self, lineage: Lineage) -> list[StoredBelief]:
        beliefs = [belief for key in lineage.keys for belief in beliefs_in_force.predecessors(self._db, key)]
        promoted = [belief for belief in beliefs if belief.status == "promoted"]
        if not lineage.replaced_another:
            return promoted
        versions = log.get_all(self._db, [belief.op for belief in promoted])
        since_approval = {op.id for op in versions if op.frame.at >= lineage.approved_at}
        return [belief for belief in promoted if belief.op in since_approval]

    def _saying_the_same(self, text: str, scopes: list[str]) -> list[StoredBelief]:
        words = compare_statements.parse(text).words
        alike = [belief for scope in scopes for belief in self._stated_in(scope).get(words, [])]
        return [belief for belief in alike if compare_statements.covers(text, belief.text)]

    def _stated_in(self, scope: str) -> dict[compare_statements.Words, list[StoredBelief]]:
        """Return the beliefs that the person stated in a scope, by their words."""
        if scope not in self._stated_by_scope:
            by_words = defaultdict(list)
            for belief in beliefs_query.ever_stated(self._db, scope):
                by_words[compare_statements.parse(belief.text).words].append(belief)
            self._stated_by_scope[scope] = by_words
        return self._stated_by_scope[scope]

    def _sayings(self, beliefs: list[StoredBelief]) -> list[Saying]:
        keys = {belief.key for belief in beliefs if self._ctx.actor.grant.includes(belief.scope)}
        if not keys:
            return []
        sayings = []
        for quotes in belief_quotes.of_beliefs(self._db, keys).values():
            for quote in quotes:
                cite = belief_quotes.evidence_of(self._db, quote)
                if cite:
                    sayings.append(Saying(quote.scope, cite))
        by_entry = {saying.cite.entry: saying for saying in sayings}
        return sorted(by_entry.values(), key=lambda saying: saying.cite.at, reverse=True)
