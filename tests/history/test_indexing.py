"""The index follows the transcripts, and outlives them."""

import json
import math
import os
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest

from lore.admin.open_context import open_context
from lore.agents.claude.transcript import ClaudeReader
from lore.core.gate import Actor
from lore.history.db import index_database
from lore.history.indexing import reader_process, update_index
from lore.history.indexing.find_transcripts import Transcript
from lore.history.indexing.what_is_indexed import IndexPolicy
from lore.history.indexing.what_is_kept import TextCleaner
from tests.bench.make_transcripts import generate
from tests.support.servers import wait_for
from tests.support.transcripts import ClaudeTranscript, CodexTranscript


def stored(home, query="SELECT count(*) FROM entries"):
    with index_database.reading(home.root) as db:
        return db.execute(query).fetchall()


def test_only_what_was_appended_is_read_and_half_a_line_waits(home, agent):
    talk = agent(home).user("first").command("make", "built")
    *early, last = talk.path.read_bytes().splitlines(keepends=True)
    talk.path.write_bytes(b"".join(early) + last[:40])
    before = home.json("index")

    talk.raw(last[40:])
    after = home.json("index")

    assert (before["entries"] + after["entries"], before["skipped"], home.json("index")["files"]) == (3, 0, 0)
    assert [(hit["command"], hit["exit_status"]) for hit in home.hits("built")] == [("make", 0)]
    assert home.found("third") == [] and home.found("third", cwd=talk.user("third").cwd) == [talk.id]


def test_a_rewritten_file_replaces_what_it_held(home, agent):
    talk = agent(home).user("padding " * 600).user("apple").user("padding " * 600)
    was = "apple"
    for word, more in (("grape", False), ("fig", False), ("pineapples", True)):
        assert home.found(was) == [talk.id]
        times = talk.path.stat()
        talk.path.write_bytes(talk.path.read_bytes().replace(was.encode(), word.encode()))
        os.utime(talk.path, ns=(times.st_atime_ns, times.st_mtime_ns))
        if more:
            talk.assistant("more")

        assert (home.found(was), len(home.entries(talk.id))) == ([], 3 + more)
        was = word


def test_conversations_outlive_their_transcripts_and_a_rebuild(home):
    deleted, emptied, kept = (ClaudeTranscript(home).user("zebra") for _ in range(3))
    home.json("index")
    deleted.path.unlink()
    emptied.path.write_bytes(b"")
    with closing(sqlite3.connect(home.root / "index.db", isolation_level=None)) as db:
        db.execute("UPDATE words_data SET block = x'ff' WHERE id > 10")

    assert home.json("index", "--rebuild")["conversations"] == 3

    resumes = {hit["session_id"]: hit["resume"] for hit in home.hits("zebra")}
    assert resumes.keys() == {deleted.id, emptied.id, kept.id} and resumes[deleted.id] is None
    assert home.entries(deleted.id, "--around", 1) == home.entries(kept.id) == [("user", "zebra")]


def test_a_moved_transcript_goes_on_as_the_same_conversation(home):
    talk = ClaudeTranscript(home).user("one")
    home.json("index")
    talk.path = talk.path.parent.rename(talk.path.parent.with_name("renamed")) / talk.path.name

    talk.user("two")

    assert [(hit["entry"], bool(hit["resume"])) for hit in home.hits("two")] == [("2", True)]


def test_three_forks_give_one_hit_in_the_original(home):
    talk = ClaudeTranscript(home).user("zebra").assistant("striped")
    forks = [talk.fork().user(f"branch{number}") for number in range(3)]
    talk.user("the original went on last")

    assert home.found("zebra") == [talk.id]
    assert home.found("branch1") == [forks[1].id]
    assert home.json("session", forks[1].id)["continues"] == talk.id
    assert stored(home) == [(6,)]


@pytest.mark.usefixtures("sweep")
def test_a_killed_index_resumes_and_finds_every_planted_target(home, other_home):
    needles = generate(home.path / ".claude", 3_000_000, seed=2, session_size=250_000)
    dump = ClaudeTranscript(home)
    for number in range(150):
        dump.user(f"{number} " + "some plain words " * 10_000)
    with subprocess.Popen(["lore", "index"], env=home.env, cwd=home.cwd, stdout=subprocess.DEVNULL) as running:
        wait_for(lambda: stored(home)[0][0])
        running.kill()
    interrupted = stored(home)

    home.json("index")
    other_home.json("index", env={"LORE_PROJECTS_DIR": str(home.path / ".claude/projects")})

    everything = "SELECT role, text, key FROM entries ORDER BY key"
    assert interrupted < stored(home) and stored(home, everything) == stored(other_home, everything)
    assert [home.found(each.query, "--all")[0] for each in needles] == [each.session_id for each in needles]


