"""A search in words that very many entries have does little work, and still finds the entry that has them together."""

import json
import random

import pytest

from lore.core.model.conversations import Thread
from lore.history.db import common_words, index_database, postings, threads
from lore.history.search import matching
from tests.support.transcripts import ClaudeTranscript

WORDS = ("migration", "timeout", "worker")


@pytest.fixture
def talks(home):
    """150 conversations, of whose entries each has one of the words, and the last has all. Each word is looked up."""
    chance = random.Random(1)
    folder = home.root / "transcripts"
    folder.mkdir(parents=True)
    for number in range(150):
        texts = [f"{WORDS[place % 3]}s seen {chance.randrange(10**6)}" for place in range(102)]
        texts.append(
            "The worker had a migration with a timeout, among many other things that went on in that long night"
        )
        records = [
            {"role": "user", "text": text, "cwd": str(home.cwd), "time": "2026-01-05T10:00:00Z"} for text in texts
        ]
        (folder / f"talk{number}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    home.json("index")
    with index_database.reading(home.root) as db:
        assert postings.count(db, '"worker"') > matching._LOOKED_UP_FROM


def test_the_best_of_very_many_matches_is_found(home, talks):
    together = ClaudeTranscript(home).user("Migration: worker? Timeout!")
    beside_rare = ClaudeTranscript(home).user("The okapi has a timeout")
    next_to_rare = ClaudeTranscript(home).user("The okapi has a problem").assistant("That is a timeout")
    only_rare = ClaudeTranscript(home).user("The okapi has a problem").assistant("That is a pity")

    hits = home.found("timeout, migration and worker")
    assert hits[0] == together.id and len(hits) == 10
    assert home.found("timeout of the okapi")[:3] == [beside_rare.id, next_to_rare.id, only_rare.id]
    assert len(home.found("timeout of the okapi")) == len(home.found("timeout")) == 10
    assert home.found("worker of timeout of okapi")[0] == beside_rare.id
    assert home.found('"okapi" timeout worker') == [beside_rare.id, next_to_rare.id, only_rare.id]


def test_a_common_word_that_the_filter_leaves_out_hides_no_other(home):
    folder = home.root / "transcripts"
    folder.mkdir(parents=True)
    for number in range(12):
        said = [("assistant", f"docker nginx {number} {place}") for place in range(430)]
        said += [("user", f"deploy {number} {place}") for place in range(450)]
        records = [{"role": role, "text": text, "cwd": str(home.cwd), "time": 1767607200} for role, text in said]
        (folder / f"talk{number}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    home.json("index")

    assert len(home.found("docker or nginx and deploy", "--role", "user")) == 10


@pytest.mark.parametrize("damaged", ['[13150, {"1', "null", '[0, {"1": 2}]', '[5, {"1": "x"}]', '["x", {}]', "[5, 5]"])
def test_damaged_counts_are_as_good_as_none(tmp_path, damaged):
    with index_database.writing(tmp_path) as db:
        threads.create(db, Thread("claude", "s1", "", "shop", "", "", size=3000))
        postings.add_rows(db, "words", ((number, "okapi") for number in range(3000)))
        common_words.save(db, damaged)

        assert common_words.count_postings(db, ['"okapi"']) == {'"okapi"': 3000}
        assert common_words.is_due(db)


def test_common_words_are_counted_ahead_and_their_counts_go_with_what_is_forgotten(home, talks):
    def counts(*matches):
        with index_database.reading(home.root) as db:
            statements = []
            db.set_trace_callback(statements.append)
            found = common_words.count_postings(db, matches)
            exact = {match: postings.count(db, match) for match in matches}
        counted_in_full = sum(statement.startswith("SELECT count(*) FROM words") for statement in statements)
        return found, exact, counted_in_full - len(matches)

    found, exact, counted_in_full = counts('"migrations"', '"worker"', '"night"', '"worker" OR "night"')
    assert found == exact and counted_in_full == 1

    home.json("forget", "talk149", "--yes")
    with index_database.reading(home.root) as db:
        assert common_words.is_due(db)
    found, exact, counted_in_full = counts('"worker"')
    assert found == exact and counted_in_full == 1
