"""The description of Cursor. Light: the hook imports it."""

from __future__ import annotations

from lore.agents.cursor.hook_events import HOOKS
from lore.agents.description import Agent, AgentFolder, McpSupport, ShellMarkers, TranscriptSupport

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from pathlib import Path

    from lore.agents.agent_setup import AgentSetup
    from lore.agents.transcript_reader import TranscriptReader


def _load_setup() -> type[AgentSetup]:
    from lore.agents.cursor.setup import CursorSetup

    return CursorSetup


def _load_file_reader() -> type[TranscriptReader]:
    from lore.agents.cursor.transcript import CursorFileReader

    return CursorFileReader


def _load_database_reader() -> type[TranscriptReader]:
    from lore.agents.cursor.transcript import CursorDatabaseReader

    return CursorDatabaseReader


def editor_databases(env: Mapping[str, str]) -> list[Path]:
    """Return where the editor would keep its database."""
    from lore.agents.application_folders import application_settings

    return [application_settings(env) / "Cursor/User/globalStorage/state.vscdb"]


TRANSCRIPTS = TranscriptSupport(
    folder=AgentFolder(default=".cursor", subfolder="projects"),
    load_reader=_load_file_reader,
    load_second_reader=_load_database_reader,
    other_places=editor_databases,
)

CURSOR = Agent(
    name="cursor",
    title="Cursor",
    markers=ShellMarkers(names=("CURSOR_AGENT",)),  # not CURSOR_TRACE_ID, which the person's own terminal has too
    home=AgentFolder(default=".cursor"),
    transcripts=TRANSCRIPTS,
    hooks=HOOKS,
    mcp=McpSupport(starts_in_unrelated_folder=True),
    load_setup=_load_setup,
)
