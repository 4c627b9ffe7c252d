"""Traces: bounded copies of conversations, to see later what went wrong. Their text comes scrubbed from the index."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from lore.core.model.conversations import ThreadEntry
from lore.skills.json_folder import JsonFolder

MAX_TRACES = 100
MAX_EVENT_BYTES = 32 << 10
MAX_BYTES = 512 << 10
_HEADER_BYTES = 16 << 10


class TraceEvent(Struct, frozen=True, omit_defaults=True):
    """An entry of the conversation, as a trace keeps it."""

    n: int  # its position
    role: str
    at: int
    text: str = ""
    file: str = ""
    call: int = 0
    status: int | None = None

    @property
    def entry(self) -> ThreadEntry:
        return ThreadEntry(self.role, self.text, self.file, self.call, self.status, self.at, id=self.n)


class Trace(Struct, frozen=True):
    engine: str
    session: str
    project: str
    cwd: str
    commit: str  # that the checkout was at when it began
    events: list[TraceEvent]
    left_out: int  # how many entries did not fit

    @property
    def conversation(self) -> tuple[str, str]:
        return self.engine, self.session


def folder(root: Path) -> JsonFolder[Trace]:
    return JsonFolder(root / "traces", Trace, MAX_TRACES)


def events_that_fit(entries: Sequence[ThreadEntry]) -> list[TraceEvent]:
    """Return the first entry, which has the task, and as many of the last as fit in a trace."""
    room = MAX_BYTES - _HEADER_BYTES
    events = []
    for entry in (*entries[:1], *reversed(entries[1:])):
        text = entry.text
        while len(msgspec.json.encode(text)) > MAX_EVENT_BYTES:
            text = text[: len(text) * 3 // 4] + "…"
        event = TraceEvent(entry.position, entry.role, entry.at, text, entry.file, entry.call, entry.status)
        room -= len(msgspec.json.encode(event)) + 1  # with its comma
        if room < 0:
            break
        events.append(event)
    return sorted(events, key=lambda event: event.n)
