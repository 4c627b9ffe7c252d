"""Setup and teardown for pi: an extension of one file, setup.js, and lore's MCP server."""

from collections.abc import Mapping
from pathlib import Path

from lore.agents.config_files.edit_config import Data
from lore.agents.pi.description import HOME, HOOKS_FILE, PI
from lore.agents.script_setup import ScriptSetup


class PiSetup(ScriptSetup):
    agent = PI
    template = Path(__file__).with_suffix(".js")
    script_noun = "extension"

    def __init__(self, env: Mapping[str, str]) -> None:
        super().__init__(env)
        self.home = HOME.absolute(env)
        self.script_file = self.home / HOOKS_FILE
        self.mcp_file = self.home / "mcp.json"

    def is_present(self) -> bool:
        # Other programs are named pi too.
        is_its_program = "pi-coding-agent" in str(Path(self.program or "/").resolve())
        return is_its_program or self.home.is_dir()

    def _describe_server(self, server: Data) -> None:
        super()._describe_server(server)
        server.setdefault("exposure", "direct")  # by default, the model is not shown a server's tools
