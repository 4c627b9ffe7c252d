"""The base of the setup of an editor or a desktop program, which has a file of MCP servers."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from pathlib import Path

from lore.agents.agent_setup import AgentSetup, SetupStep


class EditorSetup(AgentSetup):
    allows_comments = True
    is_editor = True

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
        """Return the store that the hooks use or else the MCP server, if setup added either."""
        if self.is_connected() or not self._owns_server():
            return super().installed_root()
        variables = self._server_entry().get("env")
        if isinstance(variables, dict) and variables.get("LORE_ROOT"):
            return str(variables["LORE_ROOT"])
        return self._default_root

    @abstractmethod
    def _find_mcp_file(self) -> Path:
        """Return the user's file of MCP servers."""
