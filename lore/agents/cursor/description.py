"""The description of Cursor. Light: the hook imports it."""

from __future__ import annotations

from lore.agents.cursor.hook_events import HOOKS
from lore.agents.description import Agent, AgentFolder, McpSupport, ShellMarkers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from lore.agents.agent_setup import AgentSetup


def _load_setup() -> type[AgentSetup]:
    from lore.agents.cursor.setup import CursorSetup

    return CursorSetup


CURSOR = Agent(
    name="cursor",
    title="Cursor",
    markers=ShellMarkers(names=("CURSOR_AGENT",)),  # not CURSOR_TRACE_ID, which the person's own terminal has too
    home=AgentFolder(default=".cursor"),
    hooks=HOOKS,
    mcp=McpSupport(starts_in_unrelated_folder=True),
    load_setup=_load_setup,
)
