"""The automatic backups of lore.db: its log and this machine's own notes, without the state that the log gives.

A new one is begun each day, and the newest gains each op as it is written. They are never put in the store's place:
`salvage` merges their ops into it, so that an erasure holds.
"""

import re
import shutil
import sqlite3
from contextlib import AbstractContextManager, closing, suppress
from pathlib import Path

from lore.base import files, sqlite, sqlite_errors
from lore.core.model import ops
from lore.core.model.conversations import timestamp
from lore.core.store import damage_notices, log
from lore.core.store.database import BACKUPS
from lore.core.store.insert_rows import insert_rows

_BACKUPS_KEPT = 3
_LOCK_FILE = "backup.lock"
_CREATION_TIMEOUT = 900.0  # seconds
_UNFINISHED = "unfinished.tmp"
# Every other table of lore.db is the log, or is computed from it.
LOCAL_TABLES = (
    "meta",
    "set_aside",
    "unverified",
    "other_keys",
    "broken_envelopes",
    "checkouts",
    "renames",
    "remotes",
    "uses",
    "undecided",
    "reviewed",
    "runs",
    "model_calls",
)
# The number orders them, since a clock can be wrong. The day says when the next is due.
_NAME = re.compile(r"auto-(\d+)-[\d-]+\.db")


def list_backups(root: Path) -> list[Path]:
    """Return the backups, the newest first."""
    paths = (root / BACKUPS).glob("auto-*.db")
    return sorted(filter(_number, paths), key=_number, reverse=True)


def discard_other_copies(root: Path) -> None:
    """Delete what else is kept in their folder, such as a damaged index."""
    for path in list((root / BACKUPS).glob("*")):
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        elif path.name != _UNFINISHED and not path.name.startswith("auto-"):
            files.remove(path)


def _number(path: Path) -> int:
    """Return the number in a backup's name, or 0 if the file is no backup."""
    match = _NAME.fullmatch(path.name)
    return int(match[1]) if match else 0


def update_ignoring_errors(db: sqlite3.Connection, root: Path, now: int) -> None:
    """Update the backups, as the last use of a connection. What was written stands even if this fails."""
    if db.in_transaction:
        return
    try:
        db.execute("PRAGMA busy_timeout = 100")  # whoever holds the lock for longer does this afterwards
        update(db, root, now)
    except OSError:
        pass  # doctor tries again, and names the cause
    except (sqlite3.Error, UnicodeDecodeError) as error:
        if sqlite_errors.is_damage(error):
            damage_notices.note_damage(root)


def update(db: sqlite3.Connection, root: Path, now: int) -> None:
    """Bring the newest backup up to date, or begin a new one."""
    day = timestamp(now)[:10]
    # Under the write lock, an erasure comes wholly before this, or comes after it and deletes what it made.
    with sqlite.transaction(db):
        if sqlite.get_meta(db, log.PURGE_DUE):
            return
        existing = list_backups(root)
        is_extended = bool(existing) and _extend(db, root, existing[0])
    # While there is damage, an older backup may have the only good copy of an op.
    if is_extended and (existing[0].stem.endswith(day) or damage_notices.has_damage(root)):
        return
    _begin_new(db, root, existing, day)


def _begin_new(db: sqlite3.Connection, root: Path, existing: list[Path], day: str) -> None:
    """Make a backup after those that exist, unless another process does. Writers go on meanwhile."""
    number = _number(existing[0]) + 1 if existing else 1
    path = root / BACKUPS / f"auto-{number}-{day}.db"
    with suppress(TimeoutError), _creation_lock(root, timeout=0):
        with sqlite.transaction(db, write=False):
            if sqlite.get_meta(db, log.PURGE_DUE) or list_backups(root) != existing:
                return
            _create(db, root, path)
        if not damage_notices.has_damage(root):
            for old in existing[_BACKUPS_KEPT - 1 :]:
                files.remove(old)
        with sqlite.transaction(db):
            _extend(db, root, path)


