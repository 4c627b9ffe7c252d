"""An MCP client over stdio that writes its own lines, so that a test decides every byte and sees every answer."""

import itertools
import json
import subprocess

CLIENT = {"name": "test", "version": "1"}
FIRST_WITH_ENVELOPE = "2026-07-28"


def envelope(version, capabilities, client=CLIENT):
    return {
        "io.modelcontextprotocol/protocolVersion": version,
        "io.modelcontextprotocol/clientInfo": client,
        "io.modelcontextprotocol/clientCapabilities": capabilities,
    }


def request(number, method, **params):
    return {"jsonrpc": "2.0", "id": number, "method": method, "params": params}


def notification(name, **params):
    return {"jsonrpc": "2.0", "method": f"notifications/{name}", "params": params}


class Session:
    def __init__(self, home, command, version, capabilities=None, *, env=None, cwd=None):
        self.version = version
        self.capabilities = capabilities or {}
        self._numbers = itertools.count()
        self.process = subprocess.Popen(
            command, env=home.env | (env or {}), cwd=cwd or home.cwd, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        unread, _ = self.process.communicate(timeout=120)
        assert failure or (unread, self.process.returncode) == (b"", 0)

    def send(self, *messages):
        self.process.stdin.write("".join(f"{json.dumps(message)}\n" for message in messages).encode())
        self.process.stdin.flush()

    def read(self):
        return json.loads(self.process.stdout.readline())

    def request(self, method, **params):
        if self.version >= FIRST_WITH_ENVELOPE:
            params["_meta"] = envelope(self.version, self.capabilities)
        return request(next(self._numbers), method, **params)

    def ask(self, method, **params):
        """Send a request, and return the server's next message."""
        self.send(self.request(method, **params))
        return self.read()

    def open(self):
        if self.version >= FIRST_WITH_ENVELOPE:
            return self.ask("server/discover")
        answer = self.ask("initialize", protocolVersion=self.version, capabilities=self.capabilities, clientInfo=CLIENT)
        self.send(notification("initialized"))
        return answer
