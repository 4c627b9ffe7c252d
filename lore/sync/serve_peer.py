"""`lore sync serve`: answering other machines as a peer, over HTTP or over the pipes of ssh."""

import hmac
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

from lore.base import sqlite_errors
from lore.core import gate
from lore.core.context import Context
from lore.core.gate import Action
from lore.errors import Unauthorized
from lore.sync.keyring import Keyring
from lore.sync.local_envelopes import LocalEnvelopes
from lore.wire import calls, pipe_frames


class PeerServer:
    """This store as another machine's remote.

    It opens the store for each call, so that it holds no lock between them, and follows a change of the key or of
    what syncs.
    """

    def __init__(self, ctx: Context) -> None:
        gate.require(ctx.actor, Action.CONFIGURE, "serve this store")
        self._ctx = ctx

    def ask(self, call: calls.Call[calls.R]) -> calls.R:
        with self.open_envelopes() as envelopes:
            return envelopes.ask(call)

    def admit(self, kind: type[calls.Call[Any]], token: str) -> calls.Remote:
        """Return what answers a caller with this token. Raise unless the token comes from the sync key."""
        key = Keyring.of(self._ctx).require()
        if not hmac.compare_digest(token.encode(), key.peer_token.encode()):
            raise Unauthorized("The token is not this peer's.", kid=key.kid)
        return self

    @contextmanager
    def open_envelopes(self) -> Iterator[LocalEnvelopes]:
        with sqlite_errors.as_lore_errors(self._ctx.root):
            key = Keyring.of(self._ctx).require()
            with self._ctx.for_one_step() as ctx:
                yield LocalEnvelopes.of(ctx, key)


def over_http(ctx: Context, host: str, port: int, on_ready: Callable[[str], None]) -> None:
    """Answer over HTTP until the process is stopped. `on_ready` is given the URL."""
    from starlette.applications import Starlette

    from lore.wire import http_server

    peer = PeerServer(ctx)
    with peer.open_envelopes():
        pass  # names every op now, rather than while the first caller waits
    route = http_server.route(http_server.endpoint(peer.admit))
    http_server.serve(Starlette(routes=[route]), host, port, on_ready)


def over_pipes(ctx: Context, source: IO[bytes], sink: IO[bytes]) -> None:
    """Answer the calls from `source` until it ends."""
    pipe_frames.serve(PeerServer(ctx), source, sink)
