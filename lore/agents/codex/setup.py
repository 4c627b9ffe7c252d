"""Codex."""

import json
import subprocess
import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from lore import __version__
from lore.agents.agent_setup import SetupStep
from lore.agents.config_files import edit_config
from lore.agents.config_files.edit_config import Data, ensure_member
from lore.agents.hook_tables import is_ours
from lore.agents.plugin_setup import PluginSetup
from lore.base import files
from lore.errors import AgentFailed

_FOLDERS = {
    f"skills/{name}": f"skills/{name}" for name in ("lore-recall-and-propose-facts", "lore-search-past-conversations")
}
# Without this wait the first turn starts before lore's tools are up. Marking the server `required` would also
# do that, but then Codex could not start at all on a machine where lore has been removed.
_GRACE = "mcp_optional_startup_grace_ms"
# A server that is up, or has failed, ends the wait. One that takes over ten seconds is started twice within it.
_GRACE_MS = 30_000
_PATIENCE = 30


class CodexSetup(PluginSetup):
    name = "codex"
    title = "Codex"
    bundle = "codex"
    mcp_key = "mcp_servers"
    trusts_by_position = True

    def __init__(self, env: Mapping[str, str]) -> None:
        super().__init__(env)
        self.home = Path(files.codex_home(env)).absolute()
        self.hooks_file = self.home / "hooks.json"
        self.mcp_file = self.home / "config.toml"
        self.skill_folders = [Path(files.home(env), ".agents", "skills"), self.home / "skills"]

    def setup(self) -> Iterator[SetupStep]:
        def wait_for_tools(data: Data) -> None:
            if _GRACE not in data:
                self.override(data, _GRACE, _GRACE_MS)

        install = not self.plugin()
        yield self.hooks_step(install=install)
        yield self.server_step(install=install)
        title = "Have a first turn wait for MCP servers to start"
        yield SetupStep(title, {self.mcp_file: edit_config.make_rewrite(self.mcp_file, wait_for_tools)})
        yield self.files_step(_FOLDERS, install=install)
        yield self._trust()

    def teardown(self) -> Iterator[SetupStep]:
        def forget(data: Data) -> None:
            self.restore(data, _GRACE, _GRACE_MS)
            state = ensure_member(ensure_member(data, "hooks"), "state")
            for key in self.receipt.pop("trusted", []):
                state.pop(key, None)

        yield self.hooks_step(install=False)
        yield self.server_step(install=False)
        title = "Remove the trust in those hooks, and the wait for MCP servers"
        yield SetupStep(title, {self.mcp_file: edit_config.make_rewrite(self.mcp_file, forget)})
        yield self.files_step(_FOLDERS, install=False)

    def plugin_is_enabled(self, marketplace: str) -> bool:
        plugins = edit_config.load(self.mcp_file).get("plugins")
        entry = plugins.get(f"lore@{marketplace}") if isinstance(plugins, dict) else None
        return isinstance(entry, dict) and entry.get("enabled") is not False

    def obstacle(self, cwd: Path) -> str:
        hooks = self._our_hooks(cwd)
        if not hooks or any(hook.get("enabled") is False for hook in hooks):
            return f"Codex has lore's hooks switched off. See `/hooks` in Codex, and [features] in {self.mcp_file}."
        if any(hook.get("trustStatus") != "trusted" for hook in hooks):
            return "Codex skips lore's hooks, as they are not trusted. Run `lore setup codex`, or trust them in Codex."
        return ""

    def _trust(self) -> SetupStep:
        title = "Trust lore's hooks, as Codex would otherwise ask you to (`codex exec` skips untrusted ones)"
        if not self.plugin() and not self.own_commands("SessionStart"):
            return SetupStep.remark("Once the hooks are installed, setup also offers to have Codex trust them.")
        try:
            untrusted = [hook for hook in self._our_hooks(self.home) if hook.get("trustStatus") != "trusted"]
        except AgentFailed as error:
            return SetupStep.remark(str(error))

        def edit(data: Data) -> None:
            for hook in untrusted:
                hashes = zip(("trusted_hash", "trusted_content_hash"), hook["currentHash"].split("/"), strict=False)
                ensure_member(ensure_member(ensure_member(data, "hooks"), "state"), hook["key"]).update(hashes)
                if is_ours(hook):
                    self.receipt["trusted"] = sorted({*self.receipt.get("trusted", []), hook["key"]})

        return SetupStep(title, {self.mcp_file: edit_config.make_rewrite(self.mcp_file, edit)})

    def _our_hooks(self, cwd: Path) -> list[Data]:
        """Only those that setup or lore's plugin installed: never a project's, whatever command it names."""
        hooks, plugin = self._ask_for_hooks(cwd), self.plugin()
        places = tuple(f"{path}:" for path in (self.hooks_file, self.home.resolve() / self.hooks_file.name))
        own = [hook for hook in hooks if hook["key"].startswith(places) and is_ours(hook)]
        if own or not plugin:
            return own
        return [hook for hook in hooks if hook["key"].startswith(f"lore@{plugin.parents[1].name}:")]

    def _ask_for_hooks(self, cwd: Path) -> list[Data]:
        hint = "Start Codex and trust lore's hooks when it asks."
        if not self.program:
            raise AgentFailed(
                "The codex program is not on PATH, so lore cannot tell if it trusts the hooks.", hint=hint
            )
        requests = [
            {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "lore", "version": __version__}}},
            {"id": 2, "method": "hooks/list", "params": {"cwds": [str(cwd)]}},
        ]
        try:
            return list(_converse([self.program, "app-server"], requests, self.env)["result"]["data"][0]["hooks"])
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise AgentFailed("Codex did not answer when asked whether it trusts lore's hooks.", hint=hint) from error


def _converse(command: list[str], requests: list[Data], env: Mapping[str, str]) -> Data:
    """The answer to the last request. The server quits when its input ends, so that stays open until then."""
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=env, encoding="utf-8"
    ) as server:
        assert server.stdin and server.stdout
        timer = threading.Timer(_PATIENCE, server.terminate)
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
