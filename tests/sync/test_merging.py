"""A join asks before it merges two memories that may be two people's."""

import os
import subprocess

import pytest

from lore.admin import guarded_environment
from tests.support.machines import KEY


@pytest.fixture(autouse=True)
def teammates(home, other_home):
    for each, fact in ((home, "Call me Ada"), (other_home, "Call me Bob")):
        each.env["LORE_DISABLE_SYNC"] = "1"
        each.add(fact, "--scope", "user")


def typing(home, answer, *args):
    """Run lore at a terminal, in which a person types one line."""
    keyboard, terminal = os.openpty()
    try:
        os.write(keyboard, f"{answer}\n".encode())
        options = {"env": home.env, "cwd": home.cwd, "capture_output": True, "text": True, "timeout": 120}
        return subprocess.run(["lore", *map(str, args)], stdin=terminal, **options)
    finally:
        os.close(keyboard)
        os.close(terminal)


@pytest.fixture(params=["folder", "git", "peer", "hub", "code", "bundle"])
def bobs(request, other_home, tmp_path):
    """Returns what makes a target for `join`, and the lines that it reads."""
    other_home.json("config", "set", "sync_hmac_key", KEY)
    if request.param == "bundle":
        other_home.json("sync", "export", tmp_path / "bob.lore")
        return lambda: (tmp_path / "bob.lore", KEY)
    if request.param in ("hub", "code"):
        hub = request.getfixturevalue("hub")
        other_home.json("sync", "init", hub.url, tty=False, input=hub.token())
        if request.param == "code":
            return lambda: (other_home.json("sync", "invite")["code"], "")
        return lambda: (hub.url, f"{hub.token()}\n{KEY}")
    url = request.getfixturevalue(f"{request.param}_remote")["sync_url"]
    if request.param != "peer":
        other_home.json("sync", "init", url)
    return lambda: (url, KEY)


def test_a_script_merges_nothing_unless_it_is_told_to(home, bobs):
    target, lines = bobs()

    error = home.error("sync", "join", target, tty=False, input=lines)

    assert error["code"] == "person_required" and "one person's" in error["hint"] and "--yes" not in error["hint"]
    status = home.json("sync", "status")
    assert (status["kid"], status["remotes"], home.facts()) == (None, [], ["Call me Ada"])
    target, lines = bobs()
    home.json("sync", "join", target, "--yes", tty=False, input=lines)
    assert home.facts() == ["Call me Ada", "Call me Bob"]


def test_a_person_is_shown_both_sides_and_asked_only_the_first_time(home, other_home, folder_remote):
    url = folder_remote["sync_url"]
    home.env["LORE_SYNC_HMAC_KEY"] = other_home.json("sync", "init", url)["key"]

    declined = typing(home, "", "sync", "join", url)

    assert declined.returncode and "Call me Ada" in declined.stderr and "Call me Bob" in declined.stderr
    assert (home.facts(), other_home.json("sync")["pulled"]) == (["Call me Ada"], 0)
    assert typing(home, "y", "sync", "join", url).returncode == 0
    home.add("Be brief", "--scope", "user")
    assert home.json("sync", "join", url, tty=False)["pushed"] == 1


@pytest.mark.parametrize("has_key", [False, True])
def test_over_ssh_no_key_changes_hands_before_the_answer(home, other_home, sshd, has_key):
    if has_key:
        other_home.json("sync", "init")

    error = home.error("sync", "join", sshd.url, env={"LORE_SYNC_SSH": sshd.ssh}, tty=False)

    assert error["code"] == "person_required"
    assert [bool(each.json("sync", "status")["kid"]) for each in (home, other_home)] == [False, has_key]


def test_the_hints_for_another_key_say_whose_a_key_is(home, other_home, folder_remote, tmp_path):
    other_home.json("sync", "init", folder_remote["sync_url"])
    other_home.json("sync", "export", tmp_path / "bob.lore")
    home.json("sync", "init")

    for command in (["sync"], ["sync", "import", tmp_path / "bob.lore"]):
        error = home.error(*command, env={"LORE_SYNC_URL": folder_remote["sync_url"]})
        assert error["code"] == "wrong_key" and "one person's" in error["hint"]


@pytest.fixture
def bobs_variables(home, other_home, folder_remote):
    key = other_home.json("sync", "init", folder_remote["sync_url"])["key"]
    return {"LORE_SYNC_URL": folder_remote["sync_url"], "LORE_SYNC_HMAC_KEY": key}


def worker_would_use(home, variables):
    return guarded_environment.guarded(home.root, home.env | variables, home.cwd).items() >= variables.items()


def test_bootstrap_merges_nothing_unless_it_is_told_to(home, bobs_variables):
    error = home.error("sync", "bootstrap", env=bobs_variables, tty=False)

    assert error["code"] == "person_required" and "--yes" not in error["hint"]
    assert home.facts() == ["Call me Ada"] and not worker_would_use(home, bobs_variables)
    home.json("sync", "bootstrap", "--yes", env=bobs_variables, tty=False)
    assert home.facts() == ["Call me Ada", "Call me Bob"] and worker_would_use(home, bobs_variables)


@pytest.mark.parametrize("reachable", [True, False])
def test_setups_yes_does_not_let_the_worker_merge(home, bobs_variables, tmp_path, reachable):
    if not reachable:
        bobs_variables["LORE_SYNC_URL"] = f"git+file://{tmp_path}/missing.git"

    done = home.lore("setup", "claude", "--yes", env=bobs_variables)

    assert done.returncode == 0 and "lore sync bootstrap" in done.stderr
    assert not worker_would_use(home, bobs_variables)


@pytest.mark.parametrize("answer", ["y", "n"])
def test_setup_asks_before_the_worker_may_merge(home, bobs_variables, answer):
    home.json("setup", "claude", "--yes")
    home.json("config", "set", "deriver_model", "none")
    home.approves_env = False
    home.env |= bobs_variables

    done = typing(home, answer, "setup", "claude")

    assert done.returncode == 0 and "Call me Bob" in done.stderr
    assert worker_would_use(home, bobs_variables) == (answer == "y")
