"""A client that probes for the newer protocol, and falls back to the handshake before the server has started."""

import json
import subprocess

from tests.support.homes import PROGRAMS


def test_the_handshake_is_accepted_after_a_probe_that_the_client_gave_up_on(home):
    client = {"name": "test", "version": "1"}
    envelope = {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": client,
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    handshake = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}
    requests = [
        {"jsonrpc": "2.0", "id": 0, "method": "server/discover", "params": {"_meta": envelope}},
        {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": handshake},
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}

    with subprocess.Popen([PROGRAMS / "lore", "mcp"], env=home.env, cwd=home.cwd, text=True, **pipes) as server:
        server.stdin.write("".join(f"{json.dumps(request)}\n" for request in requests))
        server.stdin.flush()
        answer = json.loads(server.stdout.readline())

    assert (answer["id"], answer["result"]["protocolVersion"]) == (1, "2025-11-25")
