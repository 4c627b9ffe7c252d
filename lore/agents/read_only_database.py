"""Opening an agent's SQLite database so that nothing in or beside it changes."""

import errno
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

_LOCK_TIMEOUT = 0.5  # seconds


@contextmanager
def open_read_only(database: str) -> Iterator[sqlite3.Connection]:
    """Open the database for one transaction. Every failure, also within the block, is raised as OSError."""
    path = Path(os.path.realpath(database))
    if not path.stat().st_size:
        raise FileNotFoundError(database)
    # Even a read-only connection would make the log and its index, and leave them. With no log, nobody has it open.
    mode = "ro" if os.path.exists(f"{path}-wal") else "ro&immutable=1"
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode={mode}", timeout=_LOCK_TIMEOUT, uri=True)) as db:
            db.row_factory = sqlite3.Row
            db.text_factory = lambda data: data.decode(errors="replace")
            db.execute("BEGIN")
            yield db
    except sqlite3.OperationalError as error:  # with a number, so that it is tried again
        raise OSError(errno.EAGAIN, str(error)) from error
    except (sqlite3.Error, LookupError, TypeError) as error:
        raise OSError(str(error)) from error
