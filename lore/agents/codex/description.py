"""The description of Codex. Light: the hook imports it."""

from __future__ import annotations

from lore.agents.description import (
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
    deny_permission,
)
from lore.base import fast_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from lore.agents.agent_setup import AgentSetup
    from lore.agents.injected_context import ContextReader
    from lore.agents.settings_reader import SettingsReader
    from lore.agents.transcript_reader import TranscriptReader

_MAX_FIRST_LINE = 4 << 20
_IDE_CONTEXT = "# Context from my IDE setup:"
_REQUEST_HEADINGS = ("\n## My request for Codex:", "\n## My request:")


def _load_setup() -> type[AgentSetup]:
    from lore.agents.codex.setup import CodexSetup

    return CodexSetup


def _load_reader() -> type[TranscriptReader]:
    from lore.agents.codex.transcript import CodexReader

    return CodexReader


def _load_context_reader() -> ContextReader:
    from lore.agents.codex.injected_context import CodexContextReader

    return CodexContextReader()


def _session_meta(event: Mapping[str, Any]) -> dict[str, Any]:
    """Return the transcript's first record, which says where the conversation began. It is empty if unreadable."""
    try:
        with open(str(event.get("transcript_path")), "rb") as file:
            return dict(fast_json.loads(file.readline(_MAX_FIRST_LINE))["payload"])
    except (OSError, ValueError, LookupError, TypeError):
        return {}


def _is_attended(env: Mapping[str, str], event: Mapping[str, Any]) -> bool:
    """Return whether a person began the conversation in the terminal client."""
    if env.get("CLAUDECODE"):  # Claude Code started this client
        return False
    meta = _session_meta(event)
    return meta.get("originator") in ("codex-tui", "codex_cli_rs") and meta.get("thread_source", "user") == "user"


def _is_in_app(event: Mapping[str, Any]) -> bool:
    """Return whether the conversation began in the IDE extension or the desktop app.

    Any program that drives `codex app-server` can give these names, and its prompts look like a person's.
    """
    originator = str(_session_meta(event).get("originator"))
    return originator == "codex_vscode" or originator.startswith("Codex ")


def _typed_part(prompt: str) -> str:
    """Return a prompt without the editor's open files and selection. The last heading counts, as it does for Codex."""
    if not prompt.startswith(_IDE_CONTEXT):
        return prompt
    request_start = max(prompt.rfind(heading) for heading in _REQUEST_HEADINGS)
    if request_start < 0:
        return prompt
    return prompt[request_start:].partition(":")[2]


def _apply_instruction_settings(support: InstructionSupport, reader: SettingsReader) -> InstructionSupport:
    from lore.agents.codex import instruction_settings

    return instruction_settings.apply(support, reader)


def _given_instructions(env: Mapping[str, str], event: Mapping[str, Any]) -> str | None:
    """It reads the files when a conversation opens, but runs the start hook only at the first prompt."""
    from lore.agents.codex import injected_context

    if not event.get("transcript_path"):
        return None
    return injected_context.given_instructions(event["transcript_path"])


def _has_passed(event: Mapping[str, Any]) -> bool:
    from lore.agents.codex import exit_status

    return exit_status.has_passed(event.get("transcript_path"), event["tool_use_id"])


# It reads files with its shell. A command's `workdir` arrives as the event's `cwd`.
_TOOL_CALLS = ToolSupport(
    tools={"Bash": Tool(command="command"), "apply_patch": Tool(patch="command")},
    has_passed=_has_passed,
    refuse=deny_permission,
    hold_turn=block,
)

HOME = AgentFolder(variable="CODEX_HOME", default=".codex")
HOOKS_FILE = "hooks.json"
SESSION_VARIABLE = "CODEX_THREAD_ID"
TRANSCRIPTS = TranscriptSupport(
    folder=HOME.child("sessions"),
    setting="codex_sessions_dir",
    load_reader=_load_reader,
    resume_command="codex resume {}",
    archive_folder="archived_sessions",
    unarchive_command="codex unarchive {}",
)
_INSTRUCTIONS = InstructionSupport(
    names=(("AGENTS.override.md",), ("AGENTS.md",)),
    is_always_published_for=True,
    chooses_in_each_folder=True,
    user_files=(HOME.child("AGENTS.override.md"), HOME.child("AGENTS.md")),
    max_bytes=32 << 10,
    reads_at=("startup", "resume", "fork", "clear"),
    apply_settings=_apply_instruction_settings,
    given_text=_given_instructions,
)

CODEX = Agent(
    name="codex",
    title="Codex",
    markers=ShellMarkers(
        names=(
            SESSION_VARIABLE,
            "CODEX_SESSION_ID",
            "CODEX_TOOL_CALL_ID",
            "CODEX_CI",
            "CODEX_SANDBOX",
            "CODEX_SANDBOX_NETWORK_DISABLED",
        )
    ),
    home=HOME,
    skill_folders=(SHARED_SKILLS, HOME.child("skills")),
    transcripts=TRANSCRIPTS,
    hooks=HookSupport(
        subagent_inherits_history=True,
        compact_follows_resume=True,
        settings_file=HOOKS_FILE,
        tool_calls=_TOOL_CALLS,
        is_attended=_is_attended,
        is_in_app=_is_in_app,
        typed_part=_typed_part,
        load_context_reader=_load_context_reader,
    ),
    instructions=_INSTRUCTIONS,
    mcp=McpSupport(starts_in_conversation_folder=True, gives_roots=False),
    load_setup=_load_setup,
)
