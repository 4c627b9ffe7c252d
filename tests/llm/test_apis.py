"""The two HTTP APIs against the answers and errors that their makers document."""

import json
import threading

import jsonschema
import pytest

from lore.errors import BudgetSpent
from lore.learning.by_model import conversation_prompt
from lore.llm import questions
from lore.llm.http_apis import AnthropicApi, EmbeddingsApi, OpenAIApi
from lore.llm.model_chain import ModelChain
from lore.llm.questions import ProviderFailure
from tests.support.mock_api import Raw, Said, finding
from tests.support.servers import free_port

QUESTION = questions.build("Review.", {"entries": []}, conversation_prompt.ConversationAnswer)
KEY = "key-of-ours"
FINE = json.dumps(finding(summary="Fine."))
TOO_LARGE = "input (900 tokens) is too large to process. increase the physical batch size"


class Budget:
    def __init__(self, left=99):
        self.left = left

    def spend(self):
        if not self.left:
            raise BudgetSpent("Spent.")
        self.left -= 1

    def refund(self):
        self.left += 1


def ask(api, kind, *replies, budget=None, pauses=None, url=None, timeout=120):
    api.replies = list(replies)
    provider = kind("small", url or api.url + ("/v1" if kind is OpenAIApi else ""), KEY, timeout)
    chain = ModelChain({"small": provider}, budget or Budget(), (pauses if pauses is not None else []).append)
    return chain.ask(QUESTION, conversation_prompt.ConversationAnswer)[0]


def anthropic(status, kind, message="As documented.", headers=(), **more):
    return AnthropicApi, Raw(status, {"type": "error", "error": {"type": kind, "message": message, **more}}, headers)


def openai(status, code, message="As documented."):
    return OpenAIApi, Raw(status, {"error": {"message": message, "type": "error", "param": None, "code": code}})


def gemini(status, message):
    return OpenAIApi, Raw(status, [{"error": {"code": status, "message": message, "status": "INVALID_ARGUMENT"}}])


def openrouter(code, message="As documented.", **more):
    return OpenAIApi, Raw(200, {"error": {"code": code, "message": message, **more}})


def chosen(content, stop, **more):
    return {"choices": [{"message": {"content": content}, "finish_reason": stop, **more}]}


