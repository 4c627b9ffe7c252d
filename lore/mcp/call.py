"""What every MCP tool shares: who is calling and from where, how an error is reported, and an answer's size limit."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from mcp.server.mcpserver import Context as McpContext
from mcp.server.mcpserver import ListRoots, Resolve
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from lore.base import sqlite_errors
from lore.base.secrets.scrub import scrub
from lore.base.text import OutputLine
from lore.beliefs.prompt_block import escape_unapproved
from lore.core import gate
from lore.core.context import Context
from lore.errors import LoreError
from lore.mcp import roots

MAX_CHARS = 20_000  # of an answer that can be asked for in smaller pieces
# Every tested client passes this much on. Codex cuts first, at 40,000 bytes of the result as JSON.
UNCUT_BYTES = 39_000
READ_ONLY = ToolAnnotations(read_only_hint=True, open_world_hint=False)
# A proposal changes no fact, and a repeat changes nothing.
ADDITIVE = ToolAnnotations(read_only_hint=False, destructive_hint=False, idempotent_hint=True, open_world_hint=False)

Request = McpContext[Any, Any]
Folder = Annotated[str, Field(description="Only if several projects are open: the folder of the one that is meant.")]


class ToolCall(NamedTuple):
    """One call of a tool, with the folders that its client has open."""

    request: Request
    roots: list[Path]
    folder: str = ""  # which of them the model chose


async def _client_roots(request: Request) -> ListRoots | roots.Answer:
    capabilities = request.client_capabilities
    if not getattr(request.mcp_server, "asks_for_roots", False) or not capabilities or capabilities.roots is None:
        return None
    if request.session.can_send_request:
        return await roots.ask(request.session)
    return ListRoots()  # from protocol 2026-07-28 on, the client repeats the call with its answer


async def _caller(request: Request, answer: Annotated[roots.Answer, Resolve(_client_roots)]) -> ToolCall:
    return ToolCall(request, roots.folders(answer))


Call = Annotated[ToolCall, Resolve(_caller)]  # a tool's parameter that the SDK fills in, and the model does not see


class ToolSession:
    """The tools' way to the store.

    `context` opens the store for one call: always as an agent, or for the answer to a form as the person.
    """

    def __init__(self, root: str, context: Callable[[ToolCall, bool], Context]) -> None:
        self._root = root
        self._context = context

    @contextmanager
    def open(self, call: ToolCall, folder: str = "", *, as_person: bool = False) -> Iterator[Context]:
        """Yield the context for a call, and turn lore's errors into the tool's."""
        try:
            with (
                sqlite_errors.as_lore_errors(self._root),
                self._context(call._replace(folder=folder), as_person) as ctx,
            ):
                yield ctx
        except LoreError as error:
            raise ToolError(escape_unapproved(f"{error.code}: {scrub(str(error))}")) from error


def project_remarks(ctx: Context) -> list[str]:
    """Return a remark for an answer that lacks the project's part, and otherwise nothing."""
    problem = gate.missing_project(ctx.actor)
    if not problem:
        return []
    return [f"This has nothing of any project. {problem}"]


def full_answer(lines: Iterable[OutputLine]) -> str:
    """Return the lines as an answer of any length."""
    return "\n".join(escape_unapproved(line if isinstance(line, str) else line[0]) for line in lines)


def bounded_answer(lines: Iterable[OutputLine], if_empty: str = "Nothing found.", remarks: Sequence[str] = ()) -> str:
    """Return the lines as an answer of at most MAX_CHARS. The remarks follow them, and are never cut."""
    text = full_answer(lines) or if_empty
    ending = "".join(f"\n{escape_unapproved(remark)}" for remark in remarks)
    if len(text) + len(ending) <= MAX_CHARS:
        return text + ending
    ending = f"\n(The rest is left out: an answer has at most {MAX_CHARS:,} characters.){ending}"
    whole_lines, _, _ = text[: MAX_CHARS - len(ending)].rpartition("\n")
    return whole_lines + ending
