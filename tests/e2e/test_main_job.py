from tests.support.clients import Claude, Codex
from tests.support.homes import Home

FACT = "Prices are stored as integer cents, never floats."


def test_a_fact_approved_on_one_machine_reaches_both_clients_on_another(client, home, model, tmp_path):
    home.commit()
    home.json("setup", "--yes")
    model.script["please remember"] = [client.tool("lore_remember", text=FACT, kind="rule", evidence="use cents")]
    answer = client.ask("please remember how we store prices")

    (proposal,) = home.pending()
    assert (proposal["text"], proposal["reason"], proposal["origin"]["engine"]) == (FACT, "proposed", client.name)
    assert proposal["origin"]["session"] == client.session
    assert f"Proposal {proposal['id']} is staged" in answer
    model.script["what do you know"] = [client.tool("lore_memory_list")]
    before_approval = client.ask("what do you know")
    assert "<lore-memory>" in before_approval and "0 of 8,800" in before_approval
    assert FACT not in before_approval

    assert home.json("approve", proposal["id"])["status"] == "applied"
    key = home.json("sync", "init")["key"]
    bundle = tmp_path / "memory.lore"
    home.json("sync", "export", bundle)
    assert FACT.encode() not in bundle.read_bytes()

    second = Home(tmp_path / "second", remote=None)
    second.git("clone", "-q", home.cwd, "elsewhere")
    second.cwd = second.path / "elsewhere"
    second.git("remote", "set-url", "origin", "git@example.com:acme/shop.git")
    there = [Claude(second, model), Codex(second, model)]
    second.json("config", "set", "sync_hmac_key", tty=False, input=key)
    second.json("sync", "import", bundle)
    second.json("setup", "--yes")

    assert [each.ask("hello").count(FACT) for each in there] == [1, 1]
    assert second.pending() == []
    assert {check["status"] for check in second.json("doctor")["checks"]} == {"ok"}
