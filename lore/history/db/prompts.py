"""The prompts of a thread, without its other entries."""

import sqlite3
from collections.abc import Iterator

from lore.core.model.conversations import POSITION_BITS, ThreadEntry

_ANSWER_CHARS = 600


def of_thread(db: sqlite3.Connection, thread_id: int, *, after: int = 0, since: int = 0) -> Iterator[ThreadEntry]:
    """Yield the prompts past a position and a time, in order."""
    start = thread_id << POSITION_BITS
    end = (thread_id + 1) << POSITION_BITS
    query = "SELECT * FROM entries WHERE id > ? AND id < ? AND role = 'user' AND at >= ? ORDER BY id"
    return map(ThreadEntry._make, db.execute(query, (start + after, end, since)))


def answer_before(db: sqlite3.Connection, prompt: ThreadEntry) -> str:
    """Return the end of what the agent said last before a prompt, if it said anything since the prompt before."""
    query = f"""SELECT role, substr(text, -{_ANSWER_CHARS}) FROM entries
                WHERE id > ? AND id < ? AND role IN ('user', 'assistant') ORDER BY id DESC LIMIT 1"""
    row = db.execute(query, (prompt.id - prompt.position, prompt.id)).fetchone()
    if row is None:
        return ""
    role, text = row
    return str(text) if role == "assistant" else ""
