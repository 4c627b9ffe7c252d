import json
import os
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import shop
from tests.support.homes import CLAUDE_SHELL
from tests.support.transcripts import ClaudeTranscript

READS = ["facts", "proposals?all_projects=true", "beliefs", "timeline?all_projects=true", "skills"]
READS += ["search?query=redis&all_projects=true", "context?task=stripe+redis+database", "beliefs?query=stripe"]


def everything(served, token):
    return json.dumps([served.json("GET", f"/v1/{each}", token=token) for each in READS])


def test_it_needs_a_token_its_own_host_and_its_own_origin(home, served):
    assert served.url.startswith("http://127.0.0.1:")
    for path in ("/v1/facts", "/v1/events", "/metrics", "/page/overview", "/static/../v1/facts"):
        assert served.http.get(path).status_code == 401
    assert served.error("GET", "/v1/facts", token="lore_api_0") == (401, "unauthorized")
    for headers in (
        {"Host": "example.com"},
        {"Origin": "https://example.com"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ):
        assert served.error("POST", "/v1/facts", {"text": "x"}, headers=headers) == (403, "forbidden")
    assert served.http.get("/", headers={"Host": "localhost.example.com"}).status_code == 403
    assert served.json("GET", "/v1/facts", headers={"Host": "localhost:1", "Origin": "http://localhost:1"}) == {
        "facts": []
    }
    assert served.http.get("/health").json() == {"status": "ok"}
    assert 'lore_request_seconds_count{route="/v1/facts",status="200"} 1.0' in served.call("GET", "/metrics").text


def test_tokens_are_hashed_revocable_and_not_for_agents_to_make(home, served):
    token = served.token("bot", "read", "project")
    assert token.encode() not in home.bytes_on_disk() and token not in home.lore("token").stdout
    assert served.error("POST", "/v1/beliefs", {"claim": "x"}, token=token) == (403, "forbidden")
    assert served.error("POST", "/v1/facts", {"text": "x"}, token=token) == (403, "forbidden")
    assert "[REDACTED]" in served.json("POST", "/v1/facts", {"text": f"Use {token} here"})["text"]
    home.json("token", "revoke", "bot")
    assert served.error("GET", "/v1/facts", token=token) == (401, "unauthorized")
    for command in (["token", "create", "x"], ["serve", "--port", 0]):
        assert home.error(*command, env=CLAUDE_SHELL)["code"] == "person_required"
    assert home.error("token", "create", "x", "--role", "review", tty=False)["code"] == "person_required"


def test_agents_share_only_what_they_are_granted(home, served):
    shop.fill(home)
    planner, coder = served.token("planner"), served.token("coder", "propose", "agent:planner", "user")
    fact, belief, proposal = home.json("memory")["facts"][1]["id"], home.beliefs()[0]["id"], home.pending()[1]["id"]
    session = home.found("redis")[0]
    assert not any(
        word in everything(served, planner) for word in ("Stripe", "stripe", "redis", "British", "reset-db", "Deploy")
    )
    for method, path in (
        ("DELETE", f"facts/{fact}"),
        ("GET", f"beliefs/{belief}"),
        ("GET", f"conversations/{session}"),
    ):
        assert served.error(method, f"/v1/{path}", token=planner) == (404, "match_not_found")
    assert served.json("GET", "/v1/neighbours", node="file:billing/client.py", token=planner) == {"neighbours": []}
    for scope in ("project", "user", "machine", "agent:coder"):
        assert served.error("POST", "/v1/facts", {"text": "x", "scope": scope}, token=planner) == (403, "forbidden")
    assert served.error("GET", "/v1/facts", project="example.com/acme/shop", token=planner) == (403, "forbidden")
    assert served.error("GET", "/page/runs", token=planner) == (403, "forbidden")
    assert (
        served.error("POST", f"/v1/proposals/{proposal}/approve", token=served.token("me", "review", "user"))[0] == 404
    )

    served.json("POST", "/v1/beliefs", {"claim": "The plan has three phases"}, token=planner)
    served.json("POST", "/v1/beliefs", {"claim": "The parser is half done"}, token=coder)
    staged = served.json("POST", "/v1/facts", {"text": "Plan in small steps"}, token=planner)
    assert "add to agent:planner memory" in home.lore("pending").stdout
    home.json("approve", staged["id"])
    home.json("dream")
    seen = everything(served, coder)
    assert (
        all(word in seen for word in ("three phases", "half done", "small steps", "British")) and "Stripe" not in seen
    )
    assert "half done" not in everything(served, planner)
    assert "small steps" not in home.start() and "only for agent:planner" in home.lore("memory").stdout
    assert home.json("memory", "--scope", "agent:planner")["usage"]["agent:planner"]["cap"] == 4400


def test_a_token_works_in_its_own_project_wherever_the_server_stands(home, served):
    blog = home.repository("blog", "https://example.com/acme/blog.git")
    home.add("Posts are Markdown", cwd=blog)
    ClaudeTranscript(home, blog).user("Drop redis from the blog.")
    ClaudeTranscript(home).user("Drop redis from the shop.")
    seen = everything(served, served.token("writer", "read", "project:blog"))
    assert "Markdown" in seen and "from the blog" in seen and "from the shop" not in seen
    assert served.json("GET", "/v1/facts", project="example.com/acme/blog")["facts"][0]["text"] == "Posts are Markdown"
    assert served.error("POST", "/v1/facts", {"text": "x"}, project="example.com/acme/blgo") == (404, "match_not_found")


def test_bad_requests_get_the_command_lines_codes(home, served):
    for body, arguments in (
        ({"text": " "}, [" "]),
        ({"text": "x" * 2001}, ["x" * 2001]),
        ({}, []),
        ({"text": "x", "scope": "y"}, ["x", "--scope", "y"]),
        ({"text": "x", "topic": "a b"}, ["x", "--topic", "a b"]),
    ):
        assert served.error("POST", "/v1/facts", body)[1] == home.error("memory", "add", *arguments)["code"]
    assert served.error("GET", "/v1/search", query="x", limt=5) == (400, "usage")
    assert served.error("GET", "/v1/nothing") == (404, "usage") and served.error("PATCH", "/v1/facts") == (405, "usage")
    headers = {"Authorization": f"Bearer {served.reviewer}"}
    for junk in (b"[1]", b"\xff", b'{"text": "\\ud800"}', b'{"text":' + b"[" * 100_000):
        assert served.http.post("/v1/facts", content=junk, headers=headers).json()["error"]["code"] == "usage"
    home.json("config", "set", "memory_cap", 20)
    home.add("Use pnpm")
    error = served.call("POST", "/v1/facts", {"text": "Never push"}).json()["error"]
    assert error["code"] == "cap_exceeded"
    assert served.json("POST", f"/v1/proposals/{error['id']}/approve", {"swap": error["swap"]})["status"] == "applied"


@pytest.mark.parametrize("path", ["/v1/facts", "/mcp"])
def test_size_and_rate_are_limited(serve, path):
    served = serve("serve", "--rate", 1)
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {served.reviewer}\r\n"
    head += "Content-Type: application/json\r\n"
    for rest in (
        "Content-Length: 5000000\r\n\r\n",
        f"Transfer-Encoding: chunked\r\n\r\n400001\r\n{' ' * 0x400001}\r\n",
    ):
        with socket.create_connection(("127.0.0.1", served.http.base_url.port), 120) as line:
            line.sendall((head + rest).encode())
            assert line.recv(12) == b"HTTP/1.1 413"
    results = served.json("POST", "/v1/batch", {"requests": [{"operation": "facts"}] * 100})["results"]
    assert (results[0]["status"], results[-1]["body"]["error"]["code"]) == (200, "rate_limited")
    assert served.call("GET", "/v1/facts", token=served.token("other")).status_code == 200


def test_batches_pages_and_many_writers_lose_nothing(home, served):
    def write(client):
        steps = [
            {"operation": "observe", "arguments": {"claim": f"Job {client} step {each} is slow"}} for each in range(3)
        ]
        return served.json("POST", "/v1/batch", {"requests": [{"operation": "remove"}, *steps]})["results"]

    with ThreadPoolExecutor(32) as pool:
        batches = list(pool.map(write, range(32)))
    assert {tuple(each["status"] for each in batch) for batch in batches} == {(400, 200, 200, 200)}
    found, offset = [], 0
    while offset is not None:
        page = served.json("GET", "/v1/beliefs", limit=40, offset=offset)
        found, offset = found + page["beliefs"], page["next"]
    assert sorted(each["id"] for each in found) == sorted(each["body"]["id"] for batch in batches for each in batch[1:])
    assert len(found) == 96 and home.lore("sync", "verify").returncode == 0


def test_the_event_stream_tells_of_granted_changes_from_anywhere(home, served):
    def stream(token, **headers):
        return served.http.stream("GET", "/v1/events", headers={"Authorization": f"Bearer {token}"} | headers)

    def changes(answer):
        return (json.loads(line[5:])["classes"] for line in answer.iter_lines() if "classes" in line)

    with stream(served.token("bot", "read", "user")) as answer:
        home.add("Not granted")
        home.propose("Be brief", "--scope", "user")
        assert next(told := changes(answer)) == ["memory.pending"]
        home.json("token", "revoke", "bot")
        assert list(told) == []
    with stream(served.reviewer, **{"Last-Event-ID": "0"}) as answer:
        assert next(changes(answer)) == ["memory", "memory.pending"]


def test_schemathesis_finds_no_fault(home, served):
    shop.fill(home)
    options = ["--header", f"Authorization: Bearer {served.reviewer}", "--exclude-path", "/v1/events", "--seed", 1]
    # A schema cannot say that a text is not blank, or that an id exists.
    options += ["--checks", "all", "--exclude-checks", "positive_data_acceptance", "--generation-database", "none"]
    options += ["--max-examples", os.environ.get("EXAMPLES", 8), "--phases", "coverage,fuzzing", "--no-color"]
    done = home.run("schemathesis", "run", f"{served.url}/openapi.json", *options, cwd=home.path, timeout=None)
    assert done.returncode == 0 and "Tested: 22" in done.stdout, done.stdout[-6000:]


def test_an_agents_scope_has_a_cap_a_history_and_an_undo(home, served):
    home.json("config", "set", "agent_cap", 20)
    home.add("Be brief", "--scope", "user")
    kept = home.add("Plan small", "--scope", "agent:planner")
    assert served.error("POST", "/v1/facts", {"text": "Plan far ahead", "scope": "agent:planner"}) == (
        409,
        "cap_exceeded",
    )
    assert served.error("PUT", f"/v1/facts/{kept}", {"text": "Plan", "was": "Plan big"}) == (409, "stale")
    served.json("POST", "/v1/beliefs", {"claim": "There are three phases"}, token=served.token("planner"))
    assert home.claims("--scope", "agent:planner") == ["There are three phases"]
    assert home.json("memory", "undo")["text"] == "Plan small" and home.facts() == ["Be brief"]


def test_a_grant_follows_a_projects_new_id_and_a_link_takes_its_room(home, serve):
    served = serve(cwd=(young := home.repository("young")))
    home.add("Use pnpm", cwd=young)
    token = served.token("me", "review", f"project:{young}")
    home.commit(young)
    assert [each["text"] for each in served.json("GET", "/v1/facts", token=token)["facts"]] == ["Use pnpm"]

    home.json("config", "set", "memory_cap", 40)
    home.add("A fact of the shop")
    home.json("project", "link", home.cwd, cwd=young)
    error = served.call("POST", "/v1/facts", {"text": "Never push"}, token=token).json()["error"]
    assert error["code"] == "cap_exceeded" and "shop" not in json.dumps(error)
