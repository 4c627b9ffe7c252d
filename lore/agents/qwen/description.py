"""The description of Qwen Code. Light: the hook imports it."""

from __future__ import annotations

from lore.agents.description import (
    RULES_OPENING,
    SHARED_SKILLS,
    WITH_PROMPT,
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
    deny_permission,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from lore.agents.agent_setup import AgentSetup
    from lore.agents.injected_context import ContextReader
    from lore.agents.settings_reader import SettingsReader
    from lore.agents.transcript_reader import TranscriptReader


def _load_setup() -> type[AgentSetup]:
    from lore.agents.qwen.setup import QwenSetup

    return QwenSetup


def _load_reader() -> type[TranscriptReader]:
    from lore.agents.qwen.transcript import QwenReader

    return QwenReader


def _load_context_reader() -> ContextReader:
    from lore.agents.qwen.injected_context import QwenContextReader

    return QwenContextReader()


def _apply_instruction_settings(support: InstructionSupport, reader: SettingsReader) -> InstructionSupport:
    from lore.agents.qwen import instruction_settings

    return instruction_settings.apply(support, reader)


def _translate_event(event: dict[str, Any]) -> dict[str, Any]:
    """Rename the prompts that only continue a turn. No transcript records what a hook adds to those."""
    prompt = event.get("prompt")
    if prompt == "" or str(prompt).startswith(RULES_OPENING):
        event["hook_event_name"] = "Continuation"
    return event


def _has_passed(event: Mapping[str, Any]) -> bool:
    """Return whether a command ended well. The client takes some statuses, such as 1 from `test`, for no failure."""
    _, label, rest = str(event["tool_response"]["llmContent"]).rpartition("\nExit Code: ")
    return bool(label) and rest.startswith("0\n")


_TOOL_CALLS = ToolSupport(
    tools={
        "run_shell_command": Tool(command="command", folder="directory"),
        "monitor": Tool(command="command", folder="directory"),
        "edit": Tool(edited_file="file_path", new_text="new_string", old_text="old_string"),
        "write_file": Tool(edited_file="file_path", new_text="content"),
        "notebook_edit": Tool(edited_file="notebook_path", new_text="new_source"),
        "read_file": Tool(read_path="file_path"),
        "grep_search": Tool(read_path="path"),
        "glob": Tool(read_path="path"),
    },
    has_passed=_has_passed,
    refuse=deny_permission,
    hold_turn=block,
    context_event="PostToolUse",
)

HOME = AgentFolder(variable="QWEN_HOME", default=".qwen")
HOOKS_FILE = "settings.json"
TRANSCRIPTS = TranscriptSupport(
    folder=HOME.child("projects"),
    load_reader=_load_reader,
    resume_command="qwen --resume {}",
)
_INSTRUCTIONS = InstructionSupport(
    names=(("QWEN.md", "AGENTS.md"),),
    user_files=(HOME.child("QWEN.md"), HOME.child("AGENTS.md")),
    reads_at=("startup", "resume"),
    can_be_told_to_read_again=True,
    subagent_types=(),
    apply_settings=_apply_instruction_settings,
)

QWEN = Agent(
    name="qwen",
    title="Qwen Code",
    markers=ShellMarkers(names=("QWEN_CODE",)),
    home=HOME,
    skill_folders=(SHARED_SKILLS, HOME.child("skills")),
    transcripts=TRANSCRIPTS,
    hooks=HookSupport(
        delivery=WITH_PROMPT,
        pins_start_context=True,  # in the system prompt
        settings_file=HOOKS_FILE,
        tool_calls=_TOOL_CALLS,
        load_context_reader=_load_context_reader,
        translate_event=_translate_event,
    ),
    instructions=_INSTRUCTIONS,
    mcp=McpSupport(starts_in_conversation_folder=True),
    load_setup=_load_setup,
)
