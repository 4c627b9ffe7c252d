"""This machine's record of the calls that guards stopped, and of the person's overrides. Light: the hook imports it."""

from __future__ import annotations

import os
import zlib

from lore.base import files

FILE = "guard-events.log"
STOPPED = "stopped"
ALLOWED = "allowed"


class GuardEvent:
    def __init__(self, at: int, outcome: str, fact_key: str, conversation: str) -> None:
        self.at = at
        self.outcome = outcome
        self.fact_key = fact_key
        self.conversation = conversation  # from `conversation_tag`


def conversation_tag(session: str) -> str:
    """Return a short word that tells a conversation from others, and does not name it."""
    return f"{zlib.crc32(session.encode(errors='replace')):08x}"


def append(root: str, event: GuardEvent) -> None:
    """Add an event, if the disk allows. A guard acts whether or not it can be counted."""
    line = f"{event.at} {event.outcome} {event.fact_key} {event.conversation}\n"
    try:
        descriptor = os.open(os.path.join(root, FILE), os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        with open(descriptor, "w", encoding="ascii") as log:
            log.write(line)
    except OSError:
        pass


def read(root: str) -> list[GuardEvent]:
    """Return the events, the oldest first. A line that a full disk cut short is left out."""
    events = []
    for line in (files.read_text(os.path.join(root, FILE)) or "").splitlines():
        match line.split():
            case [at, outcome, fact_key, conversation] if at.isdecimal() and outcome in (STOPPED, ALLOWED):
                events.append(GuardEvent(int(at), outcome, fact_key, conversation))
    return events
