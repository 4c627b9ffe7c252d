"""The count and digest of each of an account's lanes, kept so that `hello` reads no names while nothing changes."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from lore.errors import LoreError
from lore.wire import calls
from lore.wire.calls import Summary
from lore.wire.envelope_store import IndexEntry, check_lane_count, summarize_lanes
from lore_hub.database import Database

# Triggers do not see what damage or its repair takes away. So a summary lasts only so long, and never past a restart.
_MAX_AGE_MS = 24 * 3600 * 1000
_STARTED_MS = time.time_ns() // 1_000_000
# It jumps from lane to lane in the envelopes' own index, so it lists exactly the lanes that are there.
_LANES_WITH_SUMMARIES = """
    WITH RECURSIVE held (account, lane, changes) AS (
        SELECT id, (SELECT lane FROM envelopes WHERE account = id ORDER BY lane LIMIT 1), changes
        FROM accounts WHERE id = ?
        UNION ALL
        SELECT account, (SELECT lane FROM envelopes WHERE account = held.account AND lane > held.lane
                         ORDER BY lane LIMIT 1), changes
        FROM held WHERE lane IS NOT NULL)
    SELECT held.lane, changes, envelopes, digest FROM held
    LEFT JOIN lane_summaries AS kept
    ON kept.account = held.account AND kept.lane = held.lane AND made_ms BETWEEN ? AND ?
    WHERE held.lane IS NOT NULL LIMIT ?"""
_SAVE = """INSERT INTO lane_summaries VALUES (?, ?, ?, ?, ?) ON CONFLICT (account, lane)
           DO UPDATE SET envelopes = excluded.envelopes, digest = excluded.digest, made_ms = excluded.made_ms"""


def current(db: Database, account: int, read_lane: Callable[[bytes], Iterable[IndexEntry]]) -> dict[bytes, Summary]:
    """Return the summary of each lane. Only a lane that has changed is read, and its new summary is saved."""
    now = time.time_ns() // 1_000_000
    oldest = max(_STARTED_MS, now - _MAX_AGE_MS)
    rows = db.query(_LANES_WITH_SUMMARIES, account, oldest, now, calls.MAX_LANES + 1)
    check_lane_count(len(rows))
    kept = {}
    made = {}
    for lane, _, count, digest in rows:
        if digest is None:
            made.update(summarize_lanes(read_lane(lane)))
        else:
            kept[lane] = Summary(count, digest)
    if made:
        _, changes, _, _ = rows[0]
        _save_if_unchanged(db, account, changes, made, now)
    return kept | made


def _save_if_unchanged(db: Database, account: int, changes: int, summaries: dict[bytes, Summary], now: int) -> None:
    """Save summaries, unless the account has changed since they were begun. A busy or full database saves none."""
    with suppress(LoreError), db.dispensable_write() as sql:
        if sql(f"SELECT 1 FROM accounts WHERE id = ? AND changes = ? {db.for_update}", [account, changes]):
            for lane, summary in summaries.items():
                sql(_SAVE, [account, lane, summary.count, summary.digest, now])
