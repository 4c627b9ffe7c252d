"""Setup and teardown for Claude Code."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from lore.agents.agent_setup import TOOLS, SetupStep
from lore.agents.claude.description import CLAUDE, HOME, HOOKS_FILE
from lore.agents.config_files.edit_config import Data, ensure_list, ensure_member
from lore.agents.plugin_setup import PluginSetup
from lore.base import files
from lore.base.text import pluralize
from lore.errors import BadFile

_FOLDERS = {"skills": "skills", "commands": "commands/lore"}
_BUILT_IN_MEMORY = "autoMemoryEnabled"
# How the names of lore's tools begin in a permission.
_SERVER_OF_SETUP = "mcp__lore"
_SERVER_OF_PLUGIN = "mcp__plugin_lore_lore"


class ClaudeSetup(PluginSetup):
    agent = CLAUDE
    plugin_source = "plugin"
    has_hook_variables = True

    def __init__(self, env: Mapping[str, str]) -> None:
        super().__init__(env)
        self.home = HOME.absolute(env)
        self.hooks_file = self.home / HOOKS_FILE
        self.mcp_file = Path(env.get(HOME.variable) or files.home(env)).absolute() / ".claude.json"

    def setup(self) -> Iterator[SetupStep]:
        self._trace_built_in_memory()
        yield from self._steps_like_plugin(install=not self.plugin())
        server = _SERVER_OF_PLUGIN if self.plugin() else _SERVER_OF_SETUP
        yield self._permissions_step("Allow lore's read and propose tools without asking", _permissions(server))
        yield self._built_in_memory_step()

    def teardown(self) -> Iterator[SetupStep]:
        def restore(data: Data) -> None:
            self.restore_setting(data, _BUILT_IN_MEMORY, False)

        self._trace_built_in_memory()
        if _BUILT_IN_MEMORY not in self.receipt and self._load(self.hooks_file).get(_BUILT_IN_MEMORY) is False:
            yield SetupStep.remark(
                "Its built-in memory stays off, since there is no record that setup turned it off. "
                f"To turn it on, remove {_BUILT_IN_MEMORY} from {self.hooks_file}."
            )
        yield from self._steps_like_plugin(install=False)
        yield self._permissions_step("Remove the permissions for lore's tools", [])
        yield SetupStep("Turn its built-in memory on again", self._rewrites(self.hooks_file, restore))

    def plugin_is_enabled(self, marketplace: str) -> bool:
        plugins = self._load(self.hooks_file).get("enabledPlugins")
        return isinstance(plugins, dict) and plugins.get(f"lore@{marketplace}") is True

    def find_obstacle(self, cwd: Path) -> str:
        variables = self.hook_variables()
        store = files.store_root({**self.env, **variables})
        if "LORE_ROOT" in variables and store != self.root:
            return (
                f"LORE_ROOT in {self.hooks_file} gives Claude Code the store {store}, but this is {self.root}. "
                "Remove it there, or set the same in your shell and run `lore setup claude codex`."
            )
        for path in (cwd / ".claude/settings.local.json", cwd / ".claude/settings.json", self.hooks_file):
            try:
                is_disabled = self._load(path).get("disableAllHooks")
            except BadFile:
                continue  # Claude passes over a project's broken file too
            if is_disabled:
                return f"disableAllHooks is set in {path}. Remove it."
            if is_disabled is not None:
                break  # the first file that has the setting decides
        return ""

    def hook_variables(self) -> dict[str, str]:
        variables = self._load(self.hooks_file).get("env")
        if not isinstance(variables, dict):
            return {}
        return {name: str(value) for name, value in variables.items() if name.startswith("LORE_")}

    def _steps_like_plugin(self, *, install: bool) -> Iterator[SetupStep]:
        """Yield the steps that add or remove what the plugin would bring."""
        yield self.hooks_step(install=install)
        yield self.server_step(install=install)
        yield self.files_step(_FOLDERS, install=install)

    def _permissions_step(self, title: str, wanted: list[str]) -> SetupStep:
        """Return the step that leaves, of the permissions for lore's tools, exactly the `wanted` ones."""
        lore_rules = _permissions(_SERVER_OF_SETUP) + _permissions(_SERVER_OF_PLUGIN)

        def edit(data: Data) -> None:
            allowed = ensure_list(ensure_member(data, "permissions"), "allow")
            allowed[:] = [rule for rule in allowed if rule in wanted or rule not in lore_rules]
            allowed += [rule for rule in wanted if rule not in allowed]

        return SetupStep(title, self._rewrites(self.hooks_file, edit))

    def _trace_built_in_memory(self) -> None:
        permissions = self._load(self.hooks_file).get("permissions")
        allowed = permissions.get("allow") if isinstance(permissions, dict) else None
        allows_plugin = isinstance(allowed, list) and all(rule in allowed for rule in _permissions(_SERVER_OF_PLUGIN))
        has_lore = allows_plugin or bool(self.installed_commands("SessionStart"))
        self.trace_setting(self.hooks_file, _BUILT_IN_MEMORY, False, has_lore=has_lore)

    def _built_in_memory_step(self) -> SetupStep:
        def turn_off(data: Data) -> None:
            self.override_setting(data, _BUILT_IN_MEMORY, False)

        notes = [path for path in self.home.glob("projects/*/memory/*.md") if path.name != "MEMORY.md"]
        is_on = self._load(self.hooks_file).get(_BUILT_IN_MEMORY) is not False
        remark = ""
        if notes and is_on:
            place = f"{self.home}/projects/*/memory"
            remark = f"Claude will stop loading {pluralize(len(notes), 'note')} in {place}. Nothing there is deleted."
        title = "Turn off its built-in memory, which nobody reviews"
        return SetupStep(title, self._rewrites(self.hooks_file, turn_off), remark)


def _permissions(server: str) -> list[str]:
    return [f"{server}__{tool}" for tool in TOOLS]
