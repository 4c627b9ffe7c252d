"""The one place where errors of SQLite and of the system get a name and a next step."""

import errno
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from lore.errors import BadFile, Damaged, Locked, LoreError, Sandboxed, TooLarge, Unwritable

_CANNOT_WRITE = (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM)
_DISK_FAULT = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_NOT_ALLOWED = (errno.EROFS, errno.EACCES, errno.EPERM)
_MIN_FREE_BYTES = 64 << 10  # SQLite needs half of that to open a database


def to_lore_error(error: BaseException, root: str, *, sandboxed: bool = False) -> LoreError:
    """Return the LoreError that stands for any exception. `root` is the store's folder."""
    if isinstance(error, LoreError):
        return error
    code = result_code(error)
    error_number = error.errno if isinstance(error, OSError) else None
    path = str(getattr(error, "filename", None) or root)
    is_in_or_above_store = root.startswith(path[: len(root)])
    is_blocked = code in _CANNOT_WRITE or (error_number in _NOT_ALLOWED and is_in_or_above_store)
    says_full = error_number in NO_ROOM or code == sqlite3.SQLITE_FULL
    if says_full or (cannot_write(error) and _is_disk_full(root)):
        return Unwritable(f"Cannot write in {path}: the disk is full.", hint="Make room, then try again.")
    if is_blocked and sandboxed:
        return Sandboxed(f"Codex's sandbox does not let its shell write lore's store at {root}. Nothing was stored.")
    if is_blocked or code in _DISK_FAULT or error_number == errno.EROFS:
        return Unwritable(f"Cannot write in {path}: {getattr(error, 'strerror', None) or error}.")
    if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED) or isinstance(error, TimeoutError):
        return Locked(f"The store at {root} is locked.")
    if isinstance(error, sqlite3.Error) and is_damage(error):
        return Damaged(f"A database in {root} is damaged: {error}.")
    if isinstance(error, OSError):
        return BadFile(f"Cannot use {error.filename or 'a file'}: {error.strerror or error}.")
    if isinstance(error, MemoryError):
        return TooLarge("There is not enough memory for that.", hint="Give less input at a time, or free some memory.")
    return LoreError(f"Unexpected {type(error).__name__}: {error}.")


@contextmanager
def as_lore_errors(root: object) -> Iterator[None]:
    """Raise the block's errors of SQLite and of the system as LoreErrors."""
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise to_lore_error(error, str(root)) from error


def result_code(error: BaseException) -> int:
    """Return SQLite's primary result code, or 0 for an error from elsewhere."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def cannot_write(error: BaseException) -> bool:
    return result_code(error) in _CANNOT_WRITE + _DISK_FAULT


def is_damage(error: sqlite3.Error | UnicodeDecodeError) -> bool:
    # Garbage in a text, or in SQLite's message about a schema, is noticed only by Python.
    is_garbage = isinstance(error, UnicodeDecodeError) or "not decode to UTF-8" in str(error)
    return is_garbage or result_code(error) in _DAMAGE


@contextmanager
def suppress_damage() -> Iterator[None]:
    """End the block without an error if it meets a damaged database."""
    try:
        yield
    except (sqlite3.Error, UnicodeDecodeError) as error:
        if not is_damage(error):
            raise


def _is_disk_full(root: str) -> bool:
    """Return whether the disk is full, which SQLite often reports as a file that it cannot open or write."""
    import shutil

    try:
        return shutil.disk_usage(root).free < _MIN_FREE_BYTES
    except OSError:
        return False
