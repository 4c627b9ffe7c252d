import json
import shutil
import sqlite3
import sys
from contextlib import closing

import pytest

from lore.base import files, wake_worker
from tests.support import encoders
from tests.support.homes import CLAUDE_SHELL
from tests.support.mock_api import Raw
from tests.support.transcripts import ClaudeTranscript

SECRET = 'zebra"cañón'
TRACE = b"zebra"


def erase(home, *options):
    return home.json("erase", *options, tty=False, input=f"{SECRET}\n")


def test_a_secret_is_in_no_file_of_any_machine_afterwards_and_the_facts_stay(home, other_home, tmp_path):
    key = {"LORE_SYNC_HMAC_KEY": home.json("sync", "init")["key"]}
    home.add(f"The door code is {SECRET}", "--topic", "door")
    home.add("Use pnpm")
    home.json("memory", "replace", "Ask for the wifi code", "--id", home.add(f"Wifi: {SECRET}"))
    home.json("reject", home.propose("Remember it", "--evidence", f"it is {SECRET}"))
    home.json("filemap", "add", f"keys/{SECRET}.txt", "A key")
    home.json("sync", "export", tmp_path / "old")
    other_home.json("sync", "import", tmp_path / "old", env=key)
    for each in (home, other_home):
        each.start()
        (each.root / "backups").mkdir(exist_ok=True)
        shutil.copy(each.root / "lore.db", each.root / "backups")

    assert len(erase(home)["items"]) == 4
    assert TRACE in home.bytes_on_disk()
    erase(home, "--apply", "--yes")
    home.json("sync", "export", tmp_path / "new")
    for bundle in ("new", "old"):
        other_home.json("sync", "import", tmp_path / bundle, env=key)

    for each in (home, other_home):
        assert TRACE not in each.bytes_on_disk()
        assert each.facts() == ["The door code is [REDACTED]", "Use pnpm", "Ask for the wifi code"]
        assert each.pending() == [] and each.json("sync", "verify")["ok"]
    home.add("The door has a key", "--topic", "door")
    assert home.facts()[0] == "The door has a key"


def test_unverified_input_that_holds_it_goes_too(home, other_home, tmp_path):
    other_home.add(f"The door code is {SECRET}")
    other_home.json("sync", "export", tmp_path / "plain", "--plain")
    home.json("sync", "import", tmp_path / "plain")

    assert erase(home, "--apply", "--yes")["outside_log"] == 1
    assert TRACE not in home.bytes_on_disk() and home.pending() == []


def test_a_damaged_op_stops_it_until_it_is_set_aside_and_then_goes_too(home):
    home.add(f"The door code is {SECRET}")
    with closing(sqlite3.connect(home.root / "lore.db")) as db:
        db.executescript("DROP TRIGGER ops_never_change; UPDATE ops SET data = replace(data, 'door', 'DOOR')")

    assert home.error("erase", tty=False, input=SECRET)["code"] == "damaged"
    home.json("sync", "verify", "--apply")
    erase(home, "--apply", "--yes")

    assert TRACE not in home.bytes_on_disk()


def test_undo_does_not_go_back_past_an_erasure(home):
    fact = home.add(f"The door code is {SECRET}")
    home.json("memory", "replace", "Ask for the code", "--id", fact)
    home.json("memory", "move", "--id", fact, "--to", "user")
    erase(home, "--apply", "--yes")

    assert home.error("memory", "undo")["code"] == "match_not_found"
    assert home.facts() == ["Ask for the code"]


def test_it_is_found_in_labels_although_they_are_stored_in_lower_case(home):
    home.add("Log in", "--topic", "Zebra9911", "--tag", "Zebra9911,auth")

    home.json("erase", "--apply", "--yes", tty=False, input="Zebra9911")

    assert TRACE not in home.bytes_on_disk()
    assert [(fact["text"], fact["tags"]) for fact in home.json("memory", "show")["facts"]] == [("Log in", ["auth"])]


@pytest.mark.parametrize(
    ("options", "env", "text", "code"),
    [
        (["--apply", "--yes"], CLAUDE_SHELL, SECRET, "person_required"),
        ([], CLAUDE_SHELL, SECRET, "person_required"),
        (["--apply"], {}, SECRET, "person_required"),
        (["--apply", "--yes"], {}, "e\n", "invalid_value"),
    ],
)
def test_an_agent_an_unconfirmed_script_and_a_tiny_text_erase_nothing(home, options, env, text, code):
    home.add(SECRET)

    assert home.error("erase", *options, env=env, tty=False, input=text)["code"] == code
    assert home.facts() == [SECRET]


@pytest.mark.parametrize("text", ["value", "person", "origin"])
def test_the_logs_own_words_are_not_mistaken_for_it(home, text):
    home.add("Use pnpm")

    assert home.json("erase", tty=False, input=text)["items"] == []


def copy_transcripts(home, other_home):
    shutil.copytree(home.path / ".claude/projects", other_home.path / ".claude/projects")


