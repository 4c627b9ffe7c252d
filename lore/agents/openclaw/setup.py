"""Setup and teardown for OpenClaw: a plugin, setup.js, whose manifest names lore's MCP server."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from lore.agents.agent_setup import SetupStep
from lore.agents.config_files.edit_config import Data, ensure_member
from lore.agents.openclaw.description import HOME, HOOKS_FILE, OPENCLAW
from lore.agents.script_setup import ScriptSetup
from lore.base import files
from lore.errors import BadFile

_PLUGIN = "lore"
_ACCESS = "allowConversationAccess"  # without it, a plugin cannot add to the prompt
_ENTRY = {"enabled": True, "hooks": {_ACCESS: True}}
_PACKAGE = {"name": _PLUGIN, "version": "1.0.0", "type": "module", "openclaw": {"extensions": ["./index.js"]}}


class OpenClawSetup(ScriptSetup):
    agent = OPENCLAW
    template = Path(__file__).with_suffix(".js")
    allows_comments = True
    delivery_condition = ", in the owner's private conversations"

    def __init__(self, env: Mapping[str, str]) -> None:
        super().__init__(env)
        self.home = HOME.absolute(env)
        self.script_file = self.home / HOOKS_FILE
        self.package_file = self.script_file.with_name("package.json")
        # Not in the settings: a server there would serve everyone in a chat whenever the plugin is off.
        self.mcp_file = self.script_file.with_name("openclaw.plugin.json")
        self.settings_file = Path(env.get("OPENCLAW_CONFIG_PATH") or self.home / "openclaw.json").absolute()

    def setup(self) -> Iterator[SetupStep]:
        step = self.script_step(install=True)
        if self.has_foreign_script():
            yield step
            return
        manifest = self._manifest()
        step.rewrites[self.mcp_file] = lambda _: json.dumps(manifest, indent=2) + "\n"
        step.rewrites[self.package_file] = lambda _: json.dumps(_PACKAGE, indent=2) + "\n"
        title = "Give memory and lore's tools to your private conversations, and enforce your guards (lore's plugin)"
        yield step._replace(title=title)
        if self._can_read_settings():
            yield SetupStep("Switch the plugin on", self._rewrites(self.settings_file, _switch_on))

    def teardown(self) -> Iterator[SetupStep]:
        if self.has_foreign_script():
            return
        if self._can_read_settings():
            yield SetupStep("Take the plugin out of its settings", self._rewrites(self.settings_file, _switch_off))
        elif self.script_file.exists():
            how = f"Run `openclaw config unset plugins.entries.{_PLUGIN}`."
            yield SetupStep.remark(f"{self._about_unreadable_settings} {how}")
        step = self.script_step(install=False)
        yield step._replace(rewrites=dict.fromkeys([self.mcp_file, self.package_file, self.script_file], _no_file))

    def find_obstacle(self, cwd: Path) -> str:
        if not self._can_read_settings():
            if _ACCESS in (files.read_text(self.settings_file, legacy=True) or ""):
                return ""
            how = f"Run `openclaw config set plugins.entries.{_PLUGIN} '{json.dumps(_ENTRY)}'`."
            return f"{self._about_unreadable_settings} {how}"
        plugins = _member(self._load(self.settings_file), "plugins")
        entry = _member(plugins, "entries", _PLUGIN)
        is_denied = _PLUGIN in _names(plugins, "deny")
        if _member(plugins, "enabled") is False or _member(entry, "enabled") is False or is_denied:
            return f"{self.settings_file} switches lore's plugin off. Run `openclaw plugins enable {_PLUGIN}`."
        if _member(entry, "hooks", "allowPromptInjection") is False:
            return f"allowPromptInjection is false for lore's plugin in {self.settings_file}. Remove it."
        if _member(entry, "hooks", _ACCESS) is not True or _is_left_out(plugins):
            return f"{self.settings_file} does not allow lore's plugin. Run `lore setup {self.name}`."
        return ""

    @property
    def _about_unreadable_settings(self) -> str:
        return f"{self.settings_file} is left alone: lore edits JSON with comments, and no other JSON5."

    def _can_read_settings(self) -> bool:
        try:
            self._load(self.settings_file)
        except BadFile:
            return False
        return True

    def _workspace(self) -> str:
        """Return the folder of the main agent, or else of the first. OpenClaw tells an MCP server of no folder."""
        agents = _member(self._load(self.settings_file), "agents") if self._can_read_settings() else None
        entries = _member(agents, "entries")
        name = "main"
        if isinstance(entries, dict) and name not in entries:
            name = next(iter(entries), name)
        folder = str(
            _member(entries, name, "workspace")
            or _member(agents, "defaults", "workspace")
            or self.env.get("OPENCLAW_WORKSPACE_DIR")
            or self.home / "workspace"
        )
        return str(Path(files.home(self.env), folder.removeprefix("~/")))

    def _manifest(self) -> Data:
        server: Data = {"transport": "stdio", "cwd": self._workspace()}
        self._describe_server(server)
        return {
            "id": _PLUGIN,
            "name": "lore",
            "description": "Memory that is shared with your other agents",
            "activation": {"onStartup": True},
            "contracts": {"agentToolResultMiddleware": ["openclaw"]},
            "configSchema": {"type": "object", "additionalProperties": False},
            self.mcp_key: {self.server_name: server},
        }


def _no_file(text: str | None) -> None:
    return None


def _switch_on(settings: Data) -> None:
    plugins = ensure_member(settings, "plugins")
    entry = ensure_member(plugins, "entries", _PLUGIN)
    entry.setdefault("enabled", True)
    ensure_member(entry, "hooks")[_ACCESS] = True
    if _is_left_out(plugins):
        plugins["allow"].append(_PLUGIN)


def _switch_off(settings: Data) -> None:
    plugins = ensure_member(settings, "plugins")
    ensure_member(plugins, "entries").pop(_PLUGIN, None)
    others = [name for name in _names(plugins, "allow") if name != _PLUGIN]
    if others:  # an empty list would allow every plugin
        plugins["allow"] = others


def _is_left_out(plugins: object) -> bool:
    """Return whether the settings allow only some plugins, and lore's is not among them."""
    allowed = _names(plugins, "allow")
    return bool(allowed) and _PLUGIN not in allowed


def _names(plugins: object, key: str) -> list[Any]:
    names = _member(plugins, key)
    return names if isinstance(names, list) else []


def _member(value: Any, *keys: str) -> Any:
    """Return what these keys lead to, or None."""
    for key in keys:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value
