"""The description of OpenClaw. Light: the hook imports it."""

from __future__ import annotations

from lore.agents.description import (
    IN_SYSTEM_PROMPT,
    SHARED_SKILLS,
    Agent,
    AgentFolder,
    HookSupport,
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
    from lore.agents.openclaw.setup import OpenClawSetup

    return OpenClawSetup


def _load_reader() -> type[TranscriptReader]:
    from lore.agents.openclaw.transcript import OpenClawReader

    return OpenClawReader


def _has_passed(event: Mapping[str, Any]) -> bool:
    return bool(event["tool_response"].get("exit") == 0)


def _step_of(event: Mapping[str, Any]) -> str:
    return str(event.get("step") or "")


# It lets a plugin hold the end of a turn only if that turn has changed nothing, which is of no use to a guard.
_TOOL_CALLS = ToolSupport(
    tools={
        "exec": Tool(command="command", folder="workdir"),
        "edit": Tool(edited_file="path", new_text="newText", old_text="oldText", replacements="edits"),
        "write": Tool(edited_file="path", new_text="content"),
        "apply_patch": Tool(patch="input"),
        "read": Tool(read_path="path"),
        "ls": Tool(read_path="path"),
    },
    has_passed=_has_passed,
    refuse=block,
    step_of=_step_of,
    context_event="PostToolUse",
)

HOME = AgentFolder(variable="OPENCLAW_STATE_DIR", default=".openclaw")
HOOKS_FILE = "extensions/lore/index.js"
TRANSCRIPTS = TranscriptSupport(
    folder=HOME.child("agents"),
    database="main/agent/openclaw-agent.sqlite",
    load_reader=_load_reader,
)

OPENCLAW = Agent(
    name="openclaw",
    title="OpenClaw",
    markers=ShellMarkers(names=("OPENCLAW_SHELL",)),
    home=HOME,
    skill_folders=(SHARED_SKILLS, HOME.child("skills")),
    transcripts=TRANSCRIPTS,
    # As setup.js calls them.
    hooks=HookSupport(
        delivery=IN_SYSTEM_PROMPT, names_transcript=False, settings_file=HOOKS_FILE, tool_calls=_TOOL_CALLS
    ),
    mcp=McpSupport(starts_in_conversation_folder=True),  # since setup names its workspace
    load_setup=_load_setup,
)
