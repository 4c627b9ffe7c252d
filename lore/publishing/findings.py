"""What a checkout's files call for: at most one change for each fact, and a new fact for each guard that has none."""

from functools import cached_property
from typing import NamedTuple

from lore.core.context import Context
from lore.core.model.facts import FactDraft, StoredFact
from lore.core.model.ops import Guard
from lore.core.write.changes import Change
from lore.errors import LoreError
from lore.publishing import rules_file
from lore.publishing.fact_line import Wording
from lore.publishing.find_changes import ChangeFinder
from lore.publishing.git_history import Commit, GitHistory
from lore.publishing.project_facts import ProjectFacts
from lore.publishing.rules_file import Rule
from lore.publishing.shared_files import SharedFiles


class Finding(NamedTuple):
    """A change to propose."""

    change: Change
    commit_id: str = ""  # of a removal or a rewording, which still holds on a branch that lacks that commit


class _GuardChange(NamedTuple):
    guards: list[Guard]
    why: str = ""
    commit_id: str = ""


class FindingMaker:
    """Compares one checkout with a project's facts."""

    def __init__(self, ctx: Context, shared: SharedFiles, git: GitHistory, project: ProjectFacts) -> None:
        self._ctx = ctx
        self._git = git
        self._project = project
        self._finder = ChangeFinder(ctx, shared, git, project)
        self._rules = {rule.wording: rule for rule in reversed(shared.rules)}
        self._said = {line.wording for line in shared.lines}
        # What the person has, had, or is asked about as a fact's new wording. None of it is offered as a new fact.
        self._accounted_for = {wording for wordings in project.removed().values() for wording in wordings}

    def findings(self) -> list[Finding]:
        found = []
        for wording, fact in self._project.by_wording.items():
            wordings = [wording, *self._project.earlier_wordings(fact)]
            self._accounted_for.update(wordings)
            if not fact.value.is_expired(self._ctx.clock()):
                found.append(self._change_of(fact, wordings))
        for rule in sorted(self._rules.values(), key=lambda rule: rule.line):
            if rule.guards and rule.wording in self._said and rule.wording not in self._accounted_for:
                found.append(self._new_fact(rule))
        return [finding for finding in found if finding]

    @cached_property
    def _blame(self) -> dict[int, Commit]:
        return self._git.blame(rules_file.NAME)

    def _offer_text(self, rule: Rule) -> str:
        commit = self._blame.get(rule.line, Commit())
        return f"The repository's {rules_file.NAME} has this guard, from {commit}. It acts only if you approve."

    def _new_fact(self, rule: Rule) -> Finding:
        draft = FactDraft(rule.wording.text, kind="rule", paths=rule.wording.paths, guards=rule.guards)
        group = self._ctx.scopes.group_for(self._project.groups[0], rule.wording.paths)
        return Finding(Change(group, draft.to_value(None), why=self._offer_text(rule)))

    def _change_of(self, fact: StoredFact, wordings: list[Wording]) -> Finding | None:
        """Return the one change that brings a fact in line with its line and its rule. Its own wording comes first."""
        group = self._ctx.scopes.group_holding(fact.item.cls, fact.item.scope)
        line_change = self._finder.change_of_line(fact)
        own = wordings[0]
        why = ""
        commit_id = ""
        if line_change:
            why = line_change.why
            commit_id = line_change.commit.id
            if not line_change.successor:
                return Finding(Change(group, None, fact, why=why), commit_id)
            if bool(line_change.successor.paths) != bool(own.paths):
                return None  # only a person can give a fact its first glob, or take its last
            wordings = [line_change.successor, *wordings]
            self._accounted_for.add(line_change.successor)
        text, paths = wordings[0]
        if paths == own.paths:
            paths = fact.value.paths  # as the person spelled them
        guard_change = self._change_of_guards(fact, wordings)
        why = f"{why} {guard_change.why}".strip()
        if not why:
            return None
        try:
            value = FactDraft(text, paths=paths, guards=guard_change.guards).to_value(fact.value)
        except LoreError:  # `lore publish --check` names the line
            return None
        return Finding(Change(group, value, fact, why=why), commit_id or guard_change.commit_id)

    def _change_of_guards(self, fact: StoredFact, wordings: list[Wording]) -> _GuardChange:
        """Return the guards that the rules file would leave a fact with, and why they differ from its own."""
        guards = list(fact.value.guards)
        if self._said.isdisjoint(wordings):
            return _GuardChange(guards)
        rule = next((self._rules[wording] for wording in wordings if wording in self._rules), None)
        listed = rule.guards if rule else ()
        dropped, commit = self._finder.dropped_guards(fact, listed)
        declined = self._project.declined_guards(fact)
        added = [guard for guard in listed if guard not in guards and guard not in declined]
        guards = [guard for guard in guards if guard not in dropped] + added
        if dropped:
            return _GuardChange(
                guards, f"Its guard in {rules_file.NAME} was changed or removed in {commit}.", commit.id
            )
        if rule and added:
            return _GuardChange(guards, self._offer_text(rule))
        return _GuardChange(guards)
