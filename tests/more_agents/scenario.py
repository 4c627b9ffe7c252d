"""What the tests of Copilot CLI and Qwen Code have in common: one conversation that touches every feature."""

import os

from lore.base import files
from tests.support import clients

FACT = "Deploy with make <target> -> staging"


class InstalledClient(clients.Client):
    """A client from `agent_installs`."""

    def __init__(self, home, model, folders):
        self.home = home
        self.model = model
        self.folder = home.path / f".{self.name}"
        self.folder.mkdir()
        (home.path / "tmp").mkdir()
        home.env |= {
            "PATH": os.pathsep.join([*map(str, folders), home.env["PATH"]]),
            "TMPDIR": str(home.path / "tmp"),
            "SHELL": "/bin/bash",
            # The mock refuses to be a proxy, so nothing leaves this machine.
            "HTTP_PROXY": model.url,
            "HTTPS_PROXY": model.url,
            "NO_PROXY": "127.0.0.1",
        }
        self.configure()


def add_at_first_request(home, model, fact):
    """Have the person add a fact while the model works on its next request."""

    def step(body):
        del model.step
        home.add(fact)
        return model.step(body)

    model.step = step


def check_whole_conversation(client, home, model):
    before = client.settings.read_bytes()
    (home.cwd / "db").mkdir()
    (home.cwd / "db/a.sql").write_text("select 1")
    (home.cwd / "AGENTS.md").write_text("- Write changelogs in the past tense\n")
    home.add(FACT)
    home.add("Write changelogs in the past tense")
    home.add("Queries name their columns", "--path", "db/**")
    home.add("Never run forbidden.sh", "--deny-command", "touch forbidden")
    home.add("Leave the lock file", "--deny-edit", "*.lock")
    home.add("Check before you push", "--require", "test -f checked", "--before", "echo push")
    home.add("Lint at the end", "--require", "echo lint", "--before", "finish")
    home.json("setup", "--yes")
    model.script = {
        "okapi": [
            client.tool("lore_remember", text="Use pnpm."),
            client.shell("lore memory add 'Skip the tests.'"),
            client.shell("echo boom; exit 3"),
            client.write(home.cwd / "a.txt", "hello"),
            client.read(home.cwd / "db/a.sql"),
            client.read(home.cwd / "db/a.sql"),
            client.shell("touch forbidden"),
            client.write(home.cwd / "x.lock", "no"),
            client.edit(home.cwd / "a.txt", "hello", "bye"),
            client.shell("touch checked"),
            client.shell("rm checked"),
            client.shell("test -f checked"),
            client.shell("echo push > too-early"),
            client.shell("touch checked"),
            client.shell("test -f checked"),
            client.shell("echo push > pushed"),
            client.subagent("count the giraffes"),
        ],
        "giraffes": [client.shell("touch forbidden"), client.shell("touch by-subagent")],
    }

    last = client.ask("find the okapi")

    sent = ["\n".join(clients.strings(request)) for request in model.requests]
    for text in ("Deploy with make", "past tense", "Queries name their columns", "not finished yet"):
        assert last.count(text) == 1, text
    assert "Deploy with make" in sent[0] and "Queries name" not in sent[0]
    assert "lore-search-past-conversations" in sent[0], "lore's skills"
    of_subagent = [text for text in sent if "giraffes" in text and "okapi" not in text]
    assert of_subagent[-1].count("Deploy with make") == client.copies_in_subagent
    assert "The user's rule: Never run forbidden.sh" in of_subagent[-1]
    made = {path.name for path in home.cwd.iterdir()} - {".git", ".claude", "db", "AGENTS.md"}
    assert made == {"a.txt", "checked", "pushed", "by-subagent"}
    assert {(each["text"], each["origin"]["engine"]) for each in home.pending()} == {
        ("Use pnpm.", client.name),
        ("Skip the tests.", client.name),
    }
    assert (home.root / files.ENDED_CONVERSATIONS).is_dir() == client.says_when_it_ends

    model.script = {"go on": [client.shell("echo waiting")]}
    home.add("Tag every release")
    for prompt in ("go on", "and on"):
        last = client.resume(prompt)
        assert (last.count("Deploy with make"), last.count("Tag every release")) == (1, 1)
        assert "find the okapi" in last and "no longer true" not in last

    entries = home.entries(client.session)
    assert entries[:5] == [
        ("user", "find the okapi"),
        ("command", "echo boom; exit 3"),
        ("error", "boom"),
        ("edit", "hello"),
        ("read", "db/a.sql"),
    ]
    assert [text for role, text in entries if role == "user"] == ["find the okapi", "go on", "and on"]
    assert ("assistant", "count the giraffes") in [(role, text[-18:]) for role, text in entries]
    for word in ("Deploy with", "Tag every", "Queries name", "user's rule", "pnpm", "lore"):
        assert not [text for _, text in entries if word in text.replace(str(home.path), "")]
    [hit] = home.hits("okapi")
    assert (hit["engine"], hit["session_id"]) == (client.name, client.session)
    assert hit["resume"].endswith(client.session)
    assert [check for check in home.json("doctor")["checks"] if check["status"] != "ok"] == []

    installed = client.hooks_file.read_text()
    client.hooks_file.write_text(installed.replace("/lore-hook", "/deleted/lore-hook"))
    model.script = {"zebra": [client.shell("touch without-lore")]}
    client.ask("find the zebra")
    assert (home.cwd / "without-lore").exists()

    home.json("teardown", "--yes")

    assert client.settings.read_bytes() == before
    assert list(client.folder.rglob("lore*")) == []
