"""Staying in the foreground: answering other machines as a peer, and watching a shared folder."""

import hmac
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

from lore.base import sqlite_errors
from lore.core import gate
from lore.core.context import Context
from lore.core.gate import Act
from lore.errors import LoreError, Unauthorized
from lore.sync import keys_and_bundles, sync_remotes
from lore.sync.keyring import Keyring
from lore.sync.local_envelopes import Holdings
from lore.wire import calls, pipe_frames

_MOMENT_MS = 250


class Peer:
    """Opens the store for each call, so that it holds no lock between them and follows a change of key or choice."""

    def __init__(self, ctx: Context) -> None:
        gate.require(ctx.actor, Act.CONFIGURE, "serve this store")
        self._ctx = ctx

    def ask(self, call: calls.Call[calls.R]) -> calls.R:
        with self.opened() as holdings:
            return holdings.ask(call)

    def admit(self, kind: type[calls.Call[Any]], token: str) -> calls.Remote:
        key = Keyring.of(self._ctx).require()
        if not hmac.compare_digest(token.encode(), key.peer_token.encode()):
            raise Unauthorized("The token is not this peer's.", kid=key.kid)
        return self

    @contextmanager
    def opened(self) -> Iterator[Holdings]:
        with sqlite_errors.naming(self._ctx.root):
            key = Keyring.of(self._ctx).require()
            with self._ctx.for_one_step() as ctx:
                yield keys_and_bundles.holdings(ctx, key)


def over_http(ctx: Context, host: str, port: int, ready: Callable[[str], None]) -> None:
    from starlette.applications import Starlette

    from lore.wire import http_server

    peer = Peer(ctx)
    with peer.opened():
        pass  # names every op now, rather than while the first caller waits
    http_server.serve(Starlette(routes=[http_server.route(http_server.endpoint(peer.admit))]), host, port, ready)


def over_pipes(ctx: Context, source: IO[bytes], sink: IO[bytes]) -> None:
    pipe_frames.serve(Peer(ctx), source, sink)


def watch(ctx: Context) -> Iterator[list[sync_remotes.Outcome]]:
    """Syncs at once, whenever a shared folder changes, and every `sync_pull_secs` in any case."""
    sync_remotes.select(ctx, None)
    Keyring.of(ctx).require()
    changes: Iterator[object] = iter(())
    watched = None
    while True:
        with ctx.for_one_step() as now:
            every, interval = sync_remotes.select(now, None), now.settings["sync_pull_secs"]
            folders = [now.settings.expanded(each.url) for each in every if each.kind == "folder"]
            # A folder that was away, or was replaced, is watched anew.
            if (present := _present(folders)) != watched:
                changes, watched = _changes(list(present)), present
                next(changes)  # watching has to begin before the sync, or a change in between is missed
            try:
                outcomes = sync_remotes.run(now, every)
            except LoreError as error:
                outcomes = [sync_remotes.Outcome(each, error=error) for each in every]
        yield outcomes
        due = time.monotonic() + interval
        while time.monotonic() < due and _present(folders) == watched and not next(changes):
            pass


def _present(folders: list[str]) -> dict[str, int]:
    found = {}
    for path in folders:
        with suppress(OSError):
            found[path] = os.stat(path).st_ino
    return found


def _changes(folders: list[str]) -> Iterator[object]:
    """Something true for each burst of changes, and something false for each quiet moment."""
    import watchfiles

    if folders:
        yield from watchfiles.watch(*folders, watch_filter=None, rust_timeout=_MOMENT_MS, yield_on_timeout=True)
    while True:
        time.sleep(_MOMENT_MS / 1000)
        yield None
