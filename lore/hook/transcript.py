"""Reading back from a client's transcript which memory its history holds, for a resume, a fork or a subagent."""

from __future__ import annotations

import json
import mmap
import os

from lore.recall import snapshot

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from lore.recall.snapshot import Memory

# Inside a JSON string a quote is escaped, so no prompt or tool output can contain these.
_MARKS = {
    "claude": (b'"subtype":"compact_boundary"', b'"type":"hook_additional_context"'),
    "codex": (b'"type":"compacted"', b'["hooks.additional_context"]'),
}
_MAX_FORKS = 20


class History:
    """`memory` is None if no block of ours is in it."""

    def __init__(self, engine: str, path: object) -> None:
        self.memory: Memory | None = None
        self.compacted = False
        self.readable = isinstance(path, str)
        try:
            if isinstance(path, str):
                self._read(engine, path, None, _MAX_FORKS)
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            self.memory, self.readable = None, False

    def _read(self, engine: str, path: str, end: int | None, forks: int) -> None:
        compaction, injection = _MARKS[engine]
        if not os.path.isfile(path):
            raise FileNotFoundError(path)
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            end = min(end or len(data), len(data))
            start = data.rfind(compaction, 0, end)
            if start >= 0:
                self.compacted = True
            elif engine == "codex" and forks:
                self._read_parent(path, json.loads(data.readline())["payload"].get("history_base"), forks)
            position = data.find(b"\n", start) if start >= 0 else 0
            while position >= 0 and (found := data.find(injection, position, end)) >= 0:
                position = data.find(b"\n", found)
                if position >= 0:
                    self._absorb(json.loads(data[data.rfind(b"\n", 0, found) + 1 : position]))

    def _read_parent(self, path: str, base: Any, forks: int) -> None:
        """A Codex fork copies nothing: it names its parent, and how much of it."""
        if base:
            import glob

            sessions = os.path.abspath(os.path.join(path, *[os.pardir] * 4))
            name = f"rollout-*-{glob.escape(base['thread_id'])}.jsonl"
            parent = glob.glob(os.path.join(glob.escape(sessions), "*", "*", "*", name))[0]
            self._read("codex", parent, base.get("end_byte_offset"), forks - 1)

    def _absorb(self, record: Any) -> None:
        if record.get("type") == "attachment":
            texts = record["attachment"].get("content", [])
        elif record.get("type") == "response_item" and record["payload"].get("role") == "developer":
            texts = [each.get("text", "") for each in record["payload"]["content"]]
        else:
            return
        for text in texts:
            if text.startswith(snapshot.OPENING):
                self.memory = snapshot.absorb(self.memory or {}, text)
