"""DOXA, a client for several models, which writes transcripts in the form of Claude Code's and into its folder."""

import re
from collections.abc import Mapping
from typing import Any

NAME = "doxa"
LORE_TOOLS = "mcp__doxa__lore_"
_TIME_IN_MICROSECONDS = r".*\.\d{6}Z"  # Claude Code writes milliseconds
_FROM_PEERS = ("[PEER MESSAGES -- UNTRUSTED]", "[PEER-STARTED TURN]")
_END_OF_PEER_MESSAGES = "--- end of peer messages ---"


def has_written(record: Mapping[str, Any]) -> bool:
    """Return whether a transcript's first message is DOXA's. Unlike Claude Code, it gives its records no ids."""
    if "uuid" in record or "parentUuid" in record:
        return False
    return "engine" in record or bool(re.fullmatch(_TIME_IN_MICROSECONDS, str(record.get("timestamp"))))


def without_peer_messages(prompt: str) -> str:
    """Return a prompt less the messages from other sessions that DOXA put before it."""
    if not prompt.lstrip().startswith(_FROM_PEERS):
        return prompt
    # The last such line counts, since a peer can write one too.
    _, end, typed = prompt.rpartition(_END_OF_PEER_MESSAGES)
    return typed if end else ""
