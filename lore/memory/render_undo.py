"""What an undo or a redo is about to do, as text and for the web page."""

from lore.core.model.ops import Value
from lore.core.write.changes import Change
from lore.memory import render_facts
from lore.memory.fact_shapes import statement_of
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


def changes_json(planned: UndoPlan) -> list[dict[str, str | None]]:
    return [
        {"was": statement_of(_old_value(change)), "text": statement_of(_new_value(change))}
        for change in planned.changes
    ]


def _old_value(change: Change) -> Value | None:
    if change.target:
        return change.target.value
    return None


def _new_value(change: Change) -> Value | None:
    if isinstance(change.content, Value):
        return change.content
    return None
