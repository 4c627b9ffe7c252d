"""The day's requests, and a model that fails."""

import os
import subprocess
from datetime import UTC, datetime

from lore.learning.by_model import retry
from tests.support.mock_api import Raw, Said, belief, card, cards, finding
from tests.support.transcripts import ClaudeTranscript

RULE = "Keep orders in Postgres."
CHOICE = "Let's go with Postgres for orders"
DOWN = Raw(401, {"error": {"message": "Incorrect API key provided"}})
FILLER = " and so on" * 150  # more than half of the smallest page


def with_a_fix(transcript):
    return transcript.command("make", "error: cc not found", 2).command("apt install gcc").command("make")


def first_words(requests):
    return [[prompt.split()[0] for prompt in request.prompts] for request in requests]


def test_a_backfill_shows_progress_and_goes_on_where_the_budget_stopped_it(home, api, worker):
    home.env |= {"LORE_MODEL_CALLS_PER_DAY": "2", "LORE_REVIEW_PAGE_CHARS": "2000"}
    for number in range(5):
        ClaudeTranscript(home, at=datetime(2026, 3, 1 + number, tzinfo=UTC)).user(f"{number}{FILLER}")

    stopped = home.lore("backfill")

    assert "page 2 of 5" in stopped.stderr and "3 prompts will take 3 more requests" in stopped.stderr
    assert "3 queued, 2 of 2 calls used today" in home.lore("status").stdout
    assert "yet to read 3 conversations, so more cards may come tomorrow" in home.lore("pending").stderr
    worker(minutes=24 * 60)
    assert home.json("backfill", env={"LORE_MODEL_CALLS_PER_DAY": "9"})["queued"] == 0
    assert first_words(api.requests) == [[str(number)] for number in range(5)]


def test_the_worker_sends_no_history_that_nobody_asked_it_to(home, talk, api, worker):
    ClaudeTranscript(home).user("Months ago")
    talk("Yesterday")

    worker()

    assert first_words(api.requests) == [["Yesterday"]]


def test_the_worker_keeps_half_of_the_day_for_prompts_and_then_gathers_them(home, talk, api, worker):
    home.env["LORE_MODEL_CALLS_PER_DAY"] = "4"
    for number in range(3):
        with_a_fix(talk(f"Task {number}"))
    worker()
    assert [request.is_for_cards for request in api.requests] == [True, False]

    ClaudeTranscript(home, at=datetime.now(UTC)).user("New")
    assert worker(minutes=31) > 0 and len(api.requests) == 2
    worker(minutes=61)

    assert first_words(api.requests[2:3]) == [["New"]]


def test_a_failing_model_loses_nothing_shows_in_status_and_is_tried_later(home, talk, api, worker):
    talk("Never push to main", cwd=home.repository("other"))
    talk(CHOICE)
    api.page_replies = [DOWN]

    assert 0 < worker() <= 60
    assert 0 < worker() <= 60

    assert len(api.requests) == 1
    review = home.json("status")["review"]
    assert (review["queued"], review["failing"]) == (2, 1) and "Incorrect API key" in review["cause"]
    assert "lore config set openai_api_key" in home.lore("doctor").stdout
    api.page_replies = [cards(card(RULE, CHOICE))]
    assert worker(minutes=2) is None
    assert home.proposed("--all") == [RULE] and home.json("status")["review"]["queued"] == 0


def test_a_page_that_always_fails_holds_up_no_other_and_is_given_up_openly(home, talk, api, worker):
    poison = talk(f"Poison{FILLER}")
    talk(f"Fine{FILLER}")
    api.page_replies = [lambda request: Said("I would rather not.") if "Poison" in str(request.body) else {"cards": []}]

    for attempt in range(retry.MAX_FAILURES + 2):
        worker(minutes=attempt * 400)

    assert ["Fine"] in first_words(api.requests) and len(api.requests) == 1 + 2 * retry.MAX_FAILURES
    assert f"`lore review {poison.id}` tries again" in home.json("status")["review"]["cause"]
    assert home.error("review", poison.id)["code"] == "model_failed"
    api.page_replies = [cards()]
    assert home.json("review", poison.id)["queued"] == 0


