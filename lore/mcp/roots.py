"""Asking the client which folders it has open. MCP calls them roots."""

import os
import re
from pathlib import Path
from urllib.request import url2pathname

from mcp.server.session import ServerSession
from mcp.shared.exceptions import MCPError
from mcp.types import ListRootsRequest, ListRootsResult
from pydantic import BaseModel, ValidationError

_TIMEOUT_SECONDS = 10


class _Root(BaseModel):
    uri: str


class Roots(BaseModel):
    """An answer in which one root that is no file: URL does not spoil the others, as it would in the SDK's type."""

    roots: list[_Root]


Answer = Roots | ListRootsResult | None


async def ask(session: ServerSession) -> Roots | None:
    """Return the client's answer, or None: some editors announce roots, and then fail the request."""
    try:
        return await session.send_request(ListRootsRequest(), Roots, request_read_timeout_seconds=_TIMEOUT_SECONDS)
    except (MCPError, ValidationError):
        return None


def folders(answer: Answer) -> list[Path]:
    """Return those roots that are folders on this machine, each once."""
    if not answer:
        return []
    paths = []
    for root in answer.roots:
        path = _local_path(str(root.uri))
        if os.path.isabs(path) and os.path.isdir(path):
            paths.append(Path(os.path.realpath(path)))
    return list(dict.fromkeys(paths))


def _local_path(uri: str) -> str:
    """Return the path of a file: URL on this machine. Anything else stays as it is, since it may be a plain path."""
    local = re.fullmatch(r"file://(?:localhost)?(/.*)", uri)
    if not local:
        return uri
    return url2pathname(local[1].replace("%3A", ":"))  # VS Code escapes the colon of a Windows drive
