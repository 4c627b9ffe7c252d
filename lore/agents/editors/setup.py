"""The editors and desktop programs that get lore's MCP server and nothing else."""

import sys
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from pathlib import Path

from lore.agents import paths
from lore.agents.agent_setup import RECEIPT, AgentSetup, SetupStep
from lore.agents.config_files.edit_config import Data, ensure_member
from lore.base import files

# An earlier setup wrote this. VS Code cannot resolve it with no folder open, or with several.
_ONLY_FOLDER = "${workspaceFolder}"


class EditorSetup(AgentSetup):
    events = None
    comments = True

    def __init__(self, env: Mapping[str, str]) -> None:
        super().__init__(env)
        self.mcp_file = self._locate()
        self.home = self.mcp_file.parent

    def is_present(self) -> bool:
        return self.home.is_dir()

    def setup(self) -> Iterator[SetupStep]:
        yield self.server_step(install=True)

    def teardown(self) -> Iterator[SetupStep]:
        yield self.server_step(install=False)

    def installed_root(self) -> str | None:
        if not self._owns_server():
            return None
        variables = self._server().get("env")
        return str((isinstance(variables, dict) and variables.get("LORE_ROOT")) or self._default_root)

    @abstractmethod
    def _locate(self) -> Path:
        """The user's file of MCP servers."""


class CursorSetup(EditorSetup):
    name = "cursor"
    title = "Cursor"

    def _locate(self) -> Path:
        return Path(files.home(self.env), ".cursor", "mcp.json")

    def _describe_server(self, server: Data) -> None:
        server["type"] = "stdio"
        super()._describe_server(server)


class VSCodeSetup(EditorSetup):
    name = "vscode"
    title = "VS Code"
    mcp_key = "servers"

    def _locate(self) -> Path:
        return paths.applications(self.env) / "Code" / "User" / "mcp.json"

    def _describe_server(self, server: Data) -> None:
        server["type"] = "stdio"
        super()._describe_server(server)
        if server.get("cwd") == _ONLY_FOLDER:
            del server["cwd"]

    def obstacle(self, cwd: Path) -> str:
        if self._owns_server() and self._server().get("cwd") == _ONLY_FOLDER:
            return "VS Code can start lore's server only while exactly one folder is open. Run `lore setup vscode`."
        return ""


class WindsurfSetup(EditorSetup):
    name = "windsurf"
    title = "Windsurf"

    def _locate(self) -> Path:
        """It became Devin Desktop, with another folder. The one that setup has written to comes first."""
        renamed = (paths.applications if sys.platform == "win32" else paths.xdg_config)(self.env) / "devin"
        former = Path(files.home(self.env), ".codeium", "windsurf")
        return (renamed if renamed.is_dir() and not (former / RECEIPT).exists() else former) / "mcp_config.json"


class _FormerClaudeDesktop(EditorSetup):
    """The entry named lore, as an earlier setup wrote it."""

    name = "claude-desktop"
    title = "Claude Desktop"
    comments = False

    def _locate(self) -> Path:
        return paths.applications(self.env) / "Claude" / "claude_desktop_config.json"


class ClaudeDesktopSetup(_FormerClaudeDesktop):
    """Its Code tab loads these servers too, and there an entry named lore would take the place of Claude Code's."""

    server_name = "lore-desktop"

    def setup(self) -> Iterator[SetupStep]:
        if self._former._owns_server():
            yield SetupStep(
                "Rename lore's MCP server, which hides Claude Code's",
                self._editing(self.mcp_file, self._rename),
                essential=True,
            )
        yield from super().setup()

    def teardown(self) -> Iterator[SetupStep]:
        yield from self._former.teardown()
        yield from super().teardown()

    def installed_root(self) -> str | None:
        return super().installed_root() or self._former.installed_root()

    def obstacle(self, cwd: Path) -> str:
        if self._former._owns_server():
            return "Claude Desktop's entry named lore hides Claude Code's. Run `lore setup claude-desktop`."
        return ""

    @property
    def _former(self) -> EditorSetup:
        return _FormerClaudeDesktop(self.env)

    def _rename(self, data: Data) -> None:
        servers = ensure_member(data, self.mcp_key)
        servers.setdefault(self.server_name, servers.pop("lore"))
