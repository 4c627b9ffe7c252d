"""This machine's record of the calls that guards stopped, and of the person's overrides. Light: the hook imports it."""

from __future__ import annotations

import os

from lore.base import files

FILE = "guard-events.log"
STOPPED = "stopped"
ALLOWED = "allowed"


class GuardEvent:
    def __init__(self, at: int, outcome: str, fact_key: str) -> None:
        self.at = at
        self.outcome = outcome
        self.fact_key = fact_key


def append(root: str, event: GuardEvent) -> None:
    """Add an event, if the disk allows. A guard acts whether or not it can be counted."""
    line = f"{event.at} {event.outcome} {event.fact_key}\n"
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
            case [at, outcome, fact_key] if at.isdecimal() and outcome in (STOPPED, ALLOWED):
                events.append(GuardEvent(int(at), outcome, fact_key))
    return events
