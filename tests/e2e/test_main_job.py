import pytest

from lore import worker
from tests.support import installs
from tests.support.clients import Claude, Codex
from tests.support.homes import PROGRAMS, Home
from tests.support.servers import wait_for

FACT = "Prices are stored as integer cents, never floats."


@pytest.mark.parametrize(
    ("source", "python", "proposer", "reader"),
    [
        ("wheel", "3.11", Claude, Codex),
        ("wheel", "3.13", Codex, Claude),
        ("git", "3.11", Codex, Claude),
        ("git", "3.13", Claude, Codex),
    ],
)
def test_a_fact_that_one_agent_proposed_reaches_the_other_on_another_machine(
    home, model, tmp_path, cleanup, pytestconfig, source, python, proposer, reader
):
    """Installing needs the package index, so without --require-programs it runs from the checkout."""
    if pytestconfig.getoption("--require-programs"):
        programs = installs.install(home, tmp_path, source, python)
        home.env["PATH"] = home.env["PATH"].replace(str(PROGRAMS), str(programs))
        assert home.run("lore", "tui").stderr.startswith("error (missing_extra)")
    path, client = home.env["PATH"], proposer(home, model)
    home.commit()
    home.json("setup", "--yes")
    assert not (tmp_path / "tools").exists() or list(tmp_path.glob("tools/*/lib/*/site-packages/mcp/__pycache__"))
    cleanup.callback(home.dismiss_worker)
    model.script["please remember"] = [client.tool("lore_remember", text=FACT, kind="rule", evidence="use cents")]
    answer = client.ask("please remember how we store prices")

    wait_for((home.root / worker.LOCK).exists)  # it starts on this Python too
    (proposal,) = home.pending()
    assert (proposal["text"], proposal["reason"], proposal["origin"]["engine"]) == (FACT, "proposed", client.name)
    assert proposal["origin"]["session"] == client.session
    assert f"Proposal {proposal['id']} is staged" in answer
    assert "<lore-memory>" in answer and FACT not in home.start()

    assert home.json("approve", proposal["id"])["status"] == "applied"
    key = home.json("sync", "init")["key"]
    bundle = tmp_path / "memory.lore"
    home.json("sync", "export", bundle)
    assert FACT.encode() not in bundle.read_bytes()

    second = Home(tmp_path / "second", remote=None)
    second.git("clone", "-q", home.cwd, "elsewhere")
    second.cwd = second.path / "elsewhere"
    second.git("remote", "set-url", "origin", "git@example.com:acme/shop.git")
    second.env["PATH"] = path
    there = reader(second, model)
    second.json("config", "set", "sync_hmac_key", tty=False, input=key)
    second.json("sync", "import", bundle)
    second.json("setup", "--yes")

    cleanup.callback(second.dismiss_worker)
    assert there.ask("hello").count(FACT) == 1
    assert second.pending() == []
    assert {check["status"] for check in second.json("doctor")["checks"]} == {"ok"}
