"""Gemini CLI."""

import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

from lore.agents import paths
from lore.agents.agent_setup import Events, HookTableSetup, SetupStep, installed_program
from lore.agents.config_files.edit_config import Data, ensure_member

_HOOK = "lore"  # the name by which it shows and disables a hook
_PATIENCE_MS = 20_000


class GeminiSetup(HookTableSetup):
    name = "gemini"
    title = "Gemini CLI"
    comments = True
    events = Events("BeforeAgent", "BeforeAgent", "SessionEnd")
    proviso = ", in the folders that it trusts"

    def __init__(self, env: Mapping[str, str]) -> None:
        super().__init__(env)
        self.home = paths.gemini(env)
        self.hooks_file = self.mcp_file = self.home / "settings.json"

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
        yield SetupStep("Allow lore's read and propose tools without asking", self._editing(self.mcp_file, trust))

    def teardown(self) -> Iterator[SetupStep]:
        yield self.hooks_step(install=False)
        yield self.server_step(install=False)

    def obstacle(self, cwd: Path) -> str:
        switches = self._load(self.hooks_file).get("hooksConfig")
        if isinstance(switches, dict) and switches.get("enabled") is False:
            return f"hooksConfig.enabled is false in {self.hooks_file}. Remove it."
        if isinstance(switches, dict) and isinstance(off := switches.get("disabled"), list) and _HOOK in off:
            return f"Gemini CLI has lore's hooks switched off. Type `/hooks enable {_HOOK}` there."
        return ""

    def _hooks(self) -> Data:
        # Not PreCompress, which fires before every request, whether or not anything is compressed.
        command = shlex.join([*self._hook_call, "--engine", self.name])
        handler = {"name": _HOOK, "type": "command", "command": command, "timeout": _PATIENCE_MS}
        return {event: [{"hooks": [handler]}] for event in ("SessionStart", "BeforeAgent", "SessionEnd")}
