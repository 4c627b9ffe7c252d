"""The description of aider. Light: the hook imports it."""

from __future__ import annotations

from lore.agents.description import Agent, AgentFolder, ShellMarkers, TranscriptSupport

TYPE_CHECKING = False
if TYPE_CHECKING:
    from lore.agents.transcript_reader import TranscriptReader


def _load_reader() -> type[TranscriptReader]:
    from lore.agents.aider.transcript import AiderReader

    return AiderReader


TRANSCRIPTS = TranscriptSupport(
    folder=AgentFolder(), load_reader=_load_reader, path_in_project=(".aider.chat.history.md",)
)

AIDER = Agent(
    name="aider",
    title="aider",
    markers=ShellMarkers(values=(("OR_APP_NAME", "Aider"),)),
    transcripts=TRANSCRIPTS,
)
