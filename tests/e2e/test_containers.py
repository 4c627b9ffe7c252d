import pytest

from tests.support.servers import wait_for

KNOWN, LEARNED = "Deploy from a signed tag", "Prices are stored as integer cents"


@pytest.mark.parametrize("command", ["setup --yes", "sync bootstrap"])
def test_a_container_that_has_only_variables_gets_memory_and_sends_a_proposal(
    client, home, other_home, model, hub, cleanup, command
):
    home.approves_env = False
    other_home.env["LORE_DISABLE_SYNC"] = "1"
    other_home.json("sync", "init", hub.url, tty=False, input=hub.token())
    home.json("setup", "--yes")
    home.env |= other_home.json("sync", "invite", "--env")["env"]
    cleanup.callback(home.dismiss_worker)
    assert "the worker uses LORE_SYNC_HMAC_KEY" in home.lore(*command.split(), tty=False).stderr
    other_home.add(KNOWN)
    other_home.json("sync")

    client.ask("hello")
    wait_for(home.facts)
    model.script["please remember"] = [client.tool("lore_remember", text=LEARNED)]
    assert client.resume("please remember how we store prices").count(KNOWN) == 1

    wait_for(lambda: other_home.json("sync")["pulled"])
    assert [proposal["text"] for proposal in other_home.pending()] == [LEARNED]
