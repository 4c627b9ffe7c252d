"""Opening, creating and migrating the store."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from lore.base import files, sqlite
from lore.base.files import LOCK_TIMEOUT
from lore.core.store import damage_notices, facts_in_force, small_memory
from lore.core.store.apply_ops import replay
from lore.errors import Damaged, NewerFormat

BACKUPS = "backups"


def migrations() -> list[str]:
    """Return the SQL of each migration, in order.

    A released migration is never edited. Each is followed by a replay, so new merge rules ship as
    one too.
    """
    folder = Path(__file__).with_name("migrations")
    return [path.read_text("utf-8") for path in sorted(folder.glob("*.sql"))]


def open_store(
    root: Path, *, create: bool, timeout: float = LOCK_TIMEOUT, scripts: Sequence[str] | None = None
) -> sqlite3.Connection:
    """Open lore.db, and migrate it if it is behind.

    Without `create`, a store that never existed reads as an empty one and leaves nothing on disk.
    """
    path = root / facts_in_force.FILE
    if not path.exists():
        damage_notices.refuse_missing_store(root)
        if not create:
            return open_temporary(":memory:")
        _create(path, scripts or migrations())
    latest = facts_in_force.VERSION if scripts is None else len(scripts)
    db, version = facts_in_force.connect(str(path), timeout=timeout)
    try:
        db.execute("PRAGMA secure_delete = ON")
        if version < latest:
            version = _migrate(db, root, scripts or migrations())
        if version > latest:
            raise NewerFormat(f"{path} was written by a newer lore (format {version}; this one reads {latest}).")
        # The cache fills only in bulk work, where a small one would write each index page many times.
        db.executescript("PRAGMA synchronous = FULL; PRAGMA cache_size = -40000")
        small_memory.withdraw_at_each_change(db, str(root))
    except BaseException:
        db.close()
        raise
    return db


def open_temporary(name: str = "") -> sqlite3.Connection:
    """Return an empty store that vanishes when it is closed."""
    db = sqlite3.connect(name, isolation_level=None)
    db.executescript("\n".join([*migrations(), f"PRAGMA user_version = {facts_in_force.VERSION}"]))
    return db


@contextmanager
def _migration_lock(root: Path) -> Iterator[None]:
    import filelock

    with filelock.FileLock(root / "migrate.lock", timeout=10 * LOCK_TIMEOUT, mode=0o600):
        yield


def _create(path: Path, scripts: Sequence[str]) -> None:
    """Create the file, so that nobody sees it before it has its tables."""
    files.make_folder(path.parent)
    with _migration_lock(path.parent), closing(sqlite3.connect(":memory:")) as empty:
        if not path.exists():
            empty.executescript("\n".join([*scripts, f"PRAGMA user_version = {len(scripts)}"]))
            sqlite.mark_always_zeroed(empty)
            save_as(empty, path)


def _migrate(db: sqlite3.Connection, root: Path, scripts: Sequence[str]) -> int:
    """Run the migrations that the store lacks, and return its version."""
    with _migration_lock(root):
        version: int = db.execute("PRAGMA user_version").fetchone()[0]
        if version >= len(scripts):
            return version
        if version < 1:
            raise Damaged(f"{root / facts_in_force.FILE} is empty, or has lost its header.")
        # One name for a version, or every prompt would leave a copy while a migration keeps being cut short.
        save_as(db, root / BACKUPS / f"lore-{version}.db")
        _prepare_for_purges(db)
        with db:
            db.executescript("\n".join(["BEGIN IMMEDIATE;", *scripts[version:]]))
            small_memory.withdraw(str(root))
            replay(db)
            db.execute(f"PRAGMA user_version = {len(scripts)}")
    return len(scripts)


def _prepare_for_purges(db: sqlite3.Connection) -> None:
    """Do it while every writer waits for the migration anyway. If it fails, the first purge does it."""
    from lore.base import purge_file

    with suppress(sqlite3.DatabaseError):
        purge_file.prepare(db)


def save_as(db: sqlite3.Connection, path: Path) -> None:
    """Put a whole copy in the place of a file that nobody has open. One process at a time."""
    partial = path.with_suffix(".tmp")
    _remove_journals(partial)
    files.write(partial, [])  # SQLite gives the WAL and the shared-memory file this file's mode
    try:
        with closing(sqlite3.connect(partial)) as copy:
            copy.execute(facts_in_force.FULL_FSYNC)
            db.backup(copy)
            sqlite.use_wal(copy)
        _remove_journals(path)  # SQLite would play those of the former file into the new one
        files.replace(partial, path)
    finally:
        files.remove(partial)
        _remove_journals(partial)


def _remove_journals(path: Path) -> None:
    for suffix in ("-wal", "-shm", "-journal"):
        files.remove(f"{path}{suffix}")


def probe_lock(root: Path) -> None:
    """Raise, after a short wait, if something holds the store so that it cannot be read."""
    db, _ = facts_in_force.connect(str(root / facts_in_force.FILE), timeout=2)
    db.close()
