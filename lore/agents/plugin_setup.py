"""The setup of an agent for which lore also comes as a plugin. Setup installs from that plugin's folder."""

import os
import shlex
from abc import abstractmethod
from collections.abc import Mapping
from pathlib import Path

from lore.agents import bundled_files, hook_commands
from lore.agents.agent_setup import HookTableSetup, SetupStep
from lore.agents.config_files import edit_config
from lore.agents.config_files.edit_config import Data, Rewrite
from lore.agents.hook_tables import handlers_of
from lore.base import files

_LAUNCHER = 'sh "${CLAUDE_PLUGIN_ROOT}/hooks/run.sh"'
# Begins the commands that carry the later parts of memory: see core/store/small_memory.py.
# It reads the event before it leaves, since Claude Code reports a hook that closes its input early.
_EXIT_IF_SMALL = '[ -s "{store}/cache/small-memory" ] && {{ read -r event; exit 0; }}; '
_EXIT_IF_USUAL_STORE_IS_SMALL = _EXIT_IF_SMALL.format(store="${LORE_ROOT-${CLAUDE_CONFIG_DIR-$HOME/.claude}/lore}")


class PluginSetup(HookTableSetup):
    plugin_source: str  # the name of the folder in lore's repository that holds the plugin

    @abstractmethod
    def plugin_is_enabled(self, marketplace: str) -> bool:
        """Return whether the client's settings switch on the plugin named lore from this marketplace."""

    def plugin(self) -> Path | None:
        """Return the installed plugin, if it is on and is lore's: LORE's has the same name."""
        launchers = self.home.glob("plugins/cache/*/lore/*/hooks/run.sh")
        for launcher in sorted(launchers, key=os.path.getmtime, reverse=True):
            marketplace = launcher.parents[3].name
            if self.plugin_is_enabled(marketplace) and "lore-hook" in (files.read_text(launcher) or ""):
                return launcher.parents[1]
        return None

    def plugin_commands(self, event: str) -> list[str]:
        plugin = self.plugin()
        if not plugin:
            return []
        hooks = edit_config.load(plugin / "hooks/hooks.json")
        return [handler["command"] for handler in handlers_of(hooks, event)]

    def commands_for_tool(self, event: str, tool: str) -> list[str]:
        plugin = self.plugin()
        if not plugin or self.installed_commands("SessionStart"):  # the plugin yields to setup's hooks
            return super().commands_for_tool(event, tool)
        hooks = edit_config.load(plugin / "hooks/hooks.json")
        return [handler["command"] for handler in handlers_of(hooks, event, tool=tool)]

    def plugin_variables(self) -> dict[str, str]:
        return {"CLAUDE_PLUGIN_ROOT": str(self.plugin() or "")}

    def takes_approved_skills(self) -> bool:
        """Return whether it uses this store. Its skills are put in place even before it is installed."""
        return self.uses_this_store()

    def files_step(self, folders: Mapping[str, str], *, install: bool) -> SetupStep:
        """Return the step that copies folders of the plugin to their places in the agent's home, or removes them."""
        rewrites: dict[Path, Rewrite] = {}
        for source_name, target_name in folders.items():
            rewrites |= bundled_files.copies(
                self._source_folder / source_name, self.home / target_name, install=install
            )
        if install:
            return SetupStep("Teach it to use lore (skills and commands)", rewrites)
        return SetupStep("Remove lore's skills and commands", rewrites)

    @property
    def _source_folder(self) -> Path:
        return bundled_files.folder(self.plugin_source)

    def _wanted_hooks(self) -> Data:
        """Return the plugin's hooks, but calling the installed program."""
        data = edit_config.load(self._source_folder / "hooks" / "hooks.json")
        for event in data["hooks"]:
            for handler in handlers_of(data, event):
                handler["command"] = self._calling_installed_program(handler["command"])
        return dict(data["hooks"])

    def _calling_installed_program(self, plugin_command: str) -> str:
        if plugin_command.startswith(_EXIT_IF_USUAL_STORE_IS_SMALL):
            launch = plugin_command.removeprefix(_EXIT_IF_USUAL_STORE_IS_SMALL)
            return self._exit_if_small() + self._calling_installed_program(launch)
        arguments = plugin_command.removeprefix(_LAUNCHER).removesuffix(hook_commands.POSIX_SILENT).split()
        return hook_commands.join(
            [*self._hook_command, *arguments],
            powershell=self.is_windows and self.uses_powershell_on_windows,
            silent=plugin_command.endswith(hook_commands.POSIX_SILENT),
        )

    def _exit_if_small(self) -> str:
        """Return the shell's test of the mark, in the store that the hook would read.

        Windows gets none, since PowerShell may be what runs the command there.
        """
        if self.is_windows:
            return ""
        if not self._has_custom_root:
            return _EXIT_IF_USUAL_STORE_IS_SMALL
        return f"store=${{LORE_ROOT-{shlex.quote(self.root)}}}; " + _EXIT_IF_SMALL.format(store="$store")

    def _describe_server(self, server: Data) -> None:
        server |= edit_config.load(self._source_folder / ".mcp.json")["mcpServers"]["lore"]
        super()._describe_server(server)
