"""The description of OpenCode. Light: the hook imports it."""

from __future__ import annotations

from lore.agents.description import (
    IN_SYSTEM_PROMPT,
    Agent,
    AgentFolder,
    HookSupport,
    McpSupport,
    ShellMarkers,
    TranscriptSupport,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from lore.agents.agent_setup import AgentSetup
    from lore.agents.transcript_reader import TranscriptReader


def _load_setup() -> type[AgentSetup]:
    from lore.agents.opencode.setup import OpenCodeSetup

    return OpenCodeSetup


def _load_reader() -> type[TranscriptReader]:
    from lore.agents.opencode.transcript import OpenCodeReader

    return OpenCodeReader


HOME = AgentFolder(variable="XDG_CONFIG_HOME", default=".config", subfolder="opencode")
TRANSCRIPTS = TranscriptSupport(
    folder=AgentFolder(variable="XDG_DATA_HOME", default=".local/share", subfolder="opencode"),
    database="opencode.db",
    database_variable="OPENCODE_DB",
    load_reader=_load_reader,
    resume_command="opencode --session {}",
)

OPENCODE = Agent(
    name="opencode",
    title="OpenCode",
    # The terminal in its app is the person's, and inherits its marker. Its agent's shell has no terminal.
    markers=ShellMarkers(names=("OPENCODE",), persons_terminal="OPENCODE_TERMINAL"),
    home=HOME,
    transcripts=TRANSCRIPTS,
    hooks=HookSupport(delivery=IN_SYSTEM_PROMPT, names_transcript=False),  # as setup.js calls them
    mcp=McpSupport(starts_in_conversation_folder=True),
    load_setup=_load_setup,
)
