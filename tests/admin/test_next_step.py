"""`lore` alone says where things stand, and gives one next step."""

import shutil

import pytest

from tests.support.homes import CLAUDE_SHELL, Home


def next_step(home, **options):
    step = home.json(**options)["next"]
    return step["state"], step["command"]


def connect(home):
    (home.path / ".claude").mkdir(exist_ok=True)
    home.json("setup", "claude", "--yes")


@pytest.mark.parametrize("caller", [{}, {"env": CLAUDE_SHELL, "tty": False}], ids=["person", "agent"])
def test_it_writes_nothing_in_an_empty_home(home, caller):
    before = sorted(home.path.rglob("*"))

    assert next_step(home, **caller) == ("not_set_up", "lore setup")
    assert sorted(home.path.rglob("*")) == before


def test_the_step_follows_a_newcomer_from_setup_to_a_first_fact(home):
    (home.path / ".claude").mkdir()
    assert "Agents:  not set up for Claude Code\n" in home.lore().stdout
    assert next_step(home) == ("not_set_up", "lore setup")

    connect(home)
    assert next_step(home) == ("empty", "lore memory add TEXT")

    elsewhere = home.propose("Use spaces", cwd=home.repository("blog", "https://example.com/acme/blog.git"))
    assert next_step(home) == ("pending", "lore approve --all")

    here = home.propose("Use tabs")
    assert home.lore().stdout.splitlines()[2:] == [
        "Agents:  set up for Claude Code",
        "Project: example.com/acme/shop",
        "Memory:  0 facts in force here",
        "Waiting: 1 proposal here; 1 in other projects",
        "",
        "Next: Run `lore approve` to go through what waits, one key each.",
    ]
    assert "Next: Ask the user to run `lore approve`" in home.lore(env=CLAUDE_SHELL, tty=False).stdout

    home.json("approve", here, elsewhere)
    assert next_step(home) == ("well", "lore memory")
    assert home.json()["facts"] == 1


def test_agents_that_read_another_store_are_not_set_up_for_this_one(home):
    connect(home)

    assert next_step(home, env={"LORE_ROOT": str(home.path / "other")}) == ("not_set_up", "lore setup")


@pytest.mark.parametrize("name", ["lore/lore.db", "lore/config.toml", "settings.json"])
def test_a_damaged_file_leads_to_doctor(home, name):
    connect(home)
    home.propose("Use tabs")
    home.dismiss_worker()
    (home.path / ".claude" / name).write_bytes(b"junk" * 1000)

    shown = home.lore()

    assert shown.returncode == 0
    assert "\nFault:   " in shown.stdout
    assert next_step(home) == ("fault", "lore doctor")


def test_a_machine_that_has_not_fetched_or_cannot_sync_is_told_so(home, tmp_path):
    folder = tmp_path / "shared"
    folder.mkdir()
    other = Home(tmp_path / "other")
    for machine in (home, other):
        machine.env["LORE_DISABLE_SYNC"] = "1"  # only the automatic one
    key = other.json("sync", "init", folder)["key"]
    connect(home)
    home.json("config", "set", "sync_hmac_key", key)
    home.json("config", "set", "sync_url", folder)
    assert next_step(home) == ("never_fetched", "lore sync")

    home.json("sync")
    assert home.json()["sync"] == "on"

    shutil.rmtree(folder)
    home.lore("sync")
    assert home.json()["sync"] == "retrying"

    home.json("config", "unset", "sync_hmac_key")
    home.lore("sync")
    assert next_step(home) == ("fault", "lore sync status")


def test_json_before_a_command_is_not_ignored(home):
    assert home.lore("--json", "status").returncode == 2


def test_a_healthy_agent_gets_one_line_from_doctor(home):
    (home.path / ".cursor").mkdir()
    home.json("setup", "cursor", "--yes")

    assert [check["status"] for check in home.json("doctor")["checks"] if check["name"] == "cursor"] == ["ok"]
