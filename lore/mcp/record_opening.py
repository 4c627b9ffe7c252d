"""The program that asks the installed SDK for its answers to the opening of a session, and saves them."""

import json
import logging
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lore.mcp import opening_messages, recording
from lore.mcp.opening_messages import CONSTANT_REQUESTS, DISCOVER, INITIALIZE

if TYPE_CHECKING:
    from mcp.server.mcpserver import MCPServer

_ANSWER_START = '{"jsonrpc":"2.0","id":0,'
_METHOD_NOT_FOUND = -32601


def main() -> None:
    started = time.time()
    by_tool_set = {tools: _record_tool_set(tools) for tools in recording.TOOL_SETS}
    sources = [
        module.__file__
        for name, module in list(sys.modules.items())
        if name.partition(".")[0] in ("lore", "__main__", *recording.LIBRARIES) and getattr(module, "__file__", None)
    ]
    recording.save(by_tool_set, map(str, sources), loaded_after=started)


def _record_tool_set(tools: str) -> "recording.Answers":
    # Imported only now, so that `main` knows a time before the code was read.
    from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS, MODERN_PROTOCOL_VERSIONS

    from lore.mcp import server

    sdk = server.build_for_stdio({}, Path.home(), "", None, tools)
    logging.disable()
    answers = {}
    for versions, has_envelope in ((HANDSHAKE_PROTOCOL_VERSIONS, False), (MODERN_PROTOCOL_VERSIONS, True)):
        for version in versions:
            key = recording.session_key(version, has_envelope=has_envelope)
            answers[key] = _record_session(sdk, version, has_envelope=has_envelope)
    return answers


def _record_session(sdk: "MCPServer[Any]", version: str, *, has_envelope: bool) -> dict[str, str]:
    """Return, by method, the answers that are the same for the plainest client and for the most capable one."""
    from lore.mcp import sdk_session

    methods = [DISCOVER if has_envelope else INITIALIZE, *CONSTANT_REQUESTS]
    plainest: list[bytes] = []
    most_capable: list[bytes] = []
    for method in methods:
        least, most = opening_messages.examples(method, version, has_envelope=has_envelope)
        plainest.append(_request(method, least))
        most_capable.append(_request(method, most))
    pairs = zip(sdk_session.ask(sdk, plainest), sdk_session.ask(sdk, most_capable), strict=True)
    answers = {}
    for method, (answer, other) in zip(methods, pairs, strict=True):
        if answer == other and _can_be_repeated(answer):
            answers[method] = answer.removeprefix(_ANSWER_START)
    return answers


def _request(method: str, params: dict[str, Any]) -> bytes:
    return json.dumps({"jsonrpc": "2.0", "id": 0, "method": method, "params": params}).encode()


def _can_be_repeated(answer: str) -> bool:
    error = json.loads(answer).get("error")
    return answer.startswith(_ANSWER_START) and (error is None or error["code"] == _METHOD_NOT_FOUND)


if __name__ == "__main__":
    main()
