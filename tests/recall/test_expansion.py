"""`lore ask` with words that the model adds to the question."""

import pytest

from tests.support.mock_api import Raw

QUESTION = "Why are pictures rotated?"
NO_ANSWER = {"answer": "", "citations": []}


@pytest.fixture
def expanding(home, api):
    home.json("config", "set", "ask_expansion", "1")
    home.add("Thumbnails of pictures are cached")


def evidence(home, *arguments):
    return [item["text"] for item in home.json("ask", *arguments)["evidence"]]


def test_the_models_words_find_what_the_questions_do_not(home, api, talk, expanding):
    talk("Photos from phones show sideways.")
    home.json("observe", "The orientation is in an EXIF tag")
    words = ["photos", "sideways", "orientation", "exif", '" OR (', "\udcff", "x" * 20_000]
    api.replies = [{"words": words}, NO_ANSWER]
    assert evidence(home, "--no-model", QUESTION) == ["Thumbnails of pictures are cached"] and api.requests == []

    found = evidence(home, f"{QUESTION} ghp_{'a1B2' * 9}")

    assert {"Photos from phones show sideways.", "The orientation is in an EXIF tag"} < set(found)
    (sent,) = api.requests[0].material.values()
    assert sent.startswith(QUESTION) and "a1B2" not in sent


def test_a_failure_leaves_the_plain_question(home, api, expanding):
    api.replies = [Raw(400, {"error": {"message": "Not today."}}), NO_ANSWER]

    done = home.lore("ask", QUESTION)

    assert "Thumbnails" in done.stdout and "own words" in done.stderr and "Not today." in done.stderr


def test_the_last_call_of_the_day_is_kept_for_the_answer(home, api, expanding):
    home.json("config", "set", "model_calls_per_day", "1")
    api.replies = [NO_ANSWER]

    home.lore("ask", QUESTION)

    assert ["evidence" in request.material for request in api.requests] == [True]


def test_no_question_is_sent_from_an_excluded_project(home, api, expanding):
    home.json("config", "set", "review_exclude", ".")

    assert evidence(home, QUESTION) and api.requests == []
