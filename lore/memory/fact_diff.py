"""What a change does to a fact, row by row: to its text, to its globs and to each of its guards."""

from typing import Literal, NamedTuple

from msgspec.structs import replace

from lore.core.model.guards import describe
from lore.core.model.ops import Value
from lore.memory import render_labels


class DiffRow(NamedTuple):
    sign: Literal["+", "-", " "]
    part: Literal["text", "paths", "guard"]
    text: str
    guard: str = ""  # the description of a guard that starts to act

    @property
    def line(self) -> str:
        return f"  {self.sign} {self.text}"


def rows(was: Value | None, value: Value | None) -> list[DiffRow]:
    """Return the rows of a change. A text that stays as it is comes once, with no sign."""
    if was and value and changes_only_rules(was, value):
        return [*_rows_of_same_text(was, value), *guard_rows(was, value)]
    texts = []
    if was:
        texts.append(DiffRow("-", "text", render_labels.without_guards(was)))
    if value:
        texts.append(DiffRow("+", "text", render_labels.without_guards(value)))
    return [*texts, *guard_rows(was, value)]


def changes_only_rules(was: Value, value: Value) -> bool:
    """Return whether two values differ in their globs or guards, and in nothing else."""
    return was != value and replace(was, paths=value.paths, guards=value.guards) == value


def _rows_of_same_text(was: Value, value: Value) -> list[DiffRow]:
    if was.paths == value.paths:
        return [DiffRow(" ", "text", render_labels.without_guards(value))]
    return [
        DiffRow(" ", "text", render_labels.without_guards(replace(value, paths=()))),
        DiffRow("-", "paths", render_labels.globs_text(was.paths)),
        DiffRow("+", "paths", render_labels.globs_text(value.paths)),
    ]


def guard_rows(was: Value | None, value: Value | None) -> list[DiffRow]:
    """Return a row for each guard that stays, goes or comes.

    Guards are compared by what they do, so one whose reach changes with the fact's globs goes and comes.
    """
    before = _descriptions(was)
    after = _descriptions(value)
    kept = [DiffRow(" ", "guard", f"keeps the guard that {does}") for does in before if does in after]
    dropped = [DiffRow("-", "guard", f"drops the guard that {does}") for does in before if does not in after]
    added = [DiffRow("+", "guard", f"adds a guard that {does}", does) for does in after if does not in before]
    return [*kept, *dropped, *added]


def _descriptions(value: Value | None) -> list[str]:
    if value is None:
        return []
    return [describe(guard, value.paths) for guard in value.guards]


def rule_change_name(was: Value | None, value: Value | None) -> str:
    """Name a change of nothing but guards or globs, as in "add a guard to". Any other change has no such name."""
    if not was or not value or not changes_only_rules(was, value):
        return ""
    if was.paths != value.paths and was.guards != value.guards:
        return "change the paths and guards of"
    if was.paths != value.paths:
        return "change the paths of"
    added = set(value.guards) - set(was.guards)
    dropped = set(was.guards) - set(value.guards)
    guards = "a guard" if len(added | dropped) == 1 else "guards"
    if added and not dropped:
        return f"add {guards} to"
    if dropped and not added:
        return f"drop {guards} from"
    return "change the guards of"
