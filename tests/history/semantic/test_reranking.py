"""Reranking the first hits with a real cross-encoder, and running models from their publishers' weights."""

import json
from pathlib import Path

import pytest

from lore.core.gate import Actor
from lore.errors import ModelFailed
from lore.llm import cross_encoder, local_encoder
from lore.recall import gather_context
from tests.support import encoders

QUESTION = "How many people live in Berlin?"
ANSWER = "Berlin had a population of 3,520,031 registered inhabitants in an area of 891.82 square kilometers."


@pytest.fixture
def talks(store):
    """The conversation that has the question's words, and the one that answers it."""
    del store.home.env["LORE_EMBEDDING_MODEL"]
    wordy = store.say("The deploy to Berlin is live, tell people.")
    answer = store.say(f"{ANSWER} Tell people.")
    for _ in range(3):
        store.say("The site is live.")
    store.index()
    return wordy.id, answer.id


@pytest.fixture
def reranker(installation, home):
    return Path(encoders.small_model(home, encoders.RERANKER))


def changed_copy(model, folder, name, content):
    folder.mkdir()
    for path in model.iterdir():
        if path.name != name:
            (folder / path.name).symlink_to(path)
    (folder / name).write_bytes(content)
    return folder


def test_the_scores_are_those_on_the_models_card(reranker):
    scores = cross_encoder.CrossEncoder(reranker).score(QUESTION, [ANSWER, "Berlin is well known for its museums."])

    assert scores == pytest.approx([8.607138, -4.320078], abs=0.001)


def test_the_answer_comes_first_once_index_has_downloaded_the_model(reranker, store, talks, api):
    home = store.home
    wordy, answer = talks
    assert "will download" in home.lore("config", "set", "rerank_model", "local").stderr
    done = home.lore("search", QUESTION, env={"HF_ENDPOINT": api.url})
    assert wordy[:8] in done.stdout.splitlines()[0] and "not downloaded yet" in done.stderr and api.requests == []

    home.json("index", env=encoders.hub_variables())

    hits = home.json("search", "--explain", QUESTION)["hits"]
    assert [hit["session_id"] for hit in hits[:2]] == [answer, wordy] and hits[0]["explain"]["rerank"] > 0
    assert [hit["score"] for hit in hits] == sorted((hit["score"] for hit in hits), reverse=True)
    with store.opened() as ctx:
        assert gather_context.recall(ctx, QUESTION).items[0].location.thread.session == answer
    assert store.found('"deploy" people Berlin') == [wordy]
    assert store.found(f"{QUESTION} \udcff {'and so on ' * 900}")[0] in talks and store.remarks == []


def test_an_agents_own_question_does_not_keep_the_others_from_being_reranked(reranker, store, talks):
    question = f"{QUESTION} Give the current total number."
    own = store.say(question)
    store.home.json("config", "set", "rerank_model", reranker)

    found = store.found(question, actor=Actor("agent", "mcp", engine="claude", session=own.id))

    assert (found[0], found[-1]) == (talks[1], own.id)


def test_a_model_that_cannot_run_is_named_and_the_hits_keep_their_order(reranker, store, talks):
    folder = store.home.path
    weights = (reranker / "model.safetensors").read_bytes()[:20_000]
    config = json.loads((reranker / "config.json").read_bytes()) | {"hidden_act": "relu"}
    causes = {
        "bert": "LORE_RERANK_MODEL",
        "~/nowhere": "holds no model",
        changed_copy(reranker, folder / "cut", "model.safetensors", weights): "Cannot run",
        changed_copy(reranker, folder / "other", "config.json", json.dumps(config).encode()): "hidden_act is relu",
    }
    for value, cause in causes.items():
        store.home.env["LORE_RERANK_MODEL"] = str(value)
        assert store.found(QUESTION)[:2] == list(talks)
        assert store.remarks[0].startswith("The hits were not reranked.") and cause in store.remarks[0]


def test_a_clear_winner_needs_no_model(store, talks):
    store.home.env["LORE_RERANK_MODEL"] = "local"

    assert store.found("registered inhabitants of the site")[0] == talks[1] and store.remarks == []


def test_a_download_that_fails_names_the_setting(store):
    error = store.home.error("index", env={"LORE_RERANK_MODEL": "local", "HF_ENDPOINT": store.api.url})

    assert "Cannot download cross-encoder/" in error["message"] and "rerank_model" in error["hint"]


def test_an_encoder_with_a_further_step_is_not_run_without_it(reranker, home):
    modules = json.dumps([{"type": "sentence_transformers.models.Dense"}]).encode()

    with pytest.raises(ModelFailed, match="Dense"):
        local_encoder.LocalEncoder(changed_copy(reranker, home.path / "dense", "modules.json", modules))


@pytest.mark.usefixtures("installation")
def test_the_default_embedding_model_finds_across_languages(store):
    encoders.small_model(store.home, encoders.MULTILINGUAL)
    photos = store.say("Review photos from phones show sideways in the grid.")
    payments = store.say("The payment webhook returns 400 since yesterday.")
    store.home.env |= encoders.hub_variables() | {"LORE_EMBEDDING_MODEL": "local"}
    store.home.json("index")

    assert store.found("Handyfotos werden gedreht angezeigt")[0] == photos.id
    assert store.found("支付回调从昨天开始报错")[0] == payments.id
