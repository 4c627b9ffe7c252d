"""The description of Hermes Agent. Light: the hook imports it."""

from __future__ import annotations

from lore.agents.description import (
    WITH_PROMPT,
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
    from lore.agents.injected_context import ContextReader
    from lore.agents.transcript_reader import TranscriptReader


def _load_setup() -> type[AgentSetup]:
    from lore.agents.hermes.setup import HermesSetup

    return HermesSetup


def _load_reader() -> type[TranscriptReader]:
    from lore.agents.hermes.transcript import HermesReader

    return HermesReader


def _load_context_reader() -> ContextReader:
    from lore.agents.hermes.injected_context import HermesContextReader

    return HermesContextReader()


def _has_passed(event: Mapping[str, Any]) -> bool:
    # A command in the background reports 0 as soon as it has started.
    return bool(event["tool_response"].get("exit_code") == 0 and not event["tool_input"].get("background"))


def _step_of(event: Mapping[str, Any]) -> str:
    return str(event.get("step") or "")


# The plugin gives every call a `workdir`, and names the second mode of `patch` as a tool of its own.
TOOL_CALLS = ToolSupport(
    tools={
        "terminal": Tool(command="command", folder="workdir"),
        "write_file": Tool(edited_file="path", new_text="content", folder="workdir"),
        "patch": Tool(edited_file="path", new_text="new_string", old_text="old_string", folder="workdir"),
        "patch_files": Tool(patch="patch", folder="workdir"),
        "read_file": Tool(read_path="path", folder="workdir"),
        "search_files": Tool(read_path="path", folder="workdir"),
    },
    has_passed=_has_passed,
    refuse=block,
    hold_turn=block,
    step_of=_step_of,
    context_event="PostToolUse",
)

HOME = AgentFolder(variable="HERMES_HOME", default=".hermes")
COMMANDS_FILE = "plugins/lore/commands.json"
TRANSCRIPTS = TranscriptSupport(
    folder=HOME, database="state.db", load_reader=_load_reader, resume_command="hermes --resume {}"
)

HERMES = Agent(
    name="hermes",
    title="Hermes Agent",
    # A script that its `execute_code` runs has only the second.
    markers=ShellMarkers(names=("HERMES_SESSION_ID", "HERMES_RPC_SOCKET")),
    home=HOME,
    skill_folders=(HOME.child("skills"),),
    transcripts=TRANSCRIPTS,
    # As the plugin calls them. It asks for the system prompt's text as for a prompt that has no history.
    hooks=HookSupport(
        delivery=WITH_PROMPT,
        names_transcript=False,
        settings_file=COMMANDS_FILE,
        tool_calls=TOOL_CALLS,
        load_context_reader=_load_context_reader,
    ),
    mcp=McpSupport(starts_in_conversation_folder=True),
    load_setup=_load_setup,
)
