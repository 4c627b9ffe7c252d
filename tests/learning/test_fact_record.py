"""`lore memory report`, and the proposals that a fact's record leads to."""

import sqlite3
import time
import uuid
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from lore.admin.open_context import open_context
from lore.core.gate import Actor
from lore.guards import stop_record
from lore.guards.stop_record import ALLOWED, STOPPED, GuardEvent
from lore.learning import follow_up_facts
from tests.support.mock_api import Raw, card, cards
from tests.support.servers import wait_for
from tests.support.transcripts import ClaudeTranscript

RULE = "Never force-push."
MINUTE = 60_000


def offer(*patterns):
    guards = [{"kind": "deny-command", "pattern": pattern, "before": ""} for pattern in patterns]
    return {"rules": [{"n": 1, "guards": guards}]}


def record(home):
    (fact,) = home.json("memory", "report")["facts"]
    return fact


def said(home):
    fact = record(home)
    return fact["said_before"], fact["said_since"]


def say_now(home, *prompts, cwd=None):
    transcript = ClaudeTranscript(home, cwd, at=datetime.now(UTC) + timedelta(seconds=1))
    for prompt in prompts:
        transcript.user(prompt)
    return transcript


def guard_requests(api):
    return [request for request in api.requests if "rules" in request.material]


def offered(home):
    return [[guard["pattern"] for guard in proposal["guards"]] for proposal in home.pending()]


