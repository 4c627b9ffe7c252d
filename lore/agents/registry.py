"""The list of every agent and editor that lore knows. Light: the hook imports it, and loads one description only."""

from __future__ import annotations

from lore.agents.description import Agent

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Container

    from lore.agents.description import TranscriptSupport
    from lore.agents.transcript_reader import TranscriptReader

# Each agent's name, and where under lore.agents it is described. Setup goes through them in this order, and where a
# shell has the markers of several, the first counts.
_DESCRIPTIONS = {
    "claude": "claude.description:CLAUDE",
    "codex": "codex.description:CODEX",
    "gemini": "gemini.description:GEMINI",
    "opencode": "opencode.description:OPENCODE",
    "pi": "pi.description:PI",
    "cursor": "cursor.description:CURSOR",
    "vscode": "vscode.description:VSCODE",
    "windsurf": "windsurf.description:WINDSURF",
    "claude-desktop": "claude_desktop.description:CLAUDE_DESKTOP",
    "copilot": "copilot.description:COPILOT",
    "qwen": "qwen.description:QWEN",
    "openclaw": "openclaw.description:OPENCLAW",
    "hermes": "hermes.description:HERMES",
    "goose": "known_by_markers:GOOSE",
    "cline": "cline.description:CLINE",
    "amp": "known_by_markers:AMP",
    "aider": "aider.description:AIDER",
    "specstory": "specstory.description:SPECSTORY",
}


def get(name: str) -> Agent:
    """Return the agent of this name. Any program may name itself, so an unknown one gets the defaults."""
    if name not in _DESCRIPTIONS:
        return Agent(name=name, title=name)
    module_name, _, constant = _DESCRIPTIONS[name].partition(":")
    # Not importlib, which the hook would have to import first.
    module = __import__(f"lore.agents.{module_name}", fromlist=[constant])
    agent: Agent = getattr(module, constant)
    return agent


def all_agents(*, but: Container[str] = ()) -> list[Agent]:
    """Return every agent. Those whose names are in `but` are left out, and not loaded."""
    return [get(name) for name in _DESCRIPTIONS if name not in but]


def with_setup() -> list[Agent]:
    """Return the agents and editors that `lore setup` can connect."""
    return [agent for agent in all_agents() if agent.load_setup]


def folder_variables() -> list[str]:
    """Return the environment variables that say where an agent keeps its settings or its conversations."""
    return list(dict.fromkeys(name for agent in all_agents() for name in agent.folder_variables))


def transcript_supports() -> list[TranscriptSupport]:
    """Return where each agent keeps its conversations, for those whose conversations lore can read."""
    return [agent.transcripts for agent in all_agents() if agent.transcripts]


def readers() -> list[type[TranscriptReader]]:
    """Return every agent's transcript reader, and last the reader of lore's own form."""
    return load_readers(transcript_supports())


def load_readers(supports: list[TranscriptSupport]) -> list[type[TranscriptReader]]:
    """Return the readers of these agents' transcripts, and last the reader of lore's own form."""
    from lore.agents.generic_transcript import GenericReader

    own_readers = []
    for support in supports:
        own_readers.append(support.load_reader())
        if support.load_second_reader:
            own_readers.append(support.load_second_reader())
    return [*own_readers, GenericReader]


def reader_of(name: str) -> type[TranscriptReader]:
    """Return the reader of this agent's transcripts. One that has none can only have written lore's own form."""
    from lore.agents.generic_transcript import GenericReader

    transcripts = get(name).transcripts
    if transcripts:
        return transcripts.load_reader()
    return GenericReader
