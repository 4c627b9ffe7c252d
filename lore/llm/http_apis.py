"""The Anthropic API, and any server that speaks OpenAI's chat completions or embeddings."""

import json
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeVar

import httpx2

from lore.base import proxies
from lore.base.remote_address import Address
from lore.base.secrets.scrub import redact
from lore.errors import InvalidValue
from lore.llm import ollama
from lore.llm.questions import MAX_ANSWER_BYTES, ProviderFailure, Question
from lore.llm.refusals import ServerRefusal, find_refusal

T = TypeVar("T")
_ANSWER_TOKENS = 8192
_TEXTS_AT_ONCE = 32  # so that their vectors fit in an answer
_SHORTEST_CUT = 200  # characters
_WRONG_SHAPE_ERRORS = (LookupError, TypeError, AttributeError, ValueError, RecursionError)


class _FormatRefused(ProviderFailure):
    """The server does not take the form of answer that was asked for."""


class _Endpoint:
    """One path of a model server, to which JSON is posted."""

    name: str  # as in the settings
    path: str

    def __init__(self, model: str, url: str, key: str, timeout: int) -> None:
        self.model = model
        self.key = key
        self._url = url
        self._timeout = timeout

    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.key}"} if self.key else {}

    def _call(self, request: dict[str, Any], read: Callable[[Any], T]) -> T:
        """Post a request, and return what `read` takes from the JSON that answers it."""
        response, body = self._post(request)
        refusal = find_refusal(response.status_code, body)
        if refusal:
            raise self._failure(refusal, response.headers.get("retry-after", ""))
        try:
            return read(json.loads(body))
        except _WRONG_SHAPE_ERRORS:
            raise ProviderFailure(
                "setup", f"{self._url} does not answer as this API does.", hint=self._url_hint
            ) from None

    def _post(self, request: dict[str, Any]) -> tuple[httpx2.Response, str]:
        deadline = time.monotonic() + self._timeout
        try:
            transport = proxies.transport_to(Address("http", self._url))
            with (
                httpx2.Client(timeout=self._timeout, transport=transport) as client,
                client.stream("POST", self._url + self.path, json=request, headers=self.headers()) as response,
            ):
                body = self._read_body(response, deadline)
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            raise ProviderFailure(
                "busy", f"Cannot connect to {self._url}: {str(error).rstrip('.')}.", sent=False
            ) from None
        except httpx2.TimeoutException:
            raise ProviderFailure("too_long", f"No answer within {self._timeout} seconds (model_timeout).") from None
        except httpx2.HTTPError:
            raise ProviderFailure("busy", f"The connection to {self._url} broke off.") from None
        except InvalidValue as error:
            raise ProviderFailure("setup", error.message, hint=error.hint, sent=False) from None
        except (httpx2.InvalidURL, ValueError, OSError) as error:
            raise ProviderFailure(
                "setup", f"Cannot prepare a request: {error}.", hint=self._url_hint, sent=False
            ) from None
        return response, body

    def _read_body(self, response: httpx2.Response, deadline: float) -> str:
        body = bytearray()
        for chunk in response.iter_bytes():
            body += chunk
            if len(body) > MAX_ANSWER_BYTES:
                raise ProviderFailure("too_long", f"The answer did not end within {MAX_ANSWER_BYTES >> 20} MiB.")
            if time.monotonic() > deadline:
                raise ProviderFailure("too_long", f"The answer did not end within {self._timeout} seconds.")
        return body.decode(errors="replace")

    def _failure(self, refusal: ServerRefusal, retry_after: str) -> ProviderFailure:
        message = refusal.message
        if self.key:
            message = redact(message, [self.key])
        seconds = float(retry_after) if re.fullmatch(r"\d{1,6}(\.\d+)?", retry_after) else 0
        failure_type = _FormatRefused if refusal.is_about_format else ProviderFailure
        message = f"HTTP {refusal.status}: {message}"
        return failure_type(refusal.failure_kind, message, hint=self._hint(refusal), wait=seconds)

    def _hint(self, refusal: ServerRefusal) -> str:
        if refusal.failure_kind != "setup":
            return ""
        if refusal.is_about_key:
            return f"Give a key for {self._url} with `lore config set {self.name}_api_key`."
        if refusal.is_about_money:
            return "Check the account's balance and its spending limits."
        return f"Check the model's name. {self._url_hint}"

    @property
    def _url_hint(self) -> str:
        return f"Check {self.name}_url; lore follows no redirect."


