"""What tending needs to know and to write, and its account of what it did."""

from lore.base.clocks import is_ahead
from lore.base.language import compare_statements
from lore.base.text import short
from lore.core.gate import AGENT, Actor
from lore.core.model.beliefs import HEADLESS, link_item
from lore.core.model.confidence_and_decay import Belief
from lore.core.model.facts import Fact
from lore.core.model.ops import Link, Status
from lore.core.scopes_and_caps import Place, Space
from lore.core.store import beliefs_apply, beliefs_in_force, beliefs_query, facts_apply, facts_in_force, log
from lore.core.store.learning_progress import Note
from lore.core.write import write_beliefs
from lore.core.write.writer import Writer
from lore.learning.by_rules.stated_rules import is_about_here


class Ledger:
    """Lives for one transaction."""

    def __init__(self, writer: Writer, by: Actor, caps: dict[str, int]) -> None:
        self.writer = writer
        self.journal = writer.journal
        self.db = writer.db
        self.by = by
        self.now = writer.journal.clock()
        self.notes: list[Note] = []
        self._caps = caps
        self._facts: dict[str, list[Fact]] = {}

    def note(self, verdict: str, text: str, why: str = "", identifier: str = "") -> None:
        blank = self.journal.kept_out.secrets.blank
        self.notes.append(Note(verdict, blank(text, any_case=True), blank(why, any_case=True), short(identifier)))

    def space(self, scope: str, name: str = "project") -> Space:
        if scope.startswith(AGENT):
            return facts_in_force.agent_space(scope, self._caps)
        spaces = facts_in_force.spaces(self.db, Place(scope.partition(":")[2], "", self._caps))
        return spaces["user" if scope == "user" else name]

    def scopes_read_in(self, scope: str) -> list[str]:
        """Return a project's scope with the user's. An agent may not be granted the user's."""
        return [scope] if scope == "user" or scope.startswith(AGENT) else [scope, "user"]

    def facts(self, scope: str) -> list[Fact]:
        """Return the unexpired facts that hold in a scope."""
        if scope not in self._facts:
            names = self.scopes_read_in(scope)
            found = [each for name in names for each in facts_apply.facts(self.db, self.space(name))]
            self._facts[scope] = [each for each in found if not each.value.expired(self.now)]
        return self._facts[scope]

    def fact_covering(self, scope: str, text: str) -> Fact | None:
        return next((each for each in self.facts(scope) if compare_statements.covers(each.text, text)), None)

    def fact_corrected_by(self, belief: Belief) -> Fact | None:
        def is_corrected(fact: Fact) -> bool:
            is_on_topic = bool(belief.topic) and belief.topic == fact.value.topic
            return is_on_topic or compare_statements.compare(fact.text, belief.text) == "corrects"

        # What is said of this project alone is an exception to a fact about the user, and no correction.
        is_exception = belief.scope != "user" and is_about_here(belief.text)
        facts = (each for each in self.facts(belief.scope) if not is_exception or each.item.scope != "user")
        return next(filter(is_corrected, facts), None) or self._fact_said_to_be_reversed(belief)

    def _fact_said_to_be_reversed(self, belief: Belief) -> Fact | None:
        """Return the fact that a review linked it to as contradicted. A link from an agent does not count."""
        linked = {target for relation, target in beliefs_query.links_from(self.db, belief) if relation == "contradicts"}
        for fact in self.facts(belief.scope):
            is_exception = fact.item.scope == "user" and belief.scope != "user"
            if fact.item.key not in linked or is_exception:
                continue
            item = link_item(belief.scope, Link(belief.key, "contradicts", fact.item.key))
            op = beliefs_apply.shown(log.of_item(self.db, item, "live = 1"))
            if op and isinstance(op.body, Link) and op.body.origin.actor == "job":
                return fact
        return None

    def said_at(self, fact: Fact) -> int:
        """Return when the person last stood by it: a fact that came from a conversation is as old as their words."""
        origins = beliefs_in_force.predecessors(self.db, fact.item.key)
        promoted = [belief for belief in origins if belief.status == "promoted" and belief.text == fact.value.text]
        said = [self.last_said(belief) for belief in promoted]
        if not (said and fact.proposer):
            said.append(self.trusted(fact.at))
        return max(said)

    def last_said(self, belief: Belief) -> int:
        return beliefs_query.last_said(self.db, belief, self.now)

    def trusted(self, at: int) -> int:
        """Return a time for telling what came first. One from a clock that was ahead comes before all others."""
        return 0 if is_ahead(at, self.now) else at

    def is_headless(self, belief: Belief) -> bool:
        return all(each.speaker == HEADLESS for each in beliefs_query.evidence(self.db, belief))

    def retire(self, belief: Belief, status: Status, why: str, successor: str = "") -> None:
        write_beliefs.set_status(self.journal, belief, status, self.by, successor=successor, reason=why)
        self.note(status, belief.text, why, belief.key)

    def retire_as(self, belief: Belief, fact: Fact) -> None:
        self.retire(belief, "promoted", f"It is the fact {short(fact.item.key)} already.", fact.item.key)

    def link(self, belief: Belief, relation: str, target: str) -> None:
        if write_beliefs.link(self.journal, belief.scope, (belief.key, relation, target), self.by):
            self.note("linked", belief.text, f"It {relation.replace('_', ' ')} {short(target)}.", belief.key)
