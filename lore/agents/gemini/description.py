"""The description of Gemini CLI. Light: the hook imports it."""

from __future__ import annotations

from lore.agents.description import (
    WITH_PROMPT,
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
    from lore.agents.injected_context import ContextReader
    from lore.agents.transcript_reader import TranscriptReader


def _load_setup() -> type[AgentSetup]:
    from lore.agents.gemini.setup import GeminiSetup

    return GeminiSetup


def _load_reader() -> type[TranscriptReader]:
    from lore.agents.gemini.transcript import GeminiReader

    return GeminiReader


def _load_context_reader() -> ContextReader:
    from lore.agents.gemini.injected_context import GeminiContextReader

    return GeminiContextReader()


HOME = AgentFolder(variable="GEMINI_CLI_HOME", subfolder=".gemini")
TRANSCRIPTS = TranscriptSupport(
    folder=HOME.child("tmp"),
    load_reader=_load_reader,
    resume_command="gemini --resume {}",
)
# Only its hooks have these.
PROJECT_VARIABLE = "GEMINI_PROJECT_DIR"
SESSION_VARIABLE = "GEMINI_SESSION_ID"

GEMINI = Agent(
    name="gemini",
    title="Gemini CLI",
    markers=ShellMarkers(names=("GEMINI_CLI",), others=(PROJECT_VARIABLE, SESSION_VARIABLE)),
    home=HOME,
    transcripts=TRANSCRIPTS,
    hooks=HookSupport(
        # Headless, it puts a start's context in front of the prompt, and a resume then drops both. And no event says
        # that it has compressed or rewound a history.
        delivery=WITH_PROMPT,
        event_names=(("UserPromptSubmit", "BeforeAgent"),),
        load_context_reader=_load_context_reader,
    ),
    mcp=McpSupport(starts_in_conversation_folder=True),
    load_setup=_load_setup,
)
