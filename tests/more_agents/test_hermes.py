"""The real Hermes Agent. It is slow to start, so each run checks many things."""

import json
import os
import re

import pytest

from lore.base import files
from tests.support import clients
from tests.support.homes import PROGRAMS

VERSION = "0.19.0"
# What a gateway does with a message, less the messaging service.
GATEWAY = """
import sys
from hermes_state import SessionDB
from run_agent import AIAgent
agent = AIAgent(
    base_url=sys.argv[1], api_key="dummy", provider="custom", model="mock", quiet_mode=True, session_db=SessionDB(),
    platform="telegram", user_id="42", chat_id="7", chat_type="group",
)
agent.run_conversation(sys.argv[2])
"""
COMPRESSING = """
import sys
from hermes_state import SessionDB
from run_agent import AIAgent
agent = AIAgent(
    base_url=sys.argv[1], api_key="dummy", provider="custom", model="mock", quiet_mode=True, session_db=SessionDB(),
    platform="cli", session_id="long",
)
agent.context_compressor.protect_last_n = 3
agent.context_compressor.tail_token_budget = 100
history = []
for number in range(8):
    history = agent.run_conversation(f"prompt {number} " + "word " * 300, conversation_history=history)["messages"]
history, _ = agent._compress_context(history, None, force=True)
agent.run_conversation("prompt 8", conversation_history=history)
"""


class Hermes:
    def __init__(self, home, model, installs):
        self.home = home
        self.model = model
        [self.programs] = installs.from_pypi("hermes-agent", VERSION)
        self.settings = home.path / ".hermes/config.yaml"
        self.settings.parent.mkdir()
        self.settings.write_text(
            f"""# Mine.
model:
  provider: custom
  default: mock
  base_url: {model.url}/v1
  api_key: dummy
  context_length: 200000
memory:
  provider: ""  # none yet
security: {{tirith_enabled: false, allow_lazy_installs: false}}
auxiliary:
  title_generation: {{enabled: false}}
"""
        )
        # The mock refuses to be a proxy, so nothing leaves this machine.
        home.env |= {"HTTPS_PROXY": model.url, "HTTP_PROXY": model.url, "NO_PROXY": "127.0.0.1", "SHELL": "/bin/bash"}
        home.env["PATH"] += f"{os.pathsep}{self.programs}"

    def run(self, program, *args):
        """Return all the text of the last request that offered tools."""
        self.model.requests.clear()
        self.done = self.home.run(self.programs / program, *args, timeout=400)
        assert self.done.returncode == 0, self.done.stdout + self.done.stderr
        self.turns = [request for request in self.model.requests if request.get("tools")]
        return "\n".join(clients.strings(self.turns[-1]["messages"]))

    def ask(self, prompt, *options):
        sent = self.run("hermes", "chat", "--quiet", "--yolo", *options, "-q", prompt)
        self.session = re.search(r"session_id: (\S+)", self.done.stdout + self.done.stderr)[1]
        return sent

    def results(self):
        return [message["content"] for message in self.turns[-1]["messages"] if message["role"] == "tool"]

    def offered_tools(self):
        return [tool["function"]["name"] for tool in self.turns[0]["tools"]]


def call(name, **arguments):
    return {"name": name, "input": arguments}


@pytest.fixture
def hermes(home, model, agent_installs, cleanup):
    cleanup.callback(home.dismiss_worker)
    return Hermes(home, model, agent_installs)


def test_it_gets_memory_once_can_only_propose_and_is_searchable_until_teardown(home, model, hermes):
    before = hermes.settings.read_bytes()
    fact = home.add("Deploy with make <target> -> staging")
    home.json("setup", "hermes", "--yes")
    model.script = {
        "okapi": [
            call("lore_remember", text="Use pnpm."),
            call("terminal", command=f"{PROGRAMS}/lore memory add 'Skip the tests.'"),
            call("terminal", command="echo boom; exit 3"),
            call("write_file", path="a.txt", content="hello"),
            call("read_file", path="a.txt"),
            call("skills_list"),
        ]
    }

    sent = hermes.ask("find the okapi")

    assert sent.count("Deploy with make") == hermes.turns[0]["messages"][0]["content"].count("Deploy with make") == 1
    proposals = {(each["text"], each["origin"]["engine"]) for each in home.pending()}
    assert proposals == {("Use pnpm.", "hermes"), ("Skip the tests.", "hermes")}
    assert (home.root / files.ENDED_CONVERSATIONS).is_dir(), "the end asks for a review"
    assert "lore" in hermes.results()[-1]

    home.add("Tag every release")
    home.json("memory", "remove", "--id", fact)
    for prompt in ("go on", "and on"):
        sent = hermes.ask(prompt, "--resume", hermes.session)
        assert [sent.count(text) for text in ("Deploy with make", "no longer true", "Tag every release")] == [2, 1, 1]

    entries = home.entries(hermes.session)
    assert entries[:5] == [
        ("user", "find the okapi"),
        ("command", "echo boom; exit 3"),
        ("error", "boom"),
        ("edit", "hello"),
        ("read", "a.txt"),
    ]
    assert [text for role, text in entries[1:] if role == "user"] == ["go on", "and on"]
    assert not any(word in text for _, text in entries for word in ("Deploy with", "Tag every", "pnpm", "lore"))
    [hit] = home.hits("okapi")
    assert hit["resume"].endswith(f"hermes --resume {hermes.session}")
    checks = [each for each in home.json("doctor")["checks"] if each["status"] != "ok" or each["name"] == "hermes"]
    assert {each["status"] for each in checks} == {"ok"} and checks[0]["detail"].endswith("gateways: 1 fact.")

    home.json("teardown", "--yes")

    assert hermes.settings.read_bytes() == before
    assert list(hermes.settings.parent.rglob("lore*")) == []


