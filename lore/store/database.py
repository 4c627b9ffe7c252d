"""Opening, creating and migrating the store."""

import os
import sqlite3
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from lore import files
from lore.errors import NewerFormat
from lore.store import basics, view
from lore.store.apply import replay
from lore.store.view import PATIENCE

BACKUPS = "backups"


def migrations() -> list[str]:
    """A released migration is never edited. Each is followed by a replay, so new merge rules ship as one too."""
    return [path.read_text("utf-8") for path in sorted(Path(__file__).with_name("migrations").glob("*.sql"))]


def open_store(
    root: Path, *, create: bool, patience: float = PATIENCE, scripts: Sequence[str] | None = None
) -> sqlite3.Connection:
    """Without `create`, a store that does not exist reads as an empty one and leaves nothing on disk."""
    path = root / view.FILE
    if not path.exists():
        if not create:
            return scratch(":memory:")
        files.make_folder(root)
        # SQLite gives the WAL and the shared-memory file this file's mode.
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    latest = view.VERSION if scripts is None else len(scripts)
    db, version = view.connect(str(path), patience=patience)
    try:
        if version < latest:
            version = _migrate(db, root, scripts or migrations())
        if version > latest:
            raise NewerFormat(f"{path} was written by a newer lore (format {version}; this one reads {latest}).")
        # The cache fills only in bulk work, where a small one would write each index page many times.
        db.executescript("PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; PRAGMA cache_size = -40000")
    except BaseException:
        db.close()
        raise
    return db


def scratch(name: str = "") -> sqlite3.Connection:
    """An empty store that vanishes when it is closed."""
    db = sqlite3.connect(name, isolation_level=None)
    db.executescript("\n".join(migrations()))
    return db


def _migrate(db: sqlite3.Connection, root: Path, scripts: Sequence[str]) -> int:
    import filelock

    with filelock.FileLock(root / "migrate.lock", timeout=10 * PATIENCE, mode=0o600):
        version: int = db.execute("PRAGMA user_version").fetchone()[0]
        if version >= len(scripts):
            return version
        if version:
            _back_up(db, root / BACKUPS / f"lore-{version}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}.db")
        else:
            basics.use_wal(db)
        with db:
            db.executescript("\n".join(["BEGIN IMMEDIATE;", *scripts[version:]]))
            replay(db)
            db.execute(f"PRAGMA user_version = {len(scripts)}")
    return len(scripts)


def _back_up(db: sqlite3.Connection, path: Path) -> None:
    partial = path.with_suffix(".tmp")
    files.write(partial, [])
    with closing(sqlite3.connect(partial)) as copy:
        db.backup(copy)
    partial.replace(path)


def probe_lock(root: Path) -> None:
    """Raises, after a short wait, if something holds the store so that it cannot be read."""
    view.connect(str(root / view.FILE), patience=2)[0].close()
