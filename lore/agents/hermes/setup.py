"""Setup and teardown for Hermes Agent: a copy of the folder `plugin`, and two entries in config.yaml."""

import json
import shlex
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

from lore.agents.agent_setup import AgentSetup, SetupStep, installed_program
from lore.agents.config_files import edit_config, yaml_file
from lore.agents.config_files.edit_config import Data, Rewrite, ensure_list, ensure_member
from lore.agents.hermes.description import COMMANDS_FILE, HERMES, HOME, TOOL_CALLS
from lore.base import files
from lore.base.text import excerpt, visible
from lore.errors import BadFile

_OWNERSHIP_MARK = "# Part of lore"
_PLUGIN_SOURCE = Path(__file__).with_name("plugin")
_PLUGIN_FILES = ("plugin.yaml", "__init__.py", "programs.py", "provider.py", "guards.py")
_LATEST_CONFIG_VERSION = 33
_ENABLE = "`hermes plugins enable lore`"
_CHOOSE = "`hermes config set memory.provider lore`"
# What setup sets in config.yaml, as a section and a key in it.
_PROVIDER = ("memory", "provider")
_ENABLED = ("plugins", "enabled")


class HermesSetup(AgentSetup):
    agent = HERMES
    delivery_condition = ", but not its gateways"

    def __init__(self, env: Mapping[str, str]) -> None:
        super().__init__(env)
        self.home = HOME.absolute(env)
        self.config_file = self.home / "config.yaml"
        self.mcp_file = self.home / COMMANDS_FILE
        self.plugin_folder = self.mcp_file.parent

    def setup(self) -> Iterator[SetupStep]:
        if self._has_foreign_plugin():
            yield SetupStep.remark(f"{self.plugin_folder} is not lore's, and is kept. Rename it to get memory.")
            return
        texts = {name: (_PLUGIN_SOURCE / name).read_text("utf-8") for name in _PLUGIN_FILES}
        texts[self.mcp_file.name] = json.dumps(self._wanted_commands(), indent=2) + "\n"
        rewrites = {self.plugin_folder / name: _to(text) for name, text in texts.items()}
        yield SetupStep("Install a plugin that calls lore's programs", rewrites, essential=True)
        yield self.skills_step(install=True)
        if not self._has_known_version():
            yield self._unknown_version_remark()
            return
        yield self._config_step("Enforce your guards (switch the plugin on)", self._enable_plugin)
        if not self._setting(*_PROVIDER):
            title = "Give memory and tools to your own conversations, not to its gateways (memory provider)"
            yield self._config_step(title, self._choose_provider)

    def teardown(self) -> Iterator[SetupStep]:
        if self._has_foreign_plugin():
            return
        if self._has_known_version():
            yield self._config_step("Take lore out of its settings", self._leave_config)
        elif self.is_connected():
            yield self._unknown_version_remark()
        yield self.skills_step(install=False)
        names = (*_PLUGIN_FILES, self.mcp_file.name)
        rewrites = {self.plugin_folder / name: _to(None) for name in names}
        yield SetupStep("Remove the plugin that setup installed", rewrites, essential=True)

    def find_obstacle(self, cwd: Path) -> str:
        provider = self._setting(*_PROVIDER)
        if provider and provider != "lore":
            name = visible(excerpt(str(provider)))
            return (
                f"Its memory provider is {name}, which is kept. Hermes has only one, so it gets no memory or tools "
                f"from lore. To switch, run {_CHOOSE}."
            )
        steps = []
        if not self._is_plugin_enabled():
            steps.append(_ENABLE)
        if not provider:
            steps.append(_CHOOSE)
        if steps:
            return f"lore's plugin is not fully switched on. Run {' and '.join(steps)}."
        return ""

    def installed_commands(self, event: str) -> list[str]:
        command = self._installed("hook")
        return [shlex.join(command)] if command else []

    def has_tool_hooks(self) -> bool:
        return super().has_tool_hooks() and self._is_plugin_enabled()

    def server_command(self) -> list[str]:
        return self._installed("server")

    def has_server(self) -> bool:
        return self._server_runs_lore() and self._setting(*_PROVIDER) == "lore"

    def _installed(self, name: str) -> list[str]:
        """Return one of the commands that the plugin runs. It is empty if there is no plugin, or a damaged one."""
        try:
            return list(map(str, edit_config.load(self.mcp_file)[name]))
        except (BadFile, LookupError, TypeError):
            return []

    def _wanted_commands(self) -> Data:
        variables: Data = {}
        self._set_root_variable(variables)
        return {
            "hook": [*self._hook_command, "--engine", self.name],
            "server": [installed_program("lore"), *self._server_arguments()],
            "env": variables,
            "tools": list(TOOL_CALLS.tools),
        }

    def _has_foreign_plugin(self) -> bool:
        if not any((self.plugin_folder / name).exists() for name in _PLUGIN_FILES):
            return False
        manifest = files.read_text(self.plugin_folder / "plugin.yaml", legacy=True) or ""
        return not manifest.startswith(_OWNERSHIP_MARK)

    def _config(self) -> Data:
        return yaml_file.parse(self.config_file, files.read_text(self.config_file, legacy=True))

    def _setting(self, section: str, key: str) -> Any:
        values = self._config().get(section)
        return values.get(key) if isinstance(values, dict) else None

    def _is_plugin_enabled(self) -> bool:
        return _lists_lore(self._setting(*_ENABLED)) and not _lists_lore(self._setting("plugins", "disabled"))

    def _has_known_version(self) -> bool:
        version = self._config().get("_config_version", 0)
        return isinstance(version, int) and version <= _LATEST_CONFIG_VERSION

    def _unknown_version_remark(self) -> SetupStep:
        return SetupStep.remark(f"{self.config_file} is of a version that lore does not know, and is left alone.")

    def _config_step(self, title: str, edit: Callable[[Data], None]) -> SetupStep:
        path = self.config_file

        def rewrite(text: str | None) -> str | None:
            before = yaml_file.parse(path, text)
            after = deepcopy(before)
            try:
                edit(after)
            except TypeError as error:
                raise BadFile(f"In {path}, {error}.", hint="Correct it, then try again.") from error
            if after == before:
                return text
            new_text = yaml_file.rewrite(path, text or "", after)
            if new_text is None:
                hint = "Write its `memory` and `plugins` once each and without aliases, then try again."
                raise BadFile(f"{path} is laid out in a way that lore cannot edit safely.", hint=hint)
            return new_text

        return SetupStep(title, {path: rewrite})

    def _enable_plugin(self, config: Data) -> None:
        self._note_if_empty(config, *_ENABLED)
        enabled = ensure_list(ensure_member(config, "plugins"), "enabled")
        if "lore" not in enabled:
            enabled.append("lore")

    def _choose_provider(self, config: Data) -> None:
        self._note_if_empty(config, *_PROVIDER)
        ensure_member(config, "memory")["provider"] = "lore"

    def _leave_config(self, config: Data) -> None:
        if self._setting(*_PROVIDER) == "lore":
            config["memory"]["provider"] = ""
        if _lists_lore(self._setting(*_ENABLED)):
            config["plugins"]["enabled"].remove("lore")
        for section, key in (_PROVIDER, _ENABLED):
            self._restore_if_empty(config.get(section), key, f"{section}.{key}")
            self._restore_if_empty(config, section, section)

    def _note_if_empty(self, config: Data, section: str, key: str) -> None:
        """Keep in the receipt how an empty setting was written: as a list of its value, or an empty one if absent."""
        values = config.get(section) or {}
        for table, name, label in ((config, section, section), (values, key, f"{section}.{key}")):
            if isinstance(table, dict) and not table.get(name):
                self.receipt[label] = [deepcopy(table[name])] if name in table else []

    def _restore_if_empty(self, table: object, name: str, label: str) -> None:
        former = self.receipt.pop(label, None)
        if former is None or not isinstance(table, dict) or name not in table or table[name]:
            return
        if former:
            table[name] = former[0]
        else:
            del table[name]


def _to(text: str | None) -> Rewrite:
    return lambda _: text


def _lists_lore(value: object) -> bool:
    return isinstance(value, list) and "lore" in value
