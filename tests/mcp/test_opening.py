"""The front of `lore mcp` answers as the installed SDK does, and hands the session over to it whole."""

import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS, MODERN_PROTOCOL_VERSIONS

import lore
from lore.cli import mcp_fast_path
from lore.mcp import front, recording, sdk_session, server
from tests.support.clients import program
from tests.support.homes import PROGRAMS
from tests.support.mcp_lines import CLIENT, Session, envelope, notification, request

pytestmark = pytest.mark.usefixtures("own_server")

LORE_MCP = [PROGRAMS / "lore", "mcp"]
OLDER = HANDSHAKE_PROTOCOL_VERSIONS[-1]
NEWER = MODERN_PROTOCOL_VERSIONS[-1]
LISTS = ["tools/list", "prompts/list", "resources/list", "resources/templates/list", "ping"]
CLAUDE_CODE = {"roots": {"listChanged": True}, "elicitation": {"form": {}, "url": {}}}
CODEX = {"experimental": {"codex/auth-change": {}}, "extensions": {"codex/connection-lease": {}}}


def opening(version, capabilities, client=CLIENT):
    if version in MODERN_PROTOCOL_VERSIONS:
        meta = envelope(version, capabilities, client)
        return [request(method, method, _meta=meta) for method in ["server/discover", *LISTS]]
    hello = request(0, "initialize", protocolVersion=version, capabilities=capabilities, clientInfo=client)
    return [hello, *(request(number, method) for number, method in enumerate(LISTS, 1))]


def as_lines(messages):
    return [f"{json.dumps(message)}\n".encode() for message in messages]


@pytest.fixture
def front_answers(monkeypatch):
    """Return a function that gives the lines with which the front answers, up to the first that it leaves."""

    def answer(lines, tools="lore"):
        stdout = io.TextIOWrapper(io.BytesIO())
        with monkeypatch.context() as streams:
            streams.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(b"".join(lines)))))
            streams.setattr(sys, "stdout", stdout)
            front.Opening(recording.answers(tools)).serve()
        return stdout.buffer.getvalue().decode().splitlines(keepends=True)

    return answer


@pytest.mark.parametrize("tools", recording.TOOL_SETS)
def test_the_front_answers_byte_for_byte_as_the_sdk_in_every_protocol_version(home, front_answers, tools):
    sdk = server.build_for_stdio(home.env, home.cwd, "claude", home.cwd, tools)
    for version in (*HANDSHAKE_PROTOCOL_VERSIONS, *MODERN_PROTOCOL_VERSIONS):
        for capabilities in (CLAUDE_CODE, CODEX):
            lines = as_lines(opening(version, capabilities))
            assert front_answers(lines, tools) == sdk_session.ask(sdk, lines)


def damaged(value):
    """Yield the value with each of its parts in turn left out, or replaced by something else."""
    yield from (None, 1.5, True, 2**70, "other", "\ud800", [], {})
    if isinstance(value, dict):
        yield value | {"cursor": 1}
        for name, member in value.items():
            yield {other: value[other] for other in value if other != name}
            yield from (value | {name: changed} for changed in damaged(member))


@pytest.mark.parametrize("version", [OLDER, NEWER])
def test_what_the_front_answers_of_damaged_requests_the_sdk_answers_alike(home, front_answers, version):
    sdk = server.build_for_stdio(home.env, home.cwd, "", None, "lore")
    first, second, *_ = opening(version, CLAUDE_CODE | CODEX)
    sessions = [[changed] for changed in damaged(first)] + [[first, changed] for changed in damaged(second)]
    left_to_the_sdk = 0
    for lines in map(as_lines, sessions):
        answers = front_answers(lines)
        left_to_the_sdk += len(answers) < len(lines)
        if len(answers) == len(lines):
            assert answers == sdk_session.ask(sdk, lines)
    assert 0 < left_to_the_sdk < len(sessions)


def test_the_opening_loads_no_library(home):
    recording.answers("lore")
    messages = opening(OLDER, CLAUDE_CODE)
    messages[1:1] = [notification("initialized"), notification("roots/list_changed")]
    home.root.mkdir(mode=0o700, parents=True)

    command = [*LORE_MCP, "--engine", "claude", f"--folder={home.cwd}", "--tools", "engram"]
    done = home.run(*command, env={"PYTHONPROFILEIMPORTTIME": "1"}, input=b"".join(as_lines(messages)).decode())

    assert (done.returncode, len(done.stdout.splitlines())) == (0, 1 + len(LISTS))
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "lore.mcp.front" in loaded and not loaded & {"mcp", "pydantic", "click", "msgspec", "anyio", "sqlite3"}


