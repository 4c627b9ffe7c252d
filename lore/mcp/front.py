"""Answering the opening of a session over stdio as the SDK would, without loading it.

Most conversations list the tools at once, and call one much later or never.
"""

from __future__ import annotations

from lore.base import fast_json
from lore.mcp import opening_messages, recording, stdio
from lore.mcp.opening_messages import DISCOVER, INITIALIZE, INITIALIZED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Opening:
    """A session up to the first message that needs the SDK."""

    def __init__(self, answers: recording.Answers) -> None:
        self._answers = answers
        self._handshake = ""  # the protocol version, if the session began with `initialize`
        self._initialized = b""
        self._request = b""  # an answered request that settles the kind of session
        self.unanswered = b""  # the line for the SDK to begin with

    def serve(self) -> bool:
        """Answer messages for as long as possible. Return whether the SDK is needed, or else the client has left."""
        skip_abandoned_probe()
        while line := stdio.read_line():
            if not self._handle(line):
                self.unanswered = line
                return True
        return False

    def replay(self) -> list[bytes]:
        """Return what brings the SDK to this session's state: an answered request, and any notification after it."""
        return [line for line in (self._request, self._initialized) if line]

    def _handle(self, line: bytes) -> bool:
        """Deal with a line, and return whether that was possible."""
        message = opening_messages.parse(line)
        if self._request and opening_messages.is_plain_notification(message):
            if message["method"] == INITIALIZED:
                self._initialized = line
            return True
        if "id" not in message:
            return False
        if abandons_probe(self._request, line):
            self._request = self._initialized = b""
        answer = self._answer(message["method"], message.get("params", {}))
        if not answer:
            return False
        if not self._handshake:
            self._request = line
        if message["method"] == INITIALIZE:
            self._handshake = message["params"]["protocolVersion"]
        stdio.write_line(f'{{"jsonrpc":"2.0","id":{fast_json.dumps(message["id"])},{answer}')
        return True

    def _answer(self, method: str, params: Any) -> str:
        """Return the recorded answer to a request, or "" if there is none."""
        if method == INITIALIZE:
            version = "" if self._request else opening_messages.handshake_version(params)
        elif self._handshake:
            version = self._handshake if opening_messages.has_no_arguments(params) else ""
        else:
            version = opening_messages.envelope_version(params)
        key = recording.session_key(version, has_envelope=method != INITIALIZE and not self._handshake)
        return self._answers.get(key, {}).get(method, "")


def method_of(line: bytes) -> str:
    """Return the method of the request on a line, or "" if it is not plainly a request."""
    message = opening_messages.parse(line)
    return str(message["method"]) if "id" in message else ""


def abandons_probe(last_request: bytes, line: bytes) -> bool:
    """Return whether the client has tired of waiting for `server/discover`, and falls back to the handshake.

    The session then begins afresh. The SDK alone would settle on the newer protocol, and refuse the handshake.
    """
    return method_of(line) == INITIALIZE and method_of(last_request) == DISCOVER


def skip_abandoned_probe() -> None:
    """Skip a first line that the client has abandoned already. At a late answer, Codex would start the server again."""
    waiting = stdio.peek_lines()
    if any(abandons_probe(waiting[0], line) for line in waiting[1:]):
        stdio.read_line()
