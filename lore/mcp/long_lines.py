"""Refusing a message past the limit, without holding it."""

import re

import msgspec
from mcp.types import INVALID_REQUEST, ErrorData, JSONRPCError

from lore.mcp import stdio
from lore.mcp.stdio import MAX_MESSAGE

_EDGE_BYTES = 1000  # bytes at each end of a refused line, in which its id is looked for
_ID = rb'"id"\s*:\s*(0|-?[1-9]\d{0,17}|"[\w.:-]*")'
_PLAIN_MEMBER = rb'"\w+"\s*:\s*"[^"\\]*"'
# A client writes a request's id either before its parameters or after them.
_ID_AT_START = re.compile(rb"\A\s*\{(?:\s*%b\s*,)*\s*%b" % (_PLAIN_MEMBER, _ID))
_ID_AT_END = re.compile(rb"%b(?:\s*,\s*%b)*\s*\}\s*\Z" % (_ID, _PLAIN_MEMBER))


def refuse(start: bytes) -> JSONRPCError:
    """Read past the rest of the line that begins with `start`, and return the error to send for it."""
    return _too_large(start[:_EDGE_BYTES], _skip_line(start))


def _skip_line(start: bytes) -> bytes:
    """Read to the end of the line that begins with `start`, and return its last bytes."""
    end = start[-_EDGE_BYTES:]
    while not end.endswith(b"\n"):
        more = stdio.read_line()
        if not more:
            break
        end = (end + more)[-_EDGE_BYTES:]
    return end


def _too_large(start: bytes, end: bytes) -> JSONRPCError:
    id_match = _ID_AT_START.search(start) or _ID_AT_END.search(end)
    request_id = msgspec.json.decode(id_match[1]) if id_match else None
    message = f"too_large: A request can have at most {MAX_MESSAGE >> 20} MiB. Shorten it, or split it into several."
    return JSONRPCError(jsonrpc="2.0", id=request_id, error=ErrorData(code=INVALID_REQUEST, message=message))