@pytest.mark.parametrize("transcripts", ["indexed before", "there before", "copied after"])
def test_a_restored_export_keeps_out_what_was_erased_and_forgotten(home, other_home, tmp_path, transcripts):
    leaky = ClaudeTranscript(home).user(f"The code is {SECRET}").user("Ship it")
    forgotten, bystander = ClaudeTranscript(home).user("marmalade"), ClaudeTranscript(home)
    bystander.at = leaky.at
    bystander.user("Said at the same moment")
    home.json("forget", forgotten.id)
    erase(home, "--apply", "--yes")
    leaky.user(f"Again, {SECRET}")
    home.json("export", tmp_path / "all.jsonl")
    if transcripts != "copied after":
        copy_transcripts(home, other_home)
    if transcripts == "indexed before":
        other_home.json("index")

    other_home.json("import", tmp_path / "all.jsonl", "--restore", "--yes")
    if transcripts == "copied after":
        copy_transcripts(home, other_home)
    other_home.json("index", "--rebuild")

    assert sorted(text for _, text in other_home.entries(leaky.id)) == [
        "Again, [REDACTED]",
        "Ship it",
        "The code is [REDACTED]",
    ]
    assert TRACE not in other_home.bytes_on_disk() and b"marmalad" not in other_home.bytes_on_disk()
    assert other_home.entries(bystander.id) == [("user", "Said at the same moment")]
    fingerprints = json.loads((home.root / "forgotten.json").read_text())["secrets"]
    exported = (tmp_path / "all.jsonl").read_text()
    assert not any(salt in exported or digest in exported for _, _, salt, digest in fingerprints)


def test_an_export_that_nobody_vouches_for_makes_no_conversation_forgotten(home, other_home, tmp_path):
    said = ClaudeTranscript(home).user("marmalade")
    copy_transcripts(home, other_home)
    home.json("forget", said.id)
    home.json("export", tmp_path / "all.jsonl")

    other_home.json("import", tmp_path / "all.jsonl")

    assert other_home.found("marmalade", "--all") == [said.id]


@pytest.mark.parametrize("options", [["--restore", "--yes"], []], ids=["restored", "imported"])
def test_an_export_from_before_brings_nothing_back(home, other_home, tmp_path, options):
    said = ClaudeTranscript(home).user("Never open the zanzibar folder")
    home.json("review")
    home.add(f"The door code is {SECRET}")
    home.json("export", tmp_path / "all.jsonl")
    copy_transcripts(home, other_home)
    other_home.json("forget", said.id)
    erase(other_home, "--apply", "--yes")

    other_home.json("import", tmp_path / "all.jsonl", *options)

    assert TRACE not in other_home.bytes_on_disk() and b"zanzibar" not in other_home.bytes_on_disk()
    assert other_home.facts() + other_home.proposed() == ["The door code is [REDACTED]"]


@pytest.mark.parametrize("route", ["folder", "bundle"])
def test_another_machine_blanks_it_in_what_it_indexed_from_its_own_transcripts(home, other_home, tmp_path, route):
    for machine in (home, other_home):
        machine.env |= {"LORE_SYNC_HMAC_KEY": "a passphrase that is long enough", "LORE_SYNC_URL": str(tmp_path / "r")}
    said = ClaudeTranscript(other_home).user(f"The code is {SECRET}")
    other_home.json("index")
    erase(home, "--apply", "--yes")

    if route == "folder":
        other_home.json("sync")
    else:
        home.json("sync", "export", tmp_path / "out.lore")
        other_home.json("sync", "import", tmp_path / "out.lore")

    assert TRACE not in other_home.bytes_on_disk()
    said.user(f"Again, {SECRET}")
    assert other_home.entries(said.id) == [("user", "The code is [REDACTED]"), ("user", "Again, [REDACTED]")]


def test_nothing_is_stored_while_the_list_of_what_is_erased_is_damaged(home):
    home.add("Use pnpm")
    (home.root / "forgotten.json").write_text("{")

    assert "forgotten.json is damaged" in home.error("memory", "add", SECRET)["message"]
    assert home.facts() == ["Use pnpm"]


@pytest.mark.parametrize("command", ["erase", "forget"])
def test_the_workers_last_failure_keeps_none_of_the_text(home, api, command):
    del home.env["LORE_DERIVER_MODEL"]
    home.env["LORE_EMBEDDING_MODEL"] = "openai:words"

    def refuse_and_quote(request):
        if "zebra" in str(request.body):
            return Raw(500, {"error": f"Cannot embed {request.body['input']}"})
        return encoders.embeddings(request)

    api.replies = [refuse_and_quote]
    talk = ClaudeTranscript(home).user("The door code is zebra-crossing")
    files.write_cache(home.root / wake_worker.REQUEST_FILE, "now")
    home.run(sys.executable, "-m", "lore.worker")
    assert TRACE in (home.root / files.WORKER_FAILURE).read_bytes()

    if command == "erase":
        home.json("erase", "--apply", "--yes", tty=False, input="zebra-crossing\n")
    else:
        home.json("forget", talk.id)

    assert TRACE not in home.bytes_on_disk()


def test_a_restored_export_that_forgot_a_project_takes_its_traces_too(home, other_home, tmp_path):
    ClaudeTranscript(other_home).user("The door code is zebra-crossing")
    other_home.json("trace", "capture")
    ClaudeTranscript(home).user("Hello")
    home.json("forget", "--project", ".", "--yes")
    home.json("export", tmp_path / "all.jsonl")

    other_home.json("import", tmp_path / "all.jsonl", "--restore")

    assert other_home.found("zebra") == []
    assert other_home.json("trace")["traces"] == []
    assert TRACE not in other_home.bytes_on_disk()
