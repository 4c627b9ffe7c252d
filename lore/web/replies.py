"""Answers and errors as HTTP."""

import logging

import msgspec
from starlette.responses import Response

from lore.base import sqlite_errors
from lore.base.secrets.scrub import scrub
from lore.errors import LoreError

STATUSES = {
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
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "1"}}
_log = logging.getLogger("lore")


def reply(status: int, body: object) -> Response:
    return Response(msgspec.json.encode(body), status, _HEADERS.get(status), "application/json")


def failure(error: Exception, root: object) -> tuple[int, object]:
    """With the object that the command line would print."""
    fault = sqlite_errors.named(error, str(root))
    status = next((status for status, codes in STATUSES.items() if fault.code in codes), 500)
    message = scrub(fault.message).encode(errors="replace").decode()
    if status == 500:
        _log.warning(message, exc_info=type(fault) is LoreError)
    return status, {"error": {"code": fault.code, "message": message, "hint": fault.hint, **fault.details}}
