"""The word index. It is computed from the entries, and may name some that are gone until it is next rebuilt.

A posting is an entry's id followed by one byte for its role and its length, so ranking needs to read no entry.
"""

import json
import math
import sqlite3
from collections.abc import Collection, Iterable
from typing import NamedTuple

from lore.base import sqlite
from lore.base.clocks import MAX_TIME
from lore.base.language import words
from lore.core.model.conversations import POSITION_BITS, ROLES, Entry

TAG_BITS = 8
_ROLE_TAGS = {role: number << 4 for number, role in enumerate(ROLES)}
_SHORT = 32  # characters
_STEPS_PER_DOUBLING = 1.5
_VERSION = "words_version"
_TABLE = "CREATE VIRTUAL TABLE words USING fts5(text, content = '', columnsize = 0, tokenize = 'porter ascii')"


class Filter(NamedTuple):
    threads: Collection[int]
    roles: Collection[str] = ()
    since: int = 0
    until: int = MAX_TIME
    checked: bool = False  # leave out postings whose entry is gone


def role_of(tag: int) -> str:
    return ROLES[min(tag >> 4, len(ROLES) - 1)]


def length_of(tag: int) -> float:
    """About how many characters the entry has."""
    return _SHORT * (math.pow(2, ((tag & 15) + 0.5) / _STEPS_PER_DOUBLING) - 1)


def add(db: sqlite3.Connection, entries: Iterable[Entry]) -> None:
    """Fastest in the order of their ids, and last in a transaction: other statements make FTS5 write out its buffer."""
    rows = ((_posting(entry, text), words.searchable(text)) for entry in entries if (text := entry.words))
    db.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", rows)


def _posting(entry: Entry, text: str) -> int:
    size = min(15, int(_STEPS_PER_DOUBLING * math.log2(1 + len(text) / _SHORT)))
    return entry.id << TAG_BITS | _ROLE_TAGS[entry.role] | size


def rebuild(db: sqlite3.Connection) -> None:
    db.execute("DROP TABLE IF EXISTS words")
    db.execute(_TABLE)
    # A large buffer and few merges make a first index a third faster.
    db.execute("INSERT INTO words (words, rank) VALUES ('hashsize', 16000000), ('automerge', 16)")
    add(db, map(Entry._make, db.execute("SELECT * FROM entries ORDER BY id")))
    sqlite.set_meta(db, _VERSION, str(words.VERSION))


def is_outdated(db: sqlite3.Connection) -> bool:
    return sqlite.get_meta(db, _VERSION) != str(words.VERSION)


def count(db: sqlite3.Connection, match: str) -> int:
    return int(db.execute("SELECT count(*) FROM words WHERE words MATCH ?", (match,)).fetchone()[0])


def find(db: sqlite3.Connection, match: str, where: Filter) -> list[int]:
    """In ascending order."""
    tests = ["words MATCH :match"]
    if where.roles:
        tests.append(f"rowid & 0xF0 IN ({', '.join(str(_ROLE_TAGS[role]) for role in where.roles)})")
    if where.checked or where.since or where.until < MAX_TIME:
        tests.append(f"(SELECT at FROM entries WHERE id = words.rowid >> {TAG_BITS}) BETWEEN :since AND :until")
    # As one value, and sifted here: a row for each, or a join, would take longer than finding them.
    query = f"SELECT '[' || coalesce(group_concat(rowid), '') || ']' FROM words WHERE {' AND '.join(tests)}"
    (found,) = db.execute(query, {"match": match, "since": where.since, "until": where.until}).fetchone()
    threads, shift = where.threads, TAG_BITS + POSITION_BITS
    return [each for each in json.loads(found) if each >> shift in threads]
