"""Finding which of the model's messages made a tool call, which hooks are not told. Light: the hook imports it."""

from __future__ import annotations

import os

from lore.agents.injected_context import UNREADABLE, map_transcript
from lore.base import fast_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

_TAIL = 8 << 20  # bytes at the transcript's end, in which the call has to be


def message_id(event: Mapping[str, Any]) -> str:
    """Return the id of the message that holds the event's call. It is empty if the transcript lacks that."""
    try:
        path = event["transcript_path"]
        if "agent_id" in event:
            path = os.path.join(path.removesuffix(".jsonl"), "subagents", f"agent-{event['agent_id']}.jsonl")
        needle = b'"type":"tool_use","id":' + fast_json.dumps(event["tool_use_id"]).encode()
        with map_transcript(path) as transcript:
            found = transcript.rfind(needle, max(len(transcript) - _TAIL, 0))
            if found < 0:
                return ""
            line = transcript[transcript.rfind(b"\n", 0, found) + 1 : transcript.find(b"\n", found)]
        return str(fast_json.loads(line)["message"]["id"])
    except UNREADABLE:
        return ""
