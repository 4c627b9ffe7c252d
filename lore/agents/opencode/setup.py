"""Setup and teardown for OpenCode. It has no table of hooks, so a plugin of one file, setup.js, calls lore's."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

from lore.agents.agent_setup import AgentSetup, SetupStep, installed_program
from lore.agents.config_files.edit_config import Data, ensure_member
from lore.agents.opencode.description import HOME, HOOKS_FILE, OPENCODE
from lore.base import files
from lore.errors import BadFile

_OWNERSHIP_MARK = "// Part of lore"
# It merges them, and the first has the last word.
_SETTINGS_FILES = ("opencode.jsonc", "opencode.json", "config.json")
_TOOL_EVENTS = ("PreToolUse", "PostToolUse")
_HOOK_LINE = re.compile(r"^const HOOK = (.*);\s*?$", re.MULTILINE)


class OpenCodeSetup(AgentSetup):
    agent = OPENCODE
    mcp_key = "mcp"
    allows_comments = True

    def __init__(self, env: Mapping[str, str]) -> None:
        super().__init__(env)
        self.home = HOME.absolute(env)
        self.plugin_file = self.home / HOOKS_FILE
        self.mcp_file = self._choose_settings_file()

    def setup(self) -> Iterator[SetupStep]:
        command = [*self._hook_command, "--engine", self.name]
        template = Path(__file__).with_suffix(".js").read_text("utf-8")
        text = _HOOK_LINE.sub(lambda _: f"const HOOK = {json.dumps(command)};", template)
        assert OPENCODE.hooks and OPENCODE.hooks.tool_calls
        for event in _TOOL_EVENTS:
            text = text.replace(f"{event}: /^$/", f"{event}: /{OPENCODE.hooks.tool_calls.matcher(event)}/")
        if self._has_foreign_plugin():
            yield SetupStep.remark(f"{self.plugin_file} is not lore's, and is kept. Rename it to get memory.")
        else:
            title = "Give memory to every conversation, and enforce your guards (a plugin that calls lore-hook)"
            yield SetupStep(title, {self.plugin_file: lambda _: text}, essential=True)
        yield self.server_step(install=True)
        yield self.skills_step(install=True)

    def teardown(self) -> Iterator[SetupStep]:
        if not self._has_foreign_plugin():
            title = "Remove the plugin that setup installed"
            yield SetupStep(title, {self.plugin_file: lambda _: None}, essential=True)
        yield self.server_step(install=False)
        yield self.skills_step(install=False)

    def find_obstacle(self, cwd: Path) -> str:
        if self.env.get("OPENCODE_PURE", "").lower() in ("1", "true"):
            return "OPENCODE_PURE is set, so OpenCode loads no plugin. Unset it."
        return ""

    def installed_commands(self, event: str) -> list[str]:
        text = files.read_text(self.plugin_file) or ""
        hook_line = _HOOK_LINE.search(text)
        if not text.startswith(_OWNERSHIP_MARK) or not hook_line:
            return []
        if event in (*_TOOL_EVENTS, "Stop") and event not in text:  # an earlier lore wrote it
            return []
        try:
            return [shlex.join(json.loads(hook_line[1]))]
        except (ValueError, TypeError):
            return []

    def server_command(self) -> list[str]:
        server = self._server_entry()
        if not isinstance(server, dict) or not isinstance(server.get("command"), list):
            return []
        return list(map(str, server["command"]))

    def _has_foreign_plugin(self) -> bool:
        text = files.read_text(self.plugin_file)
        return bool(text and not text.startswith(_OWNERSHIP_MARK))

    def _describe_server(self, server: Data) -> None:
        server["type"] = "local"
        server["command"] = [installed_program("lore"), *self._server_arguments()]
        self._set_root_variable(ensure_member(server, "environment"))

    def _choose_settings_file(self) -> Path:
        """Return the first file that has lore's MCP server, or else the first that exists, or else a new one."""
        existing = [self.home / name for name in _SETTINGS_FILES if (self.home / name).exists()]
        with_lore = [path for path in existing if self._has_lore_entry(path)]
        return [*with_lore, *existing, self.home / "opencode.json"][0]

    def _has_lore_entry(self, path: Path) -> bool:
        try:
            servers = self._load(path).get(self.mcp_key)
        except (BadFile, OSError):
            return False
        return isinstance(servers, dict) and "lore" in servers
