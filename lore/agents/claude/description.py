"""The description of Claude Code. Light: the hook imports it."""

from __future__ import annotations

from lore.agents.description import (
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
    from lore.agents.claude.setup import ClaudeSetup

    return ClaudeSetup


def _load_reader() -> type[TranscriptReader]:
    from lore.agents.claude.transcript import ClaudeReader

    return ClaudeReader


def _load_context_reader() -> ContextReader:
    from lore.agents.claude.injected_context import ClaudeContextReader

    return ClaudeContextReader()


def _is_attended(env: Mapping[str, str], event: Mapping[str, Any]) -> bool:
    """Return whether a person is at the client, and sent the prompt: the client's scheduler sends prompts too."""
    from lore.agents.claude import scheduled_prompts

    if env.get("CLAUDE_CODE_SESSION_ATTENDED") != "1":
        return False
    return not scheduled_prompts.is_scheduled(event, env.get(PROJECT_VARIABLE, ""))


def _is_from_other_program(env: Mapping[str, str], event: Mapping[str, Any]) -> bool:
    """Return whether Cursor sent the event, or VS Code, which puts the time in each. Both can run these hooks."""
    return "cursor_version" in event or ("timestamp" in event and not env.get(SESSION_VARIABLE))


def _apply_instruction_settings(support: InstructionSupport, reader: SettingsReader) -> InstructionSupport:
    from lore.agents.claude import instruction_settings

    return instruction_settings.apply(support, reader)


def _given_instructions(env: Mapping[str, str], event: Mapping[str, Any]) -> str | None:
    """Return no text if the client has an option that may turn the files off."""
    from lore.agents.claude import launch_options

    return "" if launch_options.may_turn_files_off(env) else None


def _has_passed(event: Mapping[str, Any]) -> bool:
    """Return whether a command ended well. A failure has another event, unless the client takes its status for news."""
    if event["tool_name"] == "Monitor":  # it only starts the command
        return False
    response = event["tool_response"]
    return not any(response.get(sign) for sign in ("interrupted", "backgroundTaskId", "returnCodeInterpretation"))


def _step_of(event: Mapping[str, Any]) -> str:
    from lore.agents.claude import tool_step

    return tool_step.message_id(event)


_TOOL_CALLS = ToolSupport(
    tools={
        "Bash": Tool(command="command"),
        "Monitor": Tool(command="command"),
        "Edit": Tool(edited_file="file_path", new_text="new_string", old_text="old_string"),
        "MultiEdit": Tool(edited_file="file_path", replacements="edits", new_text="new_string", old_text="old_string"),
        "NotebookEdit": Tool(edited_file="notebook_path", new_text="new_source"),
        "Write": Tool(edited_file="file_path", new_text="content"),
        "Read": Tool(read_path="file_path"),
        "Grep": Tool(read_path="path"),
        "Glob": Tool(read_path="path"),
    },
    has_passed=_has_passed,
    refuse=deny_permission,
    hold_turn=block,
    step_of=_step_of,
)

HOME = AgentFolder(variable="CLAUDE_CONFIG_DIR", default=".claude")
HOOKS_FILE = "settings.json"
SESSION_VARIABLE = "CLAUDE_CODE_SESSION_ID"
PROJECT_VARIABLE = "CLAUDE_PROJECT_DIR"
TRANSCRIPTS = TranscriptSupport(
    folder=HOME.child("projects"),
    setting="projects_dir",
    load_reader=_load_reader,
    resume_command="claude --resume {}",
)
_INSTRUCTIONS = InstructionSupport(
    names=(("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"), ("AGENTS.md", ".claude/AGENTS.md")),
    is_always_published_for=True,
    user_files=(HOME.child("CLAUDE.md"),),
    reads_above_checkout=True,
    include_depth=4,
    rules_folder=".claude/rules",
    user_rules_folder=HOME.child("rules"),
    nested_file_tools=("Read",),
    reads_at=("startup", "resume", "fork", "clear", "compact"),
    subagent_types=("general-purpose",),  # Explore and Plan get none, and any other may have that turned off
    apply_settings=_apply_instruction_settings,
    given_text=_given_instructions,
)

CLAUDE = Agent(
    name="claude",
    title="Claude Code",
    # Its hooks and MCP servers have these too. Only AI_AGENT tells its shell from them.
    markers=ShellMarkers(others=("CLAUDECODE", SESSION_VARIABLE, PROJECT_VARIABLE)),
    home=HOME,
    skill_folders=(HOME.child("skills"),),
    transcripts=TRANSCRIPTS,
    hooks=HookSupport(
        limits_context=True,
        launch_folder_variable=PROJECT_VARIABLE,
        settings_file=HOOKS_FILE,
        tool_calls=_TOOL_CALLS,
        is_attended=_is_attended,
        is_from_other_program=_is_from_other_program,
        load_context_reader=_load_context_reader,
    ),
    instructions=_INSTRUCTIONS,
    mcp=McpSupport(starts_in_conversation_folder=True),
    load_setup=_load_setup,
)
