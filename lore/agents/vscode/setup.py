"""Setup and teardown for VS Code.

Its hooks get a file that only its settings name. Copilot CLI would also run any in the usual place, ~/.copilot/hooks.
"""

from collections.abc import Iterator
from pathlib import Path

from lore.agents import hook_tables
from lore.agents.agent_setup import SetupStep
from lore.agents.application_folders import application_settings
from lore.agents.config_files.edit_config import Data, ensure_member
from lore.agents.editor_setup import EditorSetup
from lore.agents.vscode.description import VSCODE
from lore.base import files

# An earlier setup wrote this. VS Code cannot resolve it with no folder open, or with several.
_ONLY_FOLDER = "${workspaceFolder}"
_LOCATIONS = "chat.hookFilesLocations"
_HOOKS_FILE = "~/.lore-vscode-hooks.json"  # that setting takes no absolute path
_EVENTS = ("SessionStart", "SubagentStart", "PreToolUse", "PostToolUse", "Stop", "PreCompact")
_HOOK_TIMEOUT = 20  # seconds


class VSCodeSetup(EditorSetup):
    agent = VSCODE
    mcp_key = "servers"
    uses_powershell_on_windows = True
    delivery_condition = ", by its documentation"

    @property
    def hooks_file(self) -> Path:
        return Path(files.home(self.env), _HOOKS_FILE.removeprefix("~/"))

    @property
    def settings_file(self) -> Path:
        return self.home / "settings.json"

    def setup(self) -> Iterator[SetupStep]:
        def add_hooks(data: Data) -> None:
            hook_tables.set_lore_handlers(data, {event: self._handler(event) for event in _EVENTS})

        def add_location(data: Data) -> None:
            ensure_member(data, _LOCATIONS).setdefault(_HOOKS_FILE, True)

        rewrites = self._rewrites(self.hooks_file, add_hooks) | self._rewrites(self.settings_file, add_location)
        yield SetupStep("Give memory to every conversation, and enforce your guards (hooks)", rewrites)
        yield from super().setup()

    def teardown(self) -> Iterator[SetupStep]:
        def remove_hooks(data: Data) -> None:
            hook_tables.set_lore_handlers(data, {})

        def remove_location(data: Data) -> None:
            ensure_member(data, _LOCATIONS).pop(_HOOKS_FILE, None)

        rewrites = self._rewrites(self.hooks_file, remove_hooks) | self._rewrites(self.settings_file, remove_location)
        yield SetupStep("Remove the hooks that setup installed", rewrites)
        yield from super().teardown()

    def installed_commands(self, event: str) -> list[str]:
        return hook_tables.lore_commands(self._load(self.hooks_file), event)

    def _handler(self, event: str) -> Data:
        command = self._hook_line(silent=event != "SessionStart")
        return {"type": "command", "command": command, "timeout": _HOOK_TIMEOUT}

    def _find_mcp_file(self) -> Path:
        return application_settings(self.env) / "Code" / "User" / "mcp.json"

    def _describe_server(self, server: Data) -> None:
        server["type"] = "stdio"
        super()._describe_server(server)
        if server.get("cwd") == _ONLY_FOLDER:
            del server["cwd"]

    def find_obstacle(self, cwd: Path) -> str:
        if self._owns_server() and self._server_entry().get("cwd") == _ONLY_FOLDER:
            return "VS Code can start lore's server only while exactly one folder is open. Run `lore setup vscode`."
        if not self.is_connected():
            return ""
        settings = self._load(self.settings_file)
        if settings.get("chat.useHooks") is False:
            return f"chat.useHooks is false in {self.settings_file}. Remove it."
        locations = settings.get(_LOCATIONS)
        if not isinstance(locations, dict) or not locations.get(_HOOKS_FILE):
            return f'VS Code does not load lore\'s hooks. Set "{_HOOKS_FILE}" to true in its setting {_LOCATIONS}.'
        return ""
