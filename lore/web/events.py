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
from lore.web.request_guard import RequestGuard

_POLL_SECONDS = 0.3
_MAX_STREAMS = 100


class EventStreams:
    """The open event streams. Each polls the log, and an event's id is its position there."""

    def __init__(self, guard: RequestGuard) -> None:
        self._guard = guard
        self._open_streams = 0

    async def stream(self, request: Request) -> Response:
        if self._open_streams >= _MAX_STREAMS:
            raise RateLimited(f"{_MAX_STREAMS} event streams are open.", hint="Close one.")
        last_event_id = request.headers.get("last-event-id", "")
        if last_event_id.isdecimal():
            position = int(last_event_id[:18])  # more digits would not fit SQLite's integers
        else:
            position, _ = await run_in_threadpool(self._changes_since, request, None)
        return EventSourceResponse(self._events(request, position))

    async def _events(self, request: Request, position: int) -> AsyncIterator[dict[str, str]]:
        self._open_streams += 1
        try:
            yield {"event": "ready", "id": str(position), "data": "{}"}
            with suppress(LoreError, OSError, sqlite3.Error):  # such as a revoked token. The next request is told.
                while True:
                    position, classes = await run_in_threadpool(self._changes_since, request, position)
                    if classes:
                        yield {"event": "change", "id": str(position), "data": json.dumps({"classes": classes})}
                    await asyncio.sleep(_POLL_SECONDS)
        finally:
            self._open_streams -= 1

    def _changes_since(self, request: Request, position: int | None) -> tuple[int, list[str]]:
        """Return the end of the log, and the classes that changed after `position`. The token is checked each time."""
        with self._guard.server_context.for_one_step() as ctx:
            ctx.actor = api_tokens.actor_for(ctx, self._guard.token(request), "rest")
            return activity.changes_since(ctx, position)
