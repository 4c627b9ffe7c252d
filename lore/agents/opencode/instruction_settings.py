"""The settings that change which instruction files OpenCode loads. Light: the hook imports it."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from lore.agents.description import InstructionSupport
    from lore.agents.settings_reader import SettingsReader


def apply(support: InstructionSupport, reader: SettingsReader) -> InstructionSupport:
    if reader.is_set("OPENCODE_DISABLE_CLAUDE_CODE") or reader.is_set("OPENCODE_DISABLE_CLAUDE_CODE_PROMPT"):
        names = tuple(names for names in support.names if names != ("CLAUDE.md",))
        support = support.changed(names=names, user_files=support.user_files[:1])
    if reader.is_set("OPENCODE_DISABLE_PROJECT_CONFIG"):
        support = support.changed(names=())
    if reader.variable("OPENCODE_CONFIG_DIR"):
        support = support.changed(user_files=())
    return support
