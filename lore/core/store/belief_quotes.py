"""Finding the prompts in which the person said what a belief holds, in their own words."""

import json
import sqlite3
from collections.abc import Iterable

from lore.core.model.beliefs import HEADLESS
from lore.core.model.ops import Cite
from lore.core.model.queue_entry import UserQuote
from lore.core.store import log

# Pairs each given key with its belief, the one that it was merged into, and all that were merged into either.
_FAMILIES = """WITH RECURSIVE family (root, key, scope) AS (
    SELECT key, key, scope FROM beliefs WHERE key IN (SELECT value FROM json_each(:keys))
    UNION SELECT root, successor, scope FROM family CROSS JOIN beliefs USING (key, scope) WHERE status = 'merged'
    UNION SELECT root, merged.key, merged.scope FROM family CROSS JOIN beliefs AS merged
        WHERE successor = family.key AND successor != '' AND status = 'merged' AND merged.scope = family.scope
)"""


def of_beliefs(db: sqlite3.Connection, keys: Iterable[str]) -> dict[str, list[UserQuote]]:
    """Return the quotes for each belief that has any, the latest first. A prompt that is cited twice counts once."""
    query = f"""{_FAMILIES}
        SELECT root, entry, evidence.scope, engine, session, op
        FROM family CROSS JOIN evidence CROSS JOIN ops
        WHERE belief = family.key AND evidence.scope = family.scope AND ops.id = op AND trust = 'user' AND entry != ''
            AND json_extract(CAST(data AS TEXT), '$.body.speaker') IS NOT :headless
        ORDER BY at DESC, op"""
    by_entry: dict[str, dict[str, UserQuote]] = {}
    rows = db.execute(query, {"keys": json.dumps(list(keys)), "headless": HEADLESS})
    for key, entry, scope, engine, session, op in rows:
        quotes = by_entry.setdefault(key, {})
        quotes.setdefault(entry, UserQuote(scope, (engine, session), op))
    return {key: list(quotes.values()) for key, quotes in by_entry.items()}


def evidence_of(db: sqlite3.Connection, quote: UserQuote) -> Cite | None:
    """Return the evidence that holds the quote's text, unless it was erased meanwhile."""
    op = log.get(db, quote.op)
    if op and isinstance(op.body, Cite):
        return op.body
    return None


def contradicting_keys(db: sqlite3.Connection, key: str) -> set[str]:
    """Return the keys that a `contradicts` link joins to the belief, in either direction."""
    query = f"""{_FAMILIES}
        SELECT target FROM family CROSS JOIN links WHERE source = family.key AND relation = 'contradicts'
        UNION SELECT source FROM family CROSS JOIN links WHERE target = family.key AND relation = 'contradicts'"""
    return {other for (other,) in db.execute(query, {"keys": json.dumps([key])})}
