"""The settings that change which instruction files Qwen Code loads. Light: the hook imports it."""

from __future__ import annotations

import os

from lore.agents.qwen.description import HOME
from lore.agents.settings_reader import UnsureWhatLoads

TYPE_CHECKING = False
if TYPE_CHECKING:
    from lore.agents.description import InstructionSupport
    from lore.agents.settings_reader import SettingsReader

_SYSTEM_FILES = ("/etc/qwen-code/settings.json", "/Library/Application Support/QwenCode/settings.json")


def apply(support: InstructionSupport, reader: SettingsReader) -> InstructionSupport:
    paths = [reader.locate(HOME.child("settings.json")), os.path.join(reader.cwd, ".qwen", "settings.json")]
    paths += filter(None, [*_SYSTEM_FILES, reader.variable("QWEN_CODE_SYSTEM_SETTINGS_PATH")])
    for path in paths:
        match reader.read_settings(path):
            case {"context": {"fileName": names}} if names:
                raise UnsureWhatLoads(f"{path} sets context.fileName")
            case {"security": {"folderTrust": {"enabled": True}}}:
                raise UnsureWhatLoads(f"{path} sets security.folderTrust")
    return support
