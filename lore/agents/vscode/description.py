"""The description of VS Code. Light: the hook imports it."""

from __future__ import annotations

from lore.agents.description import Agent, McpSupport, ShellMarkers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from lore.agents.agent_setup import AgentSetup


def _load_setup() -> type[AgentSetup]:
    from lore.agents.vscode.setup import VSCodeSetup

    return VSCodeSetup


VSCODE = Agent(
    name="vscode",
    title="VS Code",
    markers=ShellMarkers(names=("COPILOT_AGENT",)),
    mcp=McpSupport(starts_in_unrelated_folder=True),
    load_setup=_load_setup,
)
