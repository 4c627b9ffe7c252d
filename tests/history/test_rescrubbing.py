"""What an earlier lore let through leaves the index by itself, and the log only when the person says so."""

import os
import subprocess

from lore.admin.open_context import open_context
from lore.core.gate import Actor
from lore.core.model.ops import Value
from lore.core.write.changes import Change
from lore.history.db import index_database, postings
from tests.support.homes import CLAUDE_SHELL
from tests.support.transcripts import ClaudeTranscript

SECRET = "zq7xw9kv2mj4"
TEXT = f"Staging has DB_PASSWORD_PROD={SECRET}"
AGENT = {"env": CLAUDE_SHELL, "tty": False}


def store_unscrubbed(home):
    with open_context(home.env, home.cwd, Actor("person", "cli")) as ctx:
        ctx.store.writer().submit(lambda: [Change(ctx.scopes.resolve_group("project"), Value(TEXT))], ctx.actor)


def decide(home, answer):
    keyboard, stdin = os.openpty()
    os.write(keyboard, f"{answer}\n".encode())
    command = ["lore", "erase", "--found", "--apply"]
    subprocess.run(command, stdin=stdin, env=home.env, cwd=home.cwd, check=True, capture_output=True, timeout=120)
    os.close(keyboard)
    os.close(stdin)


def test_the_index_is_scrubbed_again_without_its_transcript(home):
    talk = ClaudeTranscript(home).user("zebra")
    home.json("index")
    talk.path.unlink()
    with index_database.writing(home.root) as db:
        db.execute("UPDATE entries SET text = ?", (TEXT,))
        db.execute("DELETE FROM meta WHERE name LIKE 'scrubbed%'")
        postings.rebuild(db)

    home.json("index")

    assert home.entries(talk.id) == [("user", "Staging has DB_PASSWORD_PROD=[REDACTED]")]
    assert SECRET.encode() not in home.bytes_on_disk()


def test_a_secret_in_the_log_is_offered_and_erased_only_when_asked(home):
    store_unscrubbed(home)

    for command in ("status", "doctor"):
        said = home.lore(command, **AGENT).stdout
        assert "lore erase --found" in said and SECRET not in said
    assert home.error("erase", "--found", **AGENT)["code"] == "person_required"
    decide(home, "skip")
    assert home.facts() == [TEXT]

    decide(home, "erase")
    assert SECRET.encode() not in home.bytes_on_disk() and home.json("erase", "--found")["found"] == []


def test_what_the_person_keeps_is_not_offered_again(home):
    store_unscrubbed(home)

    decide(home, "keep")

    assert home.facts() == [TEXT] and "--found" not in home.lore("status").stdout


def test_a_fact_stays_as_the_person_typed_it(home, other_home, tmp_path):
    assert home.error("memory", "add", TEXT, "--as-typed", **AGENT)["code"] == "person_required"
    fact = home.add(TEXT, "--as-typed")

    proposal = home.json("memory", "replace", "--match", TEXT, f"{TEXT} and API_KEY=a1B2c3D4e5", **AGENT)["id"]
    home.json("approve", proposal)
    assert home.facts() == [f"{TEXT} and API_KEY=[REDACTED]"]
    home.json("memory", "replace", "--id", fact, f"{TEXT} now", "--tag", "db")
    home.lore("export", tmp_path / "all.jsonl")
    other_home.json("import", tmp_path / "all.jsonl", "--restore")

    assert other_home.facts() == [f"{TEXT} now"] and other_home.json("erase", "--found")["found"] == []
