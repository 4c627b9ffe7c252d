"""When vectors are made and removed, what an endpoint is sent, and what happens when it fails."""

import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from lore.base import files, wake_worker
from lore.beliefs import edit_beliefs
from lore.core.gate import Actor
from lore.core.model.beliefs import BeliefDraft
from lore.erasing import forget_conversations
from lore.errors import ModelFailed
from lore.history.indexing import index_news, update_index
from lore.history.search import search_index
from lore.history.semantic import embed, vector_database
from lore.learning.dream import run_dream
from lore.mcp.find_project import Workspace
from tests.support import encoders
from tests.support.mock_api import Raw
from tests.support.transcripts import CodexTranscript


def python(home, *arguments):
    return subprocess.run([sys.executable, *arguments], env=home.env, cwd=home.cwd, capture_output=True, text=True)


@pytest.mark.usefixtures("own_server")
def test_the_worker_embeds_and_no_hook_does(store):
    talk = store.say("faulty automobile")
    store.home.json("observe", "The lorry is slow")
    store.home.env["LORE_GRAPH_CONTEXT"] = "1"
    assert "lorry" in store.home.start() + store.home.prompt("slow lorry") and store.sent == []

    files.write_cache(store.home.root / wake_worker.REQUEST_FILE, "now")
    assert python(store.home, "-m", "lore.worker").returncode == 0
    assert "The lorry is slow" in store.sent and store.found("broken car") == [talk.id]


def test_work_that_is_cut_short_goes_on_where_it_stopped(store):
    talk = store.say("start")
    for number in range(70):
        talk.user(f"turn {number}")
    with store.opened() as ctx:
        update_index.run(ctx)
        assert [embed.run(ctx, 0) for _ in range(4)] == [False, False, False, True]
    assert len([each for each in store.sent if "turn " in each]) == 70 and len(set(store.sent)) == len(store.sent)


def test_another_model_starts_afresh_and_none_deletes_the_vectors(store):
    talk = store.say("faulty automobile")
    store.index()
    store.home.env["LORE_EMBEDDING_MODEL"] = "openai:other"

    assert store.found("broken car") == [] and "Nothing is embedded with this model" in store.remarks[-1]
    store.index()
    assert store.found("broken car") == [talk.id] and store.sent.count("faulty automobile") == 2
    store.home.json("config", "unset", "embedding_model")
    assert not store.has_vector_of("faulty automobile")


def test_forgetting_and_erasing_leave_no_vector_even_with_no_model_set(store):
    forgotten, _ = store.say("faulty automobile"), store.say("physician visit")
    store.say("the word hunter2x opens it").assistant("Noted that.")
    store.home.add("The vault takes hunter2x")
    store.home.json("observe", "Staging wants hunter2x too")
    store.index()
    doomed = [each for each in store.sent if "hunter2x" in each or "automobile" in each]
    assert len(doomed) == 5 and all(map(store.has_vector_of, doomed))

    off = {"LORE_EMBEDDING_MODEL": ""}
    store.home.json("forget", forgotten.id, env=off)
    store.home.json("erase", "--apply", "--yes", env=off, tty=False, input="hunter2x\n")
    assert not any(map(store.has_vector_of, doomed)) and store.has_vector_of("physician visit")
    store.index()
    assert len([each for each in store.sent if "Noted that." in each]) == 2


def test_what_is_forgotten_while_the_model_works_gets_no_vector(store):
    talk = store.say("faulty automobile")

    def forget_first(request):
        if request.body["input"] == ["faulty automobile"]:
            with store.opened() as ctx:
                forget_conversations.forget(
                    ctx,
                    forget_conversations.plan(ctx, [talk.id], None, index_news.ignore_progress),
                    index_news.ignore_progress,
                )
        return encoders.embeddings(request)

    store.api.replies = [forget_first]
    store.index()
    assert "faulty automobile" in store.sent and not store.has_vector_of("faulty automobile")


def test_retention_and_exclusion_hide_at_once_and_then_delete(store):
    blog = store.home.repository("blog", "https://example.com/acme/blog.git")
    talk = store.say("faulty automobile", at=datetime.now(UTC) - timedelta(days=20))
    talk.at += timedelta(days=19)
    talk.user("physician visit")
    store.say("faulty lorry", blog, at=talk.at)
    store.index()
    doomed = [each for each in store.sent if "faulty" in each]
    assert len(store.found("broken car truck", everywhere=True)) == 2 and len(doomed) == 3

    store.home.json("config", "set", "index_retention_days", 10)
    store.home.env["LORE_INDEX_EXCLUDE"] = str(blog)
    assert store.found("broken car truck", everywhere=True) == []
    store.index()
    assert not any(map(store.has_vector_of, doomed)) and store.found("doctor") == [talk.id]


