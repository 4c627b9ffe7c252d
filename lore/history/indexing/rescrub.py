"""Applying today's patterns of secrets, once, to what an earlier lore indexed. It needs no transcript."""

import sqlite3
import time

from lore.base import sqlite
from lore.base.secrets import scrub
from lore.core.model.conversations import ThreadEntry
from lore.history.db import entries

# The names in `meta`.
_SCRUBBED_BY = "scrubbed_by"  # the version of the patterns that all entries have been through
_REACHED = f"scrubbed_by_{scrub.VERSION}_through"  # the id of the last entry that today's have been applied to

_PAGE_ENTRIES = 500


def is_due(db: sqlite3.Connection) -> bool:
    """Return whether the index has any entries, and today's patterns have not been through them."""
    if sqlite.get_meta(db, _SCRUBBED_BY) == str(scrub.VERSION):
        return False
    return bool(entries.page_after(db, 0, limit=1))


def run(db: sqlite3.Connection, deadline: float) -> bool:
    """Scrub the stored entries, going on from the last call. Return False if time ran out first."""
    while sqlite.get_meta(db, _SCRUBBED_BY) != str(scrub.VERSION):
        with sqlite.transaction(db):
            last_id = int(sqlite.get_meta(db, _REACHED) or 0)
            page = entries.page_after(db, last_id, _PAGE_ENTRIES)
            changed = []
            for entry in page:
                scrubbed = scrub_entry(entry)
                if scrubbed != entry:
                    changed.append(scrubbed)
            entries.update_texts(db, changed)
            if len(page) < _PAGE_ENTRIES:
                sqlite.set_meta(db, _SCRUBBED_BY, str(scrub.VERSION))
                break
            sqlite.set_meta(db, _REACHED, str(page[-1].id))
        if time.monotonic() >= deadline:
            return False
    return True


def scrub_entry(entry: ThreadEntry) -> ThreadEntry:
    """Return the entry without secrets, under the same key, which evidence may cite."""
    return entry._replace(text=scrub.scrub(entry.text), file=entry.file and scrub.scrub(entry.file))
