"""The calls over HTTP, for a hub and for a peer (protocol/exchange.md, "HTTP")."""

import asyncio
import logging
import signal
import socket
from collections.abc import Awaitable, Callable
from typing import Any

import uvicorn
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from lore.errors import Damaged, InvalidName, InvalidValue, LoreError
from lore.wire import calls

# Given the kind of call, the bearer token and the caller's address: whoever answers it. Raises to refuse.
Admit = Callable[[type[calls.Call[Any]], str, str], calls.Remote]

_STATUS = {
    "damaged": 400,
    "invalid_value": 400,
    "unauthorized": 401,
    "invalid_name": 404,
    "wrong_key": 409,
    "stale": 409,
    "too_large": 413,
    "rate_limited": 429,
    "locked": 503,
    "unreachable": 503,
    "quota_exceeded": 507,
    "unwritable": 507,
}
_ANONYMOUS_BYTES = 1024
_IDLE_SECONDS = 30
_MAX_CONNECTIONS = 1000
_log = logging.getLogger("lore")


def endpoint(admit: Admit) -> Callable[[Request], Awaitable[Response]]:
    async def answer(request: Request) -> Response:
        try:
            if (kind := calls.CALLS.get(request.path_params["verb"])) is None:
                raise InvalidName("There is no such call.")
            scheme, _, token = request.headers.get("authorization", "").partition(" ")
            token = token.strip() if scheme.lower() == "bearer" else ""
            # Before the body is read, so that a stranger cannot make the server hold one.
            remote = await run_in_threadpool(admit, kind, token, request.client.host if request.client else "")
            body = await _body(request, _ANONYMOUS_BYTES if kind is calls.Redeem else calls.MAX_BODY)
            reply = await run_in_threadpool(remote.ask, calls.decode(body, kind))
        except LoreError as error:
            status = _STATUS.get(error.code, 500)
            if status >= 500 and error.code != "quota_exceeded":
                # The cause is for the operator: it can name hosts and files.
                _log.warning(error.message)
                error.message = "The server cannot use its database."
            headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}.get(status)
            return Response(calls.encode(calls.refusal(error)), status, headers, calls.MEDIA_TYPE)
        return Response(calls.encode(reply), media_type=calls.MEDIA_TYPE)

    return answer


def route(answer: Callable[[Request], Awaitable[Response]]) -> Route:
    return Route("/v2/{verb}", answer, methods=["POST"])


async def _body(request: Request, limit: int) -> bytes:
    declared = request.headers.get("content-length", "")
    calls.check_size(int(declared[:20]) if declared.isdecimal() else 0, limit)
    body = bytearray()
    try:
        async with asyncio.timeout(_IDLE_SECONDS) as idle:
            async for chunk in request.stream():
                body += chunk
                calls.check_size(len(body), limit)
                idle.reschedule(asyncio.get_running_loop().time() + _IDLE_SECONDS)
    except (TimeoutError, ClientDisconnect):
        raise Damaged("The request was cut short.") from None
    return bytes(body)


def serve(app: ASGIApp, host: str, port: int, ready: Callable[[str], None]) -> None:
    """Until SIGINT or SIGTERM, after which the requests under way are finished. `ready` is given the URL."""
    try:
        family = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0][0]
        bound = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InvalidValue(f"Cannot listen on {host}, port {port}: {cause}.", hint="Change --host or --port.") from None
    # asyncio turns off Nagle's delay only on sockets that name their protocol.
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP, bound.detach())
    config = uvicorn.Config(
        app,
        log_level="warning",
        lifespan="off",
        server_header=False,
        limit_concurrency=_MAX_CONNECTIONS,
        timeout_graceful_shutdown=20,
    )
    server = uvicorn.Server(config)
    for number in (signal.SIGINT, signal.SIGTERM):
        # uvicorn raises the signal again once it has stopped, which would turn a clean stop into a failure.
        signal.signal(number, server.handle_exit)
    with listener:
        ready(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        server.run([listener])
