"""The description of Claude Desktop. Light: the hook imports it."""

from __future__ import annotations

from lore.agents.description import Agent, McpSupport

TYPE_CHECKING = False
if TYPE_CHECKING:
    from lore.agents.agent_setup import AgentSetup


def _load_setup() -> type[AgentSetup]:
    from lore.agents.claude_desktop.setup import ClaudeDesktopSetup

    return ClaudeDesktopSetup


CLAUDE_DESKTOP = Agent(
    name="claude-desktop",
    title="Claude Desktop",
    mcp=McpSupport(starts_in_unrelated_folder=True),
    load_setup=_load_setup,
)
