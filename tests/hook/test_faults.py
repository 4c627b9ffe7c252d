"""Whatever is wrong, the hook exits 0 and the prompt goes on; doctor names the cause."""

import json
import os
import sqlite3
from contextlib import closing

import pytest

from tests.support.clients import program
from tests.support.homes import context

START = json.dumps({"hook_event_name": "SessionStart", "session_id": "s"}).encode()


@pytest.mark.parametrize(
    ("arguments", "data", "cause"),
    [
        ("--engine claude", b"", "not a JSON event"),
        ("--engine claude", b"\xff\x00junk", "not a JSON event"),
        ("--engine claude", b"[1]", "not a JSON event"),
        ("--engine codex", b"[" * 100_000, "not a JSON event"),
        ("--engine claude", b" " * (16 << 20) + START, "larger than 16 MiB"),
        ("--engine claude --colour", START, "no option '--colour'"),
        ("--engine emacs", START, "needs --engine"),
        ("--engine claude --part 0", START, "parts count from 1"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_junk_input_and_unknown_flags(home, arguments, data, cause):
    done = home.run("lore-hook", *arguments.split(), input=data)

    assert (done.returncode, done.stderr, list(json.loads(done.stdout))) == (0, b"", ["systemMessage"])
    assert cause in home.lore("doctor").stdout


@pytest.mark.parametrize(
    "fields",
    [{"session": "../../x"}, {"session": None, "transcript_path": 7}, {"session": "\ud800" * 999}],
    ids=range(3),
)
def test_odd_fields_still_get_memory_and_write_only_in_the_cache(home, fields):
    home.add("Use pnpm")

    assert "Use pnpm" in home.start(source="resume", **fields)
    assert {path.parents[1].name for path in home.path.rglob("1")} == {"sessions"}


def assert_reported(home, cause):
    for name in ("SessionStart", "UserPromptSubmit"):
        answer = home.hook(name, prompt="hi")
        assert list(answer) == ["systemMessage"] and cause in answer["systemMessage"]
    doctor = home.lore("doctor")
    assert doctor.returncode == 1
    assert any(line.startswith("FAIL") and cause in line for line in doctor.stdout.splitlines())


def test_a_damaged_database(home):
    home.add("Use pnpm")
    home.start()
    (home.root / "lore.db").write_bytes(b"junk" * 1000)

    assert_reported(home, "is damaged")


def test_a_locked_database(home):
    home.add("Use pnpm")
    with closing(sqlite3.connect(home.root / "lore.db")) as db:
        db.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")
        assert_reported(home, "is locked")


def test_a_store_from_a_newer_version(home):
    home.add("Use pnpm")
    home.start()
    with closing(sqlite3.connect(home.root / "lore.db")) as db:
        db.execute("PRAGMA user_version = 99")

    assert_reported(home, "newer lore")


def test_settings_that_are_not_toml(home):
    home.add("Use pnpm")
    (home.root / "config.toml").write_text("user_cap 12")

    assert_reported(home, "not valid TOML")


def test_memory_that_could_not_load_after_a_compaction_comes_with_the_next_prompt(home):
    home.add("Use pnpm")
    home.start("--part", "1")
    (home.root / "config.toml").write_text("oops")
    assert home.start("--part", "1", source="compact") == ""

    (home.root / "config.toml").unlink()

    assert "Use pnpm" in home.prompt()


def test_a_write_in_progress_does_not_hold_up_memory_even_in_a_new_folder(home):
    home.add("Be brief", "--scope", "user")
    home.cwd = home.repository("new")
    with closing(sqlite3.connect(home.root / "lore.db")) as db:
        db.execute("BEGIN IMMEDIATE")

        assert "Be brief" in home.start()


def test_memory_loads_even_if_counting_fails(home):
    home.add("Use pnpm")
    with closing(sqlite3.connect(home.root / "lore.db")) as db:
        db.execute("DROP TABLE proposals")

    answer = home.hook("SessionStart")

    assert "Use pnpm" in context(answer) and "Could not count" in answer["systemMessage"]


def test_a_broken_cache_is_only_a_miss(home):
    home.add("Use pnpm")
    home.start()
    for path in (home.root / "cache").rglob("*"):
        if path.is_file():
            path.write_text('{"key": 1, "memory": 2}')

    assert "Use pnpm" in home.prompt()


def test_a_read_only_home_still_gives_memory_once(home):
    home.add("Use pnpm")
    # Root ignores permissions, unless it gives up that power.
    limited = [program("setpriv"), "--bounding-set=-dac_override", "--inh-caps=-all"] if os.geteuid() == 0 else []
    home.run("chmod", "-R", "a-w", home.path)
    try:
        start = home.run(*limited, "lore-hook", "--engine", "claude", input=START)
        prompt = home.run(
            *limited, "lore-hook", "--engine", "claude", input=START.replace(b"SessionStart", b"UserPromptSubmit")
        )
        write, doctor = (home.run(*limited, "lore", *words, tty=True) for words in (["memory", "add", "x"], ["doctor"]))
    finally:
        home.run("chmod", "-R", "u+w", home.path)

    assert (start.returncode, prompt.returncode, prompt.stdout) == (0, 0, b"")
    assert "Use pnpm" in context(json.loads(start.stdout))
    assert "error (unwritable)" in write.stderr and "is read-only" in doctor.stdout
