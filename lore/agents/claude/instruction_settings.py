"""The settings that change which instruction files Claude Code loads. Light: the hook imports it."""

from __future__ import annotations

import os

from lore.agents.claude.description import HOME
from lore.agents.settings_reader import UnsureWhatLoads

TYPE_CHECKING = False
if TYPE_CHECKING:
    from lore.agents.description import InstructionSupport
    from lore.agents.settings_reader import SettingsReader

_OFF_SWITCHES = ("CLAUDE_CODE_DISABLE_CLAUDE_MDS", "CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE")
_MANAGED_FOLDERS = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")
# The last two are options of a built-in plugin, so they stand deeper in a file.
_SETTINGS = ("claudeMdExcludes", "instructionFiles", "projectInstructions")
_KNOWN_TO_LOAD_AGENTS_MD = [2, 1, 358]


def apply(support: InstructionSupport, reader: SettingsReader) -> InstructionSupport:
    for name in _OFF_SWITCHES:
        if reader.is_set(name):
            raise UnsureWhatLoads(f"{name} is set")
    if reader.variable("CLAUDE_CODE_ENTRYPOINT") in ("sdk-py", "sdk-ts"):
        raise UnsureWhatLoads("a program that uses the Agent SDK chooses for itself")
    for path in _settings_files(reader):
        settings = str(reader.read_settings(path))
        for name in _SETTINGS:
            if f"'{name}': " in settings.replace(f"'{name}': []", ""):
                raise UnsureWhatLoads(f"{path} sets {name}")
    if _is_older(reader.variable("AI_AGENT")):
        return support.changed(names=support.names[:1], reads_at=("startup", "clear"))
    return support


def _settings_files(reader: SettingsReader) -> list[str]:
    paths = [reader.locate(HOME.child("settings.json"))]
    for folder in dict.fromkeys([reader.top, reader.cwd]):
        paths += [os.path.join(folder, ".claude", name) for name in ("settings.json", "settings.local.json")]
    return paths + [os.path.join(folder, "managed-settings.json") for folder in _MANAGED_FOLDERS]


def _is_older(marker: str) -> bool:
    """Return whether a marker such as `claude-code_2-1-300_harness` names a version that may not load AGENTS.md."""
    program, _, rest = marker.partition("_")
    numbers = rest.partition("_")[0].split("-")
    if program != "claude-code" or not all(map(str.isdecimal, numbers)):
        return False
    return list(map(int, numbers)) < _KNOWN_TO_LOAD_AGENTS_MD
