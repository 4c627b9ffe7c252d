"""A guard's replay in plain lines."""

from lore.base.text import one_line, visible
from lore.guards.replay_shapes import GuardReplayJson

_EXAMPLE_CHARS = 100


def summary(replay: GuardReplayJson) -> str:
    """Return one line, such as "would have stopped 3 of 4,210 commands"."""
    if not replay.total:
        return f"no indexed {replay.unit} to try it on"
    unit = replay.unit
    if replay.total == 1:
        unit = unit.replace("commands and edits", "command or edit").removesuffix("s")
    return f"would have stopped {replay.stopped:,} of {replay.total:,} {unit}"


def lines(replay: GuardReplayJson) -> list[str]:
    """Return the summary, and below it the latest examples and the note."""
    details = [f"{example.at[:10]}  {visible(one_line(example.text, _EXAMPLE_CHARS))}" for example in replay.examples]
    if replay.note and replay.total:
        details.append(replay.note)
    return [summary(replay), *(f"  {detail}" for detail in details)]
