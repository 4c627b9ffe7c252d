"""lore's tools, on the official SDK. A caller here is always an agent, so nothing that it sends is applied."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

from mcp.server.mcpserver import Context as Call
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from lore import __version__
from lore.errors import LoreError
from lore.model.facts import KINDS, Draft
from lore.model.gate import Actor
from lore.present import facts as present
from lore.recall.snapshot import inert
from lore.service import memory
from lore.service.context import Context
from lore.store import faults
from lore.store.view import CAPPED

_INSTRUCTIONS = (
    "lore is the user's reviewed memory, shared by their coding agents across projects and machines. When the user "
    "states a lasting rule, preference or decision, or asks you to remember something, propose it with lore_remember. "
    "Propose little: the user reviews each one. A proposal is staged, not saved, until they approve it."
)


def build(env: Mapping[str, str], cwd: Path, engine: str) -> MCPServer[Any]:
    server: MCPServer[Any] = MCPServer("lore", instructions=_INSTRUCTIONS, version=__version__, log_level="WARNING")

    @contextmanager
    def opened(session: str = "") -> Iterator[Context]:
        # Once per call: settings and the project can change while the server runs.
        with Context(env, cwd, Actor("agent", "mcp", engine, session)) as ctx:
            try:
                yield ctx
            except (LoreError, OSError, sqlite3.Error) as error:
                fault = faults.named(error, str(ctx.root))
                raise ToolError(f"{fault.code}: {fault}") from error

    @server.tool(annotations=ToolAnnotations(read_only_hint=True, open_world_hint=False), structured_output=False)
    def lore_memory_list(
        scope: Literal["all", "user", "project", "machine", "filemap"] = "all",
        match: Annotated[str, Field(description="Only facts that contain these words.")] = "",
    ) -> str:
        """List or search the facts that the user has approved, with their ids and how full each scope is."""
        with opened() as ctx:
            listings = [memory.listing(ctx, ctx.spaces()[name]) for name in CAPPED if scope in ("all", name)]
        lines = []
        for listing in listings:
            lines += [present.meter(listing), *map(present.fact_line, memory.containing(listing.facts, match))]
        return "\n".join(map(inert, lines))

    proposing = ToolAnnotations(
        read_only_hint=False, destructive_hint=False, idempotent_hint=True, open_world_hint=False
    )

    @server.tool(annotations=proposing, structured_output=False)
    def lore_remember(
        call: Call[Any, Any],
        text: Annotated[str, Field(description="One short statement that stands alone. No secrets.")],
        scope: Annotated[
            Literal["project", "user", "machine"],
            Field(description="project: this repository. user: the person, everywhere. machine: this computer."),
        ] = "project",
        kind: Annotated[str, Field(description=f"One of: {', '.join(KINDS)}.")] = "",
        topic: Annotated[str, Field(description="A key such as db/engine. It replaces the fact with that key.")] = "",
        why: Annotated[str, Field(description="Why it is worth keeping, for the user's review.")] = "",
        evidence: Annotated[str, Field(description="The user's own words that support it, quoted exactly.")] = "",
    ) -> str:
        """Propose a lasting fact for the user's memory. It is only staged: no agent sees it until they approve it."""
        meta = call.request_context.meta or {}
        with opened(str(meta.get("threadId") or env.get("CLAUDE_CODE_SESSION_ID", ""))) as ctx:
            draft = Draft(text, kind=kind or None, topic=topic or None)
            return " ".join(present.result_lines(memory.add(ctx, scope, draft, why=why, evidence=evidence)))

    return server
