"""One process at a time reviews or dreams, so that no part is sent twice."""

from collections.abc import Iterator
from contextlib import contextmanager

import filelock

from lore.base import files
from lore.core.context import Context
from lore.errors import InvalidValue, Locked

_LOCK = "learn.lock"
_PATIENCE = 900.0  # seconds; the holder may be waiting for a model


@contextmanager
def acquire(ctx: Context) -> Iterator[None]:
    """The worker does not wait."""
    files.make_folder(ctx.root)
    lock = filelock.FileLock(ctx.root / _LOCK, mode=0o600)
    try:
        lock.acquire(0 if ctx.actor.via == "worker" else _PATIENCE)
    except filelock.Timeout:
        raise Locked("Another process is still reviewing.") from None
    try:
        yield
    finally:
        lock.release()


def require_beliefs(ctx: Context) -> None:
    if ctx.settings["disable_beliefs"]:
        raise InvalidValue("Beliefs are turned off.", hint="Turn them on with `lore config unset disable_beliefs`.")
