"""Matching a few texts from different places by one stemmer. Light: the hook imports it."""

import sqlite3
from collections.abc import Iterable

from lore.base.language import words


def having(texts: Iterable[str], matches: Iterable[str]) -> list[set[int]]:
    """For each expression, which of the texts match, by their place."""
    db = sqlite3.connect(":memory:")
    try:
        db.execute(
            "CREATE VIRTUAL TABLE texts USING fts5(text, content = '', columnsize = 0, tokenize = 'porter ascii')"
        )
        db.executemany("INSERT INTO texts (rowid, text) VALUES (?, ?)", enumerate(map(words.searchable, texts)))
        query = "SELECT rowid FROM texts WHERE texts MATCH ?"
        return [{place for (place,) in db.execute(query, (match,))} for match in matches]
    finally:
        db.close()
