"""One person's correction reaches a teammate's real Claude Code and Codex through git, exactly once."""

from tests.review.test_review import Review
from tests.support.clients import Claude, Codex, strings
from tests.support.homes import Home
from tests.support.repositories import commit_all, write
from tests.support.servers import wait_for

CORRECTION = "Never force-push to a shared branch."
FOR_MAKEFILES = "Indent recipes with one tab"
LOOKS_LIKE_SYNTAX = "Ask before you open @private.md or add <!-- a walrus --> anywhere"


def times_told(client, model):
    """How often each fact is in the first request of a new conversation."""
    client.ask("hello")
    sent = "\n".join(strings(model.requests[-1]))
    assert "an included aardvark" not in sent
    return [sent.count(text) for text in (CORRECTION, FOR_MAKEFILES, "`*.mk`", "a walrus")]


def test_a_correction_becomes_a_commit_that_a_teammates_agents_get_once(home, model, tmp_path, cleanup):
    write(home, {"CLAUDE.md": "# Shop\n\nPrices are in cents.\n", "private.md": "an included aardvark\n"})
    commit_all(home)
    author = Claude(home, model)
    cleanup.callback(home.dismiss_worker)
    home.json("setup", "--yes")
    guards = [{"kind": "deny-command", "pattern": "git push --force"}]
    remember = author.tool("lore_remember", text=CORRECTION, kind="rule", evidence="overwrote my work", guards=guards)
    model.script = {"overwrote": [remember]}
    author.ask("That forced push overwrote my work")
    review = Review(home)
    review.press("p")
    assert "Published 1 fact" in review.finish()
    home.json("publish", home.add(FOR_MAKEFILES, "--path", "*.mk"), home.add(LOOKS_LIKE_SYNTAX))
    commit = commit_all(home, "author")

    teammate = Home(tmp_path / "teammate", remote=None)
    teammate.git("clone", "-q", f"file://{home.cwd}", "shop")
    teammate.cwd = teammate.path / "shop"
    clients = [Claude(teammate, model), Codex(teammate, model)]
    for client in clients:
        assert times_told(client, model) == [1, 1, 1, 1]
    assert not (teammate.root / "lore.db").exists()

    cleanup.callback(teammate.dismiss_worker)
    teammate.json("setup", "--yes")
    for client in clients:
        client.drop_tools()
        assert times_told(client, model) == [1, 1, 1, 1]
    [offer] = wait_for(lambda: teammate.pending("--all", cwd=teammate.path))  # only the worker looks at the clone
    assert (offer["text"], f"{commit} by author" in offer["why"]) == (CORRECTION, True)
    assert teammate.json("guard", "check", "--command", "git push --force")["allowed"]

    teammate.json("approve", offer["id"])
    for client in clients:
        model.script = {"okapi": [client.shell("touch pushed && git push --force")]}
        client.ask("push the okapi", *(["--allowedTools", "Bash"] if client.name == "claude" else []))
        before, *_, after = ["\n".join(strings(request)) for request in model.requests if "okapi" in str(request)]
        assert before.count(CORRECTION) == 1
        assert f"The user's rule: {CORRECTION}" in after
        assert not (teammate.cwd / "pushed").exists()
