"""Connecting to the store, and reading which facts are in force and what waits. Light: the hook imports it."""

from __future__ import annotations

import os

from lore.base import fast_sqlite
from lore.core.caps_and_overflow import CapGroup, apply_cap, apply_cap_to_each_glob_set
from lore.core.model import op_classes
from lore.core.scope import MACHINE, PROJECT, USER, Scope

TYPE_CHECKING = False
if TYPE_CHECKING:
    import sqlite3
    from collections.abc import Iterator

    from lore.core.caps_and_overflow import Location

    RankedRow = tuple[str, str, str, str, str, str]  # text, rank, key, scope, globs and kind

FILE = "lore.db"
VERSION = 6  # the number of the last migration
HOOK_TIMEOUT = 0.5
LAST_REPAIR = "last_repair"  # in `meta`: a random word, which changes when the state is computed from the log again
# On macOS a plain fsync leaves the data in the drive's cache. Other systems ignore this.
FULL_FSYNC = "PRAGMA fullfsync = ON"
_MAX_UNION = 100  # SQLite allows 500 terms
# A sync that fails like this will not mend by itself.
NEEDS_A_PERSON = ("no_key", "wrong_key", "unauthorized", "quota_exceeded", "invalid_value", "bad_file", "too_large")
_TOLERATED_SYNC_FAILURE_MS = 86_400_000


def connect(path: str, *, timeout: float) -> tuple[sqlite3.Connection, int]:
    """Open an existing store, and return it with its version.

    In a sandbox or on a full disk it cannot be written, but can be read.
    """
    try:
        return _connect(path, "mode=rw", timeout)
    except fast_sqlite.OperationalError as error:
        if error.sqlite_errorcode & 0xFF not in fast_sqlite.CANNOT_MAKE_FILES:
            raise
    # WAL mode has to create files even to read. These two ways do not, but `immutable` would miss what is in the WAL.
    has_wal = os.path.exists(f"{path}-wal") and os.path.getsize(f"{path}-wal")
    options = "mode=ro&readonly_shm=1" if has_wal else "immutable=1"
    return _connect(path, options, timeout)


def _connect(path: str, options: str, timeout: float) -> tuple[sqlite3.Connection, int]:
    quoted = path.replace("%", "%25").replace("?", "%3f").replace("#", "%23")
    quoted = quoted.replace(os.sep, "/").lstrip("/")
    db = fast_sqlite.connect(f"file:/{quoted}?{options}", uri=True, timeout=timeout, isolation_level=None)
    try:
        db.execute(FULL_FSYNC)
        return db, db.execute("PRAGMA user_version").fetchone()[0]
    except BaseException:
        db.close()
        raise


def linked_scopes(db: sqlite3.Connection, scope: str) -> list[str]:
    """Return a project's scope, and then every scope that it reads through links."""
    query = "SELECT text FROM facts WHERE class = ? AND scope = ? ORDER BY rank"
    scopes = [scope]
    for source in scopes:  # which grows as links are followed
        rows = db.execute(query, (op_classes.PROJECT_LINKS, source)).fetchall()
        targets = [Scope.of_project(project) for (project,) in rows]
        scopes += [target for target in targets if target not in scopes]
    return scopes


def cap_groups(db: sqlite3.Connection, location: Location) -> dict[str, CapGroup]:
    """Return the cap groups that every caller there has, by their keys."""
    scopes_by_kind = {
        USER: [USER],
        PROJECT: linked_scopes(db, Scope.of_project(location.project)),
        MACHINE: [Scope.of_machine(location.host)],
    }
    groups = {}
    for cls, rule in op_classes.COMMON_GROUPS:
        cap = location.caps[rule.cap] if rule.is_capped else None
        groups[rule.key] = CapGroup(rule.name, cls, scopes_by_kind[rule.scope_kind], cap)
    return groups


