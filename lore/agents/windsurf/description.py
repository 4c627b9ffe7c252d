"""The description of Windsurf. Light: the hook imports it."""

from __future__ import annotations

from lore.agents.description import Agent, McpSupport, ShellMarkers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from lore.agents.agent_setup import AgentSetup


def _load_setup() -> type[AgentSetup]:
    from lore.agents.windsurf.setup import WindsurfSetup

    return WindsurfSetup


WINDSURF = Agent(
    name="windsurf",
    title="Windsurf",
    markers=ShellMarkers(names=("WINDSURF_CASCADE_TERMINAL",)),
    mcp=McpSupport(starts_in_unrelated_folder=True),
    load_setup=_load_setup,
)
