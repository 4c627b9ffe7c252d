"""Telling what someone did to a published or imported fact's line and guards, from a branch that never had them."""

import re
from collections.abc import Callable
from difflib import SequenceMatcher
from functools import cached_property, partial
from typing import NamedTuple

from lore.core.context import Context
from lore.core.model.facts import StoredFact
from lore.core.model.ops import MAX_FACT_CHARS, Guard
from lore.instructions.compare_texts import likeness
from lore.instructions.file_limits import MAIN_FILES
from lore.publishing import rules_file
from lore.publishing.choose_files import FileChooser
from lore.publishing.exact_file import ExactFile
from lore.publishing.fact_line import Wording
from lore.publishing.git_history import Commit, FileChange, GitHistory
from lore.publishing.project_facts import ProjectFacts
from lore.publishing.shared_files import Line, Placement, SharedFiles, lines_of

_MIN_LIKENESS = 0.5
_MIN_LIKENESS_WITHOUT_HISTORY = 0.6
_MIN_WORDS_FOUND = 0.7  # of a fact's, in a version of a file that is worth parsing


class LineChange(NamedTuple):
    """A fact's line that was reworded, or with no `successor` removed."""

    successor: Wording | None
    file: str
    number: int  # of the successor's line, or 0
    why: str
    commit: Commit
    was_published: bool

    def rewords(self, text: str) -> bool:
        """Return whether the new line is like that text, and does not merely stand in its place."""
        return self.successor is not None and likeness(text, self.successor.text) >= _MIN_LIKENESS


