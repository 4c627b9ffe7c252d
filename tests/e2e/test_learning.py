"""The real clients as reviewers, and as the agents that are learned from."""

import json

import pexpect
import pytest

from lore.core.model.conversations import MODEL_CALL_FOLDER_PREFIX
from tests.support.clients import Claude, strings
from tests.support.homes import PROGRAMS
from tests.support.mock_api import card
from tests.support.servers import wait_for
from tests.support.transcripts import ClaudeTranscript, CodexTranscript

CHOICE = "Let's go with Postgres for orders"
TRANSCRIPTS = {"claude": ClaudeTranscript, "codex": CodexTranscript}


def one_card(text, quote):
    """Claude checks an answer against the schema."""
    return {"cards": [card(text, {"n": 1, "quote": quote}) | {"paths": [], "guards": []}]}


def test_a_conversation_ends_and_its_own_client_reviews_it_without_leaving_a_trace(client, home, model):
    home.json("setup", "--yes")
    assert home.json("config", "get", "deriver_model")["value"] == ""  # --yes is no consent to that
    home.json("config", "set", "deriver_model", client.name)
    (home.cwd / "CLAUDE.md").write_text("project-instructions")
    (home.cwd / "AGENTS.md").write_text("project-instructions")
    model.answer = one_card("Orders go in Postgres", CHOICE)

    client.ask(f"Never push to main. {CHOICE}.")
    wait_for(home.pending)
    home.dismiss_worker()

    assert home.proposed() == ["Orders go in Postgres"]
    review = next(each for each in model.requests if "never have to say again" in json.dumps(each))
    sent = "\n".join(strings(review))
    assert not [each for each in ("lore-memory", "lore_remember", "project-instructions") if each in sent]
    assert home.json("review")["reviewed"] == 0 and home.json("status")["review"]["calls_today"] == 1
    assert home.json("index", "status")["agents"] == {client.name: 1}
    assert not list((home.path / "tmp").glob(f"{MODEL_CALL_FOLDER_PREFIX}*"))


def answer_setup(home, reply):
    """Run setup at a terminal, answer its question about a model, and return what it printed before that."""
    home.json("setup", "claude", "--yes")
    child = pexpect.spawn(str(PROGRAMS / "lore"), ["setup", "claude"], env=home.env, encoding="utf-8", timeout=60)
    child.expect_exact("Allow that? [Y/n]")
    printed = child.before
    child.sendline(reply)
    child.expect(pexpect.EOF)
    child.close()
    return printed


def test_enter_at_setup_has_the_agents_own_login_read_months_of_history(home, model):
    Claude(home, model)
    ClaudeTranscript(home).user(CHOICE).assistant("Done.").user("Now the cart")
    CodexTranscript(home).user("Said to Codex")
    model.answer = one_card("Orders go in Postgres", CHOICE)

    assert "2 prompts, which will take 1 request" in answer_setup(home, "")

    wait_for(home.pending)
    home.dismiss_worker()
    assert home.proposed() == ["Orders go in Postgres"]
    assert "Said to Codex" not in json.dumps(model.requests)
    assert "Allow that?" not in home.lore("setup", "claude").stdout


def test_no_at_setup_sends_nothing_and_is_not_asked_again(home, model):
    Claude(home, model)
    ClaudeTranscript(home).user(CHOICE)

    answer_setup(home, "n")

    assert home.json("config", "get", "deriver_model")["value"] == "none"
    assert "Allow that?" not in home.lore("setup", "claude").stdout and model.requests == []


def test_a_reviewer_reads_no_file_no_other_agents_conversation_and_reports_failure(client, home, model):
    home.json("config", "set", "deriver_model", client.name)
    (secret := home.path / "diary.txt").write_text("dear diary")
    for name, agent in TRANSCRIPTS.items():
        agent(home).user(f"Look at @{secret} from {name}")

    for answer, cause in ((400, ""), ("prose", "not in the form")):
        model.answer = answer
        assert cause in home.error("backfill")["message"]
        assert home.json("status")["review"]["failing"] == 1
    model.answer = {"cards": []}
    assert home.json("backfill")["queued"] == 0

    sent = "\n".join(strings(model.requests))
    assert "dear diary" not in sent
    assert [name for name in TRANSCRIPTS if f"from {name}" in sent] == [client.name]


def test_beliefs_reach_the_model_once_and_are_not_learned_back(client, home):
    client.connect_without_tools()
    home.json("config", "set", "graph_context", "1")
    home.json("observe", "Checkout tests never pass without the Stripe mock")

    client.ask("why do the checkout tests hang")
    sent = client.fork("and do the checkout tests still hang")

    assert sent.count("without the Stripe mock") == 1
    assert home.found("Stripe") == []


@pytest.mark.parametrize("name", list(TRANSCRIPTS))
def test_a_client_that_hangs_is_ended_with_its_children(home, name):
    (folder := home.path / "bin").mkdir()
    script = (
        '#!/bin/sh\ncase "$1" in features) exit;; mcp) echo []; exit;; esac\nsleep 100 &\necho $! > ~/child\nwait\n'
    )
    (folder / name).write_text(script)
    (folder / name).chmod(0o755)
    home.env |= {"PATH": f"{folder}:{home.env['PATH']}", "LORE_DERIVER_MODEL": name, "LORE_MODEL_TIMEOUT": "2"}
    TRANSCRIPTS[name](home).user("Hello")

    assert "model_timeout" in home.error("review")["message"]

    def has_ended():
        state = home.run("ps", "-o", "stat=", "-p", (home.path / "child").read_text().strip()).stdout.strip()
        return state[:1] in ("", "Z")

    wait_for(has_ended, 20)


def test_a_conversation_that_a_reviewer_saved_after_all_is_not_indexed(home):
    ClaudeTranscript(home, home.path / f"{MODEL_CALL_FOLDER_PREFIX}abc").user("Never push to main")

    assert home.json("backfill", "--all")["reviewed"] == 0 and home.found("push", "--all") == []
