"""The JSON of a replay: what guards would have stopped in the indexed history."""

from msgspec import Struct


class ReplayExampleJson(Struct):
    """A command, or the path of an edit, that a guard would have stopped."""

    text: str
    at: str
    engine: str
    session: str


class GuardReplayJson(Struct):
    """One guard's replay. `unit` says what `total` counts, and `note` what the index keeps too little of."""

    kind: str
    pattern: str
    before: str | None
    stopped: int
    total: int
    unit: str
    examples: list[ReplayExampleJson]
    note: str


class FactReplayJson(Struct):
    """The replays of the guards of a fact or a proposal."""

    id: str
    text: str
    guards: list[GuardReplayJson]
