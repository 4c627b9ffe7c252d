"""One transaction of a review, a dream or an audit: the facts that it compares with, its writes, and its notes."""

from collections.abc import Sequence

from lore.base.clocks import is_ahead
from lore.base.language import compare_statements
from lore.base.text import short_id
from lore.core.caps_and_overflow import CapGroup, Location
from lore.core.gate import Actor
from lore.core.model.beliefs import HEADLESS, link_item
from lore.core.model.confidence_and_decay import StoredBelief
from lore.core.model.facts import StoredFact
from lore.core.model.ops import BeliefStatus, Link
from lore.core.scope import AGENT, USER, Scope
from lore.core.store import beliefs_apply, beliefs_in_force, beliefs_query, facts_in_force, facts_query, log
from lore.core.store.learning_progress import RunNote
from lore.core.write import write_beliefs
from lore.core.write.writer import Writer
from lore.learning import card_rules
from lore.learning.by_model.offered_guards import names_paths
from lore.learning.by_rules.stated_rules import is_about_here


class LearningRun:
    """What learning reads and writes within one transaction, and its notes on what it did."""

    def __init__(self, writer: Writer, by: Actor, caps: dict[str, int]) -> None:
        self.writer = writer
        self.journal = writer.journal
        self.db = writer.db
        self.by = by
        self.now = writer.journal.clock()
        self.notes: list[RunNote] = []
        self._caps = caps
        self._facts_by_scope: dict[str, list[StoredFact]] = {}

    def note(self, verdict: str, text: str, why: str = "", identifier: str = "") -> None:
        """Add a note for the log, with erased secrets blanked."""
        blank = self.journal.erased_and_forgotten.secrets.blank
        text = blank(text, any_case=True)
        why = blank(why, any_case=True)
        self.notes.append(RunNote(verdict, text, why, short_id(identifier)))

    def cap_group(self, scope: str, name: str = "project") -> CapGroup:
        """Return the cap group that a scope's items go to. `name` chooses among those of a project."""
        if Scope(scope).kind == AGENT:
            return facts_in_force.agent_group(scope, self._caps)
        groups = facts_in_force.cap_groups(self.db, Location(Scope(scope).name, "", self._caps))
        if scope == USER:
            return groups["user"]
        return groups[name]

    def fact_groups(self, scope: str) -> list[CapGroup]:
        """Return the groups of a scope's facts: those for all files, and then those for some paths."""
        if Scope(scope).kind == AGENT:
            return [self.cap_group(scope)]
        groups = facts_in_force.cap_groups(self.db, Location(Scope(scope).name, "", self._caps))
        if scope == USER:
            return [groups["user"], groups["user_paths"]]
        return [groups["project"], groups["project_paths"]]

    def fact_group(self, scope: str, paths: Sequence[str]) -> CapGroup:
        """Return the group of a scope that takes a fact with these globs, or with none."""
        groups = self.fact_groups(scope)
        return groups[-1] if paths else groups[0]

    def scopes_read_in(self, scope: str) -> list[str]:
        """Return a project's scope with the user's. An agent may not be granted the user's."""
        if Scope(scope).kind in (USER, AGENT):
            return [scope]
        return [scope, USER]

    def facts(self, scope: str) -> list[StoredFact]:
        """Return the unexpired facts that hold in a scope."""
        if scope not in self._facts_by_scope:
            facts: list[StoredFact] = []
            for name in self.scopes_read_in(scope):
                for group in self.fact_groups(name):
                    facts += facts_query.in_group(self.db, group)
            self._facts_by_scope[scope] = [fact for fact in facts if not fact.value.is_expired(self.now)]
        return self._facts_by_scope[scope]

    def fact_covering(self, scope: str, text: str) -> StoredFact | None:
        """Return a fact that says all that the text says."""
        for fact in self.facts(scope):
            if compare_statements.covers(fact.text, text):
                return fact
        return None

    def fact_corrected_by(self, belief: StoredBelief) -> StoredFact | None:
        """Return a fact that a belief corrects: by its topic, by its words, or because a review linked them so."""
        # What is said of this project alone is an exception to a fact about the user, and no correction.
        is_local_exception = belief.scope != USER and is_about_here(belief.text)
        for fact in self.facts(belief.scope):
            if is_local_exception and fact.item.scope == USER:
                continue
            is_on_topic = bool(belief.topic) and belief.topic == fact.value.topic
            is_at_odds = is_on_topic or compare_statements.compare(fact.text, belief.text) == "corrects"
            if is_at_odds and self._is_for_same_files(belief, fact):
                return fact
        return self._fact_linked_as_contradicted(belief)

    def _is_for_same_files(self, belief: StoredBelief, fact: StoredFact) -> bool:
        """Return whether they are. Otherwise one is an exception to the other, and no correction."""
        paths = card_rules.of_belief(self.db, belief).paths
        if paths:
            return paths == fact.value.paths
        return not fact.value.paths or names_paths(belief.text, fact.value.paths)

    def _fact_linked_as_contradicted(self, belief: StoredBelief) -> StoredFact | None:
        """Return the fact that a review linked it to as contradicted. A link from an agent does not count."""
        links = beliefs_query.links_from(self.db, belief)
        linked = {target for relation, target in links if relation == "contradicts"}
        for fact in self.facts(belief.scope):
            is_local_exception = fact.item.scope == USER and belief.scope != USER
            if fact.item.key not in linked or is_local_exception:
                continue
            if not fact.value.paths and not self._is_for_same_files(belief, fact):
                continue
            item = link_item(belief.scope, Link(belief.key, "contradicts", fact.item.key))
            op = beliefs_apply.winning_version(log.of_item(self.db, item, "live = 1"))
            if op and isinstance(op.body, Link) and op.body.origin.actor == "job":
                return fact
        return None

    def fact_last_said(self, fact: StoredFact) -> int:
        """Return when the person last stood by it: a fact that came from a conversation is as old as their words."""
        origins = beliefs_in_force.predecessors(self.db, fact.item.key)
        promoted = [belief for belief in origins if belief.status == "promoted" and belief.text == fact.value.text]
        times = [self.last_said(belief) for belief in promoted]
        if not promoted or not fact.proposer:
            times.append(self.time_for_ordering(fact.at))
        return max(times)

    def last_said(self, belief: StoredBelief) -> int:
        return beliefs_query.last_said(self.db, belief, self.now)

    def time_for_ordering(self, at: int) -> int:
        """Return a time for telling what came first. One from a clock that was ahead comes before all others."""
        if is_ahead(at, self.now):
            return 0
        return at

    def is_headless(self, belief: StoredBelief) -> bool:
        """Return whether all of a belief's evidence is from prompts that a program may have written."""
        return all(cite.speaker == HEADLESS for cite in beliefs_query.evidence(self.db, belief))

    def retire(self, belief: StoredBelief, status: BeliefStatus, why: str, successor: str = "") -> None:
        write_beliefs.set_status(self.journal, belief, status, self.by, successor=successor, reason=why)
        self.note(status, belief.text, why, belief.key)

    def merge(self, belief: StoredBelief, *, into: StoredBelief) -> None:
        """Merge a belief into another of its scope. If that brings globs or guards, the other is proposed afresh."""
        rules_before = card_rules.of_belief(self.db, into)
        why = f"It says the same as {short_id(into.key)}, which has its evidence now."
        self.retire(belief, "merged", why, into.key)
        if card_rules.of_belief(self.db, into) != rules_before:
            write_beliefs.withdraw_proposals(self.journal, into, self.by)

    def retire_as_fact(self, belief: StoredBelief, fact: StoredFact) -> None:
        key = fact.item.key
        self.retire(belief, "promoted", f"It is the fact {short_id(key)} already.", key)

    def retire_as_line(self, belief: StoredBelief, place: str) -> None:
        """Put away what an instruction file says. If it is said again once the line is gone, it is active again."""
        self.retire(belief, "superseded", f"{place} says so already.")

    def link(self, belief: StoredBelief, relation: str, target: str) -> None:
        edge = (belief.key, relation, target)
        is_new = write_beliefs.set_link(self.journal, belief.scope, edge, self.by)
        if is_new:
            why = f"It {relation.replace('_', ' ')} {short_id(target)}."
            self.note("linked", belief.text, why, belief.key)
