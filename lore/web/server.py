"""The HTTP server of `lore serve`: its routes, its metrics, and listening."""

import ipaddress
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import prometheus_client as prometheus
from mcp.server.transport_security import TransportSecuritySettings
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lore.admin import activity, api_tokens
from lore.core import gate
from lore.core.context import Context
from lore.core.gate import Action
from lore.errors import LoreError, Usage
from lore.mcp import server
from lore.mcp.call import Call, ToolSession
from lore.web import openapi, replies, rest
from lore.web.events import EventStreams
from lore.web.page_routes import serve as page_routes
from lore.web.request_guard import MAX_BODY, RequestGuard
from lore.wire import http_server

_STATIC = Path(__file__).with_name("static")


class ListenOptions(NamedTuple):
    host: str
    port: int
    names: tuple[str, ...]  # other host names that it is reached by
    rate: int  # requests a second, per token


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def run(ctx: Context, options: ListenOptions, ready: Callable[[str, str], None], *, only_mcp: bool) -> None:
    """Serve until the process is stopped.

    `ready` gets the URL and, for a person, a link with a review token that ends with this run.
    """
    gate.require(ctx.actor, Action.CONFIGURE, "serve this store")
    api_tokens.load_all(ctx.root)  # so that a damaged file is reported now
    token, secret = api_tokens.generate("", "review", [api_tokens.ALL], ctx.clock())
    signs_in = ctx.actor.role == "person" and not only_mcp
    temporary_tokens = [token] if signs_in else []
    guard = RequestGuard(ctx, [options.host, *options.names], options.rate, temporary_tokens)

    def announce(url: str) -> None:
        if only_mcp:
            ready(f"{url}/mcp", "")
        elif signs_in:
            ready(url, f"{url}/#token={secret}")
        else:
            ready(url, "")

    http_server.serve(_app(guard, only_mcp=only_mcp), options.host, options.port, announce)


def _app(guard: RequestGuard, *, only_mcp: bool) -> ASGIApp:
    """Return the app: the MCP tools and, unless `only_mcp`, the API and the page, all behind the guard."""

    def tool_context(call: Call, as_person: bool) -> Context:
        request = call.request.request_context.request
        assert isinstance(request, Request)
        if call.folder:
            raise Usage("Over HTTP, the server's address decides the project.", hint="Leave out `folder`.")
        ctx = guard.context(request, "mcp")
        if not as_person:
            ctx.actor = ctx.actor._replace(role="agent")
        return ctx

    def handle_error(request: Request, error: Exception) -> Response:
        if not isinstance(error, HTTPException):
            return replies.error_response(error, guard.server_context.root)
        usage = Usage(f"{error.detail}.", hint="/openapi.json lists the routes.")
        _, body = replies.status_and_body(usage, guard.server_context.root)
        response = replies.json_response(error.status_code, body)
        response.headers.update(error.headers or {})
        return response

    unchecked = TransportSecuritySettings(enable_dns_rebinding_protection=False)  # the guard has done it
    mcp_server = server.build(ToolSession(str(guard.server_context.root), tool_context))
    tools = mcp_server.streamable_http_app(max_request_body_size=MAX_BODY, transport_security=unchecked)
    registry = prometheus.CollectorRegistry()
    routes = list(tools.routes)
    if not only_mcp:
        routes += _routes(guard, registry)
    handlers = dict.fromkeys((HTTPException, LoreError), handle_error)
    app = Starlette(routes=routes, exception_handlers=handlers, lifespan=tools.router.lifespan_context)
    app.router.redirect_slashes = False
    return _with_metrics(guard.wrap(app), registry)


def _routes(guard: RequestGuard, registry: prometheus.CollectorRegistry) -> list[BaseRoute]:
    def health(_: Request) -> Response:
        with guard.server_context.for_one_step() as ctx:
            status, _body = rest.attempt(guard, lambda: activity.changes_since(ctx, None))
        if status == 200:
            return replies.json_response(200, {"status": "ok"})
        error = {"code": "damaged", "message": "The store cannot be read.", "hint": "Run `lore doctor`."}
        return replies.json_response(503, {"error": error})

    def metrics(_: Request) -> Response:
        return Response(prometheus.generate_latest(registry), media_type=prometheus.CONTENT_TYPE_LATEST)

    return [
        *rest.routes(guard),
        *page_routes.routes(guard),
        Route("/v1/events", EventStreams(guard).stream),
        Route("/openapi.json", lambda _: replies.json_response(200, openapi.document())),
        Route("/health", health),
        Route("/metrics", metrics),
        Route("/", lambda _: FileResponse(_STATIC / "index.html")),
        Mount("/static", StaticFiles(directory=_STATIC)),
    ]


def _with_metrics(app: ASGIApp, registry: prometheus.CollectorRegistry) -> ASGIApp:
    """Return an app that times each request. The label is the route's pattern, so a caller cannot make one up."""
    seconds = prometheus.Histogram(
        "lore_request_seconds", "Until the answer began", ["route", "status"], registry=registry
    )

    async def measured(scope: Scope, receive: Receive, send: Send) -> None:
        began = time.monotonic()

        async def send_and_record(message: Message) -> None:
            if message["type"] == "http.response.start":
                pattern = getattr(scope.get("route"), "path", "none").replace(":path}", "}")
                seconds.labels(pattern, message["status"]).observe(time.monotonic() - began)
            await send(message)

        await app(scope, receive, send_and_record)

    return measured
