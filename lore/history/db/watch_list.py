"""The watch list: where a search looks for news in a long history. It holds paths, and nothing that was said."""

import json
import sqlite3
from collections.abc import Mapping
from typing import NamedTuple

from lore.base import sqlite

# The names in `meta`.
_WATCH_LIST = "watch_list"
_LISTING = "watch_list of "  # before a folder


class WatchList(NamedTuple):
    """What the last full check found. It is stored only once the index has all of that."""

    conditions: str  # it holds only while these stay the same
    clients: str  # what they had open at the last full check or sweep
    checked_at: int
    changed_since: int  # in nanoseconds; a file that is changed after the full check has this time or a later one
    folders: dict[str, dict[str, str]]  # for each agent, the stamp of each folder that its conversations share
    stems: dict[str, list[str]]  # for each agent, the paths of the watched transcripts without their ending


def load(db: sqlite3.Connection) -> WatchList | None:
    stored = sqlite.get_meta(db, _WATCH_LIST)
    if not stored:
        return None
    fields = json.loads(stored)
    if len(fields) != len(WatchList._fields):  # another version of lore made it
        return None
    return WatchList(*fields)


def listing(db: sqlite3.Connection, folder: str) -> set[str]:
    """Return the names that a shared folder had in it."""
    return set(json.loads(sqlite.get_meta(db, _listing_name(folder)) or "[]"))


def save(db: sqlite3.Connection, watched: WatchList, listings: Mapping[str, list[str]]) -> None:
    """Store a watch list with the listings that are new, and drop those of other folders."""
    upsert = "INSERT INTO meta VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value"
    rows = [(_listing_name(folder), json.dumps(names)) for folder, names in listings.items()]
    db.executemany(f"{upsert} WHERE value != excluded.value", rows)
    kept = [_listing_name(folder) for stamps in watched.folders.values() for folder in stamps]
    delete = "DELETE FROM meta WHERE instr(name, ?) = 1 AND name NOT IN (SELECT value FROM json_each(?))"
    db.execute(delete, (_LISTING, json.dumps(kept)))
    sqlite.set_meta(db, _WATCH_LIST, json.dumps(watched))


def clear(db: sqlite3.Connection) -> None:
    """Have the next search check every transcript."""
    db.execute("DELETE FROM meta WHERE instr(name, ?) = 1", (_WATCH_LIST,))


def _listing_name(folder: str) -> str:
    return _LISTING + ascii(folder)
