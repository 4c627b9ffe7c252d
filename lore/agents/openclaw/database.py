"""Reading the SQLite database of one of OpenClaw's agents. Nothing in or beside it changes."""

from typing import Any

from lore.agents import transcript_lines
from lore.agents.read_only_database import open_read_only

_MAX_EVENT = 4 << 20  # OpenClaw's own limit for a compressed event
# Not a group's, where even the owner's message can carry what others said. Nor a mail's, a webhook's or a subagent's.
_CONVERSATIONS = """
    SELECT session_id, max(event.created_at), max(seq)
    FROM session_windows JOIN transcript_events AS event USING (session_id)
    WHERE session_scope NOT IN ('group', 'channel') AND coalesce(chat_type, 'direct') = 'direct'
        AND session_key NOT GLOB '*:group:*' AND session_key NOT GLOB '*:channel:*'
        AND hook_external_content_source IS NULL AND spawned_by IS NULL
    GROUP BY session_id
"""
_EVENTS = "SELECT * FROM transcript_events WHERE session_id = ? ORDER BY seq"


def conversations(path: str) -> list[tuple[str, int, int]]:
    """Return the id of each conversation with one person, when it last changed, and its last event's number."""
    with open_read_only(path) as db:
        return [(str(session), int(changed), int(last)) for session, changed, last in db.execute(_CONVERSATIONS)]


def records(path: str, session: str) -> list[object]:
    """Return a conversation's events. None stands for one that cannot be read, which is then counted as skipped."""
    with open_read_only(path) as db:
        return [_decode(dict(row)) for row in db.execute(_EVENTS, (session,))]


def _decode(row: dict[str, Any]) -> object:
    import zstandard

    try:
        if row["event_json"] is not None:
            return transcript_lines.loads(row["event_json"])
        with zstandard.ZstdDecompressor().stream_reader(row["event_zstd"]) as stream:
            return transcript_lines.decode(stream.read(_MAX_EVENT))
    except (ValueError, TypeError, RecursionError, zstandard.ZstdError):
        return None
