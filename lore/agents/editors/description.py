"""The descriptions of the editors and desktop programs that get lore's MCP server and nothing else."""

from __future__ import annotations

from lore.agents.description import Agent, McpSupport, ShellMarkers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from lore.agents.agent_setup import AgentSetup


def _load_cursor_setup() -> type[AgentSetup]:
    from lore.agents.editors.setup import CursorSetup

    return CursorSetup


def _load_vscode_setup() -> type[AgentSetup]:
    from lore.agents.editors.setup import VSCodeSetup

    return VSCodeSetup


def _load_windsurf_setup() -> type[AgentSetup]:
    from lore.agents.editors.setup import WindsurfSetup

    return WindsurfSetup


def _load_claude_desktop_setup() -> type[AgentSetup]:
    from lore.agents.editors.setup import ClaudeDesktopSetup

    return ClaudeDesktopSetup


_MCP = McpSupport(starts_in_unrelated_folder=True)

CURSOR = Agent(
    name="cursor",
    title="Cursor",
    markers=ShellMarkers(names=("CURSOR_AGENT",)),  # not CURSOR_TRACE_ID, which the person's own terminal has too
    mcp=_MCP,
    load_setup=_load_cursor_setup,
)
VSCODE = Agent(
    name="vscode",
    title="VS Code",
    markers=ShellMarkers(names=("COPILOT_AGENT",)),
    mcp=_MCP,
    load_setup=_load_vscode_setup,
)
WINDSURF = Agent(
    name="windsurf",
    title="Windsurf",
    markers=ShellMarkers(names=("WINDSURF_CASCADE_TERMINAL",)),
    mcp=_MCP,
    load_setup=_load_windsurf_setup,
)
CLAUDE_DESKTOP = Agent(
    name="claude-desktop",
    title="Claude Desktop",
    mcp=_MCP,
    load_setup=_load_claude_desktop_setup,
)
