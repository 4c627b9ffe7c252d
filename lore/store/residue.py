"""Text that the store holds outside the log: unverified input, and damaged ops that were set aside."""

import json
import sqlite3

_COLUMNS = {"unverified": ("data", "value", "machine"), "set_aside": ("data",)}


def count(db: sqlite3.Connection, text: str) -> int:
    return sum(db.execute(f"SELECT count(*) {_holding(table)}", _spellings(text)).fetchone()[0] for table in _COLUMNS)


def delete(db: sqlite3.Connection, text: str) -> None:
    db.execute(f"DELETE {_holding('set_aside')}", _spellings(text))
    # The id stays, dismissed, so that a remote that still has the op cannot bring it back.
    blank = "text = '', value = CAST('null' AS BLOB), data = x'', tag = '', machine = '', dismissed = 1"
    db.execute(f"UPDATE unverified SET {blank} WHERE id IN (SELECT id {_holding('unverified')})", _spellings(text))


def _holding(table: str) -> str:
    tests = (
        f"instr(CAST({column} AS BLOB), :{form})"
        for column in _COLUMNS[table]
        for form in ("raw", "json", "ascii", "label")
    )
    return f"FROM {table} WHERE {' OR '.join(tests)}"


def _spellings(text: str) -> dict[str, bytes]:
    as_json, as_ascii = (json.dumps(text, ensure_ascii=escaped)[1:-1] for escaped in (False, True))
    return {
        "raw": text.encode(),
        "json": as_json.encode(),
        "ascii": as_ascii.encode(),
        "label": as_json.lower().encode(),
    }