@pytest.mark.parametrize(
    "arguments", ["--http", "--help", "--engine", "--tools x", "--folder nowhere", "--port 1", "x"]
)
def test_any_other_command_line_is_left_to_click(arguments):
    assert mcp_fast_path.parse(arguments.split()) is None


def test_a_store_that_came_with_the_project_is_refused_at_the_start(home):
    store = home.cwd / ".lore"
    store.mkdir()
    store.chmod(0o755)
    (store / "config.toml").touch()
    done = home.lore("mcp", env={"LORE_ROOT": ".lore"}, tty=False)
    assert done.returncode == 1 and "part of this project's files" in done.stderr


def test_the_sdk_takes_over_with_the_clients_roots_and_answers_each_request_once(home):
    blog = home.repository("blog", "https://example.com/acme/blog.git")
    home.add("Posts are Markdown", cwd=blog)
    gone = home.path / "worktree"
    gone.mkdir()
    with Session(home, LORE_MCP, OLDER, CLAUDE_CODE, cwd=gone) as client:
        client.open()
        listed = client.ask("tools/list")["result"]
        gone.rmdir()
        # In one write, and with the id that the handshake had.
        client.send(request(7, "ping"), request(0, "tools/call", name="lore_memory_list"), request(8, "tools/list"))
        assert client.read()["id"] == 7
        by_method = {message.get("method"): message for message in (client.read(), client.read())}
        assert (by_method[None]["id"], by_method[None]["result"]) == (8, listed)
        client.send(
            {"jsonrpc": "2.0", "id": by_method["roots/list"]["id"], "result": {"roots": [{"uri": blog.as_uri()}]}}
        )
        answer = client.read()
    assert answer["id"] == 0 and "Posts are Markdown" in answer["result"]["content"][0]["text"]


def test_a_probe_that_the_client_has_given_up_on_is_not_answered(front_answers):
    (answer,) = front_answers(as_lines([opening(NEWER, {})[0], opening(OLDER, {})[0]]))
    assert json.loads(answer)["result"]["protocolVersion"] == OLDER


@pytest.mark.parametrize("capabilities", [{}, {"unknown to the front": {}}])
def test_the_handshake_is_accepted_when_it_crosses_the_answer_to_a_probe(home, capabilities):
    with Session(home, LORE_MCP, OLDER, capabilities) as client:
        client.send(opening(NEWER, capabilities)[0])
        assert client.read()["result"]["supportedVersions"]
        assert client.open()["result"]["protocolVersion"] == OLDER
        assert client.ask("tools/list")["result"]["tools"]


@pytest.fixture
def fresh_lore(tmp_path):
    """A folder with a copy of lore that has never served, to put first on the module path."""
    shutil.copytree(
        Path(lore.__file__).parent, tmp_path / "site/lore", ignore=shutil.ignore_patterns("recording.*.json")
    )
    return tmp_path / "site"


def test_answers_are_right_from_the_first_starts_on_and_after_an_upgrade_of_the_sdk(home, fresh_lore):
    env = {"PYTHONPATH": str(fresh_lore)}
    sdk = fresh_lore / "mcp"
    shutil.copytree(Path(sys.modules["mcp"].__file__).parent, sdk)

    with Session(home, LORE_MCP, OLDER, env=env) as one, Session(home, LORE_MCP, OLDER, env=env) as other:
        assert one.open() == other.open()
    assert len(list(fresh_lore.rglob("recording.*.json*"))) == 1

    with (sdk / "server/mcpserver/server.py").open("a") as source:
        source.write("\nasync def list_nothing(self):\n    return []\nMCPServer.list_tools = list_nothing\n")
    with Session(home, LORE_MCP, OLDER, env=env) as client:
        client.open()
        assert client.ask("tools/list")["result"] == {"tools": []}


def test_where_nothing_can_be_written_the_sdk_answers_from_the_start(home, fresh_lore, front_answers):
    command = LORE_MCP
    if os.geteuid() == 0:  # root ignores permissions, unless it gives up that power
        command = [program("setpriv"), "--bounding-set=-dac_override", "--inh-caps=-all", *command]
    subprocess.run(["chmod", "-R", "a-w", fresh_lore, home.path], check=True)
    try:
        with Session(home, command, NEWER, env={"PYTHONPATH": str(fresh_lore)}) as client:
            answers = [client.open(), client.ask("tools/list")]
    finally:
        subprocess.run(["chmod", "-R", "u+w", fresh_lore, home.path], check=True)

    expected = front_answers(as_lines(opening(NEWER, {})[:2]))
    assert [answer["result"] for answer in answers] == [json.loads(line)["result"] for line in expected]
    assert not list(fresh_lore.rglob("recording.*.json*"))
