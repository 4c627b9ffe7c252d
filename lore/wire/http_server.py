"""The calls over HTTP, for a hub and for a peer (protocol/exchange.md, "HTTP")."""

import asyncio
import logging
import os
import signal
import socket
import threading
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from types import FrameType
from typing import Any

import uvicorn
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from lore.errors import Damaged, InvalidValue, LoreError
from lore.wire import calls

# Takes the kind of call and the bearer token, and returns whoever answers the call. Raises to refuse.
Admit = Callable[[type[calls.Call[Any]], str], calls.Remote]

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
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}
_SMALL_BYTES = 64 << 10  # enough for every call but a put
_LARGE_AT_ONCE = 32
_IDLE_SECONDS = 30
_WHOLE_BODY_SECONDS = 300
_GRACE_SECONDS = 20
_MAX_CONNECTIONS = 1000
_log = logging.getLogger("lore")


def endpoint(admit: Admit) -> Callable[[Request], Awaitable[Response]]:
    """Return the handler that answers a call."""
    large_bodies = asyncio.Semaphore(_LARGE_AT_ONCE)

    async def answer(request: Request) -> Response:
        try:
            kind = calls.call_type(request.path_params["verb"])
            # Before the body is read, so that a stranger cannot make the server hold one.
            remote = await run_in_threadpool(admit, kind, bearer_token(request))
            limit = calls.MAX_BODY if kind is calls.PutCall else _SMALL_BYTES
            size = declared_size(request)
            if size is None:
                size = limit
            calls.check_size(size, limit)
            async with large_bodies if size > _SMALL_BYTES else nullcontext():
                # No variable holds the body, so that it is freed before the next large one is let in.
                reply = await run_in_threadpool(remote.ask, calls.decode(await read_body(request, limit), kind))
        except asyncio.CancelledError:
            return Response(status_code=503)  # the server is stopping, and has waited long enough
        except LoreError as error:
            return _error_response(error)
        return Response(calls.encode(reply), media_type=calls.MEDIA_TYPE)

    return answer


def _error_response(error: LoreError) -> Response:
    status = _STATUS.get(error.code, 500)
    if status >= 500 and error.code != "quota_exceeded":
        # The cause is for the operator: it can name hosts and files.
        _log.warning(error.message)
        error.message = "The server cannot use its database."
    body = calls.encode(calls.refusal_for(error))
    return Response(body, status, _HEADERS.get(status), calls.MEDIA_TYPE)


def route(answer: Callable[[Request], Awaitable[Response]]) -> Route:
    return Route("/v2/{verb}", answer, methods=["POST"])


def bearer_token(request: Request) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def declared_size(request: Request) -> int | None:
    """Return the size of the body by the headers, or None if they do not fix it."""
    length = request.headers.get("content-length", "")
    if not length.isdecimal() or "transfer-encoding" in request.headers:
        return None
    return int(length[:20])


async def read_body(request: Request, limit: int) -> bytes:
    body = bytearray()
    try:
        async with asyncio.timeout(_WHOLE_BODY_SECONDS), asyncio.timeout(_IDLE_SECONDS) as idle:
            async for chunk in request.stream():
                body += chunk
                calls.check_size(len(body), limit)
                idle.reschedule(asyncio.get_running_loop().time() + _IDLE_SECONDS)
    except (TimeoutError, ClientDisconnect):
        raise Damaged("The request was cut short.") from None
    return bytes(body)


class _IdleTimeoutProtocol(H11Protocol):
    """HTTP that closes silent connections.

    uvicorn would wait for ever for a request's headers, so silent connections could use up all there are.
    """

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._timer = self.loop.call_later(_IDLE_SECONDS, self._close_if_idle, None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def _close_if_idle(self, finished_before: object) -> None:
        """Close the connection if no request has been under way since the last check."""
        is_idle = self.cycle is None or self.cycle.response_complete
        finished = self.cycle if is_idle else object()
        if finished is finished_before:
            self.transport.close()
        else:
            self._timer = self.loop.call_later(_IDLE_SECONDS, self._close_if_idle, finished)


class _Server(uvicorn.Server):
    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        super().handle_exit(sig, frame)
        # A thread that waits for a frozen database cannot be interrupted.
        last_resort = threading.Timer(_GRACE_SECONDS + 5, os._exit, [1])
        last_resort.daemon = True
        last_resort.start()


def serve(app: ASGIApp, host: str, port: int, ready: Callable[[str], None]) -> None:
    """Serve until SIGINT or SIGTERM, and then finish the requests under way. `ready` is given the URL."""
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
        http=_IdleTimeoutProtocol,
        ws="none",
        log_level="warning",
        lifespan="auto",
        server_header=False,
        limit_concurrency=_MAX_CONNECTIONS,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    server = _Server(config)
    for number in (signal.SIGINT, signal.SIGTERM):
        # uvicorn raises the signal again once it has stopped, which would turn a clean stop into a failure.
        signal.signal(number, server.handle_exit)
    url_host = f"[{host}]" if ":" in host else host
    with listener:
        ready(f"http://{url_host}:{listener.getsockname()[1]}")
        server.run([listener])
