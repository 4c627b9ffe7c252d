import pytest

from tests.support.homes import ATTENDED, CLAUDE_SHELL, CODEX_SHELL

ADVISORY, OFF = {"LORE_WRITE_GATE": "advisory"}, {"LORE_WRITE_GATE": "off"}


@pytest.mark.parametrize(
    ("env", "tty", "status", "approves"),
    [
        ({}, True, "applied", True),
        ({}, False, "staged", True),
        (CLAUDE_SHELL, False, "staged", False),
        (CODEX_SHELL, True, "staged", False),
        (ATTENDED, False, "staged", False),
        (CLAUDE_SHELL | ADVISORY, False, "applied", False),
        (ATTENDED | ADVISORY, False, "staged", False),
        (CODEX_SHELL | OFF, False, "applied", True),
    ],
    ids=["person", "script", "claude", "codex-with-a-terminal", "hook", "advisory", "advisory-hook", "off"],
)
def test_who_calls_decides_what_a_write_and_an_approval_do(home, env, tty, status, approves):
    proposal = home.propose("Use pnpm")

    assert home.json("memory", "add", "Use tabs", env=env, tty=tty)["status"] == status
    assert (home.lore("approve", proposal, "--yes", env=env, tty=tty).returncode == 0) == approves
    assert home.facts() == ["Use tabs"] * (status == "applied") + ["Use pnpm"] * approves


def test_a_script_decides_only_by_id_and_with_yes(home):
    proposal = home.propose("Use pnpm")

    for arguments in (["approve", proposal], ["reject", proposal], ["approve", "--yes"]):
        assert home.error(*arguments, tty=False)["code"] == "person_required"
    assert len(home.pending()) == 1


def test_an_agents_every_change_to_a_fact_is_only_staged(home):
    fact = home.add("Use pnpm")
    home.json("filemap", "add", "a.py", "Start here")
    before = home.start()

    for command in (
        f"memory replace npm --id {fact}",
        f"memory remove --id {fact}",
        "memory undo",
        "filemap add b.py Rest",
    ):
        done = home.lore(*command.split(), env=CLAUDE_SHELL)
        assert "staged" in done.stdout and "saved" not in done.stdout.lower()

    assert home.error("memory", "move", "--id", fact, "--to", "user", env=CLAUDE_SHELL)["code"] == "person_required"
    assert home.start() == before


@pytest.mark.parametrize(
    "command",
    [
        "config set write_gate off",
        "config unset user_cap",
        "config get sync_hmac_key",
        "config set sync_hmac_key a-passphrase-of-enough-length",
        "sync init",
        "sync resign --force --apply",
        "project link ..",
        "project move ..",
        "reject 1 --yes",
        "teardown --yes",
    ],
)
def test_an_agent_is_refused_whatever_would_get_around_review(home, command):
    assert home.error(*command.split(), env=CODEX_SHELL)["code"] == "person_required"
