"""Reading rows straight from a database's pages (sqlite.org/fileformat.html), where SQLite itself gives up.

It needs no header, no schema and no page that leads to a row, and so cannot tell which table a row is from.
"""

import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO

_TABLE_LEAF = 0x0D
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8}
_CONSTANTS = {0: None, 8: 0, 9: 1}
_FIRST_SIZED = 12  # from here on, a type is that of a blob or a text, and gives its length
_MAX_ROW = 16 << 20


def rows(file: BinaryIO, page_size: int) -> Iterator[tuple[int, list[Any]]]:
    """Yield each rowid with its values.

    Rows with a real number are left out, and one in a damaged page may be nonsense.
    """
    file_size = file.seek(0, os.SEEK_END)
    page_count = (file_size + page_size - 1) // page_size
    for number in range(2, page_count + 1):
        page = _page(file, number, page_size)
        if page[0] != _TABLE_LEAF:
            continue
        count = min(int.from_bytes(page[3:5]), (page_size - 8) // 2)
        for start in struct.unpack_from(f">{count}H", page, 8):
            with suppress(ValueError, LookupError):
                rowid, record = _cell(file, page, start)
                yield rowid, list(_values(record))


def _page(file: BinaryIO, number: int, size: int) -> bytes:
    file.seek((number - 1) * size)
    return file.read(size).ljust(size, b"\0")


def _cell(file: BinaryIO, page: bytes, start: int) -> tuple[int, bytes]:
    """Return the rowid and the record of the cell at that offset of a page."""
    length, start = _varint(page, start)
    rowid, start = _varint(page, start)
    if not 0 < length <= _MAX_ROW:
        raise ValueError("no row has that length")
    in_page = _bytes_in_page(length, len(page))
    record = bytearray(page[start : start + in_page])
    next_page = int.from_bytes(page[start + in_page : start + in_page + 4])
    while len(record) < length:
        if not next_page:
            raise ValueError("the row is cut short")
        overflow = _page(file, next_page, len(page))
        record += overflow[4:]
        next_page = int.from_bytes(overflow[:4])
    return rowid, bytes(record[:length])


def _bytes_in_page(length: int, page_size: int) -> int:
    """Return how much of a row is in its own page. The rest is in a chain of overflow pages."""
    most = page_size - 35
    least = (page_size - 12) * 32 // 255 - 23
    if length <= most:
        return length
    fitted = least + (length - least) % (page_size - 4)
    return fitted if fitted <= most else least


def _values(record: bytes) -> Iterator[Any]:
    header_end, at = _varint(record, 0)
    start = header_end
    while at < header_end:
        serial_type, at = _varint(record, at)
        if serial_type in _CONSTANTS:
            yield _CONSTANTS[serial_type]
            continue
        end = start + _size_of(serial_type)
        data = record[start:end]
        start = end
        if serial_type < _FIRST_SIZED:
            yield int.from_bytes(data, signed=True)
        elif serial_type % 2:
            yield data.decode()
        else:
            yield data
    if start != len(record):
        raise ValueError("the values do not fill the row")


def _size_of(serial_type: int) -> int:
    if serial_type < _FIRST_SIZED:
        return _INTEGER_BYTES[serial_type]
    return (serial_type - _FIRST_SIZED) // 2


def _varint(data: bytes, start: int) -> tuple[int, int]:
    """Return a varint's value, and where it ends. Eight bytes give seven bits each, and a ninth all of its own."""
    value = 0
    for at in range(start, start + 8):
        value = value << 7 | data[at] & 0x7F
        if data[at] < 0x80:
            return value, at + 1
    value = value << 8 | data[start + 8]
    return int.from_bytes(value.to_bytes(8), signed=True), start + 9
