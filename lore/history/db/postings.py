"""The word index. It is computed from the entries, and may name some that are gone until it is next rebuilt.

A posting is an entry's id followed by a tag, which is one byte for the entry's role and its length. So ranking needs to
read no entry.
"""

import json
import math
import sqlite3
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from lore.base import sqlite
from lore.base.clocks import MAX_TIME
from lore.base.language import words
from lore.core.model.conversations import POSITION_BITS, ROLES, ThreadEntry

TAG_BITS = 8
THREAD_SHIFT = TAG_BITS + POSITION_BITS  # which leaves of a posting its thread's id
_ROLE_TAGS = {role: number << 4 for number, role in enumerate(ROLES)}
_SHORT_LENGTH = 32  # characters
_STEPS_PER_DOUBLING = 1.5
_POSTINGS_PER_BISECTION = 12  # testing so many takes as long as finding one range
_POSTINGS_PER_SEEK = 150  # reading so many takes as long as going to one word's place in one thread
_VERSION_KEY = "words_version"
COMMON_WORDS = "common_words"  # in `meta`; see common_words.py
DEFINITION = "fts5(text, content = '', columnsize = 0, tokenize = 'porter ascii')"


class PostingFilter(NamedTuple):
    """Which entries' postings are wanted."""

    threads: Collection[int] | None  # None for all
    roles: Collection[str] = ()
    since: int = 0
    until: int = MAX_TIME
    skip_deleted: bool = False  # leave out postings whose entry is gone


def role_of(tag: int) -> str:
    return ROLES[min(tag >> 4, len(ROLES) - 1)]


def length_of(tag: int) -> float:
    """Return about how many characters an entry with this tag has."""
    return _SHORT_LENGTH * (math.pow(2, ((tag & 15) + 0.5) / _STEPS_PER_DOUBLING) - 1)


def add(db: sqlite3.Connection, entries: Iterable[ThreadEntry]) -> None:
    """Index the words of these entries.

    It is fastest in the order of their ids, and last in a transaction: other statements make FTS5 write out its buffer.
    """
    add_rows(db, "words", rows_of(entries))


def add_rows(db: sqlite3.Connection, table: str, rows: Iterable[tuple[int, str]]) -> None:
    db.executemany(f"INSERT INTO {table} (rowid, text) VALUES (?, ?)", rows)


def rows_of(entries: Iterable[ThreadEntry]) -> Iterator[tuple[int, str]]:
    """Yield the posting and the searchable text of each entry that has any words."""
    for entry in entries:
        text = entry.searchable_text
        if text:
            length_tag = min(15, int(_STEPS_PER_DOUBLING * math.log2(1 + len(text) / _SHORT_LENGTH)))
            posting = entry.id << TAG_BITS | _ROLE_TAGS[entry.role] | length_tag
            yield posting, words.searchable(text)


def create_table(db: sqlite3.Connection, table: str) -> None:
    """Make an empty word index, in the place of any that has this name."""
    db.execute(f"DROP TABLE IF EXISTS {table}")
    db.execute(f"CREATE VIRTUAL TABLE {table} USING {DEFINITION}")
    # A large buffer and few merges make a first index a third faster.
    db.execute(f"INSERT INTO {table} ({table}, rank) VALUES ('hashsize', 16000000), ('automerge', 16)")


def merge_gradually(db: sqlite3.Connection, table: str) -> None:
    """Have a word index merge its segments a little with each write, and not all at once when there are many."""
    db.execute(f"INSERT INTO {table} ({table}, rank) VALUES ('automerge', 8), ('crisismerge', 64)")


def replace_with(db: sqlite3.Connection, table: str) -> None:
    """Put a complete word index in the place of the one in use."""
    db.execute("DROP TABLE words")
    db.execute(f"ALTER TABLE {table} RENAME TO words")
    db.execute("INSERT INTO words (words, rank) VALUES ('automerge', 16), ('crisismerge', 16)")  # as in a new one
    _mark_as_new(db)


def rebuild(db: sqlite3.Connection) -> None:
    create_table(db, "words")
    add(db, map(ThreadEntry._make, db.execute("SELECT * FROM entries ORDER BY id")))
    _mark_as_new(db)


def _mark_as_new(db: sqlite3.Connection) -> None:
    sqlite.set_meta(db, _VERSION_KEY, str(words.VERSION))
    db.execute("DELETE FROM meta WHERE name = ?", (COMMON_WORDS,))


def is_outdated(db: sqlite3.Connection) -> bool:
    """Return whether the word index was built by a lore that split words in another way."""
    return sqlite.get_meta(db, _VERSION_KEY) != str(words.VERSION)


def count(db: sqlite3.Connection, match: str, *, at_most: int = 0) -> int:
    """Return how many postings match an FTS5 expression. It stops counting at `at_most`, if that is given."""
    matching = "words WHERE words MATCH ?"
    if at_most:
        matching = f"(SELECT 1 FROM {matching} LIMIT {at_most})"
    return int(db.execute(f"SELECT count(*) FROM {matching}", (match,)).fetchone()[0])


