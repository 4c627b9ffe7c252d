import json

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
        (CLAUDE_SHELL | ADVISORY, False, "staged", False),
        (CODEX_SHELL | OFF, True, "staged", False),
        (ATTENDED | OFF, False, "staged", False),
        (OFF, False, "applied", True),
    ],
    ids=["person", "script", "claude", "codex-with-a-terminal", "hook", "advisory", "off", "off-hook", "off-script"],
)
def test_who_calls_decides_what_a_write_and_an_approval_do(home, env, tty, status, approves):
    proposal = home.propose("Use pnpm")

    assert home.json("memory", "add", "Use tabs", env=env, tty=tty)["status"] == status
    assert (home.lore("approve", proposal, "--yes", env=env, tty=tty).returncode == 0) == approves
    assert home.facts() == ["Use tabs"] * (status == "applied") + ["Use pnpm"] * approves


@pytest.mark.parametrize(
    ("gate", "env", "status"),
    [("advisory", CLAUDE_SHELL, "applied"), ("advisory", ATTENDED, "staged"), ("off", CODEX_SHELL, "applied")],
)
def test_the_saved_gate_counts_for_an_agent_and_every_start_says_so(home, gate, env, status):
    assert "systemMessage" not in home.hook("SessionStart")
    home.json("config", "set", "write_gate", gate)

    assert home.json("memory", "add", "Use tabs", env=env, tty=False)["status"] == status
    assert f"The write gate is {gate}" in home.hook("SessionStart", env={"LORE_WRITE_GATE": "on"})["systemMessage"]


@pytest.mark.parametrize(
    ("marker", "engine"),
    [
        ("HERMES_SESSION_ID=h-1", "hermes"),
        ("COPILOT_CLI=1", "copilot"),
        ("QWEN_CODE=1", "qwen"),
        ("OPENCLAW_SHELL=exec", "openclaw"),
        ("GOOSE_TERMINAL=1", "goose"),
        ("AGENT=goose", "goose"),
        ("CLINE_ACTIVE=true", "cline"),
        ("CLINE_CONNECTOR_CLI_LAUNCH={}", "cline"),
        ("AMP_CURRENT_THREAD_ID=T-1", "amp"),
        ("AGENT=amp", "amp"),
        ("OR_APP_NAME=Aider", "aider"),
    ],
)
def test_other_agents_shells_are_no_person_even_with_a_terminal(home, marker, engine):
    name, value = marker.split("=")

    home.add("Use pnpm", env={name: value} | OFF)

    assert [proposal["origin"]["engine"] for proposal in home.pending()] == [engine]


def test_a_common_name_with_another_value_marks_no_agent(home):
    assert home.json("memory", "add", "Use tabs", env={"AGENT": "build-7", "OR_APP_NAME": "x"})["status"] == "applied"


@pytest.mark.parametrize("env", [{}, OFF], ids=["script", "script-with-the-variable"])
@pytest.mark.parametrize("gate", ["off", "0", "advisory"])
def test_only_a_terminal_saves_a_looser_gate(home, gate, env):
    assert home.error("config", "set", "write_gate", gate, env=env, tty=False)["code"] == "person_required"
    home.json("config", "set", "write_gate", gate)
    home.json("config", "set", "write_gate", "on", tty=False)


def test_a_scripts_setup_does_not_carry_a_looser_gate_over(home):
    (home.path / ".claude").mkdir()
    (home.path / ".claude/settings.json").write_text(json.dumps({"env": OFF | {"LORE_USER_CAP": "1234"}}))

    home.json("setup", "claude", "--yes", tty=False)

    assert [home.json("config", "get", name)["value"] for name in ("write_gate", "user_cap")] == ["on", 1234]


def test_a_script_gets_a_key_only_with_yes_and_an_agent_never(home):
    key = home.json("sync", "init")["key"]

    assert home.json("config", "get", "sync_hmac_key", "--yes", tty=False)["value"] == key
    assert home.error("config", "get", "sync_hmac_key", "--yes", env=CODEX_SHELL | OFF)["code"] == "person_required"


@pytest.mark.parametrize(
    "command",
    [
        "approve 1",
        "approve",
        "reject 1",
        "config get sync_hmac_key",
        "config get sync_token",
        "config get openai_api_key",
        "sync invite --env",
        "sync rotate --apply",
        "token create phone --role review",
        "setup claude",
    ],
)
def test_a_script_is_refused_and_not_told_of_yes(home, command):
    home.json("sync", "init")

    done = home.lore(*command.split(), tty=False)

    assert "person_required" in done.stderr and "--yes" not in done.stderr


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
