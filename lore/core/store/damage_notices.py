"""Noticing that something is lost or damaged, and noting it so that a start can say so. Light: the hook imports it."""

from __future__ import annotations

import os

from lore.base import fast_json, files
from lore.core.model import op_classes
from lore.core.store import facts_in_force

TYPE_CHECKING = False
if TYPE_CHECKING:
    import sqlite3
    from collections.abc import Iterable
    from typing import Any

    from lore.core.caps_and_overflow import CapGroup

# Under the store's root. None of them holds any text of a fact or a conversation.
DAMAGE = "cache/damage.json"  # from when damage is met until doctor has mended it
LOST_OPS = "cache/lost-ops.json"
LOST_INDEX = "cache/lost-index.json"
INDEX_MADE = "cache/index-made"
_SHOWN_FOR_MS = 7 * 86_400_000


def store_is_missing(root: files.StrPath) -> bool:
    """Return whether this folder had a lore.db, and no longer does."""
    backups = os.path.join(root, "backups")
    has_backup = os.path.isdir(backups) and any(name.startswith("auto-") for name in os.listdir(backups))
    has_key = os.path.exists(os.path.join(root, "keys", "store.key"))  # the first write makes it
    return (has_backup or has_key) and not os.path.exists(os.path.join(root, facts_in_force.FILE))


def refuse_missing_store(root: files.StrPath) -> None:
    """Raise if lore.db has gone. A new, empty one in its place would hide the loss."""
    if store_is_missing(root):
        from lore.errors import Damaged  # too slow to import at every prompt

        hint = "Run `lore doctor`, which restores it from its backups."
        raise Damaged(f"{os.path.join(root, facts_in_force.FILE)} is missing.", hint=hint)


def index_is_missing(root: files.StrPath) -> bool:
    """Return whether this folder had an index.db, which is now gone or empty."""
    path = os.path.join(root, "index.db")
    if not os.path.exists(os.path.join(root, INDEX_MADE)):
        return False
    return not os.path.exists(path) or os.path.getsize(path) == 0


def note_index_made(root: files.StrPath) -> None:
    if not os.path.exists(os.path.join(root, INDEX_MADE)):
        files.write_cache(os.path.join(root, INDEX_MADE), None)


def note_lost_index(root: files.StrPath) -> None:
    files.record_failure(os.path.join(root, LOST_INDEX), "index.db was missing or empty.")


def note_damage(root: files.StrPath) -> None:
    files.record_failure(os.path.join(root, DAMAGE), "lore.db is damaged.")


def has_damage(root: files.StrPath) -> bool:
    return os.path.exists(os.path.join(root, DAMAGE))


def note_repaired(root: files.StrPath) -> None:
    if has_damage(root):  # on a read-only disk, even removing an absent file fails
        files.remove(os.path.join(root, DAMAGE))


def note_lost_ops(root: files.StrPath, ids: Iterable[str], now: int, *, may_be_more: bool = False) -> None:
    earlier = _recent_note(root, LOST_OPS, now)
    all_ids = sorted({*ids, *earlier.get("ids", ())})
    may_be_more = may_be_more or bool(earlier.get("may_be_more"))
    note = {"at": now, "ids": all_ids, "may_be_more": may_be_more}
    files.write_cache(os.path.join(root, LOST_OPS), note)


def lost_ops_notice(db: sqlite3.Connection, root: files.StrPath, now: int) -> str:
    """Return a sentence on the ops that damage cost in the last week, unless they are all back."""
    note = _recent_note(root, LOST_OPS, now)
    if not note:
        return ""
    query = """SELECT count(*) FROM json_each(?)
               WHERE value NOT IN (SELECT id FROM ops) AND value NOT IN (SELECT id FROM erased)"""
    (count,) = db.execute(query, (fast_json.dumps(note.get("ids", [])),)).fetchone()
    if count:
        return f"Damage to lore.db cost {count:,} {'change' if count == 1 else 'changes'}."
    if note.get("may_be_more"):
        return "Damage to lore.db may have cost changes."
    return ""


def lost_index_notice(root: files.StrPath, now: int) -> str:
    """Return a sentence if the index is gone, or was in the last week."""
    if index_is_missing(root) or _recent_note(root, LOST_INDEX, now):
        return "index.db was lost, and with it any conversation whose transcript is gone."
    return ""


def damage_notice(db: sqlite3.Connection, root: files.StrPath, groups: Iterable[CapGroup]) -> str:
    """Return a sentence if damage was met, or if a fact in these groups no longer reads as its op does."""
    in_snapshot = [group for group in groups if group.cap and group.cls != op_classes.PATH_FACTS]
    if has_damage(root) or any(_has_changed_fact(db, group) for group in in_snapshot):
        return "lore.db is damaged."
    return ""


def _has_changed_fact(db: sqlite3.Connection, group: CapGroup) -> bool:
    # Hashes would cost a start the import of hashlib. Each day's backup checks those.
    in_group, parameters = facts_in_force.group_condition(group)
    query = f"""SELECT 1 FROM (
            SELECT text, CAST(data AS TEXT) AS written FROM facts LEFT JOIN ops ON id = op WHERE {in_group} LIMIT 1000)
        WHERE text IS NOT CASE WHEN json_valid(written) THEN
            coalesce(json_extract(written, '$.body.value.path') || ' — ', '')
            || json_extract(written, '$.body.value.text') END"""
    return bool(db.execute(query, parameters).fetchone())


def blocked_ops_notice(db: sqlite3.Connection) -> str:
    """Return a sentence if ops that were written here wait for a missing one, which this machine once had."""
    query = "SELECT 1 FROM waiting CROSS JOIN ops ON id = waiter WHERE local"
    if db.execute(query).fetchone():
        return "Changes to memory wait for one that was lost."
    return ""


def _recent_note(root: files.StrPath, name: str, now: int) -> dict[str, Any]:
    """Return the note in that file if it is from the last week, and else an empty one."""
    note = files.read_cache(os.path.join(root, name))
    if isinstance(note, dict) and isinstance(note.get("at"), int) and abs(now - note["at"]) < _SHOWN_FOR_MS:
        return note
    return {}