@pytest.mark.parametrize(
    ("case", "trouble", "tries"),
    [
        (anthropic(400, "invalid_request_error"), "setup", 1),
        (anthropic(400, "invalid_request_error", "prompt is too long: 9 tokens > 8 maximum"), "too_long", 1),
        (anthropic(401, "authentication_error", f"invalid x-api-key {KEY}"), "setup", 1),
        (anthropic(402, "billing_error"), "setup", 1),
        (anthropic(403, "permission_error"), "setup", 1),
        (anthropic(404, "not_found_error"), "setup", 1),
        (anthropic(413, "request_too_large"), "too_long", 1),
        (anthropic(429, "rate_limit_error"), "busy", 3),
        (anthropic(429, "rate_limit_error", headers=[("Retry-After", 600)]), "busy", 1),
        (anthropic(429, "rate_limit_error", details={"error_code": "enforced_spend_limit_reached"}), "setup", 1),
        (anthropic(500, "api_error"), "busy", 3),
        (anthropic(529, "overloaded_error"), "busy", 3),
        ((AnthropicApi, Said("{", "max_tokens")), "too_long", 1),
        ((AnthropicApi, Said("", "refusal")), "refused", 1),
        ((AnthropicApi, Said(FINE, "schema_enforcement_failed")), "malformed", 2),
        (openai(400, "context_length_exceeded"), "too_long", 1),
        (openai(400, 400, "request (9031 tokens) exceeds the available context size (8192 tokens)"), "too_long", 1),
        (openai(400, "content_filter"), "refused", 1),
        (openai(401, "invalid_api_key"), "setup", 1),
        (openai(404, "model_not_found"), "setup", 1),
        (openai(429, "rate_limit_exceeded", "Slow down, or add a card at example.com/account/billing."), "busy", 3),
        (openai(429, "insufficient_quota"), "setup", 1),
        (openai(503, None), "busy", 3),
        (openai(500, 500, TOO_LARGE), "too_long", 1),
        (openai(500, 500, "Context size has been exceeded."), "too_long", 1),
        (openai(500, 500, "Out of memory. Try a smaller context size."), "busy", 3),
        (openai(400, "context_length_exceeded", "With the response_format, it is too long."), "too_long", 1),
        (gemini(400, "The input token count (9) exceeds the maximum number of tokens allowed (8)."), "too_long", 1),
        (gemini(429, "Check your plan and billing details."), "busy", 3),
        (openrouter(400, "The maximum context length is 8 tokens."), "too_long", 1),
        (openrouter(401, f"No such key as {KEY}."), "setup", 1),
        (openrouter(402), "setup", 1),
        (openrouter(403, metadata={"reasons": ["violence"], "flagged_input": "kill it"}), "refused", 1),
        (openrouter(429), "busy", 3),
        (openrouter(502), "busy", 3),
        (openrouter("server_error"), "busy", 3),
        ((OpenAIApi, Raw(200, chosen(FINE, "error", error={"code": 502, "message": "Gone."}))), "busy", 3),
        ((OpenAIApi, Raw(200, chosen("the context window", "error", error={"code": 400}))), "setup", 1),
        ((OpenAIApi, Raw(200, chosen(FINE, None, error="Gone."))), "busy", 3),
        ((OpenAIApi, Said(FINE, "error")), "busy", 3),
        ((OpenAIApi, Said("{", "insufficient_system_resource")), "busy", 3),
        ((OpenAIApi, Raw(200, [])), "setup", 1),
        ((OpenAIApi, Said("{", "length")), "too_long", 1),
        ((OpenAIApi, Said("", "content_filter")), "refused", 1),
        ((OpenAIApi, Raw(200, {"choices": [{"message": {"content": None, "refusal": "No."}}]})), "refused", 1),
        ((OpenAIApi, Said("Sure! Here it is.")), "malformed", 2),
        ((OpenAIApi, Said('{"summary": "x", "beliefs": [7]}')), "malformed", 2),
        ((OpenAIApi, Said("{" + '"a":{' * 100_000)), "malformed", 2),
        ((OpenAIApi, Raw(200, "<html>Sign in</html>")), "setup", 1),
        ((OpenAIApi, Raw(502, "<html>Bad gateway</html>")), "busy", 3),
        ((OpenAIApi, Raw(307, "", [("Location", "/elsewhere")])), "setup", 1),
        ((OpenAIApi, Raw(200, "x" * (questions.MAX_ANSWER_BYTES + 1))), "too_long", 1),
    ],
    ids=lambda each: str(each[0].name if isinstance(each, tuple) else each),
)
def test_each_error_is_named_and_retried_only_where_that_can_help(api, case, trouble, tries):
    with pytest.raises(ProviderFailure) as raised:
        ask(api, *case)

    assert (raised.value.kind, len(api.requests)) == (trouble, tries)
    assert KEY not in str(raised.value)


def test_the_requests_have_the_documented_form(api):
    for kind in (AnthropicApi, OpenAIApi):
        assert ask(api, kind, finding(summary="Fine.")).summary == "Fine."

    first, second = api.requests
    assert (first.path, first.headers["x-api-key"], first.headers["anthropic-version"]) == (
        "/v1/messages",
        KEY,
        "2023-06-01",
    )
    assert first.body["output_config"] == {"format": {"type": "json_schema", "schema": QUESTION.schema}}
    assert (second.path, second.headers["Authorization"]) == ("/v1/chat/completions", f"Bearer {KEY}")
    assert second.body["response_format"]["json_schema"] == {
        "name": "answer",
        "strict": True,
        "schema": QUESTION.schema,
    }


def test_the_schema_is_strict_and_the_instructions_name_its_fields():
    offered = QUESTION.schema["properties"]["beliefs"]["items"]
    instructions = conversation_prompt.question([], conversation_prompt.ReviewBackground(), 2000).instructions

    jsonschema.Draft202012Validator.check_schema(QUESTION.schema)
    assert "$ref" not in str(QUESTION.schema)
    assert (
        offered["required"] == list(conversation_prompt.OfferedBelief.__struct_fields__)
        and not offered["additionalProperties"]
    )
    assert [
        name for name in (*offered["required"], *QUESTION.schema["required"]) if f"`{name}`" not in instructions
    ] == []


def test_a_retry_waits_as_long_as_it_is_told_and_counts_against_the_budget(api):
    pauses, budget = [], Budget(3)
    fenced = Said('<think>{hmm}</think>```json\n{"summary": "Fine.", "beliefs": []}\n```')

    assert (
        ask(api, OpenAIApi, Raw(429, "", [("Retry-After", 7)]), fenced, budget=budget, pauses=pauses).summary == "Fine."
    )
    with pytest.raises(ProviderFailure, match="HTTP 500"):
        ask(api, OpenAIApi, Raw(500), budget=budget)

    assert (pauses, len(api.requests)) == ([7], 3)


