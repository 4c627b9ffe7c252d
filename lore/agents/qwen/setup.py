"""Setup and teardown for Qwen Code."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from lore.agents.agent_setup import HookTableSetup, SetupStep
from lore.agents.config_files.edit_config import Data
from lore.agents.qwen.description import HOME, HOOKS_FILE, QWEN
from lore.errors import BadFile

_SETTINGS_VERSION = 4
_HOOK_TIMEOUT_MS = 20_000  # newer versions count in seconds, but take 1,000 or more for milliseconds still


class QwenSetup(HookTableSetup):
    agent = QWEN
    allows_comments = True

    def __init__(self, env: Mapping[str, str]) -> None:
        super().__init__(env)
        self.home = HOME.absolute(env)
        self.hooks_file = self.home / HOOKS_FILE
        self.mcp_file = self.hooks_file

    def setup(self) -> Iterator[SetupStep]:
        self._require_known_version()
        yield self.hooks_step(install=True)
        yield self.server_step(install=True)
        yield self.trust_step()
        yield self.skills_step(install=True)

    def teardown(self) -> Iterator[SetupStep]:
        yield self.hooks_step(install=False)
        yield self.server_step(install=False)
        yield self.skills_step(install=False)

    def find_obstacle(self, cwd: Path) -> str:
        if self._load(self.hooks_file).get("disableAllHooks") is True:
            return f"disableAllHooks is true in {self.hooks_file}. Remove it."
        return ""

    def _require_known_version(self) -> None:
        version = self._load(self.hooks_file).get("$version", _SETTINGS_VERSION)
        if not isinstance(version, int) or version > _SETTINGS_VERSION:
            message = f"{self.hooks_file} is of version {version}, which this lore does not know."
            raise BadFile(message, hint="Update lore, then try again.")

    def _wanted_hooks(self) -> Data:
        assert QWEN.hooks and QWEN.hooks.tool_calls
        tool_calls = QWEN.hooks.tool_calls
        # It goes on if a hook's program was deleted.
        handler = {"name": "lore", "type": "command", "command": self._hook_line(), "timeout": _HOOK_TIMEOUT_MS}
        group = {"hooks": [handler]}
        # Not SubagentStart, whose context reaches only an agent whose own prompt asks for it.
        return {
            "SessionStart": [group],
            "UserPromptSubmit": [group],
            "PreToolUse": [{"matcher": tool_calls.matcher("PreToolUse"), **group}],
            "PostToolUse": [{"matcher": tool_calls.matcher("PostToolUse"), **group}],
            "Stop": [group],
            "PreCompact": [group],
            "SessionEnd": [group],
        }
