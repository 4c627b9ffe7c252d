"""A large database loses its deleted bytes without being copied, and loses nothing else."""

import random
import sqlite3
import struct
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from lore.base import purge_file, sqlite, zero_unused_bytes
from lore.core.store import database


def connect(path):
    db = sqlite3.connect(path, isolation_level=None, timeout=60)
    db.execute("PRAGMA secure_delete = ON")
    return db


def on_disk(path):
    """Read by another process, since closing the file here would drop SQLite's locks."""
    return subprocess.run(["cat", *path.parent.iterdir()], capture_output=True, check=True).stdout


@pytest.fixture
def path(tmp_path):
    (tmp_path / "db").mkdir()
    return tmp_path / "db" / "large.db"


@pytest.fixture
def db(path):
    """With deleted text in free pages, in free blocks and in the gaps of pages."""
    choices = random.Random(1)
    with closing(connect(path)) as db:
        db.executescript("PRAGMA journal_mode = WAL; CREATE TABLE notes (name TEXT PRIMARY KEY, text TEXT)")
        sqlite.mark_always_zeroed(db)
        with sqlite.transaction(db):
            db.execute("INSERT INTO notes VALUES ('padding', zeroblob(?))", (purge_file.MAX_COMPACTED_BYTES,))
            for _ in range(4000):
                word = choices.choice(["kept", "quokka"])
                text = word * choices.choice([1, 10, 50, 2000])
                db.execute("INSERT INTO notes VALUES (?, ?)", (f"{choices.random()} {word}", text))
        db.executescript("PRAGMA secure_delete = OFF; DELETE FROM notes WHERE name LIKE '%quokka'")
        db.executescript("PRAGMA secure_delete = ON; PRAGMA wal_checkpoint(TRUNCATE)")
        assert b"quokka" in on_disk(path)
        yield db


def test_deleted_bytes_go_while_another_connection_writes(db, path):
    before = db.execute("SELECT * FROM notes").fetchall()
    is_purged = threading.Event()

    def write():
        written = []
        with closing(connect(path)) as other:
            other.execute("SELECT count(*) FROM notes WHERE name LIKE '%x'")  # which puts old pages in its memory
            while not is_purged.wait(0.005) or not written:
                written.append((f"{random.random()} new", "new"))
                other.execute("INSERT INTO notes VALUES (?, ?)", written[-1])
        return written

    with ThreadPoolExecutor() as pool:
        writer = pool.submit(write)
        try:
            assert purge_file.run(db)
        finally:
            is_purged.set()

    assert b"quokka" not in on_disk(path)
    assert sqlite.pragma(db, "freelist_count"), "it was compacted"
    assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert db.execute("SELECT * FROM notes").fetchall() == before + writer.result()


def test_pages_that_were_in_memory_do_not_bring_deleted_bytes_back(db, path):
    db.execute("PRAGMA cache_size = -100000")
    db.execute("SELECT * FROM notes").fetchall()

    assert purge_file.run(db)
    db.execute("UPDATE notes SET text = upper(text) WHERE name != 'padding'")

    assert b"quokka" not in on_disk(path)


def test_a_reader_of_the_deleted_rows_is_reported_and_keeps_its_view(db, path):
    with closing(connect(path)) as reader:
        reader.execute("BEGIN")
        before = reader.execute("SELECT count(*) FROM notes").fetchall()
        db.executescript("DELETE FROM notes WHERE name < '0.5'; PRAGMA busy_timeout = 10")

        assert not purge_file.run(db)
        assert reader.execute("SELECT count(*) FROM notes").fetchall() == before


def test_a_file_that_an_earlier_lore_wrote_is_compacted_once(db, path):
    db.execute("PRAGMA application_id = 0")

    assert purge_file.run(db)

    assert b"quokka" not in on_disk(path)
    assert not sqlite.pragma(db, "freelist_count") and sqlite.has_always_zeroed(db)


def test_a_migration_does_that_beforehand(tmp_path):
    scripts = database.migrations()
    with closing(database.open_store(tmp_path, create=True)) as old:
        old.execute("CREATE TABLE padding AS SELECT zeroblob(?)", (purge_file.MAX_COMPACTED_BYTES,))
        old.execute("PRAGMA application_id = 0")

    with closing(database.open_store(tmp_path, create=False, scripts=[*scripts, ""])) as new:
        assert sqlite.has_always_zeroed(new)


@pytest.mark.parametrize("next_block, size", [(0, 5000), (200, 10)], ids=["too long", "a loop"])
def test_a_free_block_that_makes_no_sense_is_refused(next_block, size):
    page = bytearray(4096)
    struct.pack_into(">BHHH", page, 0, 0x0D, 200, 1, 100)
    struct.pack_into(">HH", page, 200, next_block, size)

    with pytest.raises(ValueError):
        zero_unused_bytes._unused_spans(bytes(page))


def test_nothing_is_zeroed_in_a_damaged_file(db, path):
    db.executescript("PRAGMA writable_schema = ON; UPDATE sqlite_master SET rootpage = 2 WHERE type = 'index'")

    done = subprocess.run([sys.executable, "-m", zero_unused_bytes.__name__, path, "60"])

    assert done.returncode == zero_unused_bytes.UNSUITABLE
