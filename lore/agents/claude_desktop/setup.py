"""Setup and teardown for Claude Desktop."""

from collections.abc import Iterator
from pathlib import Path

from lore.agents.agent_setup import SetupStep
from lore.agents.application_folders import application_settings
from lore.agents.claude_desktop.description import CLAUDE_DESKTOP
from lore.agents.config_files.edit_config import Data, ensure_member
from lore.agents.editor_setup import EditorSetup

_SETTINGS = "claude_desktop_config.json"


class _FormerClaudeDesktopSetup(EditorSetup):
    """The entry named lore, as an earlier setup wrote it."""

    agent = CLAUDE_DESKTOP
    allows_comments = False

    def _find_mcp_file(self) -> Path:
        usual_file = application_settings(self.env) / "Claude" / _SETTINGS
        # Windows gives a packaged (MSIX) program a private copy of that folder, and a file there hides the usual one.
        for folder in self._packaged_folders():
            if (folder / _SETTINGS).exists() or not usual_file.exists():
                return folder / _SETTINGS
        return usual_file

    def _packaged_folders(self) -> list[Path]:
        local_data = self.env.get("LOCALAPPDATA")
        if not local_data:
            return []
        return sorted(Path(local_data).glob("Packages/Claude_*/LocalCache/Roaming/Claude"))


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
