"""An agent for which lore also comes as a plugin. Setup installs from that plugin's folder."""

import os
import shlex
from abc import abstractmethod
from collections.abc import Mapping
from pathlib import Path

from lore.agents.agent_setup import HookTableSetup, SetupStep
from lore.agents.config_files import edit_config
from lore.agents.config_files.edit_config import Data, Rewrite
from lore.agents.hook_tables import handlers_of
from lore.base import files

_OURS = "<!-- Part of lore"
_LAUNCHER = 'sh "${CLAUDE_PLUGIN_ROOT}/hooks/run.sh"'


class PluginSetup(HookTableSetup):
    bundle: str  # the folder of its plugin
    skill_folders: list[Path]  # where it looks for the person's skills. Approved ones go to the first.

    @abstractmethod
    def plugin_is_enabled(self, marketplace: str) -> bool: ...

    def plugin(self) -> Path | None:
        """The installed plugin, if it is on and is ours: LORE's has the same name."""
        for launcher in sorted(
            self.home.glob("plugins/cache/*/lore/*/hooks/run.sh"), key=os.path.getmtime, reverse=True
        ):
            if self.plugin_is_enabled(launcher.parents[3].name) and "lore-hook" in (files.read_text(launcher) or ""):
                return launcher.parents[1]
        return None

    def plugin_commands(self, event: str) -> list[str]:
        plugin = self.plugin()
        return (
            [each["command"] for each in handlers_of(edit_config.load(plugin / "hooks/hooks.json"), event)]
            if plugin
            else []
        )

    def files_step(self, folders: Mapping[str, str], *, install: bool) -> SetupStep:
        """Copy folders of the plugin into the agent's home. A file that lore did not put there is never touched."""

        def placing(text: str | None) -> Rewrite:
            return lambda before: before if before is not None and _OURS not in before else text

        rewrites = {
            self.home / target / source.relative_to(self._bundled / folder): placing(
                source.read_text("utf-8") if install else None
            )
            for folder, target in folders.items()
            for source in sorted((self._bundled / folder).rglob("*.md"))
        }
        return SetupStep(
            "Teach it to use lore (skills and commands)" if install else "Remove lore's skills and commands", rewrites
        )

    @property
    def _bundled(self) -> Path:
        package = Path(__file__).parents[1]
        return package / "bundled" / self.bundle if (package / "bundled").is_dir() else package.parent / self.bundle

    def _hooks(self) -> Data:
        """The plugin's, but calling the installed program."""
        call = shlex.join(self._hook_call)
        data = edit_config.load(self._bundled / "hooks" / "hooks.json")
        for event in data["hooks"]:
            for handler in handlers_of(data, event):
                handler["command"] = handler["command"].replace(_LAUNCHER, call)
        return dict(data["hooks"])

    def _describe_server(self, server: Data) -> None:
        server |= edit_config.load(self._bundled / ".mcp.json")["mcpServers"]["lore"]
        super()._describe_server(server)
