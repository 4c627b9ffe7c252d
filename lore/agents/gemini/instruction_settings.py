"""The settings that change which instruction files Gemini CLI loads. Light: the hook imports it."""

from __future__ import annotations

import os

from lore.agents.gemini.description import HOME
from lore.agents.settings_reader import UnsureWhatLoads

TYPE_CHECKING = False
if TYPE_CHECKING:
    from lore.agents.description import InstructionSupport
    from lore.agents.settings_reader import SettingsReader

_SYSTEM_FILES = ("/etc/gemini-cli/settings.json", "/Library/Application Support/GeminiCli/settings.json")


def apply(support: InstructionSupport, reader: SettingsReader) -> InstructionSupport:
    paths = [reader.locate(HOME.child("settings.json")), os.path.join(reader.cwd, ".gemini", "settings.json")]
    paths += filter(None, [*_SYSTEM_FILES, reader.variable("GEMINI_CLI_SYSTEM_SETTINGS_PATH")])
    added_names = []
    for path in paths:  # a later one wins
        context = reader.read_settings(path).get("context")
        if not isinstance(context, dict):
            continue
        if context.get("memoryBoundaryMarkers", [".git"]) != [".git"]:
            raise UnsureWhatLoads(f"{path} sets context.memoryBoundaryMarkers")
        names = context.get("fileName")
        if names and not isinstance(names, list):
            names = [names]
        if names:
            added_names = list(map(str, names))
    # GEMINI.md is loaded beside them.
    return support.changed(names=((*added_names, *support.names[0]),))
