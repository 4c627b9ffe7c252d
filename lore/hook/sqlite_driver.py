"""Loading SQLite's driver without `functools`, which brings `collections` and takes an eighth of a prompt's wait.

The driver wants only `functools.lru_cache`, to keep each connection's compiled statements. A hook ends too soon to need
a bound on those, so a dict does as well.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_NEWEST_CHECKED_PYTHON = (3, 13)  # a later one's driver may want more of functools


class _Statements(dict[str, object]):
    """A connection's statements by their SQL, each compiled when it is first asked for."""

    def __init__(self, compile_statement: Callable[[str], object]) -> None:
        self._compile_statement = compile_statement

    def __missing__(self, sql: str) -> object:
        self[sql] = self._compile_statement(sql)
        return self[sql]

    __call__ = dict.__getitem__


def load() -> None:
    """Import the driver. Only for a process with one thread, since `functools` is a stand-in meanwhile."""
    if "functools" in sys.modules or sys.version_info[:2] > _NEWEST_CHECKED_PYTHON:
        return
    stand_in = type(sys)("functools")
    vars(stand_in)["lru_cache"] = lambda maxsize: _Statements
    sys.modules["functools"] = stand_in
    try:
        import _sqlite3  # noqa: F401
    finally:
        del sys.modules["functools"]
