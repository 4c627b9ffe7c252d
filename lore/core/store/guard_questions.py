"""Which facts may need a guard, and this machine's notes on having asked a model for one."""

import json
import sqlite3
from collections.abc import Mapping

from lore.base import sqlite
from lore.core.model import op_classes
from lore.core.model.ops import ItemId

# In `meta`.
_ASKED_UNTIL = "guards_asked_until"
_LAST_OUTAGE = "guards_outage_at"


def said_again_without_guards(db: sqlite3.Connection) -> list[ItemId]:
    """Return the facts that could have a guard and have none, with a belief that was said after their first put."""
    query = """SELECT class, scope, key FROM facts
               WHERE class IN (?, ?) AND guards = '' AND scope NOT GLOB 'agent:*' AND EXISTS (
                   SELECT 1 FROM beliefs
                   WHERE successor = facts.key AND successor != '' AND +status = 'promoted' AND said > (
                       SELECT min(at) FROM placed
                       WHERE (key, class, scope) = (facts.key, facts.class, facts.scope) AND verb = 'put'))
               ORDER BY rank"""
    return list(map(ItemId._make, db.execute(query, op_classes.MEMORY_CLASSES)))


def asked_until(db: sqlite3.Connection) -> dict[str, int]:
    """Return, by a fact's key, the time of the latest saying that a model was asked about."""
    return dict(json.loads(sqlite.get_meta(db, _ASKED_UNTIL) or "{}"))


def record_asked(db: sqlite3.Connection, latest_sayings: Mapping[str, int]) -> None:
    sqlite.set_meta(db, _ASKED_UNTIL, json.dumps(asked_until(db) | dict(latest_sayings)))


def last_outage(db: sqlite3.Connection) -> int:
    return int(sqlite.get_meta(db, _LAST_OUTAGE) or 0)


def record_outage(db: sqlite3.Connection, now: int) -> None:
    sqlite.set_meta(db, _LAST_OUTAGE, str(now))
