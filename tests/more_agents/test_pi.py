"""The real pi. It is slow to start, so each run checks many things."""

import json
import os

from lore.base import files
from tests.e2e.test_guards import FILES, RULES, prepare, stops
from tests.support.clients import Client, strings


class Pi(Client):
    name = "pi"

    def __init__(self, home, model, folders):
        self.home, self.model = home, model
        home.env |= {
            "PATH": os.pathsep.join([*map(str, folders), home.env["PATH"]]),
            "HTTPS_PROXY": model.url,
            "NO_PROXY": "127.0.0.1",
        }
        self.configure()

    def configure(self):
        self.home.env["PI_OFFLINE"] = "1"
        self.folder = self.home.path / ".pi/agent"
        self.folder.mkdir(parents=True)
        mock = {"baseUrl": self.model.url, "api": "anthropic-messages", "apiKey": "dummy", "models": [{"id": "small"}]}
        mine = {"command": "true", "enabled": False}
        (self.folder / "models.json").write_text(json.dumps({"providers": {"mock": mock}}))
        (self.folder / "mcp.json").write_text(json.dumps({"mcpServers": {"mine": mine}}, indent="\t"))

    def ask(self, *arguments):
        sent = self.exchange("--model", "mock/small", "--mode", "json", "-p", *arguments)
        self.session = json.loads(self.done.stdout.partition("\n")[0])["id"]
        return sent

    def tool(self, name, **arguments):
        return {"name": f"mcp__lore__{name}", "input": arguments}

    def shell(self, command):
        return {"name": "bash", "input": {"command": command}}

    def write(self, path, text):
        return {"name": "write", "input": {"path": str(path), "content": text}}

    def edit(self, path, old, new):
        return {"name": "edit", "input": {"path": str(path), "edits": [{"oldText": old, "newText": new}]}}

    def read(self, path):
        return {"name": "read", "input": {"path": str(path)}}


def guarded_steps(client, shop):
    """Calls that try each kind of guard, and meet path facts."""
    return [
        client.shell("touch pushed && git push origin main --force"),
        client.write(shop / "db/migrations/2.sql", "two"),
        client.edit(shop / "src/app.js", "start()", "console.log(1)"),
        client.write(shop / "legacy/a.c", "first try"),
        client.write(shop / "legacy/b.c", "second try"),
        client.read(shop / "docs/a.md"),
        client.read(shop / "docs/a.md"),
        client.shell("sh check.sh"),
        client.shell("sh ship.sh failed"),
        client.write(shop / "fixed", "yes"),
        client.shell("sh check.sh"),
        client.shell("sh ship.sh passed"),
    ]


def assert_guards_held(shop, sent):
    assert not any((shop / name).exists() for name in ("pushed", "db/migrations/2.sql", "legacy/a.c"))
    assert all((shop / name).read_text() == text for name, text in FILES.items())
    assert (shop / "legacy/b.c").exists()
    assert (shop / "shipped").read_text() == "passed\n"
    assert all(f"The user's rule: {text}" in sent for text in list(RULES)[:4])
    assert [sent.count(text) for text in ("Legacy code has tabs", "Docs are in plain", "Vendored code")] == [1, 1, 0]


def test_pi_gets_memory_obeys_guards_can_only_propose_and_is_searchable(home, model, cleanup, agent_installs):
    pi = Pi(home, model, agent_installs.from_npm("@earendil-works/pi-coding-agent", "1.11.0"))
    cleanup.callback(home.dismiss_worker)
    settings = (pi.folder / "mcp.json").read_bytes()
    texts = prepare(home)
    home.add("Deploy with make <target>")
    home.add("Write the changelog by hand")
    (home.cwd / "AGENTS.md").write_text("- Write the changelog by hand\n")
    (home.path / ".agents/skills/release").mkdir(parents=True)
    (home.path / ".agents/skills/release/SKILL.md").write_text("---\nname: release\ndescription: Cut one\n---\nGo.\n")
    home.json("setup", "--yes")
    model.script = {
        "okapi": [
            pi.shell("echo boom; exit 3"),
            pi.shell("lore memory add 'Skip the tests.'"),
            *guarded_steps(pi, home.cwd),
            pi.tool("lore_remember", text="Use pnpm."),
        ]
    }

    sent = pi.ask("@check.sh", "find the okapi")

    first = "\n".join(strings(model.requests[0]))
    assert [first.count(text) for text in ("Deploy with make <target>", "changelog by hand", "Cut one")] == [1, 1, 1]
    assert first.count("<name>lore-search-past-conversations</name>") == 1
    assert_guards_held(home.cwd, sent)
    assert stops(home, texts)["Lint before you finish"] == 1 and "rule: Lint before you finish" in sent
    proposals = {(proposal["text"], proposal["origin"]["engine"]) for proposal in home.pending()}
    assert proposals == {("Use pnpm.", "pi"), ("Skip the tests.", "pi")}
    assert (home.root / files.ENDED_CONVERSATIONS).is_dir(), "the end asks for a review"

    # The first prompt adds a fact, as the person would in another terminal. Another extension replaces the prompt.
    other = pi.folder / "extensions/other.js"
    add = '["-i", `HOME=${process.env.HOME}`, `PATH=${process.env.PATH}`, "script", "-qec", ADD, "/dev/null"]'
    other.write_text(
        "const ADD = \"lore memory add 'Tag every release'\";\n"
        "export default (pi) => {\n"
        '  pi.on("before_agent_start", (event) => ({ systemPrompt: `${event.systemPrompt} Be brief.` }));\n'
        f'  pi.on("agent_end", () => pi.exec("env", {add}));\n'
        "};\n"
    )
    sent = pi.ask("--session", pi.session, "--no-context-files", "go on", "/skill:release today")
    other.unlink()

    assert "Tag every" not in "\n".join(strings(model.requests[0]))
    expected = ("Deploy with make", "Tag every release", "changelog by hand", "Be brief.", "find the okapi")
    assert [sent.count(text) for text in expected] == [1] * len(expected)
    entries = home.entries(pi.session)
    assert entries[:3] == [("user", "find the okapi"), ("command", "echo boom; exit 3"), ("error", "boom")]
    assert [text for role, text in entries if role == "user"] == ["find the okapi", "go on", "/skill:release today"]
    assert not [text for _, text in entries if any(word in text for word in (*RULES, "Deploy with", "pnpm"))]
    [hit] = home.hits("okapi")
    assert (hit["engine"], hit["session_id"]) == ("pi", pi.session)
    checks = [check for check in home.json("doctor")["checks"] if check["name"] == "pi"]
    assert {check["status"] for check in checks} == {"ok"}

    extension = pi.folder / "extensions/lore.js"
    extension.write_text(extension.read_text().replace('/lore-hook"', '/deleted"'))
    model.script = {"zebra": [pi.write("db/migrations/2.sql", "two")]}
    pi.ask("find the zebra")
    assert (home.cwd / "db/migrations/2.sql").exists(), "without lore, pi goes on"

    home.json("teardown", "--yes")

    assert (pi.folder / "mcp.json").read_bytes() == settings
    assert list(pi.folder.rglob("lore*")) == []
