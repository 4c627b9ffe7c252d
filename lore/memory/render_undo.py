"""What an undo or a redo is about to do."""

from lore.core.model.ops import Value
from lore.core.write.changes import Change
from lore.memory import render_facts
from lore.memory.history_and_undo import Reversal


def heading(planned: Reversal) -> str:
    event = planned.event
    what = "undo" if event.undo else "change"
    return (
        f"This takes back the {what} of {render_facts.when(event.at)}, {render_facts.doer(event)} on {event.machine}:"
    )


def lines(planned: Reversal) -> list[str]:
    """Return each fact that would go or come back, under the name of its scope."""
    by_space: dict[str, list[str]] = {}
    for change in planned.changes:
        by_space.setdefault(change.space.name, []).extend(render_facts.diff(*_sides(change)))
    found = [heading(planned)]
    for name, differences in by_space.items():
        found += [f"In {render_facts.space_title(name)}:", *differences]
    return found


def changes_json(planned: Reversal) -> list[render_facts.Json]:
    return [
        {"was": was and was.statement, "text": value and value.statement} for was, value in map(_sides, planned.changes)
    ]


def _sides(change: Change) -> tuple[Value | None, Value | None]:
    was = change.target.value if change.target else None
    return was, change.content if isinstance(change.content, Value) else None
