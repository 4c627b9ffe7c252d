"""Reading what is in force and what waits. Light: the hook imports it."""

from __future__ import annotations

import os
import sqlite3

from lore.core.caps_and_overflow import CapGroup, apply_cap
from lore.core.model import op_classes
from lore.core.scope import MACHINE, PROJECT, USER, Scope

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from lore.core.caps_and_overflow import Location

FILE = "lore.db"
VERSION = 5  # the number of the last migration
HOOK_TIMEOUT = 0.5
# On macOS a plain fsync leaves the data in the drive's cache. Other systems ignore this.
FULL_FSYNC = "PRAGMA fullfsync = ON"
_CANNOT_MAKE_FILES = (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_FULL)
_MAX_UNION = 100  # SQLite allows 500 terms
# A sync that fails like this will not mend by itself.
NEEDS_A_PERSON = ("no_key", "wrong_key", "unauthorized", "quota_exceeded", "invalid_value", "bad_file", "too_large")
_PATIENCE_WITH_SYNC_MS = 86_400_000
CAPPED = op_classes.CAPPED_GROUPS


def connect(path: str, *, timeout: float) -> tuple[sqlite3.Connection, int]:
    """An existing store and its version. In a sandbox or on a full disk it cannot be written, but can be read."""
    try:
        return _connect(path, "mode=rw", timeout)
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode & 0xFF not in _CANNOT_MAKE_FILES:
            raise
    # WAL mode has to create files even to read. These two ways do not, but `immutable` would miss what is in the WAL.
    has_wal = os.path.exists(f"{path}-wal") and os.path.getsize(f"{path}-wal")
    return _connect(path, "mode=ro&readonly_shm=1" if has_wal else "immutable=1", timeout)


def _connect(path: str, options: str, patience: float) -> tuple[sqlite3.Connection, int]:
    quoted = path.replace("%", "%25").replace("?", "%3f").replace("#", "%23").replace(os.sep, "/").lstrip("/")
    db = sqlite3.connect(f"file:/{quoted}?{options}", uri=True, timeout=patience, isolation_level=None)
    try:
        db.execute(FULL_FSYNC)
        return db, db.execute("PRAGMA user_version").fetchone()[0]
    except BaseException:
        db.close()
        raise


def linked_scopes(db: sqlite3.Connection, scope: str) -> list[str]:
    """A project's scope, then every scope that it reads through links."""
    scopes = [scope]
    for source in scopes:
        links = db.execute("SELECT text FROM facts WHERE class = 'project' AND scope = ? ORDER BY rank", (source,))
        scopes += [f"project:{target}" for (target,) in links.fetchall() if f"project:{target}" not in scopes]
    return scopes


def cap_groups(db: sqlite3.Connection, place: Location) -> dict[str, CapGroup]:
    """Return the cap groups that every caller there has, by their keys."""
    scopes_by_kind = {
        USER: [USER],
        PROJECT: linked_scopes(db, Scope.of_project(place.project)),
        MACHINE: [Scope.of_machine(place.host)],
    }
    groups = {}
    for cls, rule in op_classes.COMMON_GROUPS:
        cap = place.caps[rule.key] if rule.is_capped else None
        groups[rule.key] = CapGroup(rule.name, cls, scopes_by_kind[rule.scope_kind], cap)
    return groups


def agent_scopes(db: sqlite3.Connection) -> list[str]:
    query = "SELECT DISTINCT scope FROM heads WHERE stream = 'memory' AND scope GLOB 'agent:*' ORDER BY scope"
    return [scope for (scope,) in db.execute(query)]


def agent_group(scope: str, caps: dict[str, int]) -> CapGroup:
    return CapGroup(scope, "memory", [scope], caps["agent"])


def ranked(db: sqlite3.Connection, space: CapGroup, now: int) -> Iterator[tuple[tuple[str, str, str, str], bool]]:
    """Each unexpired (text, rank, key, scope), and whether it is in force. Streamed, so a caller can stop early."""
    if len(space.scopes) > _MAX_UNION:
        here, parameters = group_condition(space)
        query = f"SELECT text, rank, key, scope FROM facts WHERE {here} AND expires NOT BETWEEN 1 AND ? ORDER BY 2, 3"
        return apply_cap(db.execute(query, [*parameters, now]), space.cap)
    one = "SELECT text, rank, key, scope FROM facts WHERE class = ? AND scope = ? AND expires NOT BETWEEN 1 AND ?"
    # Unlike IN, a union merges the scopes' index ranges without sorting them.
    query = " UNION ALL ".join([one] * len(space.scopes)) + " ORDER BY rank, key"
    return apply_cap(db.execute(query, [each for scope in space.scopes for each in (space.cls, scope, now)]), space.cap)


def group_condition(space: CapGroup) -> tuple[str, list[str]]:
    """A condition for the rows of a space, and its parameters."""
    return f"class = ? AND scope IN ({', '.join('?' * len(space.scopes))})", [space.cls, *space.scopes]


def proposals(db: sqlite3.Connection, space: CapGroup, now: int, limit: int = -1) -> list[tuple[str, str]]:
    """(id, gist) of those that deserve a look: not rejected before, and not already a fact."""
    here, parameters = group_condition(space)
    return db.execute(
        f"""SELECT id, gist FROM proposals AS p WHERE {here} AND (over_cap OR NOT EXISTS (
                SELECT 1 FROM rejections INDEXED BY rejections_by_mark WHERE mark = p.mark AND {here})
            ) AND (over_cap OR NOT EXISTS (
                SELECT 1 FROM facts INDEXED BY facts_by_mark
                WHERE mark = p.mark AND {here} AND expires NOT BETWEEN 1 AND ?)
            ) LIMIT ?""",
        [*parameters * 3, now, limit],
    ).fetchall()


# Per item the newest staged put or del, unless it is settled or would change nothing.
FROM_UNVERIFIED = """FROM unverified AS u WHERE text IS NOT NULL AND NOT dismissed
    AND NOT EXISTS (SELECT 1 FROM unverified WHERE (key, class, scope) = (u.key, u.class, u.scope)
                    AND text IS NOT NULL AND (at, id) > (u.at, u.id))
    AND NOT EXISTS (SELECT 1 FROM ops WHERE id = u.id) AND NOT EXISTS (SELECT 1 FROM dropped WHERE id = u.id)
    AND text != coalesce((SELECT text FROM facts WHERE (key, class, scope) = (u.key, u.class, u.scope)), '')"""


def count_waiting(db: sqlite3.Connection, here: dict[str, CapGroup], now: int, limit: int) -> int:
    """What `lore pending` lists here, but for overflow. Stops counting near `limit`, so a huge queue stays cheap."""
    count: int = db.execute(
        f"SELECT (SELECT count(*) FROM other_keys) + (SELECT count(*) {FROM_UNVERIFIED})"
    ).fetchone()[0]
    for space in here.values():
        if count >= limit:
            break
        condition, parameters = group_condition(space)
        count += len({gist for _, gist in proposals(db, space, now, limit)})
        count += len(db.execute(f"SELECT 1 FROM conflicts WHERE {condition} LIMIT ?", [*parameters, limit]).fetchall())
    return count


def sync_error_code(db: sqlite3.Connection, urls: list[str], now: int) -> str:
    """The error code of a remote that needs a person, or has failed for a day. Being offline for a while is normal."""
    for url, code, since in db.execute("SELECT url, code, failing_since FROM remotes WHERE failures").fetchall():
        if url in urls and (code in NEEDS_A_PERSON or abs(now - since) > _PATIENCE_WITH_SYNC_MS):
            return str(code)
    return ""
