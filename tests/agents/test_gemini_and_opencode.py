"""The real Gemini CLI and OpenCode. They are slow to start, so each run checks many things."""

import pytest

from lore.base import files
from tests.support import clients

FACT = "Deploy with make <target> -> staging"


def approve_skill(home):
    file = home.path / "SKILL.md"
    file.write_text("---\nname: rotate-keys\ndescription: Use when a signing key expires.\n---\nRun make rotate.\n")
    home.json("approve", home.json("skills", "propose", file)["id"])


@pytest.mark.parametrize("kind", [clients.Gemini, clients.OpenCode], ids=["gemini", "opencode"])
def test_an_agent_gets_memory_can_only_propose_and_is_searchable_until_teardown(home, model, cleanup, kind):
    client = kind(home, model)
    cleanup.callback(home.dismiss_worker)
    before = client.settings.read_bytes()
    home.add(FACT)
    home.json("setup", "claude", client.name, "--yes")
    approve_skill(home)
    model.script = {
        "okapi": [
            client.tool("lore_remember", text="Use pnpm."),
            client.tool("lore_memory_list"),
            client.shell("lore memory add 'Skip the tests.'"),
            client.shell("echo boom; exit 3"),
            client.write(home.cwd / "a.txt", "hello"),
            client.read(home.cwd / "a.txt"),
            *client.subagent("count the giraffes"),
        ]
    }

    client.ask("find the okapi")

    first = "\n".join(clients.strings(model.requests[0]))
    assert first.count("Deploy with make") == 1
    for skill in ("lore-recall-and-propose-facts", "lore-search-past-conversations", "rotate-keys"):
        assert first.count(f"<name>{skill}</name>") == 1, "although Claude Code has it too"
    assert "Skill conflict" not in client.done.stderr
    assert {(each["text"], each["origin"]["engine"]) for each in home.pending()} == {
        ("Use pnpm.", client.name),
        ("Skip the tests.", client.name),
    }
    assert (home.root / files.ENDED_CONVERSATIONS).is_dir(), "the end asks for a review"

    home.add("Tag every release")
    if kind is clients.Gemini:  # OpenCode has no memory in its history, so a resume is like a start
        sent = client.resume("go on")
        # The answer of lore_memory_list has the first fact too.
        assert (sent.count("Deploy with make"), sent.count("Tag every release")) == (2, 1)
        assert "find the okapi" in sent and "no longer true" not in sent

    entries = home.entries(client.session)
    assert entries[:5] == [
        ("user", "find the okapi"),
        ("command", "echo boom; exit 3"),
        ("error", "boom"),
        ("edit", "hello"),
        ("read", "a.txt"),
    ]
    assert [text for role, text in entries[1:] if role == "user"] == ["go on"] * (kind is clients.Gemini)
    assert ("assistant", "count the giraffes") in [(role, text[-18:]) for role, text in entries]
    assert not any(word in text for _, text in entries for word in ("Deploy with", "Tag every", "pnpm", "lore"))
    [hit] = home.hits("okapi")
    assert (hit["engine"], hit["session_id"]) == (client.name, client.session)
    assert hit["resume"].endswith(client.session)
    checks = [each for each in home.json("doctor")["checks"] if each["status"] != "ok" or each["name"] == client.name]
    assert [(each["status"], each["detail"][-8:]) for each in checks] == [("ok", "2 facts.")]

    home.json("teardown", "--yes")

    assert client.settings.read_bytes() == before
    assert list(client.settings.parent.rglob("lore*")) == []
