"""Setup and teardown for Cursor. In its hooks.json, each event has a plain list of handlers."""

import json
from collections.abc import Iterator
from pathlib import Path

from lore.agents import hook_tables
from lore.agents.agent_setup import SetupStep
from lore.agents.config_files.edit_config import Data, ensure_member
from lore.agents.cursor.description import CURSOR
from lore.agents.cursor.hook_events import HOOKS, HOOKS_FILE, TOOL_CALLS
from lore.agents.editor_setup import EditorSetup
from lore.base import files
from lore.errors import BadFile

_VERSION = 1  # of hooks.json
_HOOK_TIMEOUT = 20  # seconds


class CursorSetup(EditorSetup):
    agent = CURSOR
    uses_powershell_on_windows = True
    delivery_condition = ", by its documentation"

    @property
    def hooks_file(self) -> Path:
        return self.home / HOOKS_FILE

    def setup(self) -> Iterator[SetupStep]:
        def add(data: Data) -> None:
            if "version" not in data:
                self.override_setting(data, "version", _VERSION)
            hook_tables.set_lore_handlers(data, self._wanted_hooks())

        self._load_hooks()
        title = "Give memory to every conversation, and enforce your guards (hooks)"
        yield SetupStep(title, self._rewrites(self.hooks_file, add))
        yield from super().setup()

    def teardown(self) -> Iterator[SetupStep]:
        def remove(data: Data) -> None:
            hook_tables.set_lore_handlers(data, {})
            if any(ensure_member(data, "hooks").values()):  # the person's own hooks need the version
                self.receipt.pop("version", None)
            self.restore_setting(data, "version", _VERSION)

        self._load_hooks()
        yield SetupStep("Remove the hooks that setup installed", self._rewrites(self.hooks_file, remove))
        yield from super().teardown()

    def installed_commands(self, event: str) -> list[str]:
        return hook_tables.lore_commands(self._load_hooks(), event)

    def commands_for_tool(self, event: str, tool: str) -> list[str]:
        return hook_tables.lore_commands(self._load_hooks(), event, tool=tool)

    def _load_hooks(self) -> Data:
        """Return what hooks.json holds. Raise BadFile if it is of another version, which lore must not edit."""
        data = self._load(self.hooks_file)
        version = data.get("version", _VERSION)
        if version != _VERSION:
            message = f"{self.hooks_file} is of version {json.dumps(version)}, and lore knows only {_VERSION}."
            raise BadFile(message, hint="Upgrade lore, then try again.")
        return data

    def _wanted_hooks(self) -> Data:
        wanted = {}
        for event, own_name in HOOKS.event_names:
            handler = {"command": self._hook_line(silent=event != "SessionStart"), "timeout": _HOOK_TIMEOUT}
            if event in ("PreToolUse", "PostToolUse"):
                handler["matcher"] = TOOL_CALLS.matcher(event)
            wanted[own_name] = handler
        return wanted

    def _find_mcp_file(self) -> Path:
        return Path(files.home(self.env), ".cursor", "mcp.json")

    def _describe_server(self, server: Data) -> None:
        server["type"] = "stdio"
        super()._describe_server(server)
