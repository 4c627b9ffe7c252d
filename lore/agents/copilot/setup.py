"""Setup and teardown for GitHub Copilot CLI. It reads every file in its `hooks` folder, so lore has one of its own."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from lore.agents import hook_tables
from lore.agents.agent_setup import AgentSetup, SetupStep
from lore.agents.config_files import edit_config
from lore.agents.config_files.edit_config import Data, Rewrite
from lore.agents.copilot.description import COPILOT, HOME, HOOKS_FILE
from lore.errors import BadFile

_HOOKS_VERSION = 1
_HOOK_TIMEOUT = 20  # seconds


class CopilotSetup(AgentSetup):
    agent = COPILOT
    uses_powershell_on_windows = True

    def __init__(self, env: Mapping[str, str]) -> None:
        super().__init__(env)
        self.home = HOME.absolute(env)
        self.hooks_file = self.home / HOOKS_FILE
        self.mcp_file = self.home / "mcp-config.json"

    def is_present(self) -> bool:
        # VS Code uses that folder too.
        return bool(self.program) or (self.home / "config.json").exists() or self.receipt_file.exists()

    def setup(self) -> Iterator[SetupStep]:
        title = "Give memory to every conversation, and enforce your guards (hooks)"
        yield self._hooks_step(title, self._wanted_hooks())
        yield self.server_step(install=True)
        yield self.skills_step(install=True)

    def teardown(self) -> Iterator[SetupStep]:
        yield self._hooks_step("Remove the hooks that setup installed", {})
        yield self.server_step(install=False)
        yield self.skills_step(install=False)

    def find_obstacle(self, cwd: Path) -> str:
        for path in (self.home / "settings.json", self.home / "config.json", self.hooks_file):
            if edit_config.load(path, comments=True).get("disableAllHooks") is True:
                return f"disableAllHooks is true in {path}. Remove it."
        return ""

    def installed_commands(self, event: str) -> list[str]:
        return hook_tables.lore_commands(self._load(self.hooks_file), event)

    def commands_for_tool(self, event: str, tool: str) -> list[str]:
        return hook_tables.lore_commands(self._load(self.hooks_file), event, tool=tool)

    def _hooks_step(self, title: str, wanted: Data) -> SetupStep:
        """Return the step that makes lore's handlers the `wanted` ones, and keeps any that the person added."""

        def edit(data: Data) -> None:
            if data.setdefault("version", _HOOKS_VERSION) != _HOOKS_VERSION:
                message = f"{self.hooks_file} is of version {data['version']}, which this lore does not know."
                raise BadFile(message, hint="Update lore, or delete that file.")
            hook_tables.set_lore_handlers(data, wanted)
            if not any(data["hooks"].values()) and data.keys() == {"version", "hooks"}:
                data.clear()

        return SetupStep(title, self._rewrites(self.hooks_file, edit), essential=True)

    def _wanted_hooks(self) -> Data:
        # It denies a call whose hook fails, as one does whose program was deleted.
        loud = {"type": "command", "command": self._hook_line(never_fails=True), "timeoutSec": _HOOK_TIMEOUT}
        silent = loud | {"command": self._hook_line(silent=True)}
        assert COPILOT.hooks and COPILOT.hooks.tool_calls
        tool_calls = COPILOT.hooks.tool_calls
        # Not SubagentStart: a subagent's task comes as a prompt.
        return {
            "SessionStart": loud,
            "UserPromptSubmit": loud,
            "PreToolUse": silent | {"matcher": tool_calls.matcher("PreToolUse")},
            "PostToolUse": silent | {"matcher": tool_calls.matcher("PostToolUse")},
            "Stop": silent,
            "PreCompact": silent,
            "SessionEnd": silent,
        }

    def _rewrites(self, path: Path, edit: Callable[[Data], None], *, required: str = "") -> dict[Path, Rewrite]:
        if path == self.mcp_file and str(path) not in self.receipt.get("created", []):
            # The client itself leaves that table in the file when its last server goes.
            required = self.mcp_key
        return super()._rewrites(path, edit, required=required)

    def _describe_server(self, server: Data) -> None:
        server.setdefault("type", "local")
        super()._describe_server(server)
        server.setdefault("tools", ["*"])
