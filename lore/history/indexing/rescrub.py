"""Applying today's patterns, once, to what an earlier lore indexed. It needs no transcript."""

import sqlite3
import time

from lore.base import sqlite
from lore.base.secrets import scrub
from lore.core.model.conversations import Entry
from lore.history.db import entries

_VERSION = "scrubbed_by"
_REACHED = f"scrubbed_by_{scrub.VERSION}_through"
_PAGE = 500


def is_due(db: sqlite3.Connection) -> bool:
    return sqlite.get_meta(db, _VERSION) != str(scrub.VERSION) and bool(entries.after(db, 0, 1))


def run(db: sqlite3.Connection, deadline: float) -> bool:
    """Scrub the stored entries, going on from the last call. Return False if time ran out first."""
    while sqlite.get_meta(db, _VERSION) != str(scrub.VERSION):
        with sqlite.transaction(db):
            page = entries.after(db, int(sqlite.get_meta(db, _REACHED) or 0), _PAGE)
            entries.rewrite(db, [new for old in page if (new := scrubbed(old)) != old])
            if len(page) < _PAGE:
                sqlite.set_meta(db, _VERSION, str(scrub.VERSION))
                break
            sqlite.set_meta(db, _REACHED, str(page[-1].id))
        if time.monotonic() >= deadline:
            return False
    return True


def scrubbed(entry: Entry) -> Entry:
    """Return the entry without secrets, under the same key, which evidence may cite."""
    return entry._replace(text=scrub.scrub(entry.text), file=entry.file and scrub.scrub(entry.file))