def add_events(home, fact_id, *outcomes):
    """Record these events as the hook would. Each override ends a conversation."""
    with closing(sqlite3.connect(home.root / "lore.db")) as db:
        (key,) = db.execute("SELECT key FROM facts WHERE key LIKE ?", (f"{fact_id}%",)).fetchone()
    conversation = uuid.uuid4().hex
    for outcome in outcomes:
        stop_record.append(str(home.root), GuardEvent(time.time_ns() // 1_000_000, outcome, key, conversation))
        if outcome == ALLOWED:
            conversation = uuid.uuid4().hex


@pytest.fixture
def repeat(home, api):
    """Says the rule again in a new conversation, which a model takes for a repeat."""

    def run(command="backfill"):
        transcript = say_now(home, "you force-pushed again")
        api.page_replies = [cards(card("", "you force-pushed again", repeats=RULE))]
        home.json(command)
        return transcript

    return run


def test_conversations_count_by_when_they_took_place_and_edits_and_moves_keep_the_count(home, talk):
    talk("Never force-push.", "Never force-push!")
    home.json("backfill")
    home.json("approve", home.pending()[0]["id"])
    talk("never force-push")  # before the approval, and reviewed after it
    say_now(home, "I told you, don't force push")
    home.json("backfill")
    assert said(home) == (2, 1) and home.pending() == []

    home.json("memory", "replace", "--id", record(home)["id"], "Never force-push to a shared branch.")
    say_now(home, "Never force-push.")
    home.json("backfill")
    assert said(home) == (2, 2) and home.pending() == []

    home.json("guard", "add", record(home)["id"], "--deny-command", "git push -f")
    add_events(home, record(home)["id"], STOPPED, STOPPED, ALLOWED)
    home.json("memory", "replace", "--id", record(home)["id"], "No forced pushes.", "--path", "src/**")
    home.json("memory", "move", "--id", record(home)["id"], "--to", "user")
    home.json("memory", "undo", "--yes")
    assert said(home) == (2, 2) and (record(home)["stopped"], record(home)["allowed"]) == (2, 1)


@pytest.mark.parametrize("by_an_agent", [False, True])
def test_a_fact_that_no_card_led_to_has_a_record_and_the_report_says_what_to_type(home, talk, by_an_agent):
    talk("Never force-push.")
    home.json("backfill")
    if by_an_agent:
        home.json("approve", home.propose("Do not force-push."))
    else:
        home.add("Do not force-push.")
    assert said(home) == (1, 0) and record(home)["advice"] is None

    say_now(home, "Again: no force-push")
    home.json("backfill")

    table = home.lore("memory", "report").stdout
    assert said(home) == (1, 1) and f"lore guard add {record(home)['id']} --deny-command" in table
    assert "on this machine only" in table


def test_a_task_a_question_an_exception_and_the_opposite_are_no_repeats(home):
    home.add("Always run the tests.")
    home.add(RULE)
    say_now(home, "run the tests", "why do we never force-push?", "for now, don't force-push", "force-push it")
    say_now(home, "Never:\n- always run the tests", "> Never force-push.\n\nthat is from their README")

    home.json("backfill")

    assert [fact["said_since"] for fact in home.json("memory", "report")["facts"]] == [0, 0]


def test_a_correction_starts_a_new_record_and_its_undo_brings_back_the_old(home, talk):
    talk("Always use npm.")
    talk("Always use npm.")
    home.json("backfill")
    home.json("approve", home.pending()[0]["id"])
    ClaudeTranscript(home, at=datetime.now(UTC) - timedelta(minutes=1)).user("Always use pnpm.")
    home.json("review")

    home.json("approve", home.pending()[0]["id"])
    assert (record(home)["text"], said(home)) == ("Always use pnpm.", (1, 0))

    home.json("memory", "undo", "--yes")
    assert record(home)["text"] == "Always use npm." and said(home)[1] == 0 and said(home)[0] >= 2


def test_a_repeat_earns_a_proposal_for_a_guard_which_is_forgotten_with_it(home, api, repeat):
    home.add(RULE)
    api.replies = [offer("git push --force", "git push | cat")]

    transcript = repeat()
    assert offered(home) == [["git push --force"]] and home.json("guard", "list")["facts"] == []
    assert "waits" in record(home)["advice"]
    home.json("forget", transcript.id)
    assert home.pending() == [] and said(home) == (0, 0)

    repeat("review")
    repeat()
    home.json("approve", home.pending()[0]["id"])
    repeat()
    assert len(guard_requests(api)) == 2 and record(home)["guarded"] and said(home) == (0, 3)


def test_a_model_is_asked_once_for_each_repeat_and_never_after_a_rejection(home, api, repeat):
    home.add(RULE)
    api.replies = [offer()]
    repeat()
    home.json("dream")
    home.json("review")
    assert len(guard_requests(api)) == 1 and home.pending() == []

    api.replies = [offer("git push")]
    repeat()
    home.json("reject", home.pending()[0]["id"])
    repeat()

    assert len(guard_requests(api)) == 2 and home.pending() == [] and record(home)["advice"] is None
    assert list(api.pages[-1].material["known"]) == ["f1"] and said(home) == (0, 3)


def test_a_guard_that_was_taken_away_is_not_offered_again(home, api, repeat):
    home.json("guard", "remove", home.add(RULE, "--deny-command", "git push"))
    api.replies = [offer("git push", "git push -f")]

    repeat()

    assert offered(home) == [["git push -f"]]


def test_asking_heeds_the_budget_and_what_a_model_may_see(home, api, at_noon):
    home.add(RULE, "--scope", "user")
    say_now(home, RULE)
    home.json("backfill", "--no-model")
    api.replies = [offer("git push -f")]

    for limit in ({"LORE_REVIEW_AGENTS": "codex"}, {"LORE_REVIEW_EXCLUDE": str(home.cwd)}):
        home.json("dream", env=limit)
    home.json("dream", env={"LORE_MODEL_CALLS_PER_DAY": "0"})
    assert api.requests == []

    home.json("dream")
    assert offered(home) == [["git push -f"]]


def test_the_worker_waits_out_a_model_that_is_down(home, api, at_noon):
    home.add(RULE)
    add_events(home, home.add("Use Bun.", "--deny-command", "node"), *[STOPPED, ALLOWED] * 3)
    say_now(home, RULE)
    home.json("backfill", "--no-model")
    api.replies = [Raw(401), offer("git push -f")]

    def follow_up(hours):
        def clock():
            return time.time_ns() // 1_000_000 + hours * 60 * MINUTE

        with open_context(home.env, home.root, Actor("job", "worker"), clock=clock) as ctx:
            follow_up_facts.run_for_worker(ctx)

    follow_up(0)
    follow_up(1)
    assert len(api.requests) == 1

    follow_up(7)
    assert sorted(offered(home)) == [[], ["git push -f"]]


def test_the_workers_usual_run_proposes_dropping_a_guard(home):
    add_events(home, home.add("Use Bun.", "--deny-command", "node"), *[STOPPED, ALLOWED] * 3)

    home.start(transcript_path=str(say_now(home, "hello").path))

    wait_for(lambda: offered(home) == [[]])
    home.dismiss_worker()


def test_overrides_count_since_the_guard_changed_and_a_rejection_holds(home):
    fact = home.add("Use Bun.", "--deny-command", "node")
    add_events(home, fact, *[STOPPED, ALLOWED] * 2)
    home.json("guard", "add", fact, "--deny-command", "npx")
    add_events(home, fact, *[STOPPED, STOPPED, STOPPED, ALLOWED] * 2)
    home.json("dream")
    assert home.pending() == []

    add_events(home, fact, STOPPED, ALLOWED)
    assert [change["verdict"] for change in home.json("dream", "--dry-run")["changes"]] == ["proposed"]
    assert home.pending() == [] and home.json("review")["proposals"] == 1 and home.json("review")["proposals"] == 0
    assert "3 of 3" in home.pending()[0]["why"] and record(home)["guarded"]

    home.json("reject", home.pending()[0]["id"])
    add_events(home, fact, STOPPED, ALLOWED)
    home.json("dream")
    assert home.pending() == []


def test_a_guard_that_holds_in_most_conversations_stays(home):
    fact = home.add("Use Bun.", "--deny-command", "node")
    for _ in range(3):
        add_events(home, fact, STOPPED)
        add_events(home, fact, STOPPED, ALLOWED)

    home.json("dream")

    assert home.pending() == []
