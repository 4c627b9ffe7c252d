"""Inserting many rows with few statements, which is faster than `executemany`."""

import sqlite3
from collections.abc import Sequence
from itertools import chain
from typing import Literal

_ROWS_PER_STATEMENT = 50


def insert_rows(
    db: sqlite3.Connection,
    table: str,
    rows: Sequence[Sequence[object]],
    on_conflict: Literal["FAIL", "IGNORE", "REPLACE"] = "FAIL",
) -> None:
    """Insert rows in order, inside a transaction. `table` may be followed by a list of columns.

    As with `executemany`, the rows before one that fails stay. To take them back, SQLite would copy each page first.
    """
    if not rows:
        return
    insert = f"INSERT OR {on_conflict} INTO {table} VALUES "
    one_row = f"({', '.join('?' * len(rows[0]))})"
    left_over = len(rows) % _ROWS_PER_STATEMENT
    db.executemany(insert + one_row, rows[:left_over])
    for start in range(left_over, len(rows), _ROWS_PER_STATEMENT):
        values = list(chain.from_iterable(rows[start : start + _ROWS_PER_STATEMENT]))
        db.execute(insert + ", ".join([one_row] * _ROWS_PER_STATEMENT), values)
