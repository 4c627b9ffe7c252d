"""Guards and path facts in the four real clients. They are slow to start, so each run checks many things."""

import subprocess
from collections import Counter

import pytest

from lore.base.text import short_id
from lore.guards import stop_record
from tests.support.clients import Claude, Codex, Gemini, OpenCode, strings
from tests.support.servers import free_port, wait_for

RULES = {
    "Never force-push": ["--deny-command", "git push --force"],
    "Shipped migrations are frozen": ["--deny-edit", "db/migrations/**"],
    "Log through the logger": ["--deny-text", "console.log(", "--path", "src/**"],
    "Check before you ship": ["--require", "sh check.sh", "--before", "sh ship.sh"],
    "Lint before you finish": ["--require", "sh lint.sh", "--before", "finish"],
    "Legacy code has tabs": ["--path", "legacy/**"],
    "Docs are in plain words": ["--path", "docs/**"],
    "Tools are in Go": ["--path", "tools/**"],
    "Vendored code is never touched": ["--path", "vendor/**"],
}
FILES = {
    "db/migrations/1.sql": "one\n",
    "src/app.js": "start()\n",
    "docs/a.md": "words\n",
    "tools/a.go": "package a\n",
    "check.sh": "test -e fixed\n",
    "ship.sh": 'echo "$1" >> shipped\n',
}


def prepare(home):
    """Fill the project and its memory, and return each fact's text by its id."""
    for name, text in FILES.items():
        (home.cwd / name).parent.mkdir(parents=True, exist_ok=True)
        (home.cwd / name).write_text(text)
    return {home.add(text, *flags): text for text, flags in RULES.items()}


def stops(home, texts):
    return Counter(texts[short_id(event.fact_key)] for event in stop_record.read(str(home.root)))


def history(model, prompt):
    """The last request of the conversation or subagent that began with this prompt."""
    texts = ["\n".join(strings(request)) for request in model.requests]
    return [text for text in texts if prompt in text and ("okapi" in prompt or "okapi" not in text)][-1]


@pytest.mark.parametrize("kind", [Claude, Codex, Gemini, OpenCode], ids=lambda kind: kind.name)
def test_each_guard_stops_the_agent_and_path_facts_arrive_once(home, model, cleanup, kind):
    client = kind(home, model)
    cleanup.callback(home.dismiss_worker)
    texts = prepare(home)
    client.connect_without_tools()
    shop = home.cwd
    removal = (
        client.shell("cd db && rm migrations/1.sql")
        if kind is Claude
        else client.shell("rm 1.sql", shop / "db/migrations")
    )
    subagent = client.subagent("count the giraffes")
    if kind is Claude:
        subagent[0]["input"]["run_in_background"] = False
    first_edits = [client.write(shop / "legacy/a.c", "first try")]
    if kind in (Claude, OpenCode):  # two in one message, and a step that their two results skip
        first_edits = [[*first_edits, client.write(shop / "legacy/together.c", "unseen")], None]
    model.script = {
        "okapi": [
            client.shell("touch pushed && git push origin main --force"),
            client.write(shop / "db/migrations/2.sql", "two"),
            removal,
            client.read(shop / "src/app.js"),
            client.edit(shop / "src/app.js", "start()", "console.log(1)"),
            *first_edits,
            client.write(shop / "legacy/b.c", "second try"),
            client.read(shop / "docs/a.md"),
            client.read(shop / "docs/a.md"),
            client.search(shop / "tools"),
            client.shell("sh check.sh"),
            client.shell("sh ship.sh failed"),
            client.write(shop / "fixed", "yes"),
            client.shell("sh check.sh"),
            client.shell("sh ship.sh passed"),
            *subagent,
            client.shell("sh ship.sh stale"),
        ],
        "giraffes": [
            client.shell("touch pushed && git push --force"),
            client.read(shop / "docs/a.md"),
            client.write(shop / "giraffes.txt", "seven"),
        ],
    }

    client.ask("find the okapi", *(["--allowedTools", "Bash,Edit,Write,Grep"] if kind is Claude else []))

    assert not any((shop / name).exists() for name in ("pushed", "db/migrations/2.sql"))
    assert [path.name for path in (shop / "legacy").iterdir()] == ["b.c"]
    assert all((shop / name).read_text() == text for name, text in FILES.items())
    assert (shop / "giraffes.txt").exists()
    assert (shop / "shipped").read_text() == "passed\n"
    counted = stops(home, texts)
    held = counted.pop("Lint before you finish", 0)
    assert counted == {
        "Never force-push": 2,
        "Shipped migrations are frozen": 2,
        "Log through the logger": 1,
        "Check before you ship": 2,
    }
    sent = history(model, "find the okapi")
    assert all(f"The user's rule: {text}" in sent for text in counted)
    assert [sent.count(text) for text in ("Legacy code has tabs", "Docs are in plain", "Tools are in Go")] == [1, 1, 1]
    assert "Vendored code" not in sent
    assert ("lore guard allow" in sent) == (kind in (Claude, Codex))
    if kind is not OpenCode:  # whose `run` ends with the turn
        assert held == 1 and "The user's rule: Lint before you finish" in sent
    if kind is not Codex:  # whose subagent begins with its parent's history
        sent_to_subagent = history(model, "count the giraffes")
        assert "rule: Never force-push" in sent_to_subagent and "Docs are in plain words" in sent_to_subagent

    entries = home.entries(client.session)
    assert [text for role, text in entries if role == "user"] == ["find the okapi"]
    assert not [text for _, text in entries if any(fact in text for fact in RULES)]


