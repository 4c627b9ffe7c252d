"""Claude Code."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from lore.agents.agent_setup import TOOLS, SetupStep
from lore.agents.config_files import edit_config
from lore.agents.config_files.edit_config import Data, ensure_member
from lore.agents.plugin_setup import PluginSetup
from lore.base import files
from lore.base.text import pluralize
from lore.errors import BadFile

_FOLDERS = {"skills": "skills", "commands": "commands/lore"}
_BUILT_IN_MEMORY = "autoMemoryEnabled"


class ClaudeSetup(PluginSetup):
    name = "claude"
    title = "Claude Code"
    bundle = "plugin"

    def __init__(self, env: Mapping[str, str]) -> None:
        super().__init__(env)
        custom = env.get("CLAUDE_CONFIG_DIR")
        self.home = Path(files.claude_home(env)).absolute()
        self.hooks_file = self.home / "settings.json"
        self.mcp_file = Path(custom or files.home(env)).absolute() / ".claude.json"
        self.skill_folders = [self.home / "skills"]

    def setup(self) -> Iterator[SetupStep]:
        yield from self._wiring(install=not self.plugin())
        yield self._permissions("mcp__plugin_lore_lore" if self.plugin() else "mcp__lore")
        notes = [path for path in self.home.glob("projects/*/memory/*.md") if path.name != "MEMORY.md"]
        note = (
            f"It holds {pluralize(len(notes), 'note')} under {self.home}/projects/*/memory. They stay on disk, but "
            "Claude stops loading them; keep those that matter with `lore memory add`."
        )
        turn_off = edit_config.make_rewrite(self.hooks_file, lambda data: self.override(data, _BUILT_IN_MEMORY, False))
        is_on = edit_config.load(self.hooks_file).get(_BUILT_IN_MEMORY) is not False
        yield SetupStep(
            "Turn off its built-in memory, which nobody reviews",
            {self.hooks_file: turn_off},
            note if notes and is_on else "",
        )

    def teardown(self) -> Iterator[SetupStep]:
        yield from self._wiring(install=False)
        yield self._permissions(None)
        restore = edit_config.make_rewrite(self.hooks_file, lambda data: self.restore(data, _BUILT_IN_MEMORY, False))
        yield SetupStep("Put its built-in memory back as it was", {self.hooks_file: restore})

    def plugin_is_enabled(self, marketplace: str) -> bool:
        plugins = edit_config.load(self.hooks_file).get("enabledPlugins")
        return isinstance(plugins, dict) and plugins.get(f"lore@{marketplace}") is True

    def obstacle(self, cwd: Path) -> str:
        variables = self.variables()
        if "LORE_ROOT" in variables and (store := files.store_root({**self.env, **variables})) != self.root:
            return (
                f"LORE_ROOT in {self.hooks_file} gives Claude Code the store {store}, but this is {self.root}. "
                "Remove it there, or set the same in your shell and run `lore setup claude codex`."
            )
        for path in (cwd / ".claude/settings.local.json", cwd / ".claude/settings.json", self.hooks_file):
            with suppress(BadFile):  # Claude passes over a project's broken file too
                if (disabled := edit_config.load(path).get("disableAllHooks")) is not None:
                    return f"disableAllHooks is set in {path}. Remove it." if disabled else ""
        return ""

    def variables(self) -> dict[str, str]:
        block = edit_config.load(self.hooks_file).get("env")
        return (
            {name: str(value) for name, value in block.items() if name.startswith("LORE_")}
            if isinstance(block, dict)
            else {}
        )

    def _wiring(self, *, install: bool) -> Iterator[SetupStep]:
        yield self.hooks_step(install=install)
        yield self.server_step(install=install)
        yield self.files_step(_FOLDERS, install=install)

    def _permissions(self, server: str | None) -> SetupStep:
        ours = [f"{each}__{tool}" for each in ("mcp__lore", "mcp__plugin_lore_lore") for tool in TOOLS]
        wanted = [f"{server}__{tool}" for tool in TOOLS] if server else []

        def edit(data: Data) -> None:
            allowed = ensure_member(ensure_member(data, "permissions"), "allow", list)
            allowed[:] = [rule for rule in allowed if rule in wanted or rule not in ours]
            allowed += [rule for rule in wanted if rule not in allowed]

        title = (
            "Allow lore's read and propose tools without asking"
            if server
            else "Remove the permissions for lore's tools"
        )
        return SetupStep(title, {self.hooks_file: edit_config.make_rewrite(self.hooks_file, edit)})
