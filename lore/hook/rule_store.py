"""Opening a store to read the guards and path facts that hold where a tool runs. Light: the hook imports it."""

from __future__ import annotations

import os
import time

from lore.core.caps_and_overflow import Location
from lore.core.store import facts_in_force
from lore.guards import rules_in_force
from lore.hook import folder_cache

TYPE_CHECKING = False
if TYPE_CHECKING:
    import sqlite3

    from lore.core.caps_and_overflow import CapGroup
    from lore.guards.check_action import CheckedAction
    from lore.guards.rules_in_force import Rule
    from lore.guards.tool_action import ToolAction
    from lore.hook.folder_settings import FolderSettings
    from lore.hook.hook_call import HookCall


class RuleStore:
    """One store, as one event sees it. Nothing is read until it is asked for, and then in one transaction."""

    def __init__(self, call: HookCall, root: str, settings: FolderSettings | None = None) -> None:
        self.root = root
        self.now = int(time.time() * 1000)
        self.call = call
        self._env = {**call.env, "LORE_ROOT": root}
        self._path = os.path.join(root, facts_in_force.FILE)
        self._settings = settings
        self._db: sqlite3.Connection | None = None
        self._groups: dict[str, CapGroup] = {}
        self._action_rules: list[Rule] | None = None
        self._path_facts: list[Rule] | None = None

    def __enter__(self) -> RuleStore:
        return self

    def __exit__(self, *_: object) -> None:
        if self._db:
            self._db.close()

    def exists(self) -> bool:
        return os.path.exists(self._path)

    @property
    def settings(self) -> FolderSettings:
        if self._settings is None:
            self._settings = folder_cache.lookup(self.root, self.call.folder, self._env)
        return self._settings

    @property
    def top(self) -> str:
        """Where globs start: the top of the checkout, or of a worktree of the project that the agent has entered."""
        top = self.settings["top"]
        folder = os.path.realpath(self.call.cwd)
        while folder.startswith(top + os.sep):
            is_worktree = os.path.isfile(os.path.join(folder, ".git"))
            if is_worktree and folder_cache.lookup(self.root, folder, self._env)["project"] == self.settings["project"]:
                return folder
            folder = os.path.dirname(folder)
        return top

    @property
    def db(self) -> sqlite3.Connection:
        if self._db is None:
            self._db, version = facts_in_force.connect(self._path, timeout=facts_in_force.HOOK_TIMEOUT)
            if version != facts_in_force.VERSION:
                # This migrates the store, or refuses it.
                self._settings = folder_cache.lookup(self.root, self.call.folder, self._env, fresh=True)
            self._db.execute("BEGIN")
        return self._db

    @property
    def groups(self) -> dict[str, CapGroup]:
        """The cap groups that hold here. No variable can take a fact out of them."""
        if not self._groups:
            for host in self.settings["rule_hosts"]:
                location = Location(self.settings["project"], host, self.settings["rule_caps"])
                for group in facts_in_force.cap_groups(self.db, location).values():
                    self._groups[f"{group.cls} {group.scopes[0]}"] = group
        return self._groups

    def rules_for(self, action: ToolAction) -> list[Rule]:
        """Return the guarded facts that the event's action could concern."""
        if self._action_rules is None:
            self._action_rules = rules_in_force.for_action(self.db, self.groups, action, self.now)
        return self._action_rules

    def path_facts_for(self, checked: CheckedAction) -> list[Rule]:
        """Return the facts for the files that the event's action reads, edits or names."""
        if self._path_facts is None:
            self._path_facts = rules_in_force.for_paths(self.db, self.groups, checked.named_files(), self.now)
        return self._path_facts