def test_an_endpoint_gets_only_what_a_model_may_see(store):
    home, vault = store.home, store.home.path / "vault"
    blog = home.repository("blog", "https://example.com/acme/blog.git")
    home.env |= {"LORE_REVIEW_EXCLUDE": f"{blog},{vault}", "LORE_REVIEW_AGENTS": "claude"}
    home.env["LORE_OPENAI_API_KEY"] = "the-key"
    store.say("hidden project", blog)
    strayed = store.say("hidden by a call").command(f"cat {vault}/notes")
    CodexTranscript(home).user("hidden agent")
    home.add("A hidden fact", cwd=blog)
    with store.opened(Actor("agent", "mcp", "claude", strayed.id)) as ctx:
        edit_beliefs.add(ctx, "project", BeliefDraft("A hidden belief"))
    talk = store.say("faulty automobile <private>hidden passage</private>")
    store.index()

    assert talk.id in store.found("broken car ghp_" + "a1B2" * 9)
    agents = Actor("agent", "mcp", "claude", strayed.id), Actor("agent", "cli", "gemini")
    for asker in ({"cwd": blog}, *({"actor": each} for each in agents)):
        assert store.found("hidden query", everywhere=True, **asker) and "may be sent" in store.remarks[0]
    assert store.found("hidden query", project="blog")
    with Workspace(home.env, home.path, "cursor", None).context(
        Actor("agent", "mcp", "claude", talk.id), [], ""
    ) as ctx:
        assert "may be sent" in search_index.search(ctx, "hidden query", search_index.SearchFilters(True), 5)[1][0]
    assert not any("hidden" in each or "a1B2" in each for each in store.sent)
    assert {each.headers["Authorization"] for each in store.api.requests} == {"Bearer the-key"}

    home.env["LORE_REVIEW_EXCLUDE"] = str(vault)
    store.index()
    assert sorted(each for each in store.sent if "hidden" in each) == ["A hidden fact", "hidden project"]
    home.env["LORE_REVIEW_EXCLUDE"] = str(blog)
    store.index()
    assert not store.has_vector_of("A hidden fact") and not store.has_vector_of("hidden project")


@pytest.mark.parametrize(
    "reply",
    [
        Raw(500, {"error": "down"}),
        Raw(200, "<html>"),
        Raw(200, {"data": []}),
        Raw(200, {"data": [{"embedding": "AAAA"}]}),
        Raw(200, {"data": [{"embedding": [None] * 512}]}),
        Raw(200, {"data": [{"embedding": [1, 2]}]}),
    ],
)
def test_a_failing_endpoint_leaves_words_and_dreams_working(store, reply):
    talk = store.say("faulty automobile")
    store.index()
    store.api.replies = [reply]

    assert store.found("automobile") == [talk.id] and store.remarks[0].startswith("Only words were matched.")
    with store.opened() as ctx:
        edit_beliefs.add(ctx, "project", BeliefDraft("The lorry is slow"))
        done = run_dream.dream(ctx)
        assert done.complete and [note.verdict for note in done.notes] == ["failed"]
        with pytest.raises(ModelFailed):
            embed.run(ctx)


def test_a_text_that_is_too_long_for_the_endpoint_is_cut(store):
    talk = store.say("faulty automobile " * 30)
    refusal = Raw(400, {"error": {"message": "This model's maximum context length is 64 tokens."}})
    store.api.replies = [lambda each: refusal if len(each.body["input"][0]) > 300 else encoders.embeddings(each)]
    store.index()

    assert store.found("broken car") == [talk.id]


def test_a_bad_setting_model_or_file_is_named_and_leaves_words_working(store):
    home, talk = store.home, store.say("faulty automobile")
    store.index()
    (home.root / vector_database.FILE).write_bytes(b"junk" * 5000)
    assert store.found("automobile") == [talk.id] and "vectors.db cannot be used" in store.remarks[0]
    store.index()
    assert store.found("broken car") == [talk.id]

    (home.path / "junk").mkdir()
    for name in ("tokenizer.json", "model.onnx"):
        (home.path / "junk" / name).write_text("junk")
    for value, code in (("bert", "invalid_value"), ("~/nowhere", "model_failed"), ("~/junk", "model_failed")):
        home.env["LORE_EMBEDDING_MODEL"] = value
        assert store.found("automobile") == [talk.id] and store.remarks[0].startswith("Only words were matched.")
        assert home.error("index")["code"] == code


def test_a_download_that_fails_is_named(store):
    hub = {"LORE_EMBEDDING_MODEL": "local", "HF_ENDPOINT": store.api.url}

    assert "Cannot download ibm-granite/" in store.home.error("index", env=hub)["message"]


def test_without_the_extra_only_meaning_is_missing(store):
    talk = store.say("faulty automobile")
    store.index()
    absent = "import sys; sys.modules.update(dict.fromkeys(['numpy', 'onnxruntime', 'tokenizers', 'huggingface_hub']))"

    def lore(*arguments):
        return python(store.home, "-c", f"{absent}; from lore.cli.entry import main; main()", *arguments)

    done = lore("search", "automobile")
    assert talk.id in done.stdout and "`semantic` extra" in done.stderr
    assert '"missing_extra"' in lore("index", "--json").stdout
    assert lore("forget", talk.id, "--yes").returncode == 0 and not store.has_vector_of("faulty automobile")


def test_with_no_model_a_search_loads_none_of_this(store):
    talk = store.say("faulty automobile")
    store.index()
    del store.home.env["LORE_EMBEDDING_MODEL"]

    done = python(store.home, "-X", "importtime", "-m", "lore", "search", "automobile")
    assert talk.id in done.stdout
    assert not any(name in done.stderr for name in ("numpy", "lore.history.semantic", "lore.llm"))
