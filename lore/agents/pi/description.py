"""The description of pi. Light: the hook imports it."""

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
    from lore.agents.transcript_reader import TranscriptReader


def _load_setup() -> type[AgentSetup]:
    from lore.agents.pi.setup import PiSetup

    return PiSetup


def _load_reader() -> type[TranscriptReader]:
    from lore.agents.pi.transcript import PiReader

    return PiReader


def _has_passed(event: Mapping[str, Any]) -> bool:
    return event.get("failed") is False


def _step_of(event: Mapping[str, Any]) -> str:
    return str(event.get("step") or "")


def _given_text(env: Mapping[str, str], event: Mapping[str, Any]) -> str:
    """Return the text of the instruction files that pi has loaded. An option can keep it from loading any."""
    return str(event.get("instructions") or "")


_TOOL_CALLS = ToolSupport(
    tools={
        "bash": Tool(command="command"),
        "powershell": Tool(command="command"),
        "edit": Tool(edited_file="path", new_text="newText", old_text="oldText", replacements="edits"),
        "write": Tool(edited_file="path", new_text="content"),
        "read": Tool(read_path="path"),
        "grep": Tool(read_path="path"),
        "find": Tool(read_path="path"),
        "ls": Tool(read_path="path"),
    },
    has_passed=_has_passed,
    refuse=block,
    hold_turn=block,
    step_of=_step_of,
    context_event="PostToolUse",
)

HOME = AgentFolder(variable="PI_CODING_AGENT_DIR", default=".pi/agent")
HOOKS_FILE = "extensions/lore.js"
TRANSCRIPTS = TranscriptSupport(
    folder=HOME.child("sessions"),
    load_reader=_load_reader,
    resume_command="pi --session {}",
)
_INSTRUCTION_FILES = ("AGENTS.override.md", "AGENTS.md", "CLAUDE.md")
_INSTRUCTIONS = InstructionSupport(
    names=tuple((name,) for name in _INSTRUCTION_FILES),
    chooses_in_each_folder=True,
    user_files=tuple(HOME.child(name) for name in _INSTRUCTION_FILES),
    reads_above_checkout=True,
    given_text=_given_text,
)

PI = Agent(
    name="pi",
    title="pi",
    markers=ShellMarkers(names=("PI_SESSION_ID",)),
    home=HOME,
    skill_folders=(SHARED_SKILLS, HOME.child("skills")),
    transcripts=TRANSCRIPTS,
    # As setup.js calls them.
    hooks=HookSupport(delivery=IN_SYSTEM_PROMPT, settings_file=HOOKS_FILE, tool_calls=_TOOL_CALLS),
    instructions=_INSTRUCTIONS,
    mcp=McpSupport(starts_in_conversation_folder=True),
    load_setup=_load_setup,
)
