"""Matching a few texts from different places by one stemmer. Light: the hook imports it."""

import sqlite3
from collections.abc import Iterable

from lore.base.language import words


def matching_indexes(texts: Iterable[str], expressions: Iterable[str]) -> list[set[int]]:
    """Return, for each FTS5 expression, the indexes of the texts that match it."""
    db = sqlite3.connect(":memory:")
    try:
        db.execute(
            "CREATE VIRTUAL TABLE texts USING fts5(text, content = '', columnsize = 0, tokenize = 'porter ascii')"
        )
        rows = enumerate(map(words.searchable, texts))
        db.executemany("INSERT INTO texts (rowid, text) VALUES (?, ?)", rows)
        query = "SELECT rowid FROM texts WHERE texts MATCH ?"
        indexes = []
        for expression in expressions:
            indexes.append({index for (index,) in db.execute(query, (expression,))})
        return indexes
    finally:
        db.close()
