"""Setup and teardown for Cursor."""

from pathlib import Path

from lore.agents.config_files.edit_config import Data
from lore.agents.cursor.description import CURSOR
from lore.agents.editor_setup import EditorSetup
from lore.base import files


class CursorSetup(EditorSetup):
    agent = CURSOR

    def _find_mcp_file(self) -> Path:
        return Path(files.home(self.env), ".cursor", "mcp.json")

    def _describe_server(self, server: Data) -> None:
        server["type"] = "stdio"
        super()._describe_server(server)
