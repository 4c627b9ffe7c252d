"""Calling lore's programs, and telling the person's conversations from those of other people."""

import json
import os
import subprocess
import threading
from pathlib import Path
from typing import Any

Message = dict[str, Any]

# Where the person sits at this machine. On any other platform, somebody else may write or read along.
PERSONS_PLATFORMS = ("cli", "tui", "desktop", "acp")
_HOOK_TIMEOUT = 20  # seconds
_SERVER_TIMEOUT = 120
_NO_WINDOW = getattr(subprocess, "CREATE_NO_WINDOW", 0)
_HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "hermes", "version": "1"}}
_REQUEST_ID = 2


def is_persons(platform: object, sender: object) -> bool:
    """Return whether a conversation is the person's own. Only one that came through a gateway has a sender."""
    return platform in PERSONS_PLATFORMS and not sender


def commands() -> Message:
    """Return what setup wrote down: the commands `hook` and `server`, the server's `env`, and the guarded `tools`."""
    return dict(json.loads(Path(__file__).with_name("commands.json").read_text("utf-8")))


def conversation_folder() -> str:
    from agent.runtime_cwd import resolve_agent_cwd  # type: ignore[import-not-found]

    return os.path.abspath(str(resolve_agent_cwd()))


def call_hook(name: str, fields: Message, *, guards_only: bool = False) -> Message:
    """Return lore-hook's answer to an event. If it cannot be run, the answer has only a message for the person."""
    env = dict(os.environ)
    if guards_only:
        env["LORE_SKIP"] = "1"
    try:
        event = json.dumps({"hook_event_name": name, "cwd": conversation_folder(), **fields})
        done = subprocess.run(
            commands()["hook"],
            input=event.encode(),
            env=env,
            capture_output=True,
            check=True,
            timeout=_HOOK_TIMEOUT,
            creationflags=_NO_WINDOW,
        )
        return dict(json.loads(done.stdout or "{}"))
    except (OSError, ValueError, subprocess.SubprocessError):
        return {"systemMessage": "lore: memory could not load. Run `lore doctor`."}


def context_of(answer: Message) -> str:
    return str(answer.get("hookSpecificOutput", {}).get("additionalContext", ""))


def ask_server(method: str, params: Message) -> Message:
    """Start `lore mcp` for one request, and return the result. Raises OSError or ValueError if there is none.

    Hermes has an MCP client only as an extra, and would offer its tools to everyone who writes through a gateway.
    """
    installed = commands()
    with subprocess.Popen(
        installed["server"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        cwd=conversation_folder(),
        env=os.environ | installed["env"],
        creationflags=_NO_WINDOW,
    ) as server:
        deadline = threading.Timer(_SERVER_TIMEOUT, server.kill)
        deadline.daemon = True
        deadline.start()
        try:
            _exchange(server, [{"id": 1, "method": "initialize", "params": _HELLO}])
            request = {"id": _REQUEST_ID, "method": method, "params": params}
            return _exchange(server, [{"method": "notifications/initialized"}, request])
        finally:
            deadline.cancel()


def _exchange(server: "subprocess.Popen[bytes]", messages: list[Message]) -> Message:
    """Send the messages, and return the result of the last."""
    assert server.stdin and server.stdout
    for message in messages:
        server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
    server.stdin.flush()
    for line in server.stdout:
        answer = json.loads(line)
        if "error" in answer:
            raise OSError(answer["error"]["message"])
        if "result" in answer:
            return dict(answer["result"])
    raise OSError("lore's server ended without an answer")
