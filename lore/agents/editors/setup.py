"""Setup and teardown for the editors and desktop programs that get lore's MCP server and nothing else."""

import sys
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from pathlib import Path

from lore.agents.agent_setup import RECEIPT, AgentSetup, SetupStep
from lore.agents.config_files.edit_config import Data, ensure_member
from lore.agents.editors.description import CLAUDE_DESKTOP, CURSOR, VSCODE, WINDSURF
from lore.base import files

# An earlier setup wrote this. VS Code cannot resolve it with no folder open, or with several.
_ONLY_FOLDER = "${workspaceFolder}"


class EditorSetup(AgentSetup):
    allows_comments = True

    def __init__(self, env: Mapping[str, str]) -> None:
        super().__init__(env)
        self.mcp_file = self._find_mcp_file()
        self.home = self.mcp_file.parent

    def is_present(self) -> bool:
        return self.home.is_dir()

    def setup(self) -> Iterator[SetupStep]:
        yield self.server_step(install=True)

    def teardown(self) -> Iterator[SetupStep]:
        yield self.server_step(install=False)

    def installed_root(self) -> str | None:
        """Return the store that the MCP server uses, if setup added one."""
        if not self._owns_server():
            return None
        variables = self._server_entry().get("env")
        if isinstance(variables, dict) and variables.get("LORE_ROOT"):
            return str(variables["LORE_ROOT"])
        return self._default_root

    @abstractmethod
    def _find_mcp_file(self) -> Path:
        """Return the user's file of MCP servers."""


class CursorSetup(EditorSetup):
    agent = CURSOR

    def _find_mcp_file(self) -> Path:
        return Path(files.home(self.env), ".cursor", "mcp.json")

    def _describe_server(self, server: Data) -> None:
        server["type"] = "stdio"
        super()._describe_server(server)


class VSCodeSetup(EditorSetup):
    agent = VSCODE
    mcp_key = "servers"

    def _find_mcp_file(self) -> Path:
        return _application_settings(self.env) / "Code" / "User" / "mcp.json"

    def _describe_server(self, server: Data) -> None:
        server["type"] = "stdio"
        super()._describe_server(server)
        if server.get("cwd") == _ONLY_FOLDER:
            del server["cwd"]

    def find_obstacle(self, cwd: Path) -> str:
        if self._owns_server() and self._server_entry().get("cwd") == _ONLY_FOLDER:
            return "VS Code can start lore's server only while exactly one folder is open. Run `lore setup vscode`."
        return ""


class WindsurfSetup(EditorSetup):
    agent = WINDSURF

    def _find_mcp_file(self) -> Path:
        # It became Devin Desktop, with another folder. The one that setup has written to comes first.
        if sys.platform == "win32":
            new_folder = _application_settings(self.env) / "devin"
        else:
            new_folder = _xdg_config(self.env) / "devin"
        old_folder = Path(files.home(self.env), ".codeium", "windsurf")
        if new_folder.is_dir() and not (old_folder / RECEIPT).exists():
            return new_folder / "mcp_config.json"
        return old_folder / "mcp_config.json"


class _FormerClaudeDesktopSetup(EditorSetup):
    """The entry named lore, as an earlier setup wrote it."""

    agent = CLAUDE_DESKTOP
    allows_comments = False

    def _find_mcp_file(self) -> Path:
        return _application_settings(self.env) / "Claude" / "claude_desktop_config.json"


class ClaudeDesktopSetup(_FormerClaudeDesktopSetup):
    # Its Code tab loads these servers too, and there an entry named lore would take the place of Claude Code's.
    server_name = "lore-desktop"

    def setup(self) -> Iterator[SetupStep]:
        if self._former._owns_server():
            title = "Rename lore's MCP server, which hides Claude Code's"
            yield SetupStep(title, self._rewrites(self.mcp_file, self._rename_server), essential=True)
        yield from super().setup()

    def teardown(self) -> Iterator[SetupStep]:
        yield from self._former.teardown()
        yield from super().teardown()

    def installed_root(self) -> str | None:
        return super().installed_root() or self._former.installed_root()

    def find_obstacle(self, cwd: Path) -> str:
        if self._former._owns_server():
            return "Claude Desktop's entry named lore hides Claude Code's. Run `lore setup claude-desktop`."
        return ""

    @property
    def _former(self) -> EditorSetup:
        return _FormerClaudeDesktopSetup(self.env)

    def _rename_server(self, data: Data) -> None:
        servers = ensure_member(data, self.mcp_key)
        servers.setdefault(self.server_name, servers.pop("lore"))


def _xdg_config(env: Mapping[str, str]) -> Path:
    return Path(env.get("XDG_CONFIG_HOME") or Path(files.home(env), ".config")).absolute()


def _application_settings(env: Mapping[str, str]) -> Path:
    """Return the folder in which desktop programs keep their settings."""
    if sys.platform == "darwin":
        return Path(files.home(env), "Library", "Application Support")
    if sys.platform == "win32":
        return Path(env.get("APPDATA") or Path(files.home(env), "AppData", "Roaming"))
    return _xdg_config(env)
