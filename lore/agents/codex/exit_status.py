"""Finding how one of Codex's commands ended, which its hooks are not told. Light: the hook imports it."""

from __future__ import annotations

import time

from lore.agents.injected_context import UNREADABLE, map_transcript
from lore.base import fast_json

# The client writes its transcript and runs the hook at about the same time.
_ATTEMPTS = 20
_PAUSE = 0.05  # seconds


def has_passed(transcript_path: object, call_id: str) -> bool:
    """Return False if the transcript says that the call failed. If nothing says how it ended, it counts as passed."""
    try:
        for _ in range(_ATTEMPTS):
            item = _completed_command(transcript_path, call_id)
            if item:
                return bool(item.get("exit_code") == 0)
            time.sleep(_PAUSE)
    except UNREADABLE:
        pass
    return True


def _completed_command(transcript_path: object, call_id: str) -> dict[str, object]:
    """Return the transcript's item for the call. It is empty if that is not written yet."""
    with map_transcript(transcript_path) as transcript:
        found = transcript.rfind(b'"CommandExecution","id":' + fast_json.dumps(call_id).encode())
        line_end = transcript.find(b"\n", max(found, 0))
        if found < 0 or line_end < 0:
            return {}
        line_start = transcript.rfind(b"\n", 0, found) + 1
        return dict(fast_json.loads(transcript[line_start:line_end])["payload"]["item"])
