"""Setup and teardown for Windsurf."""

import sys
from pathlib import Path

from lore.agents.agent_setup import RECEIPT
from lore.agents.application_folders import application_settings, xdg_config
from lore.agents.editor_setup import EditorSetup
from lore.agents.windsurf.description import WINDSURF
from lore.base import files


class WindsurfSetup(EditorSetup):
    agent = WINDSURF

    def _find_mcp_file(self) -> Path:
        # It became Devin Desktop, with another folder. The one that setup has written to comes first.
        if sys.platform == "win32":
            new_folder = application_settings(self.env) / "devin"
        else:
            new_folder = xdg_config(self.env) / "devin"
        old_folder = Path(files.home(self.env), ".codeium", "windsurf")
        if new_folder.is_dir() and not (old_folder / RECEIPT).exists():
            return new_folder / "mcp_config.json"
        return old_folder / "mcp_config.json"