def test_an_error_about_one_conversation_does_not_starve_the_others(home, talk, api, worker):
    talk("Poison")
    error = Raw(400, {"error": "bad \ud83d"})
    api.page_replies = [lambda request: error if "Poison" in str(request.body) else {"cards": []}]
    for attempt in range(retry.MAX_FAILURES):
        worker(minutes=attempt * 400)

    talk("Fine")
    worker(minutes=retry.MAX_FAILURES * 400)

    assert first_words(api.requests[retry.MAX_FAILURES :]) == [["Fine"], ["Poison"]]


def test_a_page_that_is_too_long_is_halved_once_for_all_that_follow(home, talk, api):
    home.env["LORE_REVIEW_PAGE_CHARS"] = "7000"
    for number in range(6):
        talk(f"{number}{FILLER}")
    api.page_replies = [Said('{"cards": [', "length"), cards()]

    home.json("backfill")

    assert first_words(api.requests) == [["0", "1", "2", "3"], ["0", "1"], ["2", "3"], ["4", "5"]]


def test_what_the_model_refuses_is_left_to_the_rules(home, talk, api):
    home.env["LORE_REVIEW_PAGE_CHARS"] = "4000"
    talk(f"Never push to main. Taboo{FILLER}", CHOICE + FILLER)
    found = cards(card(RULE, CHOICE))
    api.page_replies = [lambda request: Said("", "content_filter") if "Taboo" in str(request.body) else found(request)]

    assert home.json("backfill")["queued"] == 0

    assert home.proposed() == [RULE, "Never push to main."]
    assert "The rules read its 1 prompt." in home.lore("review", "--log").stdout


def test_a_whole_reading_that_fails_is_tried_later(home, talk, api, worker):
    with_a_fix(talk(CHOICE))
    api.replies = [DOWN, finding(belief("Orders go in Postgres", CHOICE))]

    assert 0 < worker() <= 60
    assert worker(minutes=2) is None

    assert "Orders go in Postgres" in home.claims()


def test_reviewing_again_by_rules_sends_nothing_again_and_a_bad_setting_shows_in_status(home, talk, api):
    talk(CHOICE)
    for options in ([], ["--force", "--no-model"], []):
        home.json("review", *options)

    assert len(api.requests) == 1
    assert "LORE_DERIVER_MODEL" in home.json("status", env={"LORE_DERIVER_MODEL": "zzz"})["review"]["cause"]


def test_a_review_that_is_killed_while_the_model_answers_is_done_again_and_counts_once(home, talk, api, worker):
    talk(CHOICE)
    found = cards(card(RULE, CHOICE))
    api.page_replies = [lambda request: process.kill() or found(request), found]
    with subprocess.Popen(["lore", "review"], env=home.env, cwd=home.cwd) as process:
        assert process.wait(120) < 0

    worker()
    home.json("review", "--force")

    assert len(api.requests) == 3 and home.proposed() == [RULE]
    assert [len(home.json("belief", "show", each["id"])["evidence"]) for each in home.beliefs()] == [1]


def test_the_next_model_takes_over(home, talk, api):
    home.env["LORE_DERIVER_MODEL"] = "openai:small,anthropic:other"
    talk(CHOICE)
    api.page_replies = [DOWN, cards(card(RULE, CHOICE))]

    assert home.json("review")["runs"][0]["model"] == "anthropic:other"
    assert home.proposed() == [RULE] and home.json("status")["review"]["calls_today"] == 2


def test_so_it_does_from_a_login_that_cannot_be_started_which_costs_no_call(home, talk, api):
    (program := home.path / "claude").write_text("#!/no/such/interpreter\n")
    program.chmod(0o755)
    home.env |= {"LORE_DERIVER_MODEL": "claude,openai:small", "PATH": f"{home.path}{os.pathsep}{home.env['PATH']}"}
    talk(CHOICE)

    assert home.json("review")["runs"][0]["model"] == "openai:small"
    assert home.json("status")["review"]["calls_today"] == 1
