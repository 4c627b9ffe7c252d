"""Setup and teardown for Gemini CLI."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from lore.agents.agent_setup import HookTableSetup, SetupStep
from lore.agents.config_files.edit_config import Data
from lore.agents.gemini.description import GEMINI, HOME, HOOKS_FILE

_HOOK_NAME = "lore"  # by which it shows and disables a hook
_HOOK_TIMEOUT_MS = 20_000


class GeminiSetup(HookTableSetup):
    agent = GEMINI
    allows_comments = True
    uses_powershell_on_windows = True
    delivery_condition = ", in the folders that it trusts"

    def __init__(self, env: Mapping[str, str]) -> None:
        super().__init__(env)
        self.home = HOME.absolute(env)
        self.hooks_file = self.home / HOOKS_FILE
        self.mcp_file = self.hooks_file

    def is_present(self) -> bool:
        # Other programs of Google's use that folder too.
        return bool(self.program) or self.hooks_file.exists()

    def setup(self) -> Iterator[SetupStep]:
        yield self.hooks_step(install=True)
        yield self.server_step(install=True)
        yield self.trust_step()
        yield self.skills_step(install=True)

    def teardown(self) -> Iterator[SetupStep]:
        yield self.hooks_step(install=False)
        yield self.server_step(install=False)
        yield self.skills_step(install=False)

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
        command = self._hook_line()
        # It denies a prompt or a call whose hook fails, as one does whose program was deleted.
        never_failing = self._hook_line(never_fails=True)
        silent = self._hook_line(silent=True)
        assert GEMINI.hooks and GEMINI.hooks.tool_calls
        tool_calls = GEMINI.hooks.tool_calls
        # Not PreCompress, which fires before every request, whether or not anything is compressed.
        return {
            "SessionStart": [_group(command)],
            "BeforeAgent": [_group(never_failing)],
            "BeforeTool": [{"matcher": tool_calls.matcher("PreToolUse"), **_group(silent)}],
            "AfterTool": [{"matcher": tool_calls.matcher("PostToolUse"), **_group(silent)}],
            "AfterAgent": [_group(silent)],
            "SessionEnd": [_group(command)],
        }


def _group(command: str) -> Data:
    return {"hooks": [{"name": _HOOK_NAME, "type": "command", "command": command, "timeout": _HOOK_TIMEOUT_MS}]}
