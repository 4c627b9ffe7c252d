"""OpenCode. It has no table of hooks, so a plugin of one file calls lore's."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from lore.agents import paths
from lore.agents.agent_setup import AgentSetup, SetupStep, installed_program
from lore.agents.config_files.edit_config import Data, ensure_member
from lore.base import files
from lore.errors import BadFile

_OURS = "// Part of lore"
_SETTINGS = ("opencode.jsonc", "opencode.json", "config.json")  # it merges them, and the first has the last word
_CALL = re.compile(r"^const HOOK = (.*);\s*?$", re.MULTILINE)


class OpenCodeSetup(AgentSetup):
    name = "opencode"
    title = "OpenCode"
    mcp_key = "mcp"
    comments = True

    def __init__(self, env: Mapping[str, str]) -> None:
        super().__init__(env)
        self.home = paths.xdg_config(env) / "opencode"
        self.plugin_file = self.home / "plugins" / "lore.js"
        there = [path for name in _SETTINGS if (path := self.home / name).exists()]
        self.mcp_file = next(iter([*filter(self._names_lore, there), *there]), self.home / "opencode.json")

    def setup(self) -> Iterator[SetupStep]:
        call = f"const HOOK = {json.dumps([*self._hook_call, '--engine', self.name])};"
        text = _CALL.sub(lambda _: call, Path(__file__).with_suffix(".js").read_text("utf-8"))
        yield self._plugin_step("Give memory to every conversation (a plugin that calls lore-hook)", text)
        yield self.server_step(install=True)

    def teardown(self) -> Iterator[SetupStep]:
        yield self._plugin_step("Remove the plugin that setup installed", None)
        yield self.server_step(install=False)

    def obstacle(self, cwd: Path) -> str:
        is_pure = self.env.get("OPENCODE_PURE", "").lower() in ("1", "true")
        return "OPENCODE_PURE is set, so OpenCode loads no plugin. Unset it." if is_pure else ""

    def own_commands(self, event: str) -> list[str]:
        text = files.read_text(self.plugin_file) or ""
        with suppress(ValueError, TypeError):
            if text.startswith(_OURS) and (call := _CALL.search(text)):
                return [shlex.join(json.loads(call[1]))]
        return []

    def server_command(self) -> list[str]:
        command = server.get("command") if isinstance(server := self._server(), dict) else None
        return list(map(str, command)) if isinstance(command, list) else []

    def _plugin_step(self, title: str, text: str | None) -> SetupStep:
        if not (files.read_text(self.plugin_file) or _OURS).startswith(_OURS):
            return SetupStep.remark(
                f"{self.plugin_file} is not lore's, and is kept. Rename it to get memory." if text else ""
            )
        return SetupStep(title, {self.plugin_file: lambda _: text}, essential=True)

    def _describe_server(self, server: Data) -> None:
        server |= {"type": "local", "command": [installed_program("lore"), *self._server_arguments()]}
        self._name_store(ensure_member(server, "environment"))

    def _names_lore(self, path: Path) -> bool:
        with suppress(BadFile, OSError):
            return isinstance(servers := self._load(path).get(self.mcp_key), dict) and "lore" in servers
        return False
