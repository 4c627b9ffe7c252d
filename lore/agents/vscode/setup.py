"""Setup and teardown for VS Code."""

from pathlib import Path

from lore.agents.config_files.edit_config import Data
from lore.agents.application_folders import application_settings
from lore.agents.editor_setup import EditorSetup
from lore.agents.vscode.description import VSCODE

# An earlier setup wrote this. VS Code cannot resolve it with no folder open, or with several.
_ONLY_FOLDER = "${workspaceFolder}"


class VSCodeSetup(EditorSetup):
    agent = VSCODE
    mcp_key = "servers"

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
        return ""
