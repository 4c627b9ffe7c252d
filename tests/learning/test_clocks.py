"""A clock that was once years ahead leaves times behind that must decide nothing later."""

import os
from datetime import UTC, datetime, timedelta

import pytest
from freezegun import freeze_time

from lore.admin.open_context import open_context
from lore.core.gate import Actor
from lore.core.model.facts import FactDraft
from lore.erasing import forget_conversations
from lore.history.indexing import index_news
from lore.memory import edit_facts
from tests.support.mock_api import Raw
from tests.support.transcripts import ClaudeTranscript


def years_ahead():
    return freeze_time(datetime.now(UTC) + timedelta(days=5 * 365), tick=True)


def as_person(home):
    return open_context(home.env, home.cwd, Actor("person", "cli"))


def say(home, prompt, *, hours_ago=2, **options):
    """Begin a conversation, by whatever the clock shows."""
    transcript = ClaudeTranscript(home, at=datetime.now(UTC) - timedelta(hours=hours_ago), **options)
    return transcript.user(prompt).assistant("Done.")


def test_reviews_go_on_after_the_first_was_made_years_ahead(home, worker):
    home.add("Be brief")
    with years_ahead():
        worker()
    say(home, "Always use pnpm in this repo.")

    worker()

    assert home.proposed() == ["Always use pnpm in this repo."]


@pytest.mark.parametrize("is_read_then", [True, False])
@pytest.mark.parametrize("goes_on_in", ["the same file", "a new file"])
def test_a_conversation_from_then_is_reviewed_and_so_is_what_follows_in_it(home, worker, is_read_then, goes_on_in):
    with years_ahead():
        first = say(home, "Always use pnpm in this repo.")
        if is_read_then:
            worker()
    worker()
    assert len(home.proposed()) == 1
    later = first
    if goes_on_in == "a new file":
        later = ClaudeTranscript(home, session=first.id)
        later.path = first.path.with_name("continued.jsonl")
    later.at = datetime.now(UTC) - timedelta(hours=2)
    later.user("Never push to main.").assistant("Done.")

    worker()

    assert home.proposed() == ["Always use pnpm in this repo.", "Never push to main."]
    assert home.json("review")["reviewed"] == 0


def test_a_model_that_failed_then_is_asked_again(home, api, worker):
    with years_ahead():
        say(home, "Always use pnpm in this repo.")
        api.page_replies = [Raw(500, {"error": {"message": "Down"}})]
        assert worker() > 0
    asked = len(api.requests)

    worker()

    assert len(api.requests) > asked


def test_a_fact_from_then_does_not_beat_a_correction(home, worker):
    with years_ahead(), as_person(home) as ctx:
        edit_facts.add(ctx, "project", FactDraft("Always use pnpm in this repo."))
    say(home, "Never use pnpm in this repo.")

    worker()

    assert [(card["was"], card["text"]) for card in home.pending()] == [
        ("Always use pnpm in this repo.", "Never use pnpm in this repo.")
    ]


@pytest.mark.parametrize("is_read_then", [True, False])
def test_nor_does_a_card_from_then_unless_it_is_said_again(home, worker, is_read_then):
    with years_ahead():
        say(home, "Always use pnpm in this repo.")
        if is_read_then:
            worker()

    for hours_ago, prompt in ((3, "Never use pnpm in this repo."), (2, "Always use pnpm in this repo.")):
        say(home, prompt, hours_ago=hours_ago)
        worker()
        assert home.proposed() == [prompt]


def test_changes_from_then_take_their_true_place_in_the_history(home):
    home.add("First")
    with years_ahead(), as_person(home) as ctx:
        edit_facts.add(ctx, "project", FactDraft("Second"))
    home.add("Third")

    assert [event["text"] for event in home.json("memory", "history")["history"]] == ["Third", "Second", "First"]


@pytest.mark.parametrize("was_excluded", [False, True])
def test_a_project_that_was_forgotten_then_stays_so_but_has_new_conversations(home, was_excluded):
    if was_excluded:
        home.json("index", "exclude")
    as_if_written_then(say(home, "Where is the okapi?", hours_ago=9))
    with years_ahead():
        as_if_written_then(say(home, "Where is the tapir?"))
        with as_person(home) as ctx:
            forget_conversations.forget(
                ctx, forget_conversations.plan(ctx, [], ".", index_news.ignore_progress), index_news.ignore_progress
            )
    new = say(home, "Where is the zebra?")
    if was_excluded:
        home.json("index", "include")

    assert home.found("zebra") == [new.id]
    home.json("index", "--rebuild")
    assert home.found("zebra") == [new.id] and home.found("okapi") == home.found("tapir") == []


def as_if_written_then(transcript):
    os.utime(transcript.path, (transcript.at.timestamp(),) * 2)
