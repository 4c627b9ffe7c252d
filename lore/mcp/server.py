"""`lore mcp`: the MCP server with lore's tools, on the official SDK."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, InputRequiredResult
from pydantic import ValidationError

from lore import __version__
from lore.agents import detect_caller
from lore.base import files
from lore.base.secrets.scrub import scrub
from lore.base.text import excerpt
from lore.core.context import Context
from lore.core.gate import Actor
from lore.mcp import beliefs, conversations, engram, facts, review
from lore.mcp.call import Request, ToolCall, ToolSession
from lore.mcp.find_project import Workspace

_INSTRUCTIONS = (
    "lore is the user's reviewed memory, shared by their coding agents across projects and machines. Before a task "
    "that may have a history, call lore_context; when the user refers to earlier work, lore_session_search. When they "
    "state a lasting rule, preference or decision, or ask you to remember something, propose it with lore_remember. "
    "Propose little: the user reviews each one, and until then it is staged, not saved. What you found out yourself "
    "goes to lore_observe."
)
_TOOL_SETS = {
    "lore": (_INSTRUCTIONS, [facts, conversations, beliefs, review]),
    "engram": (engram.INSTRUCTIONS, [engram]),
}
# These answers are whole, however long. Without the mark, Claude Code puts one of over 50,000 characters in a file.
_WHOLE_ANSWERS = ("lore_memory_list", "lore_filemap", "lore_runbook", "mem_context")
_UNCUT = {"anthropic/maxResultSizeChars": 500_000}


def _argument_name(location: tuple[int | str, ...]) -> str:
    """Name the argument that is wrong, such as guards.0.kind."""
    return excerpt(scrub(".".join(map(str, location))[:1000]))


class _Server(MCPServer[Any]):
    asks_for_roots = False

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Request | None = None
    ) -> CallToolResult | InputRequiredResult:
        try:
            return await super().call_tool(name, arguments, context)
        except ToolError as error:
            if not isinstance(error.__cause__, ValidationError):
                raise
            # The SDK's own message quotes the input, however long or secret.
            problems = error.__cause__.errors()[:5]
            causes = [f"{_argument_name(problem['loc'])}: {problem['msg']}" for problem in problems if problem["loc"]]
            raise ToolError(f"usage: {'; '.join(causes)}.") from None


def build(session: ToolSession, *, asks_for_roots: bool = False, tools: str = "lore") -> MCPServer[Any]:
    """Return a server with every tool of one set, for stdio or for HTTP."""
    instructions, modules = _TOOL_SETS[tools]
    # The lists never change, so a client has nothing to subscribe to.
    server = _Server("lore", instructions=instructions, version=__version__, log_level="WARNING", subscriptions=False)
    server.asks_for_roots = asks_for_roots
    for module in modules:
        for tool, annotations in module.tools(session):
            meta = _UNCUT if tool.__name__ in _WHOLE_ANSWERS else None
            server.add_tool(tool, annotations=annotations, meta=meta, structured_output=False)
    return server


def build_for_stdio(env: Mapping[str, str], cwd: Path, engine: str, folder: Path | None, tools: str) -> MCPServer[Any]:
    """Return the server for the one client that started this process. `folder` fixes the project."""
    workspace = Workspace(env, cwd, engine, folder)

    def context(call: ToolCall, as_person: bool) -> Context:
        meta = call.request.request_context.meta or {}
        session = detect_caller.mcp_session(meta, env)
        # An agent that starts this server from its shell could answer the form itself.
        is_person = as_person and not detect_caller.in_agents_shell(env)
        actor = Actor("person" if is_person else "agent", "mcp", engine, session)
        return workspace.context(actor, call.roots, call.folder)

    return build(ToolSession(files.store_root(env), context), asks_for_roots=folder is None, tools=tools)