def agent_scopes(db: sqlite3.Connection) -> list[str]:
    query = "SELECT DISTINCT scope FROM heads WHERE stream = ? AND scope GLOB 'agent:*' ORDER BY scope"
    return [scope for (scope,) in db.execute(query, (op_classes.MEMORY,))]


def agent_group(scope: str, caps: dict[str, int]) -> CapGroup:
    return CapGroup(scope, op_classes.MEMORY, [scope], caps["agent"])


def ranked(db: sqlite3.Connection, group: CapGroup, now: int) -> Iterator[tuple[RankedRow, bool]]:
    """Yield each unexpired fact in rank order, with whether it is in force. Facts for a path come set by set.

    The rows are streamed, so a caller can stop early.
    """
    rows = _unexpired_rows(db, group, now)
    if group.glob_set:
        return apply_cap((row for row in rows if row[4] == group.glob_set), group.cap)
    if group.cls == op_classes.PATH_FACTS:
        return apply_cap_to_each_glob_set(rows, group.cap)
    return apply_cap(rows, group.cap)


def _unexpired_rows(db: sqlite3.Connection, group: CapGroup, now: int) -> Iterator[RankedRow]:
    select = "SELECT text, rank, key, scope, paths, kind FROM facts"
    if len(group.scopes) > _MAX_UNION:
        in_group, group_parameters = group_condition(group)
        query = f"{select} WHERE {in_group} AND expires NOT BETWEEN 1 AND ? ORDER BY 2, 3"
        return db.execute(query, [*group_parameters, now])
    # Unlike IN, a union merges the scopes' index ranges without sorting them.
    one_scope = f"{select} WHERE class = ? AND scope = ? AND expires NOT BETWEEN 1 AND ?"
    query = " UNION ALL ".join([one_scope] * len(group.scopes)) + " ORDER BY rank, key"
    parameters: list[str | int] = []
    for scope in group.scopes:
        parameters += [group.cls, scope, now]
    return db.execute(query, parameters)


def guarded(db: sqlite3.Connection, group: CapGroup, now: int) -> list[tuple[str, str, str, str]]:
    """Return (key, text, globs, guards as JSON) of the group's unexpired facts that have guards.

    Each acts if `ranked` has that text and those globs in force, under whichever key: twins count as one fact.
    """
    in_group, parameters = group_condition(group)
    query = f"""SELECT key, text, paths, guards FROM facts INDEXED BY facts_with_guards
                WHERE guards != '' AND {in_group} AND expires NOT BETWEEN 1 AND ?"""
    return db.execute(query, [*parameters, now]).fetchall()


def has_path_facts(db: sqlite3.Connection) -> bool:
    """Return whether any scope has a fact for a path, in force or not."""
    return bool(db.execute("SELECT 1 FROM facts WHERE class = ? LIMIT 1", (op_classes.PATH_FACTS,)).fetchone())


def glob_sets(db: sqlite3.Connection, group: CapGroup) -> set[str]:
    """Return each set of globs that a fact of the group has, whether or not the fact is in force."""
    in_group, parameters = group_condition(group)
    return {glob_set for (glob_set,) in db.execute(f"SELECT paths FROM facts WHERE {in_group}", parameters)}


def group_condition(group: CapGroup) -> tuple[str, list[str]]:
    """Return an SQL condition for the rows of a cap group, and its parameters."""
    placeholders = ", ".join("?" * len(group.scopes))
    return f"class = ? AND scope IN ({placeholders})", [group.cls, *group.scopes]


def proposals(db: sqlite3.Connection, group: CapGroup, now: int) -> list[tuple[str, str]]:
    """Return (id, gist) of the proposals that deserve a look: not rejected before, and not already a fact."""
    source, parameters = _from_open_proposals(group, now)
    return db.execute(f"SELECT id, gist {source}", parameters).fetchall()


