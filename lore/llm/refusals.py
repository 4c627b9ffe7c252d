"""Reading the errors of model servers, and naming the kind of failure that each stands for."""

import json
import re
from typing import Any, NamedTuple

from lore.llm.questions import FailureKind

_TOO_LONG = (
    r"(?i)context[_ ](?:length|size|window)|prompt is too long|too many tokens|tokens\b.{0,40}must be"
    r"|input.{0,40} too large|input token count"
)
# llama.cpp's two. The wider pattern would also match a server that is out of memory, or throttled.
_TOO_LONG_WITH_500 = r"(?i)input.{0,40} too large|context size has been exceeded"
_OUT_OF_MONEY = r"insufficient_quota|credit_balance|spend_limit|billing_"
_FILTERED = r"content_filter|content_policy|flagged_input"


class ServerRefusal(NamedTuple):
    """An error that a model server answered with."""

    status: int  # for an error that came with HTTP 200, the status that it stands for
    body: str

    @property
    def message(self) -> str:
        error = _error_of(_json_or_none(self.body))
        if isinstance(error, dict):
            error = error.get("message")
        return str(error or "no reason was given.")

    @property
    def failure_kind(self) -> FailureKind:
        if self._is_too_long:
            return "too_long"
        if self.is_about_key or self.is_about_money:
            return "setup"
        if self.status in (408, 409, 429) or self.status >= 500:
            return "busy"
        if re.search(_FILTERED, self.body):
            return "refused"
        return "setup"

    @property
    def is_about_key(self) -> bool:
        # OpenRouter's moderation also answers 403.
        return self.status in (401, 403) and not re.search(_FILTERED, self.body)

    @property
    def is_about_money(self) -> bool:
        return self.status == 402 or bool(re.search(_OUT_OF_MONEY, self.body))

    @property
    def is_about_format(self) -> bool:
        is_invalid = self.status in (400, 422) and self.failure_kind == "setup"
        return is_invalid and bool(re.search(r"(?i)response[_ ]format|json[_ ]schema", self.body))

    @property
    def _is_too_long(self) -> bool:
        if self.status == 500:
            return bool(re.search(_TOO_LONG_WITH_500, self.body))
        if self.status in (400, 422):
            return bool(re.search(_TOO_LONG, self.body))
        return self.status == 413


def find_refusal(status: int, body: str) -> ServerRefusal | None:
    """Return the error that a response holds, if any. OpenRouter sends some with HTTP 200, even inside a choice."""
    if status != 200:
        return ServerRefusal(status, body)
    match _json_or_none(body):
        case {"choices": [{"error": error}, *_]} if error:
            return _embedded_refusal(error, usual_status=502)  # the request was good enough for the model to start
        case answer if _error_of(answer):
            return _embedded_refusal(_error_of(answer), usual_status=400)
    return None


def _embedded_refusal(error: Any, *, usual_status: int) -> ServerRefusal:
    """Return the refusal for an error alone, so that the model's own words around it are not taken for a cause."""
    body = json.dumps({"error": error}, ensure_ascii=False)
    match error:
        case {"code": int(code)} if 400 <= code < 600:
            return ServerRefusal(code, body)
        case {"code": "server_error"}:
            return ServerRefusal(502, body)
    return ServerRefusal(usual_status, body)


def _error_of(answer: Any) -> Any:
    match answer:
        case {"error": error} | [{"error": error}, *_]:  # Gemini's is in a list
            return error
    return None


def _json_or_none(body: str) -> Any:
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        return None
