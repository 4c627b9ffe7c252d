"""What an undo or a redo is about to do, as text and for the web page."""

from lore.core.model.ops import Value
from lore.core.write.changes import Change
from lore.memory import fact_diff, render_facts
from lore.memory.history_and_undo import UndoPlan


def heading(planned: UndoPlan) -> str:
    event = planned.event
    noun = "undo" if event.undo else "change"
    made_at = render_facts.utc_time(event.at)
    return f"This takes back the {noun} of {made_at}, {render_facts.attribution(event)} on {event.machine}:"


def plan_lines(planned: UndoPlan) -> list[str]:
    """Return each fact that would go or come back, under the name of its scope."""
    diffs_by_memory: dict[str, list[str]] = {}
    for change in planned.changes:
        diff = render_facts.diff_lines(_old_value(change), _new_value(change))
        diffs_by_memory.setdefault(change.space.name, []).extend(diff)
    shown = [heading(planned)]
    for name, diff in diffs_by_memory.items():
        shown.append(f"In {render_facts.memory_title(name)}:")
        shown += diff
    return shown


def diffs(planned: UndoPlan) -> list[list[fact_diff.DiffRow]]:
    """Return the rows of each change."""
    return [fact_diff.rows(_old_value(change), _new_value(change)) for change in planned.changes]


def _old_value(change: Change) -> Value | None:
    if change.target:
        return change.target.value
    return None


def _new_value(change: Change) -> Value | None:
    if isinstance(change.content, Value):
        return change.content
    return None
