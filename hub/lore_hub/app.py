"""The hub's routes: the calls, health and metrics."""

import asyncio
import logging
import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import prometheus_client as prometheus
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from lore.errors import LoreError, Unauthorized
from lore.wire import calls, http_server
from lore.wire.rate_limit import RateLimiter
from lore_hub import accounts
from lore_hub.database import Database
from lore_hub.relay import InvitationRedeemer, Relay, delete_expired_invitations

_SWEEP_SECONDS = 10
_HEALTH_SECONDS = 5
_log = logging.getLogger("lore-hub")


@contextmanager
def cleaning_in_background(db: Database) -> Iterator[None]:
    """Delete expired invitations and purge the database every few seconds, while the block runs."""

    def sweep() -> None:
        while True:
            try:
                delete_expired_invitations(db)
                db.purge()
            except LoreError as error:
                _log.warning(error.message)
            if stopped.wait(_SWEEP_SECONDS):
                return

    stopped = threading.Event()
    thread = threading.Thread(target=sweep)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()


class _Metrics:
    """What /metrics shows. No label names an account, so the page says nothing about any one person."""

    def __init__(self, db: Database) -> None:
        self._db = db
        registry = prometheus.CollectorRegistry()
        self._registry = registry
        prometheus.ProcessCollector(registry=registry)
        self._requests = prometheus.Counter(
            "lore_hub_requests", "Calls answered.", ["call", "status"], registry=registry
        )
        self._seconds = prometheus.Histogram(
            "lore_hub_request_seconds", "Time to answer a call.", ["call"], registry=registry
        )
        self._accounts = prometheus.Gauge("lore_hub_accounts", "Accounts.", registry=registry)
        self._stored = prometheus.Gauge(
            "lore_hub_stored_bytes", "Bytes of envelopes in all accounts.", registry=registry
        )

    def count_call(self, verb: str, status: int, seconds: float) -> None:
        if verb not in calls.CALLS:
            verb = "unknown"
        self._requests.labels(verb, status).inc()
        self._seconds.labels(verb).observe(seconds)

    def page(self, _: Request) -> Response:
        try:
            count, size = accounts.totals(self._db)
        except LoreError:
            count = size = math.nan  # the counters matter most while the database is down
        self._accounts.set(count)
        self._stored.set(size)
        return Response(prometheus.generate_latest(self._registry), media_type=prometheus.CONTENT_TYPE_LATEST)


def build(db: Database, rate: float) -> Starlette:
    """Return the hub's application. `rate` is how many requests a second each account may make."""
    limiter = RateLimiter(rate)
    metrics = _Metrics(db)

    def admit(kind: type[calls.Call[Any]], token: str) -> calls.Remote:
        if kind is calls.RedeemCall:
            return InvitationRedeemer(db)
        grant = accounts.authorize(db, token)
        limiter.spend(grant.account)
        if kind.writes and not grant.writable:
            raise Unauthorized("The token is read-only.")
        return Relay(db, grant)

    answer = http_server.endpoint(admit)

    async def answer_and_count(request: Request) -> Response:
        began = time.perf_counter()
        status = 500
        try:
            response = await answer(request)
            status = response.status_code
            return response
        finally:
            metrics.count_call(request.path_params["verb"], status, time.perf_counter() - began)

    async def health(_: Request) -> Response:
        try:
            # On threads of its own, since the calls' may all be waiting.
            await asyncio.wait_for(asyncio.to_thread(db.ping), _HEALTH_SECONDS)
        except (LoreError, TimeoutError) as error:
            _log.warning(getattr(error, "message", "The database does not answer."))
            return JSONResponse({"ok": False}, 503)
        return JSONResponse({"ok": True})

    routes = [http_server.route(answer_and_count), Route("/health", health), Route("/metrics", metrics.page)]
    return Starlette(routes=routes)
