"""Checking one tool call against rules. Light, until a command has to be parsed.

    checked = CheckedAction(action, top)
    rules = rules_in_force.for_action(db, groups, action, now)
    checked.broken_guards(rules)                  # before the call: refuse it
    checked.unmet_requirements(rules, passed)     # likewise
    checked.edited_files()                        # after the call: if any, forget `passed`
    checked.proven_commands(rules)                # after exit status 0: then add these to `passed`

A command that cannot be parsed breaks no guard, edits nothing and proves nothing.
"""

from __future__ import annotations

import os

from lore.core.model.guard_kinds import DENY_COMMAND, DENY_EDIT, DENY_TEXT, FINISH, REQUIRE
from lore.guards import match_glob
from lore.guards.checkout_paths import MAX_PATH_CHARS, CheckoutPaths
from lore.guards.command_text import CommandText, names_in, with_home

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Sequence

    from lore.guards.changed_files import ChangedFile
    from lore.guards.rules_in_force import Rule, RuleGuard
    from lore.guards.shell.steps import Script
    from lore.guards.tool_action import ToolAction

_MAX_NAMES = 200  # of a command's words, that are looked up as paths


class Breach:
    """A guard that stops a call. `path` is the file concerned, for `deny-edit` and `deny-text`."""

    def __init__(self, rule: Rule, guard: RuleGuard, path: str = "") -> None:
        self.rule = rule
        self.guard = guard
        self.path = path

    def explain(self) -> str:
        """Tell the agent what was stopped and, for a required command, how to get through."""
        pattern = self.guard.pattern
        if self.guard.kind == DENY_COMMAND:
            return f"The command matches `{pattern}`."
        if self.guard.kind == DENY_EDIT:
            return f"It would change {self.path}, which matches `{pattern}`."
        if self.guard.kind == DENY_TEXT:
            return f"It would add `{pattern}` to {self.path}."
        goal = "you finish" if self.guard.before == FINISH else f"`{self.guard.before}`"
        return (
            f"`{pattern}` has to pass after the last edit and before {goal}. Only its exit status counts, so run it "
            "in the foreground with no `;`, `||` or `|` after it. "
            f"To shorten its output, use `set -o pipefail; {pattern} 2>&1 | tail -20`."
        )


