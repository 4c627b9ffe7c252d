"""The messages on stdin, one on each line. A line past the limit is refused without being held."""

import io
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import IO

import anyio.to_thread
import msgspec
from mcp.types import INVALID_REQUEST, ErrorData, JSONRPCError

MAX_MESSAGE = 4 << 20  # bytes, as over HTTP
_EDGE_BYTES = 1000  # bytes at each end of a refused line, in which its id is looked for
_ID = rb'"id"\s*:\s*(0|-?[1-9]\d{0,17}|"[\w.:-]*")'
_PLAIN_MEMBER = rb'"\w+"\s*:\s*"[^"\\]*"'
# A client writes a request's id either before its parameters or after them.
_ID_AT_START = re.compile(rb"\A\s*\{(?:\s*%b\s*,)*\s*%b" % (_PLAIN_MEMBER, _ID))
_ID_AT_END = re.compile(rb"%b(?:\s*,\s*%b)*\s*\}\s*\Z" % (_ID, _PLAIN_MEMBER))
_DISCOVER = re.compile(rb'"method"\s*:\s*"server/discover"')
_INITIALIZE = re.compile(rb'"method"\s*:\s*"initialize"')


async def messages(stdin: IO[bytes], refuse: Callable[[JSONRPCError], Awaitable[None]]) -> AsyncIterator[str]:
    """Yield each line. For one that is too long, call `refuse` with the error to send instead."""
    await anyio.to_thread.run_sync(_skip_abandoned_probe, stdin)
    while line := await anyio.to_thread.run_sync(stdin.readline, MAX_MESSAGE + 1):
        if len(line) <= MAX_MESSAGE:
            yield line.decode(errors="replace")
        else:
            end = await anyio.to_thread.run_sync(_skip_line, stdin, line)
            await refuse(_too_large(line[:_EDGE_BYTES], end))


def _skip_abandoned_probe(stdin: IO[bytes]) -> None:
    """Skip an opening `server/discover` if the client has tired of waiting, and has sent `initialize` already.

    The SDK would settle on the newer protocol at the first, and then refuse the second.
    """
    if not isinstance(stdin, io.BufferedReader):
        return
    first, _, rest = stdin.peek().partition(b"\n")
    if _DISCOVER.search(first) and _INITIALIZE.search(rest):
        stdin.readline()


def _skip_line(stdin: IO[bytes], start: bytes) -> bytes:
    """Read to the end of the line that begins with `start`, and return its last bytes."""
    end = start[-_EDGE_BYTES:]
    while not end.endswith(b"\n"):
        more = stdin.readline(MAX_MESSAGE)
        if not more:
            break
        end = (end + more)[-_EDGE_BYTES:]
    return end


def _too_large(start: bytes, end: bytes) -> JSONRPCError:
    id_match = _ID_AT_START.search(start) or _ID_AT_END.search(end)
    request_id = msgspec.json.decode(id_match[1]) if id_match else None
    message = f"too_large: A request can have at most {MAX_MESSAGE >> 20} MiB. Shorten it, or split it into several."
    return JSONRPCError(jsonrpc="2.0", id=request_id, error=ErrorData(code=INVALID_REQUEST, message=message))
