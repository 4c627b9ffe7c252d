"""Setup and teardown for OpenCode. It has no table of hooks, so a plugin of one file, setup.js, calls lore's."""

from collections.abc import Mapping
from pathlib import Path

from lore.agents.agent_setup import installed_program
from lore.agents.config_files.edit_config import Data, ensure_member
from lore.agents.opencode.description import HOME, HOOKS_FILE, OPENCODE
from lore.agents.script_setup import ScriptSetup
from lore.errors import BadFile

# It merges them, and the first has the last word.
_SETTINGS_FILES = ("opencode.jsonc", "opencode.json", "config.json")


class OpenCodeSetup(ScriptSetup):
    agent = OPENCODE
    template = Path(__file__).with_suffix(".js")
    mcp_key = "mcp"
    allows_comments = True

    def __init__(self, env: Mapping[str, str]) -> None:
        super().__init__(env)
        self.home = HOME.absolute(env)
        self.script_file = self.home / HOOKS_FILE
        self.mcp_file = self._choose_settings_file()

    def find_obstacle(self, cwd: Path) -> str:
        if self.env.get("OPENCODE_PURE", "").lower() in ("1", "true"):
            return "OPENCODE_PURE is set, so OpenCode loads no plugin. Unset it."
        return ""

    def server_command(self) -> list[str]:
        server = self._server_entry()
        if not isinstance(server, dict) or not isinstance(server.get("command"), list):
            return []
        return list(map(str, server["command"]))

    def _describe_server(self, server: Data) -> None:
        server["type"] = "local"
        server["command"] = [installed_program("lore"), *self._server_arguments()]
        self._set_root_variable(ensure_member(server, "environment"))

    def _choose_settings_file(self) -> Path:
        """Return the first file that has lore's MCP server, or else the first that exists, or else a new one."""
        existing = [self.home / name for name in _SETTINGS_FILES if (self.home / name).exists()]
        with_lore = [path for path in existing if self._has_lore_entry(path)]
        return [*with_lore, *existing, self.home / "opencode.json"][0]

    def _has_lore_entry(self, path: Path) -> bool:
        try:
            servers = self._load(path).get(self.mcp_key)
        except (BadFile, OSError):
            return False
        return isinstance(servers, dict) and "lore" in servers