def test_a_server_that_is_off_costs_nothing_and_one_that_hangs_is_left(api):
    gave_up = threading.Event()
    budget = Budget(1)

    with pytest.raises(ProviderFailure, match="Cannot connect"):
        ask(api, OpenAIApi, finding(), budget=budget, url=f"http://127.0.0.1:{free_port()}")
    with pytest.raises(ProviderFailure, match="model_timeout"):
        ask(api, OpenAIApi, lambda _: gave_up.wait(120) and finding(), budget=budget, timeout=2)
    gave_up.set()


@pytest.mark.parametrize(
    "case",
    [
        gemini(400, "The reason."),
        openrouter(404, "The reason."),
        (OpenAIApi, Raw(200, {"error": "The reason."})),
        (OpenAIApi, Raw(200, chosen("", "error", error={"code": 502, "message": "The reason."}))),
    ],
)
def test_the_reason_is_shown_wherever_the_server_puts_it(api, case):
    with pytest.raises(ProviderFailure, match="The reason"):
        ask(api, *case)


def test_an_empty_error_is_no_error(api):
    assert ask(api, OpenAIApi, Raw(200, chosen(FINE, "stop", error=None) | {"error": None})).summary == "Fine."


def test_a_text_that_llama_cpp_finds_too_large_to_embed_is_cut(api):
    api.replies = [openai(500, 500, TOO_LARGE)[1], Raw(200, {"data": [{"embedding": [1.0]}]})]

    assert EmbeddingsApi("small", api.url, "", 120).embed(["x" * 1000]) == [[1.0]]
    assert api.requests[-1].body["input"] == ["x" * 500]


def formats(api):
    return [request.body["response_format"]["type"] for request in api.requests]


@pytest.mark.parametrize(
    "refusal",
    [
        openai(400, "invalid_request_error", "This response_format type is unavailable now")[1],
        Raw(422, "response_format.type `json_schema` is unavailable now"),
        openrouter(400, "Provider returned error", metadata={"raw": "json_schema is not supported"})[1],
    ],
)
def test_a_server_that_takes_no_schema_is_asked_for_an_object_and_refuses_only_once(api, tmp_path, refusal):
    url = f"{api.url}/{tmp_path.name}"  # what is learned of a URL lasts as long as the process
    budget = Budget(3)

    assert ask(api, OpenAIApi, refusal, Raw(503), Said(FINE), budget=budget, url=url).summary == "Fine."
    assert ask(api, OpenAIApi, Said(FINE), budget=budget, url=url).summary == "Fine."
    OpenAIApi("another", url, KEY, 120).ask(QUESTION)

    assert formats(api) == ["json_schema", "json_object", "json_object", "json_object", "json_schema"]
    assert json.dumps(QUESTION.schema) in api.requests[1].body["messages"][0]["content"]


def test_a_server_that_refuses_both_forms_is_offered_a_schema_again(api):
    with pytest.raises(ProviderFailure, match="Bad response_format"):
        ask(api, *openai(400, None, "Bad response_format."))
    ask(api, OpenAIApi, finding())

    assert formats(api) == ["json_schema", "json_object", "json_schema"]


def ask_ollama(api, text, usage, fingerprint="fp_ollama"):
    api.replies = [Raw(200, chosen(FINE, "stop") | {"system_fingerprint": fingerprint, "usage": usage})]
    return OpenAIApi("small", api.url, "", 120).ask(
        questions.build("Review.", [text], conversation_prompt.ConversationAnswer)
    )


@pytest.mark.parametrize(("words", "tokens"), [(4200, 2050), (9000, 4095), (3500, 4096)])
def test_a_prompt_that_ollama_cut_is_too_long(api, words, tokens):
    with pytest.raises(ProviderFailure, match="OLLAMA_CONTEXT_LENGTH") as raised:
        ask_ollama(api, "word " * words, {"prompt_tokens": tokens})

    assert raised.value.kind == "too_long"


@pytest.mark.parametrize("usage", [None, {}, {"prompt_tokens": None}, {"prompt_tokens": 0}, {"prompt_tokens": 12}])
def test_a_count_that_is_missing_or_leaves_out_a_cached_prompt_is_no_cut(api, usage):
    assert ask_ollama(api, "word " * 9000, usage) == FINE


def test_the_count_of_another_server_is_not_judged(api):
    assert ask_ollama(api, "word " * 9000, {"prompt_tokens": 2050}, fingerprint="fp_other") == FINE


@pytest.mark.parametrize(
    "word", ["परीक्षण ", "ทดสอบ", "சோதனை ", "测试", "пожалуйста ", "/src", ".items", "=" * 64, " " * 64]
)
def test_text_that_takes_only_a_token_for_each_word_is_no_cut(api, word):
    assert ask_ollama(api, word * 2000, {"prompt_tokens": 2000 + 500}) == FINE
