"""The description of OpenCode. Light: the hook imports it."""

from __future__ import annotations

from lore.agents.description import (
    IN_SYSTEM_PROMPT,
    SHARED_SKILLS,
    Agent,
    AgentFolder,
    HookSupport,
    InstructionSupport,
    McpSupport,
    ShellMarkers,
    Tool,
    ToolSupport,
    TranscriptSupport,
    block,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from lore.agents.agent_setup import AgentSetup
    from lore.agents.settings_reader import SettingsReader
    from lore.agents.transcript_reader import TranscriptReader


def _load_setup() -> type[AgentSetup]:
    from lore.agents.opencode.setup import OpenCodeSetup

    return OpenCodeSetup


def _load_reader() -> type[TranscriptReader]:
    from lore.agents.opencode.transcript import OpenCodeReader

    return OpenCodeReader


def _apply_instruction_settings(support: InstructionSupport, reader: SettingsReader) -> InstructionSupport:
    from lore.agents.opencode import instruction_settings

    return instruction_settings.apply(support, reader)


def _has_passed(event: Mapping[str, Any]) -> bool:
    return bool(event["tool_response"].get("exit") == 0)


def _step_of(event: Mapping[str, Any]) -> str:
    return str(event.get("step") or "")


_TOOL_CALLS = ToolSupport(
    tools={
        "bash": Tool(command="command", folder="workdir"),
        "edit": Tool(edited_file="filePath", new_text="newString", old_text="oldString"),
        "write": Tool(edited_file="filePath", new_text="content"),
        "apply_patch": Tool(patch="patchText"),
        "read": Tool(read_path="filePath"),
        "grep": Tool(read_path="path"),
        "glob": Tool(read_path="path"),
    },
    has_passed=_has_passed,
    refuse=block,
    hold_turn=block,
    step_of=_step_of,
    context_event="PostToolUse",
)

HOOKS_FILE = "plugins/lore.js"
HOME = AgentFolder(variable="XDG_CONFIG_HOME", default=".config", subfolder="opencode")
TRANSCRIPTS = TranscriptSupport(
    folder=AgentFolder(variable="XDG_DATA_HOME", default=".local/share", subfolder="opencode"),
    database="opencode.db",
    database_variable="OPENCODE_DB",
    load_reader=_load_reader,
    resume_command="opencode --session {}",
)
_INSTRUCTIONS = InstructionSupport(
    names=(("AGENTS.md",), ("CLAUDE.md",), ("CONTEXT.md",)),
    user_files=(HOME.child("AGENTS.md"), AgentFolder(default=".claude", subfolder="CLAUDE.md")),
    nested_file_tools=("read",),
    reads_at_each_prompt=True,
    apply_settings=_apply_instruction_settings,
)

OPENCODE = Agent(
    name="opencode",
    title="OpenCode",
    # The terminal in its app is the person's, and inherits its marker. Its agent's shell has no terminal.
    markers=ShellMarkers(names=("OPENCODE",), persons_terminal="OPENCODE_TERMINAL"),
    home=HOME,
    # It reads Claude Code's folder too, and keeps one skill of each name.
    skill_folders=(SHARED_SKILLS, HOME.child("skills")),
    transcripts=TRANSCRIPTS,
    # As setup.js calls them.
    hooks=HookSupport(
        delivery=IN_SYSTEM_PROMPT, names_transcript=False, settings_file=HOOKS_FILE, tool_calls=_TOOL_CALLS
    ),
    instructions=_INSTRUCTIONS,
    mcp=McpSupport(starts_in_conversation_folder=True),
    load_setup=_load_setup,
)
