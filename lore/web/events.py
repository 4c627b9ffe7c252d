"""The event stream. It says what kind of thing changed, whoever changed it, and no text."""

import asyncio
import json
import sqlite3
from collections.abc import AsyncIterator
from contextlib import suppress

from sse_starlette import EventSourceResponse
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from lore.admin import activity, api_tokens
from lore.errors import LoreError, RateLimited
from lore.web.guard import Guard

_POLL_SECONDS = 0.3
_MAX_STREAMS = 100


class Events:
    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._open = 0

    async def stream(self, request: Request) -> Response:
        if self._open >= _MAX_STREAMS:
            raise RateLimited(f"{_MAX_STREAMS} event streams are open.", hint="Close one.")
        given = request.headers.get("last-event-id", "")
        place = int(given[:18]) if given.isdecimal() else (await run_in_threadpool(self._look, request, None))[0]
        return EventSourceResponse(self._changes(request, place))

    async def _changes(self, request: Request, place: int) -> AsyncIterator[dict[str, str]]:
        self._open += 1
        try:
            yield {"event": "ready", "id": str(place), "data": "{}"}
            with suppress(LoreError, OSError, sqlite3.Error):  # such as a revoked token. The next request is told.
                while True:
                    place, classes = await run_in_threadpool(self._look, request, place)
                    if classes:
                        yield {"event": "change", "id": str(place), "data": json.dumps({"classes": classes})}
                    await asyncio.sleep(_POLL_SECONDS)
        finally:
            self._open -= 1

    def _look(self, request: Request, place: int | None) -> tuple[int, list[str]]:
        with self._guard.base.for_one_step() as ctx:
            ctx.actor = api_tokens.actor(ctx, self._guard.token(request), "rest")
            return activity.changes(ctx, place)
