"""Finding the guards and the facts for a path that bear on a tool call. Light: the hook imports it.

`groups` is what `facts_in_force.cap_groups` returns. Caps are worked out only for facts that are concerned.
"""

from __future__ import annotations

from lore.base import fast_json
from lore.core.model import op_classes
from lore.core.model.guard_kinds import DENY_COMMAND, DENY_EDIT, DENY_TEXT, FINISH, REQUIRE
from lore.core.store import facts_in_force
from lore.guards import match_glob
from lore.guards.command_text import CommandText

TYPE_CHECKING = False
if TYPE_CHECKING:
    import sqlite3
    from collections.abc import Callable, Mapping, Sequence

    from lore.core.caps_and_overflow import CapGroup
    from lore.guards.tool_action import ToolAction


class RuleGuard:
    """A guard, with the fields of `ops.Guard`."""

    def __init__(self, kind: str, pattern: str, before: str = "") -> None:
        self.kind = kind
        self.pattern = pattern
        self.before = before


class Rule:
    """A fact with its globs and guards. `key` is its whole id."""

    def __init__(self, key: str, text: str, globs: Sequence[str] = (), guards: Sequence[RuleGuard] = ()) -> None:
        self.key = key
        self.text = text
        self.globs = globs
        self.guards = guards


def for_action(db: sqlite3.Connection, groups: Mapping[str, CapGroup], action: ToolAction, now: int) -> list[Rule]:
    """Return the guarded facts in force that the action could concern, each with only those guards.

    A `require` guard is concerned by its two commands and by whatever may edit a file.
    """
    if not action.command and not action.edits:
        return []
    command = CommandText(action.command)
    may_edit = bool(action.edits) or command.may_edit()

    def is_concerned(guard: RuleGuard) -> bool:
        if guard.kind == DENY_COMMAND:
            return command.may_run(guard.pattern)
        if guard.kind == DENY_EDIT:
            return may_edit
        if guard.kind == DENY_TEXT and may_edit:
            return command.may_write(guard.pattern) or any(guard.pattern in edit.new_text for edit in action.edits)
        if guard.kind == REQUIRE:
            runs_before = guard.before != FINISH and command.may_run(guard.before)
            return may_edit or runs_before or command.may_run(guard.pattern)
        return False

    return with_guards(db, groups, now, is_concerned)


def for_finish(db: sqlite3.Connection, groups: Mapping[str, CapGroup], now: int) -> list[Rule]:
    """Return the facts in force that require a command before a turn ends, each with only those guards."""
    return with_guards(db, groups, now, lambda guard: guard.kind == REQUIRE and guard.before == FINISH)


def with_guards(
    db: sqlite3.Connection,
    groups: Mapping[str, CapGroup],
    now: int,
    is_wanted: Callable[[RuleGuard], bool] = lambda guard: True,
) -> list[Rule]:
    """Return the facts in force that have a wanted guard, each with only those guards."""
    rules = []
    for group in groups.values():
        if group.cls not in op_classes.MEMORY_CLASSES:
            continue
        candidates = []
        rows = facts_in_force.guarded(db, group, now)
        guards_of_rows = fast_json.loads("[" + ",".join(row[3] for row in rows) + "]")
        for (key, text, glob_set, _), stored in zip(rows, guards_of_rows, strict=True):
            guards = [RuleGuard(guard["kind"], guard["pattern"], guard.get("before", "")) for guard in stored]
            wanted = list(filter(is_wanted, guards))
            if wanted:
                candidates.append((glob_set, Rule(key, text, glob_set.splitlines(), wanted)))
        if candidates:
            in_force = _in_force(db, group, now)
            rules += [rule for glob_set, rule in candidates if (rule.text, glob_set) in in_force]
    return rules


def for_paths(db: sqlite3.Connection, groups: Mapping[str, CapGroup], paths: Sequence[str], now: int) -> list[Rule]:
    """Return the facts for a path that are in force and match one of these paths. Their `guards` are left empty.

    The paths are as `CheckedAction` gives them: from the checkout's top, and a folder's with `/` at its end.
    """
    if not paths:
        return []
    all_paths = "\n".join(paths)
    rules = []
    for group in groups.values():
        if group.cls != op_classes.PATH_FACTS:
            continue
        matching = {
            glob_set
            for glob_set in facts_in_force.glob_sets(db, group)
            if _any_matches(glob_set.splitlines(), paths, all_paths)
        }
        if not matching:
            continue
        for (text, _, key, _, glob_set, _), is_in_force in facts_in_force.ranked(db, group, now):
            if is_in_force and glob_set in matching:
                rules.append(Rule(key, text, glob_set.splitlines()))
    return rules


def for_folder(db: sqlite3.Connection, groups: Mapping[str, CapGroup], folder: str, top: str, now: int) -> list[Rule]:
    """Return the facts for a path that match a working folder as a whole. `folder` and `top` are absolute."""
    from lore.guards.checkout_paths import CheckoutPaths

    paths = [f"{path}/" for path in CheckoutPaths(top).relative(folder) if path]
    return for_paths(db, groups, paths, now)


def _any_matches(globs: list[str], paths: Sequence[str], all_paths: str) -> bool:
    for glob in globs:
        if match_glob.plain_part(glob) in all_paths:
            return any(match_glob.matches(globs, path) for path in paths)
    return False


def _in_force(db: sqlite3.Connection, group: CapGroup, now: int) -> set[tuple[str, str]]:
    """Return the text and the globs of each fact that fits the group's cap."""
    return {(row[0], row[4]) for row, is_in_force in facts_in_force.ranked(db, group, now) if is_in_force}
