"""The description of GitHub Copilot CLI. Light: the hook imports it.

lore's hooks go by Claude Code's names for events. Copilot CLI then names its tools as Claude Code does, too, but keeps
its own names for their arguments.
"""

from __future__ import annotations

import os

from lore.agents.description import (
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
    from lore.agents.transcript_reader import TranscriptReader


def _load_setup() -> type[AgentSetup]:
    from lore.agents.copilot.setup import CopilotSetup

    return CopilotSetup


def _load_reader() -> type[TranscriptReader]:
    from lore.agents.copilot.transcript import CopilotReader

    return CopilotReader


def _load_context_reader() -> ContextReader:
    from lore.agents.copilot.injected_context import CopilotContextReader

    return CopilotContextReader()


def _translate_event(event: dict[str, Any]) -> dict[str, Any]:
    if event.get("source") == "new":
        event["source"] = "startup"
    if "agent_id" in event:
        if event["hook_event_name"] == "Stop":  # the turn goes on in its parent
            event["hook_event_name"] = "SubagentStop"
        event["session_id"] = event.get("parent_agent_id") or event.get("session_id")
    else:  # few events name the transcript
        session = os.path.basename(str(event.get("session_id")))
        event["transcript_path"] = os.path.join(TRANSCRIPTS.folder.path(os.environ), session, TRANSCRIPT_FILE)
    _translate_tool_call(event)
    return event


def _translate_tool_call(event: dict[str, Any]) -> None:
    arguments = event.get("tool_input")
    if event.get("tool_name") == "Edit" and isinstance(arguments, str):
        event["tool_name"] = "apply_patch"
        event["tool_input"] = {"patch": arguments}
    elif isinstance(arguments, dict) and isinstance(arguments.get("paths"), list) and arguments["paths"]:
        arguments["paths"] = arguments["paths"][0]


def _is_from_other_program(env: Mapping[str, str], event: Mapping[str, Any]) -> bool:
    """Return whether VS Code sent the event. Its events look alike, but it gives a hook neither of these variables."""
    return "timestamp" in event and not env.get("COPILOT_PROJECT_DIR") and not env.get("CLAUDE_PROJECT_DIR")


def _has_passed(event: Mapping[str, Any]) -> bool:
    """Return whether a command ended well. Only the last line of the text for the model has its status."""
    return str(event["tool_result"]["text_result_for_llm"]).rstrip().endswith(" with exit code 0>")


_TOOL_CALLS = ToolSupport(
    tools={
        "Bash": Tool(command="command"),
        "Edit": Tool(edited_file="path", new_text="new_str", old_text="old_str"),
        "Write": Tool(edited_file="path", new_text="file_text"),
        "apply_patch": Tool(patch="patch"),  # it arrives as an Edit
        "Read": Tool(read_path="path"),
        "Grep": Tool(read_path="paths"),
        "Glob": Tool(read_path="paths"),
    },
    has_passed=_has_passed,
    refuse=deny_permission,
    hold_turn=block,
    context_event="PostToolUse",  # a resume drops the context from before a call
)

HOME = AgentFolder(variable="COPILOT_HOME", default=".copilot")
HOOKS_FILE = os.path.join("hooks", "lore.json")
TRANSCRIPT_FILE = "events.jsonl"  # in a folder for each conversation
TRANSCRIPTS = TranscriptSupport(
    folder=HOME.child("session-state"),
    load_reader=_load_reader,
    resume_command="copilot --resume={}",
)
_INSTRUCTIONS = InstructionSupport(
    names=(("AGENTS.md", "CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md"),),
    user_files=(HOME.child("copilot-instructions.md"),),
    reads_at=("startup", "resume"),
    can_be_told_to_read_again=True,
    subagent_types=(),
)

COPILOT = Agent(
    name="copilot",
    title="GitHub Copilot CLI",
    markers=ShellMarkers(names=("COPILOT_CLI",)),
    home=HOME,
    skill_folders=(SHARED_SKILLS, HOME.child("skills")),
    transcripts=TRANSCRIPTS,
    hooks=HookSupport(
        delivery=WITH_PROMPT,
        pins_start_context=True,
        settings_file=HOOKS_FILE,
        tool_calls=_TOOL_CALLS,
        load_context_reader=_load_context_reader,
        translate_event=_translate_event,
        is_from_other_program=_is_from_other_program,
        context_key="additionalContext",
    ),
    instructions=_INSTRUCTIONS,
    mcp=McpSupport(starts_in_conversation_folder=True),
    load_setup=_load_setup,
)
