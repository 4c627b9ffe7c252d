"""The description of Gemini CLI. Light: the hook imports it."""

from __future__ import annotations

from lore.agents.description import (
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
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from pathlib import Path
    from typing import Any

    from lore.agents.agent_setup import AgentSetup
    from lore.agents.injected_context import ContextReader
    from lore.agents.settings_reader import SettingsReader
    from lore.agents.transcript_reader import TranscriptReader


def _load_setup() -> type[AgentSetup]:
    from lore.agents.gemini.setup import GeminiSetup

    return GeminiSetup


def folders_in_sandbox(env: Mapping[str, str]) -> list[Path]:
    """Return where it keeps conversations under its sandbox on macOS. XDG_CACHE_HOME plays no part in that."""
    return [HOME.absolute(env).parent / ".cache" / ".gemini" / "tmp"]


def _load_reader() -> type[TranscriptReader]:
    from lore.agents.gemini.transcript import GeminiReader

    return GeminiReader


def _load_context_reader() -> ContextReader:
    from lore.agents.gemini.injected_context import GeminiContextReader

    return GeminiContextReader()


def _apply_instruction_settings(support: InstructionSupport, reader: SettingsReader) -> InstructionSupport:
    from lore.agents.gemini import instruction_settings

    return instruction_settings.apply(support, reader)


def _has_passed(event: Mapping[str, Any]) -> bool:
    """Return whether a command ended well. Only the last lines of the text for the model say that it did not."""
    response = event["tool_response"]
    if response.get("error") or event["tool_input"].get("is_background"):
        return False
    lines = str(response["llmContent"]).splitlines()
    return not any(line.startswith(_FAILURE_LINES) for line in lines[:2] + lines[-5:])


def _deny(reason: str) -> dict[str, Any]:
    return {"decision": "deny", "reason": reason}


_FAILURE_LINES = ("Exit Code: ", "Signal: ", "Command was ", "Command moved to background")
_TOOL_CALLS = ToolSupport(
    tools={
        "run_shell_command": Tool(command="command", folder="dir_path"),
        "replace": Tool(edited_file="file_path", new_text="new_string", old_text="old_string"),
        "write_file": Tool(edited_file="file_path", new_text="content"),
        "read_file": Tool(read_path="file_path"),
        "grep_search": Tool(read_path="dir_path"),
        "glob": Tool(read_path="dir_path"),
        "list_directory": Tool(read_path="dir_path"),
        "invoke_agent": Tool(runs_unmarked_subagent=True),
    },
    has_passed=_has_passed,
    refuse=_deny,
    hold_turn=_deny,
    context_event="PostToolUse",
)

HOME = AgentFolder(variable="GEMINI_CLI_HOME", subfolder=".gemini")
HOOKS_FILE = "settings.json"
TRANSCRIPTS = TranscriptSupport(
    folder=HOME.child("tmp"),
    load_reader=_load_reader,
    resume_command="gemini --resume {}",
    other_places=folders_in_sandbox,
)
# Only its hooks have these.
PROJECT_VARIABLE = "GEMINI_PROJECT_DIR"
SESSION_VARIABLE = "GEMINI_SESSION_ID"
# It loads nested files too, but only once for a conversation and all its subagents, so lore does not count on those.
_INSTRUCTIONS = InstructionSupport(
    names=(("GEMINI.md",),),
    user_files=(HOME.child("GEMINI.md"),),
    include_depth=5,
    includes_from_checkout=True,
    reads_at=("startup", "resume"),
    can_be_told_to_read_again=True,
    apply_settings=_apply_instruction_settings,
)

GEMINI = Agent(
    name="gemini",
    title="Gemini CLI",
    markers=ShellMarkers(names=("GEMINI_CLI",), others=(PROJECT_VARIABLE, SESSION_VARIABLE)),
    home=HOME,
    # The first is SHARED_SKILLS, unless that variable moves it.
    skill_folders=(AgentFolder(variable=HOME.variable, subfolder=".agents").child("skills"), HOME.child("skills")),
    transcripts=TRANSCRIPTS,
    hooks=HookSupport(
        # Headless, it puts a start's context in front of the prompt, and a resume then drops both. And no event says
        # that it has compressed or rewound a history.
        delivery=WITH_PROMPT,
        event_names=(
            ("UserPromptSubmit", "BeforeAgent"),
            ("PreToolUse", "BeforeTool"),
            ("PostToolUse", "AfterTool"),
            ("Stop", "AfterAgent"),
        ),
        settings_file=HOOKS_FILE,
        tool_calls=_TOOL_CALLS,
        load_context_reader=_load_context_reader,
    ),
    instructions=_INSTRUCTIONS,
    mcp=McpSupport(starts_in_conversation_folder=True),
    load_setup=_load_setup,
)
