"""The mark that memory fits in the output of one hook, in every project. Light: the hook imports it.

Claude Code needs ten handlers for a large memory, and runs all of them at each start. Nine test this mark in the shell
first, and so spare the start of Python.

The mark is a file. It has text if memory is small, is empty if it is not, and is absent if nobody has measured it since
a fact changed. It is set and withdrawn only under the store's write lock, so it is never ahead of a commit.
"""

from __future__ import annotations

import os

from lore.base import fast_sqlite, files
from lore.core.model import op_classes
from lore.core.scope import MACHINE, PROJECT, USER, Scope
from lore.core.store import facts_in_force

TYPE_CHECKING = False
if TYPE_CHECKING:
    import sqlite3

# What one part of memory/snapshot.py has left for facts, in UTF-16 units, beside its frame and all its headings.
ROOM = 9380
_LINE_UNITS = 3  # "- " and the line break
_GUARD_UNITS = 11  # " [enforced]"
_SMALL = b"Memory fits in one hook.\n"
# Facts change only when an op applies, which moves a head, or by an erasure, which acts even while it waits. These are
# the tables that show it, each with a new row's class. A trigger on the facts themselves would make a first sync slow.
_CLASS_BY_TABLE = {"heads": "replace(new.stream, '.pending', '')", "erased": "new.class"}


def withdraw(root: str) -> None:
    """Delete the mark. If it stays and is wrong, the first handler of a start notices, and says so."""
    try:
        os.unlink(os.path.join(root, files.SMALL_MEMORY_MARK))
    except OSError:
        pass


def withdraw_at_each_change(db: sqlite3.Connection, root: str) -> None:
    """Have this connection withdraw the mark whenever it may change a fact that a start could bring."""
    from functools import partial

    # This one is called for each row. It runs no Python code, in which SQLite would turn a Ctrl-C into its own error.
    mark = os.path.join(root, files.SMALL_MEMORY_MARK)
    db.create_function("small_memory_is_known", 0, partial(os.access, mark, os.F_OK))
    db.create_function("withdraw_small_memory", 0, lambda: withdraw(root))
    classes = f"'{op_classes.MEMORY}', '{op_classes.FILEMAP}', '{op_classes.PROJECT_LINKS}'"
    for table, cls in _CLASS_BY_TABLE.items():
        db.execute(
            f"""CREATE TEMP TRIGGER small_memory_{table} AFTER INSERT ON main.{table}
                WHEN {cls} IN ({classes}) AND small_memory_is_known()
                BEGIN SELECT withdraw_small_memory(); END"""
        )


def measure_if_unknown(root: str) -> None:
    """Set the mark if it is absent. A store that is busy or cannot be written stays without, which only costs time."""
    if os.path.exists(os.path.join(root, files.SMALL_MEMORY_MARK)):
        return
    path = os.path.join(root, facts_in_force.FILE)
    try:
        if os.path.exists(path):
            _measure_store(root, path)
            return
        _set_mark(root, is_small=True)
        if os.path.exists(path):  # made meanwhile, and there was no lock to hold
            withdraw(root)
    except (OSError, fast_sqlite.Error):
        pass


def _measure_store(root: str, path: str) -> None:
    db, version = facts_in_force.connect(path, timeout=0)
    try:
        if version == facts_in_force.VERSION:
            db.execute("BEGIN IMMEDIATE")
            _set_mark(root, is_small=_is_small_everywhere(db))
    finally:
        db.close()


def _set_mark(root: str, *, is_small: bool) -> None:
    files.write(os.path.join(root, files.SMALL_MEMORY_MARK), [_SMALL if is_small else b""], durable=False)


def _is_small_everywhere(db: sqlite3.Connection) -> bool:
    """Return whether the largest project fits beside the user's facts and those of the largest machine.

    Facts that are expired or over a cap count too, so that no setting, folder or clock can change the answer.
    """
    units: dict[str, int] = {}
    query = """SELECT scope, CAST(text AS TEXT), guards != '' FROM facts
               WHERE class IN (?, ?) AND scope NOT GLOB 'agent:*'"""
    for scope, text, has_guards in db.execute(query, (op_classes.MEMORY, op_classes.FILEMAP)):
        size = len(text.encode("utf-16-le")) // 2 + _LINE_UNITS
        if has_guards:
            size += _GUARD_UNITS
        units[scope] = units.get(scope, 0) + size
        if units[scope] > ROOM:
            return False
    machines = [size for scope, size in units.items() if Scope(scope).is_of_kind(MACHINE)]
    projects = [size for scope, size in units.items() if Scope(scope).is_of_kind(PROJECT)]
    query = "SELECT DISTINCT scope FROM facts WHERE class = ?"
    for (scope,) in db.execute(query, (op_classes.PROJECT_LINKS,)).fetchall():
        projects.append(sum(units.get(linked, 0) for linked in facts_in_force.linked_scopes(db, scope)))
    return units.get(USER, 0) + max(machines, default=0) + max(projects, default=0) <= ROOM
