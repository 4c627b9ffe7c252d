"""The description of SpecStory, which saves agents' conversations as Markdown. Light: the hook imports it."""

from __future__ import annotations

from lore.agents.description import Agent, AgentFolder, TranscriptSupport

TYPE_CHECKING = False
if TYPE_CHECKING:
    from lore.agents.transcript_reader import TranscriptReader


def _load_reader() -> type[TranscriptReader]:
    from lore.agents.specstory.transcript import SpecStoryReader

    return SpecStoryReader


TRANSCRIPTS = TranscriptSupport(
    folder=AgentFolder(), load_reader=_load_reader, path_in_project=(".specstory", "history")
)

SPECSTORY = Agent(
    name="specstory",
    title="SpecStory",
    transcripts=TRANSCRIPTS,
)
