"""What search, recall and the dreamer gain from an embedding model."""

import random
import tracemalloc

import pytest

from lore.base import sqlite
from lore.beliefs import edit_beliefs
from lore.core.gate import Actor, ScopeGrant
from lore.core.model.beliefs import BeliefDraft
from lore.history.indexing import documents
from lore.history.semantic import similarity, vector_database, vector_store
from lore.learning.dream import run_dream
from lore.recall import gather_context
from tests.support import encoders
from tests.support.transcripts import ClaudeTranscript


def observe(store, *texts, scope="project"):
    with store.opened() as ctx:
        return [edit_beliefs.add(ctx, scope, BeliefDraft(text)).belief for text in texts]


def recalled(store, text, **options):
    with store.opened(**options) as ctx:
        return [
            (each.scored.candidate.source, each.scored.candidate.text)
            for each in gather_context.recall(ctx, text).items
        ]


@pytest.mark.usefixtures("installation")
def test_a_real_model_is_downloaded_by_index_and_never_by_a_search(home, api):
    folder = encoders.small_model(home)
    wanted = ClaudeTranscript(home).user("Review photos from phones show sideways in the grid.")
    ClaudeTranscript(home).user("The payment webhook returns 400 since yesterday.")
    question = "mobile pictures appear rotated"
    assert home.found(question) == []

    assert "will be downloaded" in home.lore("config", "set", "embedding_model", f"hf:{encoders.SMALL}").stderr
    home.json("index", env=encoders.hub_variables())
    done = home.lore("search", "--explain", question, env={"HF_ENDPOINT": api.url})
    assert wanted.id in done.stdout and "meaning" in done.stdout and "webhook" not in done.stdout
    assert done.stderr == "" and api.requests == []

    with vector_database.opened(home.root) as db:
        sqlite.set_meta(db, vector_store.FOLDER, str(home.path / "where the cache was"))
    home.json("index", env=encoders.hub_variables())
    assert home.json("index", "status")["embedded"] == 1

    home.env["LORE_EMBEDDING_MODEL"] = folder
    assert home.json("index", "status")["embedded"] == 0
    home.json("index")
    assert home.found(question) == [wanted.id]


def test_other_words_find_a_conversation_and_unrelated_ones_find_nothing(store):
    car, _ = store.say("faulty automobile"), store.say("physician visit")
    store.index()

    (hit,) = store.search("broken car")
    assert (hit.location.thread.session, hit.snippet.text, hit.ranked.term_scores) == (car.id, "faulty automobile", {})
    assert hit.ranked.score == hit.ranked.meaning_score > 0 and store.remarks == []
    assert store.found("zebra") == store.found("?!") == []


def test_a_document_is_found_by_meaning_and_its_vectors_go_with_it(store):
    (path := store.home.cwd / "notes.md").write_text("faulty automobile")
    with store.opened() as ctx:
        documents.add(ctx, [path])
    store.index()
    assert store.found("broken car") == [str(path)] and store.has_vector_of("faulty automobile")
    with store.opened() as ctx:
        documents.remove(ctx, path)
    assert not store.has_vector_of("faulty automobile")


def test_words_phrases_and_filters_still_decide(store):
    exact, other = store.say("the broken car stayed in the yard all winter"), store.say("faulty automobile")
    store.index()

    assert store.found("broken car") == [exact.id, other.id]
    assert store.found('"broken car"') == [exact.id] and store.found('"car broken"') == []
    assert store.found("broken car", roles=("assistant",)) == store.found("broken car", since="2026-04") == []


def test_a_hit_in_a_long_answer_shows_the_part_that_is_close(store):
    store.say("hello").assistant("lorem " * 234 + "faulty automobile " * 30)
    store.index()

    assert store.search("broken car")[0].snippet.text.startswith("…lorem faulty automobile")


def test_what_is_not_embedded_yet_is_found_by_its_words_and_only_that_is_sent_later(store):
    old = store.say("faulty automobile")
    store.index()
    new = store.say("the broken car")

    assert store.found("broken car") == [new.id, old.id] and "not embedded yet" in store.remarks[0]
    store.api.requests.clear()
    old.assistant("Call the doctor.")
    store.index()
    assert sorted(store.sent) == ["faulty automobile\nCall the doctor.", "the broken car"]


def test_recall_finds_facts_beliefs_and_passages_but_not_what_is_put_away(store):
    store.home.add("Faulty automobile returns")
    _, gone = observe(store, "Automobile faulty again today", "Faulty automobile paint")
    store.say("my faulty automobile")
    store.index()
    store.home.json("belief", "retract", gone.key)

    assert sorted(recalled(store, "broken car")) == [
        ("belief", "Automobile faulty again today"),
        ("conversation", "my faulty automobile"),
        ("fact", "Faulty automobile returns"),
    ]
    assert store.sent.count("broken car") == 1
    assert recalled(store, "broken car", days=2000) == [
        ("fact", "Faulty automobile returns"),
        ("conversation", "my faulty automobile"),
    ]


def test_a_grant_bounds_what_is_found(store):
    store.home.add("Faulty automobile returns")
    observe(store, "Faulty automobile paint")
    observe(store, "Faulty automobile owner", scope="user")
    store.say("faulty automobile")
    store.index()
    token = Actor("agent", "rest", grant=ScopeGrant(frozenset({"user"})))

    assert store.found("broken car", everywhere=True) and not store.found("broken car", actor=token, everywhere=True)
    assert recalled(store, "broken car", actor=token) == [("belief", "Faulty automobile owner")]


@pytest.mark.parametrize(
    "other",
    [
        "Purchase faulty automobile",
        "Never purchase faulty automobile",
        "Purchase 2 faulty automobile",
        "Purchase faulty Volvo automobile",
    ],
)
def test_closeness_alone_merges_nothing(store, other):
    observe(store, "Buy broken car", other, "Physician visits")

    with store.opened() as ctx:
        assert [note.verdict for note in run_dream.dream(ctx).notes] == ["alike"]
        assert run_dream.dream(ctx).notes == []
    assert len(store.home.claims()) == 3


def test_a_paraphrase_is_merged_once_the_dreamers_model_agrees(store):
    observe(store, "Buy broken car", "Purchase faulty automobile")
    store.index()
    same = {"verdicts": [{"pair": 1, "relation": "same"}]}
    store.api.replies = [lambda request: encoders.embeddings(request) if "input" in request.body else same]
    store.home.env["LORE_DREAMER_MODEL"] = "openai:small"

    with store.opened() as ctx:
        assert run_dream.preview(ctx).pairs == 1
        assert [note.verdict for note in run_dream.dream(ctx).notes] == ["alike", "merged"]
    assert store.home.claims() == ["Purchase faulty automobile"]


@pytest.mark.usefixtures("sweep")
def test_a_search_holds_few_vectors_at_a_time(store):
    talk = store.say("faulty automobile")
    store.index()
    noise, first = random.Random(1), (1 << 24) + 2 << vector_store.PIECE_BITS
    with vector_database.opened(store.home.root) as db, sqlite.transaction(db):
        width = len(sqlite.get_meta(db, vector_store.BASELINE)) // 2 // len(similarity.BASELINE_SENTENCES)
        vector_store.add_pieces(db, ((first + each, "user", 1, b"", noise.randbytes(width)) for each in range(40_000)))

    tracemalloc.start()
    found, peak = store.found("broken car"), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == [talk.id] and peak < 40_000 * width / 2