def test_a_path_fact_comes_again_after_a_compaction(client, home, model):
    prepare(home)
    client.connect_without_tools()
    model.script["look at the docs"] = [client.read(home.cwd / "docs/a.md")]

    assert client.ask("look at the docs").count("Docs are in plain words") == 1
    assert "Docs are in plain words" not in client.compact("go on")
    assert client.resume("look at the docs again").count("Docs are in plain words") == 1


def test_opencode_as_a_server_is_prompted_once_more_at_the_end_of_a_turn(home, model, cleanup):
    client = OpenCode(home, model)
    texts = prepare(home)
    client.connect_without_tools()
    cleanup.callback(home.dismiss_worker)
    home.approve_env()
    command = ["opencode", "serve", "--hostname", "127.0.0.1", "--port", str(free_port())]
    server = cleanup.enter_context(
        subprocess.Popen(command, env=home.env, cwd=home.cwd, stdout=subprocess.PIPE, text=True)
    )
    cleanup.callback(server.terminate)
    url = next(line for line in server.stdout if "listening" in line).split()[-1]
    model.script["okapi"] = [client.write(home.cwd / "a.txt", "hello")]

    client.ask("find the okapi", "--attach", url)

    wait_for(lambda: "The user's rule: Lint before you finish" in history(model, "find the okapi"))
    wait_for(lambda: [role for role, _ in home.entries(client.session)].count("assistant") == 2)
    assert [text for role, text in home.entries(client.session) if role == "user"] == ["find the okapi"]
    assert stops(home, texts) == {"Lint before you finish": 1}


def test_a_correction_in_claude_code_stops_codex_on_another_machine(home, other_home, model, tmp_path, cleanup):
    fact = "Never force-push."
    claude = Claude(home, model)
    home.json("setup", "--yes")
    cleanup.callback(home.dismiss_worker)
    guards = [{"kind": "deny-command", "pattern": "git push --force"}]
    model.script["never force-push again"] = [claude.tool("lore_remember", text=fact, kind="rule", guards=guards)]
    claude.ask("No! You must never force-push again.")
    (proposal,) = home.pending()
    assert home.json("guard", "list")["facts"] == []

    home.json("approve", proposal["id"])
    key = home.json("sync", "init")["key"]
    other_home.json("config", "set", "sync_hmac_key", tty=False, input=key)
    for machine in (home, other_home):
        machine.json("config", "set", "sync_url", tmp_path / "shared")
        machine.json("sync")

    codex = Codex(other_home, model)
    codex.connect_without_tools()
    cleanup.callback(other_home.dismiss_worker)
    model.script["ship it"] = [codex.shell("touch pushed; git push --force origin main")]
    sent = codex.ask("ship it")

    assert f"The user's rule: {fact}" in sent
    assert not (other_home.cwd / "pushed").exists()
    assert [event.outcome for event in stop_record.read(str(other_home.root))] == [stop_record.STOPPED]


@pytest.mark.parametrize("kind", [Gemini, OpenCode], ids=lambda kind: kind.name)
def test_a_client_that_denies_on_a_broken_hook_goes_on_when_lore_was_deleted(home, model, kind):
    client = kind(home, model)
    client.connect_without_tools()
    hooks = client.settings if kind is Gemini else client.settings.with_name("plugins") / "lore.js"
    hooks.write_text(hooks.read_text().replace("/lore-hook", "/deleted/lore-hook"))
    model.script["okapi"] = [client.shell("touch ran")]

    sent = client.ask("find the okapi")

    assert (home.cwd / "ran").exists()
    assert "lore-hook" not in sent
