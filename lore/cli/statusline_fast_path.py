"""`lore statusline` with only the hook's imports, since a status bar runs it again and again.

An option, a failure or anything else unusual is left to the command in status.py.
"""

from __future__ import annotations

import os
import time

from lore.base import files
from lore.core.caps_and_overflow import Location
from lore.hook import sqlite_driver


def run(arguments: list[str]) -> int | None:
    """Print the line and return the exit status, or None to leave that to the full command."""
    if arguments:
        return None
    try:
        counts = _read_counts(dict(os.environ))
    except Exception:  # the full command meets the same failure, and names it
        return None
    if counts is None:
        return None
    print(format_line(*counts), flush=True)
    return 0


def format_line(facts: int, fullest_share: float, pending: int) -> str:
    line = f"lore: {facts:,} {'fact' if facts == 1 else 'facts'}, {fullest_share:.0%} full"
    if pending:
        line += f", {pending:,} pending"
    return line


def _read_counts(env: dict[str, str]) -> tuple[int, float, int] | None:
    sqlite_driver.load()
    from lore.core.store import facts_in_force, status_counts
    from lore.hook import folder_cache

    root = files.store_root(env)
    path = os.path.join(root, facts_in_force.FILE)
    if not os.path.exists(path):
        return None
    settings = folder_cache.lookup(root, os.getcwd(), env, reader="statusline")
    # The hook ignores a variable that raises a cap, but a person's own command does not.
    if any(name.endswith("_CAP") for name in settings["withheld"]):
        return None
    db, version = facts_in_force.connect(path, timeout=facts_in_force.HOOK_TIMEOUT)
    try:
        if version != facts_in_force.VERSION:
            return None
        db.execute("BEGIN")
        location = Location(settings["project"], settings["host"], settings["caps"])
        return status_counts.read(db, root, location, int(time.time() * 1000))
    finally:
        db.close()
