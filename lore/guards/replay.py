"""Trying guards on the indexed history: what each would have stopped (docs/rules.md, "Trying a guard")."""

import sqlite3
from collections.abc import Iterator

from lore.core.context import Context
from lore.core.model.conversations import Thread, ThreadEntry, is_under, timestamp
from lore.core.model.guard_kinds import DENY_COMMAND, DENY_EDIT, DENY_TEXT, FINISH, REQUIRE
from lore.core.model.ops import Guard, Value
from lore.core.scope import MACHINE, Scope
from lore.errors import Damaged, Locked, NewerFormat
from lore.guards.check_action import CheckedAction
from lore.guards.command_text import longest_piece
from lore.guards.replay_shapes import GuardReplayJson, ReplayExampleJson
from lore.guards.rules_in_force import Rule, RuleGuard
from lore.guards.tool_action import FileEdit, ToolAction
from lore.history.db import tool_calls
from lore.history.indexing.what_is_kept import GAP
from lore.history.search import find_conversation, search_index

EXAMPLES = 3
CARD_ENTRIES = 50_000  # how far back a replay goes by default, so that a card never waits long
_CALLS = ("command", "edit")
_NOTES = {
    DENY_TEXT: "The index keeps only the ends of a long edit, and not what it replaced, so this is an estimate.",
    REQUIRE: "The agent did not know of this guard, so many of these would only have cost it one more command.",
}
_ONLY_THE_LATEST = "Only the latest conversations were tried."


def replay(
    ctx: Context, value: Value, scope: str, *, examples: int = EXAMPLES, max_entries: int | None = CARD_ENTRIES
) -> list[GuardReplayJson]:
    """Return for each of a value's guards what it would have stopped. The value need not be stored.

    A project's scope is tried on that project's conversations, and any other on all that the caller may see.
    The index is read as it is, without its lock. If there is none, or it cannot be read, every total is 0.
    """
    if not value.guards:
        return []
    try:
        with search_index.open_view(ctx, search_index.SearchFilters(everywhere=True), refresh=False) as view:
            threads = _threads_of_scope(ctx, list(view.threads.values()), scope)
            history = _History(view.db, threads, view.posting_filter.since, max_entries)
            return [history.replay(guard, value.paths, examples) for guard in value.guards]
    except (Damaged, Locked, NewerFormat, sqlite3.OperationalError):
        return [_result(guard, [], 0, 0, "") for guard in value.guards]


def _threads_of_scope(ctx: Context, threads: list[Thread], scope: str) -> list[Thread]:
    project = Scope(scope).project
    if project == ctx.scopes.location.project:
        return list(filter(find_conversation.current_project(ctx, linked=False).includes, threads))
    if project:
        return [thread for thread in threads if thread.project == project]
    if Scope(scope).is_of_kind(MACHINE):
        return [thread for thread in threads if not thread.machine]
    return threads


class _History:
    """The latest threads, as far as they fit the limit."""

    def __init__(self, db: sqlite3.Connection, threads: list[Thread], since: int, max_entries: int | None) -> None:
        self._db = db
        self._since = since
        self._threads = []
        entries = 0
        for thread in sorted(threads, key=lambda thread: thread.last_at, reverse=True):
            if max_entries is None or entries < max_entries:
                self._threads.append(thread)
                entries += thread.size
        self._is_whole = len(self._threads) == len(threads)

    def replay(self, guard: Guard, globs: tuple[str, ...], examples: int) -> GuardReplayJson:
        rule = Rule("", "", globs, [RuleGuard(guard.kind, guard.pattern, guard.before)])
        stops = []
        total = 0
        for thread in self._threads:
            total += tool_calls.count(self._db, thread.id, _counted_roles(guard), since=self._since)
            find_stops = self._unmet if guard.kind == REQUIRE else self._denied
            stops += [(thread, entry) for entry in find_stops(thread, rule)]
        note = _NOTES.get(guard.kind, "")
        if not self._is_whole:
            note = f"{_ONLY_THE_LATEST} {note}".strip()
        return _result(guard, stops, total, examples, note)

    def _denied(self, thread: Thread, rule: Rule) -> Iterator[ThreadEntry]:
        (guard,) = rule.guards
        roles: tuple[str, ...] = _CALLS
        needed = ""
        if guard.kind == DENY_COMMAND:
            roles = _CALLS[:1]
            needed = longest_piece(guard.pattern)
        elif guard.kind == DENY_TEXT:
            needed = guard.pattern
        for entry in tool_calls.of_thread(self._db, thread.id, roles, since=self._since, containing=needed):
            if _checked(thread, entry).broken_guards([rule]):
                yield entry

    def _unmet(self, thread: Thread, rule: Rule) -> Iterator[ThreadEntry]:
        """Follow a thread, and yield each command that came too early, or the last edit of each unfinished turn."""
        failed = tool_calls.failed_calls(self._db, thread.id)
        at_finish = rule.guards[0].before == FINISH
        passed: list[str] = []
        last_edit = None  # of this turn
        for entry in tool_calls.of_thread(self._db, thread.id, ("user", *_CALLS), since=self._since):
            if entry.role == "user":
                if at_finish and last_edit and not passed:
                    yield last_edit
                last_edit = None
                continue
            checked = _checked(thread, entry)
            if checked.unmet_requirements([rule], passed):
                yield entry
            if checked.edited_files():
                passed = []
                last_edit = entry
            if entry.call not in failed:
                passed = passed or checked.proven_commands([rule])
        if at_finish and last_edit and not passed and not thread.subagent:
            yield last_edit


def _checked(thread: Thread, entry: ThreadEntry) -> CheckedAction:
    """Return a past call. The index has files' paths from the top, and only a conversation's first folder."""
    cwd = thread.cwd or thread.folder or "/"
    top = thread.folder if thread.folder and is_under(cwd, thread.folder) else cwd
    if entry.role == "command":
        action = ToolAction(cwd, command=entry.text.replace(GAP, "\n"))
    else:
        added = "" if entry.text.startswith("(removed) ") else entry.text
        action = ToolAction(top, edits=[FileEdit(entry.file, added)])
    return CheckedAction(action, top, use_disk=False)


def _counted_roles(guard: Guard) -> tuple[str, ...]:
    if guard.kind in (DENY_EDIT, DENY_TEXT):
        return _CALLS
    if guard.before == FINISH:
        return ("user",)
    return ("command",)


def _result(
    guard: Guard, stops: list[tuple[Thread, ThreadEntry]], total: int, examples: int, note: str
) -> GuardReplayJson:
    latest = sorted(stops, key=lambda stop: (stop[1].at, stop[1].id), reverse=True)[:examples]
    units = {_CALLS: "commands and edits", ("user",): "turns", ("command",): "commands"}
    return GuardReplayJson(
        kind=guard.kind,
        pattern=guard.pattern,
        before=guard.before or None,
        stopped=len(stops),
        total=max(total, len(stops)),
        unit=units[_counted_roles(guard)],
        examples=[
            ReplayExampleJson(_shown(entry), timestamp(entry.at), thread.engine, thread.session)
            for thread, entry in latest
        ],
        note=note,
    )


def _shown(entry: ThreadEntry) -> str:
    if entry.role == "edit":
        return f"edit {entry.file}"
    return entry.text
