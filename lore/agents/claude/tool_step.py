"""Finding which of the model's messages made a tool call, which hooks are not told. Light: the hook imports it."""

from __future__ import annotations

import os
import time

from lore.agents.injected_context import UNREADABLE, map_transcript
from lore.base import fast_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

_TAIL = 8 << 20  # bytes at the transcript's end, in which the call has to be
# The client writes its transcript a moment after it has started the hook.
_ATTEMPTS = 50
_PAUSE = 0.02  # seconds


def message_id(event: Mapping[str, Any]) -> str:
    """Return the id of the message that holds the event's call. It is empty if the transcript lacks that."""
    try:
        path = event["transcript_path"]
        if "agent_id" in event:
            path = os.path.join(path.removesuffix(".jsonl"), "subagents", f"agent-{event['agent_id']}.jsonl")
        for _ in range(_ATTEMPTS):
            line = _line_of_call(path, event["tool_use_id"])
            if line:
                return str(fast_json.loads(line)["message"]["id"])
            time.sleep(_PAUSE)
    except UNREADABLE:
        pass
    return ""


def _line_of_call(path: str, call_id: str) -> bytes:
    """Return the transcript's record of the call. It is empty if that is not written yet."""
    with map_transcript(path) as transcript:
        needle = b'"type":"tool_use","id":' + fast_json.dumps(call_id).encode()
        found = transcript.rfind(needle, max(len(transcript) - _TAIL, 0))
        line_end = transcript.find(b"\n", max(found, 0))
        if found < 0 or line_end < 0:
            return b""
        return transcript[transcript.rfind(b"\n", 0, found) + 1 : line_end]
