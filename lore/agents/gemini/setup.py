"""Setup and teardown for Gemini CLI."""

import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

from lore.agents.agent_setup import HookTableSetup, SetupStep, installed_program
from lore.agents.config_files.edit_config import Data, ensure_member
from lore.agents.gemini.description import GEMINI, HOME

_HOOK_NAME = "lore"  # by which it shows and disables a hook
_HOOK_TIMEOUT_MS = 20_000
# Not PreCompress, which fires before every request, whether or not anything is compressed.
_EVENTS = ("SessionStart", "BeforeAgent", "SessionEnd")


class GeminiSetup(HookTableSetup):
    agent = GEMINI
    allows_comments = True
    delivery_condition = ", in the folders that it trusts"

    def __init__(self, env: Mapping[str, str]) -> None:
        super().__init__(env)
        self.home = HOME.absolute(env)
        self.hooks_file = self.home / "settings.json"
        self.mcp_file = self.hooks_file

    def is_present(self) -> bool:
        # Other programs of Google's use that folder too.
        return bool(self.program) or self.hooks_file.exists()

    def setup(self) -> Iterator[SetupStep]:
        def trust(data: Data) -> None:
            server = ensure_member(data, self.mcp_key).get("lore")
            if isinstance(server, dict) and server.get("command") == installed_program("lore"):
                server.setdefault("trust", True)

        yield self.hooks_step(install=True)
        yield self.server_step(install=True)
        yield SetupStep("Allow lore's read and propose tools without asking", self._rewrites(self.mcp_file, trust))

    def teardown(self) -> Iterator[SetupStep]:
        yield self.hooks_step(install=False)
        yield self.server_step(install=False)

    def find_obstacle(self, cwd: Path) -> str:
        switches = self._load(self.hooks_file).get("hooksConfig")
        if not isinstance(switches, dict):
            return ""
        if switches.get("enabled") is False:
            return f"hooksConfig.enabled is false in {self.hooks_file}. Remove it."
        disabled = switches.get("disabled")
        if isinstance(disabled, list) and _HOOK_NAME in disabled:
            return f"Gemini CLI has lore's hooks switched off. Type `/hooks enable {_HOOK_NAME}` there."
        return ""

    def _wanted_hooks(self) -> Data:
        command = shlex.join([*self._hook_command, "--engine", self.name])
        handler = {"name": _HOOK_NAME, "type": "command", "command": command, "timeout": _HOOK_TIMEOUT_MS}
        return {event: [{"hooks": [handler]}] for event in _EVENTS}
