"""Each real client cuts a long tool result. Full memory has to reach the model all the same."""

import pytest

from tests.support import clients, full, recipes


@pytest.mark.parametrize("kind", [clients.Claude, clients.Codex, clients.Gemini, clients.OpenCode])
def test_one_call_brings_the_model_every_fact_at_the_default_caps(home, model, cleanup, kind):
    client = kind(home, model)
    cleanup.callback(home.dismiss_worker)
    texts = full.fill_to_the_caps(home, full.ENGLISH)
    recipes.approve(home, full.largest_runbook())
    home.json("setup", "--yes")
    model.script["okapi"] = [client.tool("lore_memory_list"), client.tool("lore_runbook", task="rebuild the database")]

    client.ask("okapi")

    sent = list(clients.strings(model.requests[-1]))
    [listed] = [text for text in sent if "of 8,800 characters" in text and "[####" in text]
    assert [text for text in texts if text not in listed] == []
    [runbook] = [text for text in sent if "make migrate-the-table" in text]
    assert "`lore skills show reset-db` prints all of it" in runbook
    if kind is clients.Claude:  # no server can lift the others' limits
        assert runbook.count("make migrate") == full.largest_runbook().count("make migrate")
