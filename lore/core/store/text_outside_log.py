"""Text that the store holds outside the log: unverified input, and damaged ops that were set aside."""

import json
import re
import sqlite3
from collections.abc import Iterator
from contextlib import suppress

_COLUMNS = {"unverified": ("data", "value", "machine"), "set_aside": ("data",)}
_NOTES = {"runs": ("notes",), "reviewed": ("summary", "cause")}


def texts(db: sqlite3.Connection) -> Iterator[str]:
    """Yield all such text, and that of the notes on reviews. JSON comes as it is stored, and as its strings."""
    for table, columns in (_COLUMNS | _NOTES).items():
        for column in columns:
            for (data,) in db.execute(f"SELECT CAST({column} AS BLOB) FROM {table} WHERE length({column})"):
                text = data.decode(errors="replace")
                yield text
                yield from _escaped_strings(text)


def _escaped_strings(text: str) -> Iterator[str]:
    for literal in re.findall(r'"(?:[^"\\]|\\.)*+"', text):
        if "\\" in literal:
            with suppress(ValueError):  # the op may be damaged just there
                yield json.loads(literal)


def count(db: sqlite3.Connection, text: str) -> int:
    """Count the rows that have the text."""
    total = 0
    for table in _COLUMNS:
        query = f"SELECT count(*) {_from_rows_with_text(table)}"
        total += db.execute(query, _spellings(text)).fetchone()[0]
    return total


def delete(db: sqlite3.Connection, text: str) -> None:
    """Delete or empty the rows that have the text."""
    db.execute(f"DELETE {_from_rows_with_text('set_aside')}", _spellings(text))
    # The id stays, dismissed, so that a remote that still has the op cannot bring it back.
    blank = "text = '', value = CAST('null' AS BLOB), data = x'', tag = '', machine = '', dismissed = 1"
    ids = f"SELECT id {_from_rows_with_text('unverified')}"
    db.execute(f"UPDATE unverified SET {blank} WHERE id IN ({ids})", _spellings(text))


def dismiss(db: sqlite3.Connection, op_id: str) -> None:
    db.execute("UPDATE unverified SET dismissed = 1 WHERE id = ?", (op_id,))


def _from_rows_with_text(table: str) -> str:
    """Return the FROM and WHERE of a query, which takes `_spellings` as its parameters."""
    tests = (
        f"instr(CAST({column} AS BLOB), :{form})"
        for column in _COLUMNS[table]
        for form in ("raw", "json", "ascii", "label")
    )
    return f"FROM {table} WHERE {' OR '.join(tests)}"


def _spellings(text: str) -> dict[str, bytes]:
    as_json = json.dumps(text, ensure_ascii=False)[1:-1]
    as_ascii = json.dumps(text)[1:-1]
    return {
        "raw": text.encode(),
        "json": as_json.encode(),
        "ascii": as_ascii.encode(),
        "label": as_json.lower().encode(),
    }