def _from_open_proposals(group: CapGroup, now: int) -> tuple[str, list[str | int]]:
    in_group, parameters = group_condition(group)
    source = f"""FROM proposals AS p WHERE {in_group} AND (over_cap OR NOT EXISTS (
                     SELECT 1 FROM rejections INDEXED BY rejections_by_mark WHERE mark = p.mark AND {in_group})
                 ) AND (over_cap OR NOT EXISTS (
                     SELECT 1 FROM facts INDEXED BY facts_by_mark
                     WHERE mark = p.mark AND {in_group} AND expires NOT BETWEEN 1 AND ?))"""
    return source, [*parameters * 3, now]


# Per item the newest staged put or del, unless it is settled or would change nothing.
FROM_UNVERIFIED = """FROM unverified AS u WHERE text IS NOT NULL AND NOT dismissed
    AND NOT EXISTS (SELECT 1 FROM unverified WHERE (key, class, scope) = (u.key, u.class, u.scope)
                    AND text IS NOT NULL AND (at, id) > (u.at, u.id))
    AND NOT EXISTS (SELECT 1 FROM ops WHERE id = u.id) AND NOT EXISTS (SELECT 1 FROM dropped WHERE id = u.id)
    AND (text != coalesce((SELECT text FROM facts WHERE (key, class, scope) = (u.key, u.class, u.scope)), '')
         OR json_extract(CAST(value AS TEXT), '$.guards')
            != (SELECT guards FROM facts WHERE (key, class, scope) = (u.key, u.class, u.scope))
         OR (SELECT group_concat(glob.value, char(10)) FROM json_each(CAST(u.value AS TEXT), '$.paths') AS glob)
            != (SELECT paths FROM facts WHERE (key, class, scope) = (u.key, u.class, u.scope)))"""


def count_waiting(db: sqlite3.Connection, groups: dict[str, CapGroup], now: int, limit: int) -> int:
    """Count what `lore pending` lists for these groups, but for overflow.

    It stops counting near `limit`, so that a huge queue stays cheap.
    """
    count = count_unverified(db, limit)
    for group in groups.values():
        if count >= limit:
            break
        count += count_proposals_and_conflicts(db, group, now, limit - count)
    return count


def count_unverified(db: sqlite3.Connection, limit: int = -1) -> int:
    """Count the unknown sync keys and, up to `limit`, the unverified ops that wait."""
    query = f"SELECT (SELECT count(*) FROM other_keys) + (SELECT count(*) FROM (SELECT 1 {FROM_UNVERIFIED} LIMIT ?))"
    return int(db.execute(query, (limit,)).fetchone()[0])


def count_proposals_and_conflicts(db: sqlite3.Connection, group: CapGroup, now: int, limit: int = -1) -> int:
    """Count a group's proposed changes and its conflicts, each up to `limit`."""
    source, source_parameters = _from_open_proposals(group, now)
    in_group, parameters = group_condition(group)
    query = f"""SELECT (SELECT count(*) FROM (SELECT DISTINCT gist {source} LIMIT ?))
                     + (SELECT count(*) FROM (SELECT 1 FROM conflicts WHERE {in_group} LIMIT ?))"""
    return int(db.execute(query, [*source_parameters, limit, *parameters, limit]).fetchone()[0])


def has_synced(db: sqlite3.Connection) -> bool:
    """Return whether a sync with any remote has ever finished."""
    return bool(db.execute("SELECT 1 FROM remotes WHERE synced_at").fetchone())


def sync_error_code(db: sqlite3.Connection, urls: list[str], now: int) -> str:
    """Return the error code of a remote that needs a person, or has failed for a day.

    Being offline for a while is normal.
    """
    query = "SELECT url, code, failing_since FROM remotes WHERE failures"
    for url, code, since in db.execute(query).fetchall():
        has_failed_long = abs(now - since) > _TOLERATED_SYNC_FAILURE_MS
        if url in urls and (code in NEEDS_A_PERSON or has_failed_long):
            return str(code)
    return ""
