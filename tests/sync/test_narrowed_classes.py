"""A variable that narrows the classes holds only while it is set."""

from tests.support.machines import KEY
from tests.support.transcripts import ClaudeTranscript


def test_a_conversation_indexed_under_narrowed_classes_syncs_later(home, other_home, folder_remote):
    remote = {"LORE_SYNC_URL": folder_remote["sync_url"], "LORE_SYNC_HMAC_KEY": KEY}
    narrowed = {"LORE_SYNC_CLASSES": "memory"}
    for machine in (home, other_home):
        machine.json("config", "set", "sync_classes", "memory,sessions")
    ClaudeTranscript(home).user("A travelling canary").assistant("Done.")

    home.json("index", env=narrowed)
    assert home.json("sync", env=remote | narrowed)["pushed"] == 0

    home.json("sync", env=remote)
    other_home.json("sync", env=remote)
    assert other_home.hits("canary", "--all")