class CheckedAction:
    """A tool call in the checkout whose absolute top is `top`. Each answer is worked out when it is asked for.

    Paths in answers start at the top. With `use_disk` off, no file is looked at.
    """

    def __init__(self, action: ToolAction, top: str, *, use_disk: bool = True) -> None:
        self._action = action
        self._paths = CheckoutPaths(top, use_disk=use_disk)
        self._text = CommandText(action.command)
        self._script: Script | None = None
        self._changes: list[ChangedFile] | None = None

    def broken_guards(self, rules: Sequence[Rule]) -> list[Breach]:
        """Return the `deny-...` guards that the call breaks, at most one for each rule."""
        breaches = []
        for rule in rules:
            for guard in rule.guards:
                breach = self._breach_of(rule, guard)
                if breach:
                    breaches.append(breach)
                    break
        return breaches

    def unmet_requirements(self, rules: Sequence[Rule], passed: Collection[str] = ()) -> list[Breach]:
        """Return the `require` guards whose `before` command the call would run too early.

        `passed` has the patterns of the required commands that have passed since the last edit.
        """
        breaches = []
        for rule in rules:
            for guard in rule.guards:
                if guard.kind != REQUIRE or guard.before == FINISH or not self._text.may_run(guard.before):
                    continue
                if self._parsed().runs_too_early(guard, self._editing_steps(), has_passed=guard.pattern in passed):
                    breaches.append(Breach(rule, guard))
        return breaches

    def proven_commands(self, rules: Sequence[Rule]) -> list[str]:
        """Return the patterns of the required commands that, if the call exits with 0, passed after its last edit."""
        required = dict.fromkeys(guard.pattern for rule in rules for guard in rule.guards if guard.kind == REQUIRE)
        present = filter(self._text.may_run, required)
        return [pattern for pattern in present if self._parsed().proves(pattern, self._editing_steps())]

    def runs(self, pattern: str) -> bool:
        """Return whether the call runs a command that matches the pattern."""
        return self._text.may_run(pattern) and bool(self._parsed().positions_of(pattern))

    def edited_files(self) -> list[str]:
        """Return the files that the call writes, moves or removes. A command is parsed only if it may edit."""
        return list(dict.fromkeys(change.path for change in self._changes_of_work()))

    def named_files(self) -> list[str]:
        """Return the files and folders that the call reads, edits or names. No command is parsed for this.

        A folder ends in `/`. A word of a command counts if there is such a file, or if it looks like a path.
        """
        action = self._action
        given = [*action.reads, *(edit.path for edit in action.edits)]
        paths = [os.path.join(action.cwd, path) for path in given]
        paths += self._paths_in_command()
        if "*" in action.command and self._text.may_edit():  # `ls *` would bring the facts of every folder
            paths += [file for path in paths for file in self._paths.expand(path)]
        named = []
        for path in dict.fromkeys(paths):
            ending = "/" if self._paths.is_folder(path) else ""
            named += [relative + ending for relative in self._paths.relative(path) if relative]
        return list(dict.fromkeys(named))

    def _paths_in_command(self) -> list[str]:
        folder = self._action.cwd
        paths: dict[str, bool] = {}
        previous = ""
        for word in names_in(self._action.command):
            if len(paths) >= _MAX_NAMES:
                break
            if not word.startswith(("-", "//")) and len(folder) + len(word) < MAX_PATH_CHARS and word.isprintable():
                path = os.path.join(folder, with_home(word))
                if path not in paths:
                    paths[path] = "/" in word or "." in word.rstrip(".") or self._paths.exists(path)
                if previous in ("cd", "pushd"):
                    folder = path
            previous = word
        return [path for path, is_path in paths.items() if is_path]

    def _breach_of(self, rule: Rule, guard: RuleGuard) -> Breach | None:
        if guard.kind == DENY_COMMAND and self.runs(guard.pattern):
            return Breach(rule, guard)
        path = None
        if guard.kind == DENY_EDIT:
            path = self._find_edit(guard.pattern, rule.globs)
        elif guard.kind == DENY_TEXT:
            path = self._find_added_text(guard.pattern, rule.globs)
        if path is None:
            return None
        return Breach(rule, guard, path)

    def _find_edit(self, glob: str, globs_of_fact: Sequence[str]) -> str | None:
        """Return a changed file that the glob matches, and that is none of the fact's exceptions."""
        globs = [glob, *(other for other in globs_of_fact if other.startswith("!"))]
        plain_part = match_glob.plain_part(glob)
        for change in self._changed_files():
            if plain_part in change.path and match_glob.matches(globs, change.path):
                return change.path
            if change.is_unseen_folder and match_glob.leads_into(glob, change.path):
                return change.path
        return None

    def _find_added_text(self, text: str, globs: Sequence[str]) -> str | None:
        """Return a file in which the text would stand more often than it does now."""
        changes = self._changed_files()
        gains = {change.path: 0 for change in changes if text in change.new_text}
        gains = {path: 0 for path in gains if not globs or match_glob.matches(globs, path)}
        replaced = set()
        for change in changes:
            if change.path not in gains:
                continue
            gains[change.path] += change.new_text.count(text)
            if change.old_text is not None:
                gains[change.path] -= change.old_text.count(text)
            elif change.path not in replaced:
                replaced.add(change.path)
                gains[change.path] -= self._paths.read(change.absolute).count(text)
        return next((path for path, gain in gains.items() if gain > 0), None)

    def _parsed(self) -> Script:
        if self._script is None:
            from lore.guards.shell.read_script import read_script

            self._script = read_script(self._action.command, self._action.cwd)
        return self._script

    def _changed_files(self) -> list[ChangedFile]:
        if self._changes is None:
            self._changes = []
            if self._action.edits or self._text.may_edit():
                from lore.guards import changed_files

                self._changes += changed_files.of_tool(self._action, self._paths)
                if self._text.may_edit():
                    self._changes += changed_files.of_script(self._parsed(), self._paths)
        return self._changes

    def _editing_steps(self) -> set[int]:
        steps = {change.step for change in self._changes_of_work()}
        return set(map(self._parsed().time_of_edit, steps))

    def _changes_of_work(self) -> list[ChangedFile]:
        """Return the changes outside git's own folder, in which agents keep a commit's message or remove a lock."""
        return [change for change in self._changed_files() if not change.path.startswith(".git/")]
