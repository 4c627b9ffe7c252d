"""The lock that says who is destroying ops and purging lore.db, so that other processes leave that work to it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from lore.errors import Locked

if TYPE_CHECKING:
    import filelock

_LOCK_FILE = "erase.lock"
_TIMEOUT = 900.0  # seconds
_GLANCE_SECONDS = 0.03  # `is_held_elsewhere` holds the lock for less than this


def _lock(root: Path) -> "filelock.BaseFileLock":
    """Return the one lock object for this store, which the thread that holds it can take again."""
    import filelock  # every command that opens the store imports this module

    return filelock.FileLock(root / _LOCK_FILE, mode=0o600, is_singleton=True)


@contextmanager
def acquire(root: Path) -> Iterator[None]:
    """Wait for the lock, and hold it. Do not call it with the index's lock held, which its holder may need."""
    try:
        held = _lock(root).acquire(_TIMEOUT)
    except TimeoutError:
        raise Locked("Another process is still erasing.") from None
    with held:
        yield


@contextmanager
def acquire_if_free(root: Path) -> Iterator[bool]:
    """Hold the lock, unless another has it or the folder cannot be written. Yield whether it is held."""
    try:
        held = _lock(root).acquire(_GLANCE_SECONDS, poll_interval=_GLANCE_SECONDS / 3)
    except OSError:
        held = None
    if held is None:
        yield False
        return
    with held:
        yield True


def wait_until_free(root: Path) -> None:
    if (root / _LOCK_FILE).exists():
        with acquire(root):
            pass


def is_held_here(root: Path) -> bool:
    return _lock(root).is_locked


def is_held_elsewhere(root: Path) -> bool:
    with acquire_if_free(root) as is_free:
        return not is_free
