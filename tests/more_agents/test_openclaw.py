"""The real OpenClaw. It is very slow to start, so each run checks many things."""

import json

import pytest

from tests.e2e.test_guards import RULES, prepare
from tests.more_agents.test_pi import Pi, assert_guards_held, guarded_steps
from tests.support.clients import strings


class OpenClaw(Pi):
    """Its tools for files are pi's."""

    name = "openclaw"

    def configure(self):
        (self.home.path / "tmp").mkdir()
        self.home.env |= {
            "TMPDIR": str(self.home.path / "tmp"),
            "HTTP_PROXY": self.model.url,
            "OPENCLAW_NO_AUTO_UPDATE": "1",
            "OPENCLAW_NO_RESPAWN": "1",
            "DO_NOT_TRACK": "1",
        }
        mock = {
            "baseUrl": self.model.url,
            "api": "anthropic-messages",
            "apiKey": "dummy",
            "models": [{"id": "small", "name": "small", "contextWindow": 200_000}],
        }
        defaults = {"model": {"primary": "mock/small"}, "workspace": str(self.home.cwd), "skipBootstrap": True}
        settings = {
            "models": {"mode": "replace", "providers": {"mock": mock}},
            "agents": {"defaults": defaults},
            "update": {"checkOnStart": False},
            "logging": {"file": str(self.home.path / "tmp/openclaw.log")},
            "plugins": {"allow": ["anthropic"], "slots": {"memory": "none"}},
        }
        self.settings = self.home.path / ".openclaw/openclaw.json"
        self.settings.parent.mkdir()
        self.settings.write_text(f"// Mine.\n{json.dumps(settings, indent=2)}\n")

    def ask(self, prompt, *options):
        self.model.requests.clear()
        self.done = self.call("agent", "--local", "--json", *options, "--message", prompt, timeout=280)
        return "\n".join(strings(self.model.requests[-1:]))

    def tool(self, name, **arguments):
        return {"name": "tool_call", "input": {"id": f"lore__{name}", "args": arguments}}

    def shell(self, command):
        return {"name": "exec", "input": {"command": command, "yieldMs": 100_000}}


@pytest.fixture
def claw(home, model, cleanup, agent_installs):
    client = OpenClaw(home, model, agent_installs.from_npm("openclaw", "2026.9.6"))
    cleanup.callback(home.dismiss_worker)
    home.add("Deploy with make <target>")
    return client


def test_openclaw_gets_memory_obeys_guards_can_only_propose_and_is_searchable(home, model, claw):
    settings = claw.settings.read_bytes()
    prepare(home)
    home.json("setup", "--yes")
    model.script = {
        "okapi": [
            claw.shell("echo boom; exit 3"),
            claw.shell("lore memory add 'Skip the tests.'"),
            *guarded_steps(claw, home.cwd),
            claw.tool("lore_remember", text="Use pnpm."),
        ]
    }

    sent = claw.ask("find the okapi", "--agent", "main")

    assert "\n".join(strings(model.requests[0])).count("Deploy with make <target>") == 1
    assert_guards_held(home.cwd, sent)
    proposals = {(proposal["text"], proposal["origin"]["engine"]) for proposal in home.pending()}
    assert proposals == {("Use pnpm.", "openclaw"), ("Skip the tests.", "openclaw")}
    assert len({proposal["scope"] for proposal in home.pending()}) == 1, "the tools know the workspace"
    [hit] = home.hits("okapi")
    entries = home.entries(hit["session_id"])
    assert hit["engine"] == "openclaw"
    assert entries[:3] == [("user", "find the okapi"), ("command", "echo boom; exit 3"), ("error", "boom")]
    assert [text for role, text in entries if role == "user"] == ["find the okapi"]
    assert not [text for _, text in entries if any(word in text for word in (*RULES, "Deploy with", "pnpm"))]
    checks = [check for check in home.json("doctor")["checks"] if check["name"] == "openclaw"]
    assert {check["status"] for check in checks} == {"ok"}

    home.json("teardown", "--yes")

    assert claw.settings.read_bytes() == settings
    assert not (claw.settings.parent / "extensions").exists()


def test_a_group_is_told_nothing_is_not_indexed_and_obeys_guards(home, model, claw):
    prepare(home)
    home.json("setup", "--yes")
    steps = [claw.tool("lore_memory_list"), claw.read("docs/a.md"), claw.shell("touch pushed && git push --force")]
    model.script = {"zebra": steps}

    sent = claw.ask("find the zebra", "--session-key", "agent:main:irc:group:shop")

    assert not [text for text in (*RULES, "Deploy with make") if text in sent]
    assert "only for the owner" in sent and "A rule of the owner's" in sent
    assert not (home.cwd / "pushed").exists()
    assert home.hits("zebra") == []


def test_openclaw_goes_on_without_lore_and_later_gets_memory_as_it_is_then(home, model, claw):
    home.add("Shipped migrations are frozen", "--deny-edit", "1.sql")
    home.json("setup", "--yes")
    plugin = claw.settings.parent / "extensions/lore/index.js"
    working = plugin.read_text()
    plugin.write_text(working.replace('/lore-hook"', '/deleted"'))
    model.script = {"okapi": [claw.write("1.sql", "one")]}

    claw.ask("find the okapi", "--agent", "main")

    assert (home.cwd / "1.sql").exists()

    plugin.write_text(working)
    home.add("Tag every release")
    sent = claw.ask("go on", "--agent", "main")

    assert [sent.count(text) for text in ("Deploy with make", "Tag every release", "find the okapi")] == [1, 1, 1]
