"""The description of Cline. Light: the hook imports it."""

from __future__ import annotations

from lore.agents.description import Agent, AgentFolder, ShellMarkers, TranscriptSupport

TYPE_CHECKING = False
if TYPE_CHECKING:
    from lore.agents.transcript_reader import TranscriptReader


def _load_reader() -> type[TranscriptReader]:
    from lore.agents.cline.transcript import ClineReader

    return ClineReader


TRANSCRIPTS = TranscriptSupport(
    folder=AgentFolder(variable="CLINE_DIR", default=".cline", subfolder="data"),
    load_reader=_load_reader,
)

CLINE = Agent(
    name="cline",
    title="Cline",
    markers=ShellMarkers(names=("CLINE_ACTIVE", "CLINE_CONNECTOR_CLI_LAUNCH")),
    transcripts=TRANSCRIPTS,
)
