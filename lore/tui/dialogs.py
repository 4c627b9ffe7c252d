"""The terminal browser's dialogs: rewording a proposal, choosing its scope, making room for it, and removing guards."""

from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.events import Mount
from textual.screen import ModalScreen
from textual.widgets import Footer, SelectionList, Static, TextArea

from lore.base.text import is_invisible, pluralize, short_id, visible
from lore.core.caps_and_overflow import cost_against_cap
from lore.core.model.facts import StoredFact
from lore.core.model.guards import describe
from lore.core.model.ops import Guard
from lore.errors import CapExceeded
from lore.memory import render_labels

_KEYS: list[BindingType] = [
    Binding("ctrl+s", "done", "Approve", priority=True),
    Binding("escape", "dismiss", "Back", priority=True),
]


class EditDialog(ModalScreen[str]):
    BINDINGS: ClassVar = _KEYS

    def __init__(self, text: str, problem: str = "") -> None:
        super().__init__()
        self._text = "".join(char for char in text if char in "\n\t" or not is_invisible(char))
        self._heading = problem or "Approve it in your own words."

    def compose(self) -> ComposeResult:
        yield Vertical(Static(Text(visible(self._heading))), TextArea(self._text), classes="dialog")
        yield Footer()

    def action_done(self) -> None:
        self.dismiss(self.query_one(TextArea).text)


class ScopeDialog(ModalScreen[str]):
    BINDINGS: ClassVar = [
        Binding("p", "dismiss('project')", "Project"),
        Binding("u", "dismiss('user')", "User"),
        Binding("m", "dismiss('machine')", "Machine"),
        Binding("escape", "dismiss", "Back", priority=True),
    ]

    def compose(self) -> ComposeResult:
        lines = [
            "Where does it hold? The card is shown there before you approve it.",
            "p  project: in one project",
            "u  user: for you, in every project",
            "m  machine: on this machine, in every project",
        ]
        yield Vertical(*(Static(Text(line)) for line in lines), classes="dialog")
        yield Footer()


class SwapDialog(ModalScreen[list[str]]):
    BINDINGS: ClassVar = _KEYS

    def __init__(
        self, refusal: CapExceeded, facts: list[StoredFact], *, given_up: Sequence[str], suggested: Sequence[str]
    ) -> None:
        super().__init__()
        self._heading = f"{refusal.message} Space ticks the facts to give up."
        self._costs = {short_id(fact.item.key): cost_against_cap(fact.text) for fact in facts}
        self._needed = int(str(refusal.details["over_by"])) + self._cost_of(given_up)
        self._total = Static()
        ticked = [*given_up, *suggested]
        ticked_rows = []
        other_rows = []
        for fact in facts:
            key = short_id(fact.item.key)
            label = Text(f"{cost_against_cap(fact.text):>5}  {visible(render_labels.with_guards(fact.value))}")
            if key in ticked:
                ticked_rows.append((label, key, True))
            else:
                other_rows.append((label, key, False))
        self._list = SelectionList(*ticked_rows, *other_rows)
        # A replaced fact of another scope makes no room, so it is not listed, but it still goes.
        self._unlisted = [key for key in ticked if key not in self._costs]

    def _cost_of(self, keys: Sequence[str]) -> int:
        return sum(self._costs.get(key, 0) for key in keys)

    def compose(self) -> ComposeResult:
        yield Vertical(Static(Text(visible(self._heading))), self._total, self._list, classes="dialog")
        yield Footer()

    @on(Mount)
    @on(SelectionList.SelectedChanged)
    def _show_total(self) -> None:
        freed = self._cost_of(self._list.selected)
        self._total.update(Text(f"This frees {pluralize(freed, 'character')}, and {self._needed:,} must go."))

    def action_done(self) -> None:
        self.dismiss([*self._list.selected, *self._unlisted])


class RemoveGuardsDialog(ModalScreen[list[Guard]]):
    BINDINGS: ClassVar = [
        Binding("ctrl+s", "done", "Remove", priority=True),
        Binding("escape", "dismiss", "Back", priority=True),
    ]

    def __init__(self, fact: StoredFact) -> None:
        super().__init__()
        self._heading = f'Space ticks the guards to remove. The fact stays: "{fact.text}"'
        value = fact.value
        is_only = len(value.guards) == 1
        rows = [(Text(visible(describe(guard, value.paths))), guard, is_only) for guard in value.guards]
        self._list = SelectionList(*rows)

    def compose(self) -> ComposeResult:
        yield Vertical(Static(Text(visible(self._heading))), self._list, classes="dialog")
        yield Footer()

    def action_done(self) -> None:
        self.dismiss(self._list.selected)
