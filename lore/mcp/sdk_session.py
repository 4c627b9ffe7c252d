"""Running a session on the SDK: the rest of one that the front has opened, or a short one in memory."""

from collections.abc import AsyncIterator, Sequence
from typing import Any, cast

import anyio
import anyio.to_thread
from mcp.server.mcpserver import MCPServer
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

from lore.mcp import front, long_lines, stdio
from lore.mcp.opening_messages import DISCOVER


def take_over(server: MCPServer[Any], opening: front.Opening) -> None:
    """Serve the client from where the front stopped, until it closes stdin."""
    replay = opening.replay()
    line = opening.unanswered
    if not line:
        front.skip_abandoned_probe()
        line = stdio.read_line()
    if not replay and front.method_of(line) == DISCOVER:
        # Answered apart, since the next line may abandon it.
        stdio.write_line(ask(server, [line])[0])
        replay = [line]
        line = stdio.read_line()
    if replay and front.abandons_probe(replay[0], line):
        replay = []
    anyio.run(_serve_stdio, server, replay, line)


def ask(server: MCPServer[Any], requests: Sequence[bytes]) -> list[str]:
    """Return the lines with which a new session answers these requests, asked one after another."""
    return anyio.run(_ask, server, requests)


async def _serve_stdio(server: MCPServer[Any], replay: list[bytes], first_line: bytes) -> None:
    has_caught_up = anyio.Event()
    from_sdk, to_client = anyio.create_memory_object_stream[SessionMessage]()

    async def lines() -> AsyncIterator[str]:
        for line in replay:
            yield line.decode()
        await has_caught_up.wait()
        line = first_line
        while line:
            if len(line) <= stdio.MAX_MESSAGE:
                yield line.decode(errors="replace")
            else:
                error = await anyio.to_thread.run_sync(long_lines.refuse, line)
                await outgoing.send(SessionMessage(error))
            line = await anyio.to_thread.run_sync(stdio.read_line)

    async def pass_on_new_messages() -> None:
        async with outgoing, to_client:
            if replay:
                await to_client.receive()  # the client has this answer already
            has_caught_up.set()
            async for message in to_client:
                await outgoing.send(message)

    stdin = cast(Any, lines())  # the SDK only iterates over its file
    async with stdio_server(stdin) as (incoming, outgoing), anyio.create_task_group() as tasks:
        tasks.start_soon(pass_on_new_messages)
        await _run(server, incoming, from_sdk)


class _Transcript:
    """Stands in for both of the SDK's files: it sends each request once the one before has been answered."""

    def __init__(self, requests: Sequence[bytes]) -> None:
        self._requests = requests
        self._answered = anyio.Semaphore(0)
        self.answers: list[str] = []

    async def __aiter__(self) -> AsyncIterator[str]:
        for request in self._requests:
            yield request.decode()
            await self._answered.acquire()

    async def write(self, line: str) -> None:
        self.answers.append(line)

    async def flush(self) -> None:
        self._answered.release()


async def _ask(server: MCPServer[Any], requests: Sequence[bytes]) -> list[str]:
    transcript = _Transcript(requests)
    async with stdio_server(cast(Any, transcript), cast(Any, transcript)) as (incoming, outgoing):
        await _run(server, incoming, outgoing)
    return transcript.answers


async def _run(server: MCPServer[Any], incoming: Any, outgoing: Any) -> None:
    await server._lowlevel_server.run(incoming, outgoing, server._lowlevel_server.create_initialization_options())
