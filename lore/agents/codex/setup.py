"""Setup and teardown for Codex."""

import json
import subprocess
import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from lore import __version__
from lore.agents.agent_setup import SetupStep
from lore.agents.codex.description import CODEX, HOME, HOOKS_FILE
from lore.agents.config_files.edit_config import Data, ensure_member
from lore.agents.hook_tables import is_lore_handler
from lore.agents.plugin_setup import PluginSetup
from lore.errors import AgentFailed

_SKILLS = ("skills/lore-recall-and-propose-facts", "skills/lore-search-past-conversations")
_FOLDERS = {folder: folder for folder in _SKILLS}
# Without this wait, the first turn after an upgrade starts before lore's tools are up. Marking the server `required`
# would also do that, but then Codex could not start at all on a machine where lore has been removed.
_STARTUP_WAIT = "mcp_optional_startup_grace_ms"
# A server that is up, or has failed, ends the wait. One that takes over ten seconds is started twice within it.
_STARTUP_WAIT_MS = 30_000
_APP_SERVER_TIMEOUT = 30  # seconds


class CodexSetup(PluginSetup):
    agent = CODEX
    plugin_source = "codex"
    mcp_key = "mcp_servers"
    trusts_by_position = True
    uses_powershell_on_windows = True

    def __init__(self, env: Mapping[str, str]) -> None:
        super().__init__(env)
        self.home = HOME.absolute(env)
        self.hooks_file = self.home / HOOKS_FILE
        self.mcp_file = self.home / "config.toml"

    def setup(self) -> Iterator[SetupStep]:
        def wait_for_tools(data: Data) -> None:
            if _STARTUP_WAIT not in data:
                self.override_setting(data, _STARTUP_WAIT, _STARTUP_WAIT_MS)

        self._trace_startup_wait()
        install = not self.plugin()
        yield self.hooks_step(install=install)
        yield self.server_step(install=install)
        title = "Have a first turn wait for MCP servers to start"
        yield SetupStep(title, self._rewrites(self.mcp_file, wait_for_tools))
        yield self.files_step(_FOLDERS, install=install)
        yield self._trust_step()

    def teardown(self) -> Iterator[SetupStep]:
        def remove_trust_and_wait(data: Data) -> None:
            self.restore_setting(data, _STARTUP_WAIT, _STARTUP_WAIT_MS)
            state = ensure_member(data, "hooks", "state")
            for key in self.receipt.pop("trusted", []):
                state.pop(key, None)

        self._trace_startup_wait()
        yield self.hooks_step(install=False)
        yield self.server_step(install=False)
        title = "Remove the trust in those hooks, and the wait for MCP servers"
        yield SetupStep(title, self._rewrites(self.mcp_file, remove_trust_and_wait))
        yield self.files_step(_FOLDERS, install=False)

    def plugin_is_enabled(self, marketplace: str) -> bool:
        plugins = self._load(self.mcp_file).get("plugins")
        if not isinstance(plugins, dict):
            return False
        entry = plugins.get(f"lore@{marketplace}")
        return isinstance(entry, dict) and entry.get("enabled") is not False

    def find_obstacle(self, cwd: Path) -> str:
        hooks = self._lore_hooks(cwd)
        if not hooks or any(hook.get("enabled") is False for hook in hooks):
            return f"Codex has lore's hooks switched off. See `/hooks` in Codex, and [features] in {self.mcp_file}."
        if any(hook.get("trustStatus") != "trusted" for hook in hooks):
            return "Codex skips lore's hooks, as they are not trusted. Run `lore setup codex`, or trust them in Codex."
        return ""

    def _trace_startup_wait(self) -> None:
        self.trace_setting(self.mcp_file, _STARTUP_WAIT, _STARTUP_WAIT_MS, has_lore=self._owns_server())

    def _trust_step(self) -> SetupStep:
        if not self.plugin() and not self.installed_commands("SessionStart"):
            return SetupStep.remark("Once the hooks are installed, setup also has Codex trust them.")
        try:
            untrusted = [hook for hook in self._lore_hooks(self.home) if hook.get("trustStatus") != "trusted"]
        except AgentFailed as error:
            return SetupStep.remark(str(error))

        def trust(data: Data) -> None:
            for hook in untrusted:
                hashes = zip(("trusted_hash", "trusted_content_hash"), hook["currentHash"].split("/"), strict=False)
                ensure_member(data, "hooks", "state", hook["key"]).update(hashes)
                if is_lore_handler(hook):
                    self.receipt["trusted"] = sorted({*self.receipt.get("trusted", []), hook["key"]})

        title = "Trust lore's hooks, as Codex would otherwise ask you to (`codex exec` skips untrusted ones)"
        return SetupStep(title, self._rewrites(self.mcp_file, trust))

    def _lore_hooks(self, cwd: Path) -> list[Data]:
        """Return the hooks that setup or lore's plugin installed: never a project's, whatever command it names."""
        hooks = self._ask_for_hooks(cwd)
        plugin = self.plugin()
        own_files = (f"{self.hooks_file}:", f"{self.home.resolve() / self.hooks_file.name}:")
        from_setup = [hook for hook in hooks if hook["key"].startswith(own_files) and is_lore_handler(hook)]
        if from_setup or not plugin:
            return from_setup
        marketplace = plugin.parents[1].name
        return [hook for hook in hooks if hook["key"].startswith(f"lore@{marketplace}:")]

    def _ask_for_hooks(self, cwd: Path) -> list[Data]:
        """Return every hook that Codex itself lists for a folder."""
        hint = "Start Codex and trust lore's hooks when it asks."
        if not self.program:
            message = "The codex program is not on PATH, so lore cannot tell if it trusts the hooks."
            raise AgentFailed(message, hint=hint)
        requests = [
            {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "lore", "version": __version__}}},
            {"id": 2, "method": "hooks/list", "params": {"cwds": [str(cwd)]}},
        ]
        try:
            answer = _call_app_server(self.program, requests, self.env)
            return list(answer["result"]["data"][0]["hooks"])
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise AgentFailed("Codex did not answer when asked whether it trusts lore's hooks.", hint=hint) from error


def _call_app_server(program: str, requests: list[Data], env: Mapping[str, str]) -> Data:
    """Return the answer to the last request. The server quits when its input ends, so that stays open until then."""
    with subprocess.Popen(
        [program, "app-server"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=env,
        encoding="utf-8",
    ) as server:
        assert server.stdin and server.stdout
        timer = threading.Timer(_APP_SERVER_TIMEOUT, server.terminate)
        timer.start()
        try:
            server.stdin.write("".join(f"{json.dumps(request)}\n" for request in requests))
            server.stdin.flush()
            answers = map(json.loads, server.stdout)
            return next((answer for answer in answers if answer.get("id") == requests[-1]["id"]), {})
        finally:
            with suppress(OSError):
                server.stdin.close()
            server.wait()
            timer.cancel()
