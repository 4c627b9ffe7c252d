"""The description of Cline. Light: the hook imports it."""

from __future__ import annotations

from lore.agents.description import Agent, AgentFolder, ShellMarkers, TranscriptSupport

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from pathlib import Path

    from lore.agents.transcript_reader import TranscriptReader

_EDITORS = ("Code", "Code - Insiders", "VSCodium", "Cursor", "Windsurf")
_TASKS_IN_EDITOR = "User/globalStorage/saoudrizwan.claude-dev/tasks"


def tasks_in_editors(env: Mapping[str, str]) -> list[Path]:
    """Return the folder in which the extension would keep its tasks, for each editor."""
    from lore.agents.application_folders import application_settings

    applications = application_settings(env)
    return [applications / editor / _TASKS_IN_EDITOR for editor in _EDITORS]


def _load_reader() -> type[TranscriptReader]:
    from lore.agents.cline.transcript import ClineReader

    return ClineReader


TRANSCRIPTS = TranscriptSupport(
    folder=AgentFolder(variable="CLINE_DIR", default=".cline", subfolder="data"),
    load_reader=_load_reader,
    other_places=tasks_in_editors,
)

CLINE = Agent(
    name="cline",
    title="Cline",
    markers=ShellMarkers(names=("CLINE_ACTIVE", "CLINE_CONNECTOR_CLI_LAUNCH")),
    transcripts=TRANSCRIPTS,
)
