"""The terminal browser's dialogs: rewording a proposal, choosing facts to give up for it, and removing guards."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Footer, SelectionList, Static, TextArea

from lore.base.text import is_invisible, short_id, visible
from lore.core.caps_and_overflow import cost_against_cap
from lore.core.model.facts import StoredFact
from lore.core.model.guards import describe
from lore.core.model.ops import Guard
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


class SwapDialog(ModalScreen[list[str]]):
    BINDINGS: ClassVar = _KEYS

    def __init__(self, message: str, facts: list[StoredFact], ticked: list[str]) -> None:
        super().__init__()
        self._heading = f"{message} Space ticks the facts to give up."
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
        listed = {short_id(fact.item.key) for fact in facts}
        self._unlisted = [key for key in ticked if key not in listed]

    def compose(self) -> ComposeResult:
        yield Vertical(Static(Text(visible(self._heading))), self._list, classes="dialog")
        yield Footer()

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