class ChatApi(_Endpoint, ABC):
    @abstractmethod
    def ask(self, question: Question) -> str: ...


def _require_complete(text: str, *, cut: bool, refused: bool) -> str:
    if refused:
        raise ProviderFailure("refused", "The model declined to answer.")
    if cut:
        raise ProviderFailure("too_long", "The answer was cut off.")
    return text


class AnthropicApi(ChatApi):
    name = "anthropic"
    path = "/v1/messages"

    def headers(self) -> dict[str, str]:
        headers = {"anthropic-version": "2023-06-01"}
        if self.key:
            headers["x-api-key"] = self.key
        return headers

    def ask(self, question: Question) -> str:
        request = {
            "model": self.model,
            "max_tokens": _ANSWER_TOKENS,
            "system": question.instructions,
            "messages": [{"role": "user", "content": question.material}],
            "output_config": {"format": {"type": "json_schema", "schema": question.schema}},
        }
        return self._call(request, self._text)

    def _text(self, answer: Any) -> str:
        text = "".join(block["text"] for block in answer["content"] if block["type"] == "text")
        stop = answer.get("stop_reason")
        if stop == "schema_enforcement_failed":
            raise ProviderFailure("malformed", "The model could not keep to the form that was asked for.")
        is_cut = stop in ("max_tokens", "model_context_window_exceeded")
        return _require_complete(text, cut=is_cut, refused=stop == "refusal")


class OpenAIApi(ChatApi):
    name = "openai"
    path = "/chat/completions"
    # The URLs and models that refuse a schema. A process makes many instances, and should be refused only once.
    _without_schemas: ClassVar[set[tuple[str, str]]] = set()

    def ask(self, question: Question) -> str:
        """Return the answer's text. If the server refuses a schema, ask it for any JSON object from then on."""
        served_model = (self._url, self.model)
        if served_model not in self._without_schemas:
            schema = {"name": "answer", "strict": True, "schema": question.schema}
            try:
                return self._complete(question, {"type": "json_schema", "json_schema": schema})
            except _FormatRefused:
                self._without_schemas.add(served_model)
        try:
            return self._complete(question, {"type": "json_object"})
        except _FormatRefused:
            self._without_schemas.discard(served_model)  # this form is no better
            raise

    def _complete(self, question: Question, response_format: dict[str, Any]) -> str:
        # The schema is spelled out, since a server may not take one, or may enforce it without showing it to the model.
        # No limit is set on the answer: servers differ on its name, and on whether thinking counts.
        system = f"{question.instructions}\n\nAnswer with one JSON object of this schema: {json.dumps(question.schema)}"
        request = {
            "model": self.model,
            "messages": [{"role": "system", "content": system}, {"role": "user", "content": question.material}],
            "response_format": response_format,
        }

        def read(answer: Any) -> str:
            ollama.check_whole_prompt_was_read(f"{system}\n{question.material}", answer)
            return self._text(answer)

        return self._call(request, read)

    def _text(self, answer: Any) -> str:
        choice = answer["choices"][0]
        stop = choice.get("finish_reason")
        if stop in ("error", "insufficient_system_resource"):  # OpenRouter's and DeepSeek's
            raise ProviderFailure("busy", "The server broke off the answer.")
        message = choice["message"]
        refused = bool(message.get("refusal")) or stop == "content_filter"
        text = str(message.get("content") or "")
        return _require_complete(text, cut=stop == "length", refused=refused)


class EmbeddingsApi(_Endpoint):
    name = "openai"
    path = "/embeddings"

    def embed(self, texts: Sequence[str], *, as_query: bool = False) -> list[list[float]]:
        vectors = []
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            batch = list(texts[start : start + _TEXTS_AT_ONCE])
            vectors += self._embed_batch(batch, may_cut=not as_query)
        return vectors

    def _embed_batch(self, texts: list[str], *, may_cut: bool) -> list[list[float]]:
        def read(answer: Any) -> list[list[float]]:
            by_index = {item.get("index", index): item["embedding"] for index, item in enumerate(answer["data"])}
            return [by_index[index] for index in range(len(texts))]

        try:
            return self._call({"model": self.model, "input": texts, "encoding_format": "float"}, read)
        except ProviderFailure as failure:
            # A server with a small window refuses what it could cut, and one text would hold up all the others.
            longest = max(map(len, texts))
            if failure.kind != "too_long" or not may_cut or longest <= _SHORTEST_CUT:
                raise
            return self._embed_batch([text[: longest // 2] for text in texts], may_cut=True)
