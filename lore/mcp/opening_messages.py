"""Recognising the messages that open a session. Light: it imports nothing of the SDK.

Only a message that is plainly right is recognised. Any other goes to the SDK, which knows what to make of it.
"""

from __future__ import annotations

from lore.base import fast_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

INITIALIZE = "initialize"
INITIALIZED = "notifications/initialized"
DISCOVER = "server/discover"
# Requests whose answer is the same throughout a session.
CONSTANT_REQUESTS = ("tools/list", "prompts/list", "resources/list", "resources/templates/list", "ping")
_VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
_CLIENT_KEY = "io.modelcontextprotocol/clientInfo"
_CAPABILITIES_KEY = "io.modelcontextprotocol/clientCapabilities"
# Well within what both Python's parser and the SDK's accept.
_MAX_BYTES = 16_000
_MAX_BRACKETS = 100
_MAX_INTEGER = 2**53

# A shape is an example with every member that is allowed. "*" stands for any name, and a tuple for a choice.
_ID = (1, "text")
_OPTIONS: dict[str, Any] = {"*": (["text"], "text", True, 1, {})}
_CLIENT = {
    "name": "text",
    "version": "text",
    "title": "text",
    "description": "text",
    "websiteUrl": "text",
}
_CAPABILITIES = {
    "roots": {"listChanged": True},
    "sampling": {"context": {}, "tools": {}},
    "elicitation": {"form": _OPTIONS, "url": _OPTIONS},
    "experimental": {"*": _OPTIONS},
    "extensions": {"*": _OPTIONS},
    "tasks": {"list": {}, "cancel": {}, "requests": {"sampling": {"createMessage": {}}, "elicitation": {"create": {}}}},
}
_META = {"progressToken": _ID}
_INITIALIZE_PARAMS = {"protocolVersion": "text", "clientInfo": _CLIENT, "capabilities": _CAPABILITIES, "_meta": _META}
_ENVELOPE = {_VERSION_KEY: "text", _CLIENT_KEY: _CLIENT, _CAPABILITIES_KEY: _CAPABILITIES, **_META}
_NOTIFICATION_PARAMS = {
    INITIALIZED: {},
    "notifications/roots/list_changed": {},
    "notifications/cancelled": {"requestId": _ID, "reason": "text"},
}


def parse(line: bytes) -> dict[str, Any]:
    """Return the request or notification on a line, or an empty dict if it is not plainly one."""
    has_surrogate = b"\\ud" in line or b"\\uD" in line
    if len(line) > _MAX_BYTES or line.count(b"{") + line.count(b"[") > _MAX_BRACKETS or has_surrogate:
        return {}
    try:
        message = fast_json.loads(line.decode())
    except ValueError:
        return {}
    if not isinstance(message, dict) or message.get("jsonrpc") != "2.0" or "method" not in message:
        return {}
    frame = {name: value for name, value in message.items() if name != "params"}
    if not _fits(frame, {"jsonrpc": "text", "id": _ID, "method": "text"}):
        return {}
    return message


def is_plain_notification(message: dict[str, Any]) -> bool:
    """Return whether this is one of the notifications that ask for nothing while no call has been made."""
    shape = _NOTIFICATION_PARAMS.get(message.get("method", ""))
    return "id" not in message and shape is not None and _fits(message.get("params", {}), shape)


def handshake_version(params: Any) -> str:
    """Return the protocol version that the parameters of `initialize` ask for, or "" if they are not plainly right."""
    if not _fits(params, _INITIALIZE_PARAMS) or "capabilities" not in params:
        return ""
    if not _names_client(params.get("clientInfo", {})):
        return ""
    return str(params.get("protocolVersion", ""))


def envelope_version(params: Any) -> str:
    """Return the protocol version that a request carries, as all do from 2026-07-28 on, or "" if it is not plain."""
    if not _fits(params, {"_meta": _ENVELOPE}):
        return ""
    envelope = params.get("_meta", {})
    if _CAPABILITIES_KEY not in envelope or (_CLIENT_KEY in envelope and not _names_client(envelope[_CLIENT_KEY])):
        return ""
    return str(envelope.get(_VERSION_KEY, ""))


def has_no_arguments(params: Any) -> bool:
    return _fits(params, {"_meta": _META})


def examples(method: str, version: str, *, has_envelope: bool) -> list[dict[str, Any]]:
    """Return the least and the most that the parameters of a recognised request can hold."""
    if has_envelope:
        least = {_VERSION_KEY: version, _CAPABILITIES_KEY: {}}
        return [{"_meta": least}, {"_meta": _example(_ENVELOPE) | {_VERSION_KEY: version}}]
    if method == INITIALIZE:
        least = {"protocolVersion": version, "clientInfo": {"name": "", "version": ""}, "capabilities": {}}
        return [least, _example(_INITIALIZE_PARAMS) | {"protocolVersion": version}]
    return [{}, {"_meta": _example(_META)}]


def _names_client(client: dict[str, str]) -> bool:
    return "name" in client and "version" in client


def _fits(value: Any, shape: Any) -> bool:
    if isinstance(shape, tuple):
        return any(_fits(value, choice) for choice in shape)
    if type(value) is not type(shape):
        return False
    if isinstance(shape, dict):
        return all(_fits(member, shape.get(name, shape.get("*", ()))) for name, member in value.items())
    if isinstance(shape, list):
        return all(_fits(item, shape[0]) for item in value)
    return not isinstance(value, int) or abs(value) < _MAX_INTEGER


def _example(shape: Any) -> Any:
    if isinstance(shape, tuple):
        return _example(shape[0])
    if isinstance(shape, dict):
        return {name.replace("*", "example.com/name"): _example(member) for name, member in shape.items()}
    return shape
