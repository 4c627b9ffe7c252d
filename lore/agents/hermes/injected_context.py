"""Finding what the memory provider added to a conversation of Hermes Agent's. Light: the hook imports it."""

from __future__ import annotations

import os

from lore.agents.injected_context import ContextReader, InjectedContext
from lore.base import fast_sqlite

_LOCK_TIMEOUT = 0.5  # seconds
_SYSTEM_PROMPT = "SELECT system_prompt FROM sessions WHERE id = ? AND system_prompt != ''"
# `api_content` is the prompt as the model gets it: the person's words, and behind them what was added.
_ADDED_TO_PROMPTS = """
    SELECT substr(api_content, length(content) + 1) FROM messages
    WHERE session_id = ? AND role = 'user' AND active AND content IS NOT NULL AND api_content IS NOT NULL ORDER BY id
"""


class HermesContextReader(ContextReader):
    def read(self, path: object) -> InjectedContext:
        """Return the system prompt, and what came with later prompts. `path` is DATABASE/ID, or None for no history."""
        if path is None:
            return InjectedContext([])
        database, session = os.path.split(str(path))
        if not os.path.isfile(database):
            raise FileNotFoundError(database)
        try:
            return InjectedContext(_texts(database, session))
        except fast_sqlite.Error as error:
            raise OSError(str(error)) from error


def _texts(database: str, session: str) -> list[str]:
    db = fast_sqlite.connect(database, timeout=_LOCK_TIMEOUT)
    try:
        db.execute("PRAGMA query_only = 1")
        rows = db.execute(_SYSTEM_PROMPT, (session,)).fetchall()
        if not rows:
            raise LookupError("the system prompt is not stored")
        rows += db.execute(_ADDED_TO_PROMPTS, (session,)).fetchall()
    finally:
        db.close()
    return [text for (text,) in rows]
