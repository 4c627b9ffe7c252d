"""How many entries have each of the commonest words. Counting one takes long, so the worker does it ahead of a search.

The counts are kept under checksums, so they hold no word. A word's weight is a logarithm of its count, which therefore
need not be exact.
"""

import json
import sqlite3
import zlib
from collections.abc import Iterable
from contextlib import closing, suppress

from lore.base import sqlite
from lore.history.db import postings
from lore.history.db.postings import COMMON_WORDS

COMMON = 2000  # entries, from which a word's count is kept
_STALE_SHARE = 0.1  # by which the index may grow or shrink before the words are counted again


def count_postings(db: sqlite3.Connection, matches: Iterable[str]) -> dict[str, int]:
    """Return how many postings match each FTS5 expression: exactly, or for a common word nearly."""
    counts = {match: postings.count(db, match, at_most=COMMON) for match in matches}
    common = [match for match, count in counts.items() if count == COMMON]
    estimates = _estimates(db, [match for match in common if match.strip('"').isalnum()])
    for match in common:
        counts[match] = estimates.get(match) or postings.count(db, match)
    return counts


def is_due(db: sqlite3.Connection) -> bool:
    """Return whether the index has changed so much that its words should be counted again."""
    counted_entries, _ = _load(db)
    entry_count = _entry_count(db)
    return entry_count >= COMMON and abs(entry_count - counted_entries) > _STALE_SHARE * counted_entries


def count_all(db: sqlite3.Connection) -> str:
    """Count every word, and return what `save` takes. It only reads, so it needs no lock."""
    db.execute("CREATE VIRTUAL TABLE temp.word_counts USING fts5vocab(main, words, row)")
    rows = db.execute("SELECT term, doc FROM word_counts WHERE doc >= ?", (COMMON,))
    counts = {_checksum(stem): count for stem, count in rows}
    return json.dumps([_entry_count(db), counts])


def save(db: sqlite3.Connection, counted: str) -> None:
    sqlite.set_meta(db, COMMON_WORDS, counted)


def _load(db: sqlite3.Connection) -> tuple[int, dict[str, int]]:
    """Return how many entries there were at the last count, and the counts by the checksum of each stem.

    A damaged value counts as none, so that the words are counted again.
    """
    with suppress(ValueError, TypeError, AttributeError):
        counted_entries, counts = json.loads(sqlite.get_meta(db, COMMON_WORDS))
        if counted_entries > 0 and sum(counts.values()) >= 0:
            return counted_entries, counts
    return 0, {}


def _estimates(db: sqlite3.Connection, single_words: list[str]) -> dict[str, int]:
    """Return the counts of those words that have one, as if each had kept its share of the entries since."""
    if not single_words:
        return {}
    counted_entries, counts = _load(db)
    if not counts:
        return {}
    growth = _entry_count(db) / counted_entries
    estimates = {}
    for word, stem in _stems(single_words).items():
        if _checksum(stem) in counts:
            estimates[word] = max(COMMON, round(growth * counts[_checksum(stem)]))
    return estimates


def _stems(single_words: list[str]) -> dict[str, str]:
    """Return the form in which the word index has each of these words. SQLite shows it only for what it has indexed."""
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as db:
        db.execute("BEGIN")
        db.execute(f"CREATE VIRTUAL TABLE words USING {postings.DEFINITION}")
        db.execute("CREATE VIRTUAL TABLE stems USING fts5vocab(words, instance)")
        postings.add_rows(db, "words", enumerate(single_words))
        return {single_words[number]: stem for number, stem in db.execute("SELECT doc, term FROM stems")}


def _entry_count(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT total(entry_count) FROM thread_groups").fetchone()[0])


def _checksum(stem: str) -> str:
    return str(zlib.crc32(stem.encode()))