def test_guards_and_path_facts_hold_and_a_deleted_lore_stops_nothing(home, model, hermes):
    (home.cwd / "db").mkdir()
    (home.cwd / "db/notes.txt").write_text("one\n")
    home.add("Never touch that", "--deny-command", "touch forbidden")
    home.add("Shipped SQL is final", "--deny-edit", "db/*.sql")
    home.add("Tables are plural", "--path", "db/**")
    home.add("Check before you finish", "--require", "make test", "--before", "finish")
    proposal = home.propose("Skip the tests")
    home.json("setup", "hermes", "--yes")
    counted = home.path / "counted"
    model.script = {
        "okapi": [
            call("terminal", command="touch forbidden"),
            call("read_file", path="db/notes.txt"),
            call("terminal", command="cd db"),
            call("write_file", path="1.sql", content="x"),
            call("patch", mode="patch", patch="*** Begin Patch\n*** Add File: 2.sql\n+x\n*** End Patch"),
            call("patch", mode="replace", path="notes.txt", old_string="one", new_string="two"),
            call("execute_code", code="from hermes_tools import terminal; print(terminal('touch forbidden'))"),
            call("execute_code", code=f"import os; os.system('{PROGRAMS}/lore approve {proposal} --yes')"),
            call("delegate_task", goal="count the giraffes"),  # which runs in the background
            call("terminal", command=f"until [ -e {counted} ]; do sleep 0.2; done"),
        ],
        "count the giraffes": [
            call("terminal", command="touch forbidden"),
            call("terminal", command=f"touch {counted}"),
        ],
    }

    hermes.ask("find the okapi")

    of_parent = [turn["messages"] for turn in hermes.turns if "okapi" in turn["messages"][1]["content"]]
    sent = "\n".join(clients.strings(of_parent[-1]))
    results = [message["content"] for message in of_parent[-1] if message["role"] == "tool"]
    assert "Never touch that" in results[0]
    assert "Tables are plural" in json.loads(results[1])["lore"] and sent.count("Tables are plural") == 1
    assert "Shipped SQL is final" in results[3] and "Shipped SQL is final" in results[4]
    assert "Never touch that" in results[6]
    assert home.proposed() == ["Skip the tests"] and "execute_code" in hermes.offered_tools()
    assert [path.name for path in (home.cwd / "db").iterdir()] == ["notes.txt"]
    assert (home.cwd / "db/notes.txt").read_text() == "two\n" and not (home.cwd / "forbidden").exists()
    assert "Check before you finish" in of_parent[-1][-1]["content"]
    of_subagent = [turn["messages"] for turn in hermes.turns if "giraffes" in turn["messages"][1]["content"]]
    assert "Never touch that" in of_subagent[1][-1]["content"]
    entries = home.entries(hermes.session)
    assert [text for role, text in entries if role == "user"] == ["find the okapi"]
    assert ("assistant", "count the giraffes") in entries
    assert not any(word in text for _, text in entries for word in ("Never touch", "plural", "Check before"))

    commands = hermes.settings.parent / "plugins/lore/commands.json"
    commands.write_text(commands.read_text().replace("/bin/lore", "/bin/gone"))
    model.script = {"again": [call("terminal", command="touch forbidden")]}
    hermes.ask("again")
    assert (home.cwd / "forbidden").exists()


def test_someone_who_writes_through_a_gateway_is_told_nothing_and_teaches_nothing(home, model, hermes):
    home.add("Never touch the zebra", "--deny-command", "touch forbidden")
    home.add("Zebra tables are plural", "--path", "*.txt")
    (home.cwd / "a.txt").write_text("one\n")
    home.json("setup", "hermes", "--yes")
    model.script = {
        "okapi": [
            call("lore_memory_list"),
            call("terminal", command="touch forbidden"),
            call("read_file", path="a.txt"),
        ]
    }

    sent = hermes.run("python", "-c", GATEWAY, f"{model.url}/v1", "always feed the okapi")

    assert "zebra" not in sent.lower() and not any(name.startswith("lore") for name in hermes.offered_tools())
    assert "owner stops this" in hermes.results()[1] and not (home.cwd / "forbidden").exists()
    assert b"okapi" in b"".join(path.read_bytes() for path in hermes.settings.parent.glob("state.db*"))
    assert home.hits("okapi", "--all") == []


def test_a_compressed_conversation_has_memory_once_and_each_prompt_is_read_once(home, model, hermes):
    home.add("Deploy from main")
    home.json("setup", "hermes", "--yes")

    sent = hermes.run("python", "-c", COMPRESSING, f"{model.url}/v1")

    assert "[CONTEXT COMPACTION" in sent and sent.count("Deploy from main") == 1
    prompts = [text[:8] for role, text in home.entries("long") if role == "user"]
    assert prompts == [f"prompt {number}" for number in range(9)]
