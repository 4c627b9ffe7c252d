"""Results and errors as HTTP responses."""

import logging

import msgspec
from starlette.responses import Response

from lore.base import sqlite_errors
from lore.base.secrets.scrub import scrub
from lore.errors import LoreError

ERROR_CODES_BY_STATUS = {
    400: ("usage", "empty_text", "invalid_name", "invalid_value", "invalid_skill"),
    401: ("unauthorized",),
    403: ("forbidden", "person_required"),
    404: ("match_not_found",),
    409: ("match_ambiguous", "stale", "cap_exceeded"),
    413: ("too_large",),
    429: ("rate_limited",),
    503: ("locked",),
    507: ("unwritable",),
}
_HEADERS_BY_STATUS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "1"}}
_log = logging.getLogger("lore")


def json_response(status: int, body: object) -> Response:
    return Response(msgspec.json.encode(body), status, _HEADERS_BY_STATUS.get(status), "application/json")


def _status_of(code: str) -> int:
    for status, codes in ERROR_CODES_BY_STATUS.items():
        if code in codes:
            return status
    return 500


def status_and_body(error: Exception, root: object) -> tuple[int, object]:
    """Return the HTTP status for an error, and the object that the command line would print."""
    named_error = sqlite_errors.to_lore_error(error, str(root))
    status = _status_of(named_error.code)
    message = scrub(named_error.message).encode(errors="replace").decode()
    if status == 500:
        _log.warning(message, exc_info=type(named_error) is LoreError)
    return status, {
        "error": {"code": named_error.code, "message": message, "hint": named_error.hint, **named_error.details}
    }


def error_response(error: Exception, root: object) -> Response:
    status, body = status_and_body(error, root)
    return json_response(status, body)