def delete_all(root: Path) -> None:
    """Delete their folder, once no backup is being made. None is begun while a purge is due."""
    with _creation_lock(root, timeout=_CREATION_TIMEOUT):
        shutil.rmtree(root / BACKUPS, ignore_errors=True)


def _creation_lock(root: Path, timeout: float) -> AbstractContextManager[object]:
    import filelock  # most writes only add to a backup

    return filelock.FileLock(root / _LOCK_FILE, timeout=timeout, mode=0o600)


def connect(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True, isolation_level=None)


def _connect_to_extend(path: Path) -> sqlite3.Connection:
    backup = connect(path)
    backup.execute("PRAGMA temp_store = MEMORY")  # or a statement of many rows copies pages to a temporary file
    return backup


def _extend(db: sqlite3.Connection, root: Path, path: Path) -> bool:
    """Add the ops that a backup lacks. Return False if it is damaged, or if the log no longer goes on from it."""
    with sqlite_errors.suppress_damage(), closing(_connect_to_extend(path)) as backup, sqlite.transaction(backup):
        last_seq, last_id = backup.execute("SELECT max(seq), id FROM ops").fetchone()
        if last_id and log.seq_of(db, last_id) != last_seq:
            if not is_accounted_for(db, last_id):
                damage_notices.note_damage(root)
            return False
        _copy_ops(db, backup, root, after=last_seq or 0)
        return True
    return False


def is_accounted_for(db: sqlite3.Connection, op_id: str) -> bool:
    """Return whether the store has this op, or has erased it."""
    query = "SELECT 1 FROM ops WHERE id = :id UNION ALL SELECT 1 FROM erased WHERE id = :id"
    return bool(db.execute(query, {"id": op_id}).fetchone())


def _create(db: sqlite3.Connection, root: Path, path: Path) -> None:
    partial = path.with_name(_UNFINISHED)
    files.write(partial, [], durable=False)  # for its mode
    try:
        with closing(connect(partial)) as backup:
            backup.execute("PRAGMA journal_mode = OFF")
            with sqlite.transaction(backup):
                _copy_schema(db, backup, "ops")
                _copy_ops(db, backup, root, after=0)
                for table in LOCAL_TABLES:
                    _copy_table(db, backup, table)
        files.replace(partial, path)
    finally:
        files.remove(partial)


def _copy_table(db: sqlite3.Connection, backup: sqlite3.Connection, table: str) -> None:
    _copy_schema(db, backup, table)
    rows = db.execute(f"SELECT * FROM {table}")
    placeholders = ", ".join("?" * len(rows.description))
    backup.executemany(f"INSERT INTO {table} VALUES ({placeholders})", rows)


def _copy_schema(db: sqlite3.Connection, backup: sqlite3.Connection, table: str) -> None:
    for (statement,) in db.execute("SELECT sql FROM sqlite_master WHERE name = ?", (table,)).fetchall():
        backup.execute(statement)


def _copy_ops(db: sqlite3.Connection, backup: sqlite3.Connection, root: Path, after: int) -> None:
    """Copy the ops after that place in the log that match their hash, and note the damage if one does not."""
    backup.execute("PRAGMA cache_size = -24000")  # many rows touch the whole index of ids, again and again
    with closing(db.execute(f"SELECT {log.ROW_COLUMNS} FROM ops WHERE seq > ? ORDER BY seq", (after,))) as rows:
        while page := rows.fetchmany(log.PAGE_SIZE):
            intact = [
                (seq, op_id, data, mac, local)
                for seq, op_id, data, mac, local in page
                if data and ops.op_id(data) == op_id
            ]
            if len(intact) < len(page):
                damage_notices.note_damage(root)
            # An op that was signed again has moved to the end of the log.
            insert_rows(backup, "ops", intact, "REPLACE")