def test_a_run_that_is_out_of_time_stops_inside_a_file_and_the_next_goes_on(home, monkeypatch):
    talk = ClaudeTranscript(home)
    for number in range(5):
        talk.user(f"part {number}", padding="x" * 300_000)

    def run_out(done, total):
        if done:
            monkeypatch.setattr(time, "monotonic", lambda: math.inf)

    with open_context(home.env, home.cwd, Actor("job", "worker")) as ctx:
        first = update_index.run_for(ctx, 1000, run_out)
        monkeypatch.undo()
        second = update_index.run_for(ctx, 1000)

    assert [(each.entries, each.complete) for each in (first, second)] == [(1, False), (4, True)]


@pytest.mark.usefixtures("sweep")
def test_reading_ahead_keeps_in_step_past_an_excluded_and_a_broken_file(tmp_path, home):
    large, small = ClaudeTranscript(home), ClaudeTranscript(home).user("zebra")
    for _ in range(3):
        large.user("okapi", padding="x" * 3_000_000)
    broken = tmp_path / "broken.jsonl.zst"
    broken.write_bytes(b"junk")
    paths = [large.path, small.path, broken, small.path, large.path]
    transcripts = [Transcript(ClaudeReader, str(number), str(path)) for number, path in enumerate(paths)]

    with reader_process.running(transcripts, TextCleaner(str), IndexPolicy((), (), 0, False)) as reading:
        assert not next(reading.read_chunks()).is_last
        assert [entry.text for chunk in reading.read_chunks() for entry in chunk.entries] == ["zebra"]
        with pytest.raises(EOFError):
            next(reading.read_chunks())
        assert next(reading.read_chunks()).entries[0].text == "zebra"
        assert sum(len(chunk.entries) for chunk in reading.read_chunks()) == 3
        with pytest.raises(EOFError):  # the process has ended
            next(reading.read_chunks())


def test_a_search_and_a_review_go_on_while_another_process_indexes(home):
    talk = ClaudeTranscript(home).user("zebra")
    home.json("index")
    talk.user("later")

    with index_database.writing(home.root) as db:
        db.execute("BEGIN IMMEDIATE")
        db.execute("DELETE FROM entries")
        done = home.lore("search", "zebra")
        home.add("Deploy from main")

    assert (done.returncode, talk.id in done.stdout, "Indexing is under way" in done.stderr) == (0, True, True)


def test_doctor_names_every_file_that_is_not_indexed(home):
    talk = CodexTranscript(home).user("zebra")
    claude = ClaudeTranscript(home).user("zebra").path.parent
    bad = {
        claude / "other.jsonl": b'{"level": "info"}\n',
        claude / "binary.jsonl": b"\x89PNG",
        claude / "old.jsonl.gz": b"\x1f\x8b",
        talk.path.with_name("rollout-broken.jsonl.zst"): b"not packed",
        talk.path.with_name("rollout-old.json"): b"{}",
    }
    for path, data in bad.items():
        path.write_bytes(data)
    os.mkfifo(pipe := claude / "pipe.jsonl")
    (link := claude / "link.jsonl").symlink_to("nowhere")
    (claude / "memory").mkdir()
    (claude / "memory/MEMORY.md").write_text("notes")

    def warned():
        checks = json.loads(home.lore("doctor", "--json").stdout)["checks"]
        return {each["detail"].split()[0] for each in checks if (each["name"], each["status"]) == ("index", "warning")}

    assert warned() == set(map(str, [*bad, pipe, link])) and len(home.found("zebra")) == 2
    for path in (*bad, pipe, link):
        path.unlink()
    assert warned() == set()


def test_a_damaged_or_newer_index_is_named_and_memory_still_works(home):
    ClaudeTranscript(home).user("zebra")
    home.json("index")
    assert (home.root / "index.db").stat().st_mode & 0o077 == 0
    with closing(sqlite3.connect(home.root / "index.db")) as db:
        db.execute("PRAGMA user_version = 99")
    assert home.error("search", "zebra")["code"] == "newer_format"

    (home.root / "index.db").write_bytes(b"junk" * 2000)

    assert "index.db is damaged" in home.error("search", "zebra")["message"]
    assert home.add("Deploy from main")


@pytest.mark.usefixtures("own_server")
def test_setup_primes_the_index_and_a_prompt_wakes_the_worker(home, cleanup):
    talk = ClaudeTranscript(home).user("zebra")
    assert home.json("setup", "claude", "--dry-run")["indexed"]["files"] == 0
    assert home.json("setup", "claude", "--yes")["indexed"]["entries"] == 1
    cleanup.callback(home.dismiss_worker)

    home.prompt(transcript_path=str(talk.user("later").path))

    wait_for(lambda: stored(home) == [(2,)])


def test_with_indexing_off_nothing_is_read(home):
    off = {"LORE_DISABLE_INDEX": "1"}
    talk = ClaudeTranscript(home).user("zebra")

    home.start(transcript_path=str(talk.path), env=off)

    assert home.found("zebra", env=off) == [] and home.error("index", env=off)["code"] == "invalid_value"
    assert not (home.root / "index.db").exists() and not (home.root / "cache/worker-asked").exists()
