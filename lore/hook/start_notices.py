"""What the person is told at a start, beside the memory that the agent gets."""

from __future__ import annotations

import sqlite3
import time

from lore.core.store import damage_notices, facts_in_force

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from lore.core.scopes_and_caps import Space

COUNT_TO = 1000


def at_start(
    db: sqlite3.Connection, spaces: dict[str, Space], sync: dict[str, Any], overflow: int, now: int, engine: str
) -> list[str]:
    try:
        trouble = facts_in_force.sync_trouble(db, sync["urls"], now) if "urls" in sync else sync.get("trouble")
        return [_awaiting(facts_in_force.count_waiting(db, spaces, now, COUNT_TO) + overflow, engine), failing(trouble)]
    except sqlite3.Error:
        return ["Could not count what awaits review; run `lore doctor`."]  # memory matters more than the count


def lost(db: sqlite3.Connection | None, root: str, spaces: dict[str, Space]) -> str:
    """Return what is lost or damaged, if anything."""
    now = int(time.time() * 1000)
    sentences = [damage_notices.lost_index(root, now)]
    try:
        if db:
            sentences += [
                damage_notices.damage(db, root, spaces.values()),
                damage_notices.held_up(db),
                damage_notices.lost_ops(db, root, now),
            ]
    except sqlite3.Error:
        sentences.append("lore.db is damaged.")
    return " ".join([*filter(None, sentences), "Run `lore doctor`."]) if any(sentences) else ""


def on_settings(settings: dict[str, Any]) -> list[str]:
    """Say if the gate is open, and which variables of this environment are ignored."""
    said = []
    if settings["gate"] != "on":
        said.append(
            f"The write gate is {settings['gate']}, so agents can change memory unreviewed. "
            "`lore config unset write_gate` ends that."
        )
    if settings["withheld"]:
        said.append(f"Ignored in an agent's environment: {', '.join(settings['withheld'])}. See docs/settings.md.")
    if settings["unread"] and settings["index"]:
        names = ", ".join(settings["unread"])
        said.append(f"Conversations under {names} are not indexed. If you set that yourself, run `lore setup`.")
    return said


def failing(code: str | None) -> str:
    return f"Sync is failing ({code}); run `lore sync`." if code else ""


def _awaiting(count: int, engine: str) -> str:
    if not count:
        return ""
    number = f"{COUNT_TO}+" if count >= COUNT_TO else count
    how = "Type `lore pending` to see." if engine in ("claude", "codex") else "Run `lore pending` in a terminal."
    return f"{number} {'proposal awaits' if count == 1 else 'proposals await'} review. {how}"