class ChangeFinder:
    """Compares a project's facts with one checkout. Git is asked only about what is missing from its files."""

    def __init__(self, ctx: Context, shared: SharedFiles, git: GitHistory, project: ProjectFacts) -> None:
        self._chooser = FileChooser(ctx, shared, git)
        self._shared = shared
        self._git = git
        self._project = project
        self._said = {line.wording for line in shared.lines}
        self._parsed: dict[tuple[str, bytes | None], list[Line]] = {}
        self._later_versions: dict[tuple[str, str], list[ExactFile]] = {}  # by a file's name and a commit

    def change_of_line(self, fact: StoredFact) -> LineChange | None:
        """Return what happened to a fact's line, if the files had it and now lack it."""
        was = self._project.last_seen_wording(fact)
        if not was:
            return None
        if not self._said.isdisjoint([was, *self._project.present_wordings(fact)]):
            return self._change_of_copy(fact)
        change = _latest(self._changes, partial(self._says, wording=was))
        if not change:
            return self._rewritten_without_history(was, since=fact.at)
        found = self._line_change(was, change)
        if not found.successor and self._is_put_back(was, change):
            return None
        return found

    def _is_put_back(self, wording: Wording, removal: FileChange) -> bool:
        """Return whether another branch has the line again after its removal, so that this one is merely behind."""
        if not removal.commit.id:
            return False
        key = removal.before.name, removal.commit.id
        if key not in self._later_versions:
            self._later_versions[key] = self._git.on_other_branches(*key)
        return any(self._says(version, wording) for version in self._later_versions[key])

    def _change_of_copy(self, fact: StoredFact) -> LineChange | None:
        """Return what happened to a fact's line in one file, while another still has it.

        Removing a copy that no agent needed, as after a new `@AGENTS.md`, changes nothing.
        """
        wording = Wording.of_value(fact.value)
        holders = {line.file for line in self._shared.lines if line.wording == wording}
        copies = set(self._project.notes.copies.get(fact.item.key, []))
        if not holders or not holders < copies:  # with a new holder, it was moved
            return None
        lacking = copies - holders
        changes = [change for change in self._changes if change.before.name in lacking]
        change = _latest(changes, partial(self._says, wording=wording))
        if not change:
            return None
        found = self._line_change(wording, change)
        if not found.successor and self._chooser.reaches_every_agent(wording, holders):
            return None
        return found._replace(why=f"{found.why} It is as it was in {', '.join(sorted(holders))}.")

    def _line_change(self, was: Wording, change: FileChange) -> LineChange:
        before = self._lines_in(change.before)
        was_published = any(line.is_published for line in before if line.wording == was)
        successor = self._successor(was, before, change.before.name)
        if not successor:
            why = f"Its line was removed from {change.before.name} in {change.commit}."
            return LineChange(None, change.before.name, 0, why, change.commit, was_published)
        why = f"Its line in {successor.file} was changed in {change.commit}."
        return LineChange(successor.wording, successor.file, successor.number, why, change.commit, was_published)

    def dropped_guards(self, fact: StoredFact, listed: tuple[Guard, ...]) -> tuple[list[Guard], Commit]:
        """Return the fact's guards that someone took out of the rules file, which now has `listed` for it."""
        was = self._project.last_seen_wording(fact)
        once_listed = self._project.once_listed_guards(fact)
        missing = [guard for guard in fact.value.guards if guard not in listed and guard in once_listed]
        dropped: list[Guard] = []
        commit = Commit()
        if not was or self._shared.rule_problems:
            return dropped, commit
        for guard in missing:
            change = _latest(self._changes, partial(_lists, wording=was, guard=guard))
            if change:
                dropped.append(guard)
                commit = change.commit
        return dropped, commit

    @cached_property
    def _changes(self) -> list[FileChange]:
        names = {*self._shared.files, *self._project.known_files(), *MAIN_FILES, rules_file.NAME}
        return self._git.changes([f":(literal){name}" for name in sorted(names)])

    @cached_property
    def _unclaimed(self) -> list[Line]:
        """The lines that are no fact's."""
        lines = [line for line in self._shared.lines if line.wording not in self._project.by_wording]
        return [line for line in lines if 0 < len(line.wording.text) <= MAX_FACT_CHARS]

    def _lines_in(self, file: ExactFile) -> list[Line]:
        key = file.name, file.original
        if key not in self._parsed:
            self._parsed[key] = lines_of(file, self._shared.placements.get(file.name, Placement(file.name)))
        return self._parsed[key]

    def _says(self, file: ExactFile, wording: Wording) -> bool:
        if file.name == rules_file.NAME:
            return False
        words = re.findall(r"[A-Za-z0-9]+", wording.text)
        text = file.text
        if sum(word in text for word in words) < _MIN_WORDS_FOUND * len(words):
            return False
        return any(line.wording == wording for line in self._lines_in(file))

    def _successor(self, was: Wording, before: list[Line], name: str) -> Line | None:
        """Return the line that took a wording's place: a new one that is like it, or one that stands where it did."""
        known = {line.wording for line in before}
        new_lines = [line for line in self._unclaimed if line.wording not in known]
        moved = [line for line in new_lines if line.wording.text == was.text]
        if moved:
            return moved[0]
        now = [line for line in self._shared.lines if line.file == name]
        gone = known - self._said
        in_its_place = _in_place_of(was, before, now)
        candidates = []
        for line in new_lines:
            score = likeness(was.text, line.wording.text)
            is_anothers = any(likeness(other.text, line.wording.text) > score for other in gone)
            if line.file == name and score >= _MIN_LIKENESS and not is_anothers:
                candidates.append((score, line))
        if candidates:
            return max(candidates)[1]
        return in_its_place if in_its_place in new_lines else None

    def _rewritten_without_history(self, was: Wording, since: int) -> LineChange | None:
        """Find a published line that is new on this machine, no older than the fact, and much like its own.

        An edit before the first commit, an amended or squashed commit and a shallow clone leave no other trace.
        """
        seen = set(self._project.notes.lines)
        if was.mark not in seen:
            return None
        for line in self._unclaimed:
            is_new = line.wording.mark not in seen or self._project.notes.successors.get(was.mark) == line.wording.mark
            is_alike = likeness(was.text, line.wording.text) >= _MIN_LIKENESS_WITHOUT_HISTORY
            if line.is_published and is_new and is_alike and line.wording.paths == was.paths:
                commit = self._git.blame(line.file).get(line.number, Commit())
                if commit.id and commit.seconds < since // 1000:
                    continue
                self._project.notes.successors[was.mark] = line.wording.mark
                why = f"{line.file} lacks its line, and has this one from {commit}."
                return LineChange(line.wording, line.file, line.number, why, commit, was_published=True)
        return None


def _latest(changes: list[FileChange], has_it: Callable[[ExactFile], bool]) -> FileChange | None:
    """Return the latest change that took something out. A merge counts only if no commit that it merges did."""
    first_merge = None
    for change in changes:
        if has_it(change.before) and not has_it(change.after):
            if not change.commit.is_merge:
                return change
            first_merge = first_merge or change
    return first_merge


def _lists(file: ExactFile, wording: Wording, guard: Guard) -> bool:
    if file.name != rules_file.NAME:
        return False
    return any(rule.wording == wording and guard in rule.guards for rule in rules_file.read_rules(file)[0])


def _in_place_of(was: Wording, before: list[Line], now: list[Line]) -> Line | None:
    """Return the one published line that stands where the one with this wording alone stood."""
    old = [line.wording for line in before if line.is_published]
    new = [line for line in now if line.is_published]
    matcher = SequenceMatcher(None, old, [line.wording for line in new], autojunk=False)
    for action, start, end, new_start, new_end in matcher.get_opcodes():
        if action == "replace" and old[start:end] == [was] and new_end - new_start == 1:
            return new[new_start]
    return None
