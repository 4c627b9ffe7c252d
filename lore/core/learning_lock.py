"""The lock that lets one process at a time review or dream, so that no part is sent twice."""

from collections.abc import Iterator
from contextlib import contextmanager

import filelock

from lore.base import files
from lore.core.context import Context
from lore.errors import InvalidValue, Locked

_LOCK_FILE = "learn.lock"
_TIMEOUT = 900.0  # seconds; the holder may be waiting for a model


@contextmanager
def acquire(ctx: Context) -> Iterator[None]:
    """Hold the lock on learning. The worker does not wait for it."""
    files.make_folder(ctx.root)
    lock = filelock.FileLock(ctx.root / _LOCK_FILE, mode=0o600)
    timeout = 0 if ctx.actor.via == "worker" else _TIMEOUT
    try:
        lock.acquire(timeout)
    except filelock.Timeout:
        raise Locked("Another process is still reviewing.") from None
    try:
        yield
    finally:
        lock.release()


def require_beliefs(ctx: Context) -> None:
    """Raise if beliefs are turned off."""
    if ctx.settings["disable_beliefs"]:
        raise InvalidValue("Beliefs are turned off.", hint="Turn them on with `lore config unset disable_beliefs`.")