def exists(db: sqlite3.Connection, match: str) -> bool:
    """Return whether any posting matches an FTS5 expression."""
    return db.execute("SELECT 1 FROM words WHERE words MATCH ? LIMIT 1", (match,)).fetchone() is not None


def find(db: sqlite3.Connection, match: str, wanted: PostingFilter, total: int = 0) -> list[int]:
    """Return the postings that match an FTS5 expression and pass the filter, in ascending order.

    Given the `total` that `count` returned, it reads only the filter's threads, if that is the faster way.
    """
    if wanted.threads is None or not can_seek(match):
        return count_and_find(db, match, wanted)[1]
    postings_per_seek = _POSTINGS_PER_SEEK * len(match.split())
    ranges = _ranges_of(wanted.threads, most=(total - 1) // postings_per_seek)
    if ranges is None:
        return count_and_find(db, match, wanted)[1]
    return _find_in_ranges(db, match, wanted, ranges)


def can_seek(match: str) -> bool:
    """Return whether it is quick to look for an FTS5 expression in one place. A prefix is gathered afresh each time."""
    return "*" not in match


def find_near(
    db: sqlite3.Connection, match: str, wanted: PostingFilter, entry_ids: Iterable[int], distance: int
) -> list[int]:
    """Return what `find` does, but only in these entries of the filter's threads, and up to `distance` away."""
    ranges = []
    for entry_id in entry_ids:
        first = max(entry_id - distance, entry_id >> POSITION_BITS << POSITION_BITS)
        ranges.append((first << TAG_BITS, ((entry_id + distance + 1) << TAG_BITS) - 1))
    return _find_in_ranges(db, match, wanted, ranges)


def _find_in_ranges(
    db: sqlite3.Connection, match: str, wanted: PostingFilter, ranges: list[tuple[int, int]]
) -> list[int]:
    query = f"""SELECT {_passing_as_json(wanted)} FROM json_each(:ranges) CROSS JOIN words WHERE words MATCH :match
                AND words.rowid BETWEEN json_extract(value, '$[0]') AND json_extract(value, '$[1]')"""
    parameters = wanted._asdict() | {"match": match, "ranges": json.dumps(ranges)}
    (as_json,) = db.execute(query, parameters).fetchone()
    return sorted(json.loads(as_json))


def _ranges_of(thread_ids: Collection[int], most: int) -> list[tuple[int, int]] | None:
    """Return the first and the last posting of each run of consecutive threads, or None if there are too many runs."""
    if most < 1:
        return None
    ranges: list[tuple[int, int]] = []
    previous_id = None
    for thread_id in sorted(thread_ids):
        first = ranges.pop()[0] if previous_id == thread_id - 1 else thread_id << THREAD_SHIFT
        ranges.append((first, ((thread_id + 1) << THREAD_SHIFT) - 1))
        if len(ranges) > most:
            return None
        previous_id = thread_id
    return ranges


def count_and_find(db: sqlite3.Connection, match: str, wanted: PostingFilter) -> tuple[int, list[int]]:
    """Return what `count` and `find` do, from one pass over the word index."""
    query = f"SELECT count(*), {_passing_as_json(wanted)} FROM words WHERE words MATCH :match"
    total, as_json = db.execute(query, wanted._asdict() | {"match": match}).fetchone()
    found = json.loads(as_json)
    if wanted.threads is not None:
        found = _of_threads(found, wanted.threads)
    return total, found


def _passing_as_json(wanted: PostingFilter) -> str:
    """Return the SQL for an array of the postings that pass the filter, whatever their thread.

    They come as one value, since a row for each would take longer than finding them.
    """
    conditions = []
    if wanted.roles:
        role_tags = ", ".join(str(_ROLE_TAGS[role]) for role in wanted.roles)
        conditions.append(f"words.rowid & 0xF0 IN ({role_tags})")
    if wanted.skip_deleted or wanted.since or wanted.until < MAX_TIME:
        conditions.append(f"(SELECT at FROM entries WHERE id = words.rowid >> {TAG_BITS}) BETWEEN :since AND :until")
    passing = "words.rowid"
    if conditions:
        passing = f"CASE WHEN {' AND '.join(conditions)} THEN words.rowid END"
    return f"'[' || coalesce(group_concat({passing}), '') || ']'"


def _of_threads(ascending: list[int], thread_ids: Collection[int]) -> list[int]:
    """Return the postings of these threads."""
    if len(ascending) < _POSTINGS_PER_BISECTION * len(thread_ids):
        return [posting for posting in ascending if posting >> THREAD_SHIFT in thread_ids]
    kept = []
    for thread_id in sorted(thread_ids):
        start = bisect_left(ascending, thread_id << THREAD_SHIFT)
        kept += ascending[start : bisect_left(ascending, (thread_id + 1) << THREAD_SHIFT, start)]
    return kept


def near_entries(ascending: list[int], entry_ids: Iterable[int], distance: int) -> list[int]:
    """Return the postings of these entries, and of those up to `distance` away from one."""
    kept = []
    end = 0
    for entry_id in sorted(entry_ids):
        start = bisect_left(ascending, (entry_id - distance) << TAG_BITS, end)
        end = bisect_left(ascending, (entry_id + distance + 1) << TAG_BITS, start)
        kept += ascending[start:end]
    return kept
