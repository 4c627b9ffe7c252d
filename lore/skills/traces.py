"""A bounded copy of part of a conversation, to see later what went wrong. Its text comes scrubbed from the index."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from lore.core.model.conversations import Entry
from lore.skills.json_folder import Cabinet

MOST = 100
MAX_EVENT_BYTES, MAX_BYTES = 32 << 10, 512 << 10
_HEADER_BYTES = 16 << 10


class Event(Struct, frozen=True, omit_defaults=True):
    n: int
    role: str
    at: int
    text: str = ""
    file: str = ""
    call: int = 0
    status: int | None = None

    @property
    def entry(self) -> Entry:
        return Entry(self.role, self.text, self.file, self.call, self.status, self.at, id=self.n)


class Trace(Struct, frozen=True):
    engine: str
    session: str
    project: str
    cwd: str
    commit: str  # that the checkout was at when it began
    events: list[Event]
    left_out: int


def cabinet(root: Path) -> Cabinet[Trace]:
    return Cabinet(root / "traces", Trace, MOST)


def bounded(entries: Sequence[Entry]) -> list[Event]:
    """The first, which has the task, and as many of the last as fit."""
    room, kept = MAX_BYTES - _HEADER_BYTES, []
    for entry in (*entries[:1], *reversed(entries[1:])):
        text = entry.text
        while len(msgspec.json.encode(text)) > MAX_EVENT_BYTES:
            text = text[: len(text) * 3 // 4] + "…"
        event = Event(entry.position, entry.role, entry.at, text, entry.file, entry.call, entry.status)
        if (room := room - len(msgspec.json.encode(event)) - 1) < 0:
            break
        kept.append(event)
    return sorted(kept, key=lambda each: each.n)
