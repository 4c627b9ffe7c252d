"""Zeroing the bytes of a database's file that SQLite does not use (sqlite.org/fileformat.html), while others write.

`secure_delete` zeroes a deleted row, but not the copies that SQLite left when it moved the row between pages. VACUUM
gets rid of those, but keeps every writer out until it has copied the whole database.

This relies on the WAL: while a reader's view is all in the file, SQLite does not change the file. Only zeros are
written, and only where SQLite reads nothing, so an interruption does no harm.

It runs as a process of its own, since closing a file drops all of a process's locks on it, SQLite's included.
Usage: python -m lore.base.zero_unused_bytes DATABASE TIMEOUT
"""

import os
import sqlite3
import struct
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import BinaryIO

from lore.base import sqlite
from lore.base.turns import PAUSE_SECONDS

# Exit codes. Python itself uses 1 and 2.
DONE = 0
READER_IN_THE_WAY = 3
UNSUITABLE = 4  # nothing was changed

_MAX_PAGES = 1 << 25  # below it, a page that begins with a page's number cannot be taken for one of a b-tree
_HEADER_BYTES = {0x02: 12, 0x05: 12, 0x0A: 8, 0x0D: 8}  # of a b-tree's page, by its first byte
_LOCK_BYTE = 1 << 30  # its page is never used, and Windows does not let it be read
_FIRST_TRUNK_AT = 32  # in the first page
_WAL_HEADER_BYTES = 32
_FRAME_HEADER_BYTES = 24


class _Pages:
    """The pages of a database's file, which SQLite must not be changing."""

    def __init__(self, file: BinaryIO, size: int) -> None:
        self._file = file
        self._size = size

    def zero_free_pages(self) -> None:
        (trunk,) = struct.unpack_from(">I", self._read(1), _FIRST_TRUNK_AT)
        while trunk:
            page = self._read(trunk)
            next_trunk, count = struct.unpack_from(">II", page)
            for leaf in struct.unpack_from(f">{count}I", page, 8):
                self._zero(leaf, self._read(leaf), 0, self._size)
            self._zero(trunk, page, 8 + 4 * count, self._size)
            trunk = next_trunk

    def zero_between_rows(self, numbers: Iterable[int]) -> None:
        """Zero the unused parts of those of these pages that belong to a b-tree. The first has only the schema."""
        for number in numbers:
            if number in (1, _LOCK_BYTE // self._size + 1):
                continue
            page = self._read(number)
            if page[0] in _HEADER_BYTES:
                for start, end in _unused_spans(page):
                    self._zero(number, page, start, end)

    def _read(self, number: int) -> bytes:
        self._file.seek((number - 1) * self._size)
        return self._file.read(self._size).ljust(self._size, b"\0")  # a free page at the end may never be written

    def _zero(self, number: int, page: bytes, start: int, end: int) -> None:
        zeros = bytes(end - start)
        if page[start:end] != zeros:
            self._file.seek((number - 1) * self._size + start)
            self._file.write(zeros)


def _unused_spans(page: bytes) -> list[tuple[int, int]]:
    """Return the start and end of the gap before a page's cells, and of the inside of each free block among them.

    Raise unless they follow each other inside the page.
    """
    free_block, cells, content_start = struct.unpack_from(">HHH", page, 1)
    spans = [(_HEADER_BYTES[page[0]] + 2 * cells, content_start or len(page))]
    while spans[-1][1] <= free_block <= len(page) - 4:
        next_block, size = struct.unpack_from(">HH", page, free_block)
        spans.append((free_block + 4, free_block + max(size, 4)))
        free_block = next_block
    if free_block or not all(start <= end <= len(page) for start, end in spans):
        raise ValueError("The page is damaged.")
    return spans


class _Freezer:
    """Keeps SQLite from changing a database's file, and notes the pages that writers put in the WAL meanwhile."""

    def __init__(self, path: str, reader: sqlite3.Connection, writer: sqlite3.Connection, timeout: float) -> None:
        self.written_pages: set[int] = set()
        self._path = path
        self._reader = reader
        self._writer = writer
        self._timeout = timeout

    @contextmanager
    def up_to_date(self) -> Iterator[None]:
        """Hold the write lock with all of the WAL in the file. The file stays as it is until the next call."""
        deadline = time.monotonic() + self._timeout
        while True:
            with sqlite.transaction(self._writer):
                self.written_pages.update(self._pages_in_wal())
                if self._checkpoint_and_read():
                    yield
                    return
            if time.monotonic() >= deadline:
                raise TimeoutError
            time.sleep(PAUSE_SECONDS)

    def _checkpoint_and_read(self) -> bool:
        """Move the WAL into the file, and begin a new read. Return False if another reader holds some of it back."""
        self._reader.rollback()
        is_busy, frames, moved = self._reader.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
        self._reader.execute("BEGIN")
        self._reader.execute("SELECT count(*) FROM sqlite_master").fetchall()
        return not is_busy and frames == moved

    def _pages_in_wal(self) -> Iterator[int]:
        frame_bytes = _FRAME_HEADER_BYTES + sqlite.pragma(self._writer, "page_size")
        with open(f"{self._path}-wal", "rb", buffering=0) as wal:
            for start in range(_WAL_HEADER_BYTES, wal.seek(0, os.SEEK_END), frame_bytes):
                wal.seek(start)
                yield int.from_bytes(wal.read(4))


def _is_suitable(db: sqlite3.Connection) -> bool:
    """Return whether the file is laid out as expected. In a damaged one, what looks unused may not be."""
    if db.execute("PRAGMA journal_mode").fetchone() != ("wal",) or sqlite.pragma(db, "auto_vacuum"):
        return False
    if sqlite.pragma(db, "page_count") >= _MAX_PAGES // 2:
        return False
    return db.execute("PRAGMA quick_check(1)").fetchall() == [("ok",)]


def _zero_all(file: BinaryIO, path: str, reader: sqlite3.Connection, writer: sqlite3.Connection, timeout: float) -> int:
    freezer = _Freezer(path, reader, writer, timeout)
    pages = _Pages(file, sqlite.pragma(writer, "page_size"))
    with freezer.up_to_date():
        freezer.written_pages.clear()
    if not _is_suitable(reader):
        return UNSUITABLE
    pages.zero_free_pages()
    pages.zero_between_rows(range(1, sqlite.pragma(reader, "page_count") + 1))
    os.fsync(file.fileno())
    with freezer.up_to_date():
        # Writers may have read these pages before they were zeroed.
        page_count = sqlite.pragma(reader, "page_count")
        pages.zero_between_rows(number for number in freezer.written_pages if 0 < number <= page_count)
        # A commit makes every other connection drop the pages that it has in memory.
        writer.execute(f"PRAGMA user_version = {sqlite.pragma(writer, 'user_version')}")
    os.fsync(file.fileno())
    return DONE


def main(path: str, timeout: float) -> int:
    def connect() -> closing[sqlite3.Connection]:
        db = sqlite3.connect(path, timeout=timeout, isolation_level=None)
        db.execute("PRAGMA fullfsync = ON")  # or on macOS a power cut after a checkpoint could damage the file
        return closing(db)

    with open(path, "r+b", buffering=0) as file, connect() as reader, connect() as writer:
        try:
            return _zero_all(file, path, reader, writer, timeout)
        except TimeoutError:
            return READER_IN_THE_WAY


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], float(sys.argv[2])))
