"""Hermes Agent's settings, events and database, without the program."""

import json
import sqlite3
from contextlib import closing

import pytest
import yaml

from tests.support.homes import context

CONFIGS = [
    "",
    "# Only a comment\n",
    "model: a",
    "model: a\r\nmemory:\r\n  provider: ''\r\n",
    'memory:\n    provider: ""  # none\n    limit: 3\n\n# Mine\nplugins:\n    enabled: ["a", b]\n',
    "plugins:\n  enabled:\n  - a  # first\n  disabled: []\nprompt: |\n  Hello\n",
    "memory:\nplugins:\n  enabled: []\n",
    "memory: {}\nplugins:\n  enabled:\n    - a\n_config_version: 33\n",
    "memory:\n  provider:\nplugins: {enabled: [a]}\n",
]


@pytest.fixture
def config(home):
    (home.path / ".hermes").mkdir()
    return home.path / ".hermes/config.yaml"


@pytest.mark.parametrize("text", CONFIGS)
def test_teardown_restores_the_bytes_that_setup_found(home, config, text):
    config.write_bytes(text.encode())

    home.json("setup", "hermes", "--yes")

    settings = yaml.safe_load(config.read_text())
    assert (settings["memory"]["provider"], settings["plugins"]["enabled"][-1]) == ("lore", "lore")
    home.json("teardown", "hermes", "--yes")
    assert config.read_bytes() == text.encode()
    assert list(config.parent.iterdir()) == [config]


def test_another_provider_is_kept_and_named(home, config):
    config.write_text("memory:\n  provider: honcho\n")

    done = home.lore("setup", "hermes", "--yes")

    assert "honcho, which is kept" in done.stdout + done.stderr
    assert yaml.safe_load(config.read_text()) == {"memory": {"provider": "honcho"}, "plugins": {"enabled": ["lore"]}}
    assert "honcho, which is kept" in home.lore("doctor").stdout
    home.json("teardown", "hermes", "--yes")
    assert config.read_text() == "memory:\n  provider: honcho\n"


@pytest.mark.parametrize("text", ["a: [", "- a", "plugins: {enabled: a}", "memory: 3", "_config_version: 99"])
def test_settings_that_are_malformed_or_of_an_unknown_version_are_named_and_left_alone(home, config, text):
    config.write_text(text)

    done = home.lore("setup", "hermes", "--yes")

    assert str(config) in done.stdout + done.stderr
    assert config.read_text() == text


class Database:
    def __init__(self, home):
        self.path = home.path / ".hermes/state.db"
        self.cwd = str(home.cwd)
        self.time = 1_780_000_000.0
        self.run(
            "CREATE TABLE sessions (id, source, user_id, parent_session_id, cwd, system_prompt)",
        )
        self.run(
            "CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id, role, content, timestamp, tool_call_id, "
            "tool_calls, api_content, active DEFAULT 1, compacted DEFAULT 0)"
        )

    def run(self, statement, *values):
        with closing(sqlite3.connect(self.path)) as db, db:
            db.execute(statement, values)

    def session(self, name, source="cli", user=None, parent=None, system_prompt=None):
        self.run("INSERT INTO sessions VALUES (?, ?, ?, ?, ?, ?)", name, source, user, parent, self.cwd, system_prompt)

    def say(self, session, content, role="user", *, after=10, **more):
        self.time += after
        row = {"session_id": session, "role": role, "content": content, "timestamp": self.time} | more
        self.run(f"INSERT INTO messages ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", *row.values())


@pytest.fixture
def database(home, config):
    return Database(home)


def test_a_change_is_sent_until_the_history_has_it(home, database):
    def prompt():
        return home.prompt(engine="hermes", transcript_path=str(database.path / "s-1"))

    home.add("Use pnpm")
    database.session("s-1", system_prompt=home.prompt(engine="hermes"))
    assert prompt() == ""

    home.add("Tag releases")
    change = prompt()
    assert "Tag releases" in change and "pnpm" not in change
    database.say("s-1", "hi", api_content=f"hi\n\n{change}")
    assert prompt() == ""
    database.run("UPDATE messages SET active = 0")
    assert "Tag releases" in prompt()


def test_guards_and_path_facts_follow_the_shells_folder(home):
    home.add("Shipped SQL is final", "--deny-edit", "db/*.sql")
    home.add("Tables are plural", "--path", "db/**")
    arguments = {"path": "1.sql", "workdir": str(home.cwd / "db")}

    refusal = home.hook("PreToolUse", engine="hermes", tool_name="write_file", tool_input=arguments)
    told = home.hook("PostToolUse", engine="hermes", tool_name="read_file", tool_input=arguments)

    assert "Shipped SQL is final" in refusal["reason"]
    assert "Tables are plural" in context(told)


def test_only_the_persons_own_words_count_as_theirs_and_each_once(home, database):
    database.session("own")
    database.say("own", "okapi one\n\n--- Attached Context ---\n\nA file")
    database.say("own", "[IMPORTANT: Background process 1 completed]")
    database.say("own", "taken back", active=0)
    database.say("own", "\0json:" + json.dumps([{"type": "text", "text": "two"}, {"type": "image_url"}]))
    database.say("own", "", "assistant", tool_calls="not JSON")
    database.say("own", "[Note: the model was switched.]\n\nthree")
    database.say("own", "[CONTEXT COMPACTION] So far")
    database.say("own", "two", after=0.001)
    database.say("own", "four", after=0.001)
    database.say("own", "two")
    database.session("helper", "subagent", parent="own")
    database.say("helper", "a task")
    database.session("branch", parent="own")
    database.say("branch", "okapi one\n\n--- Attached Context ---\n\nA file")
    database.say("branch", "five")
    for name, *origin in [
        ("chat", "telegram", "42"),
        ("api", "api_server"),
        ("job", "cron"),
        ("relayed", "cli", "42"),
        ("their-helper", "subagent", None, "chat"),
    ]:
        database.session(name, *origin)
        database.say(name, "always feed the okapi")

    entries = home.entries("own")

    assert [text for role, text in entries if role == "user"] == ["okapi one", "two", "three", "four", "two"]
    assert ("assistant", "a task") in entries
    assert home.found("okapi") == ["own"]
    assert home.found("five") == ["branch"]
