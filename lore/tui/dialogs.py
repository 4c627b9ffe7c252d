"""The two questions that a review can ask."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Footer, SelectionList, Static, TextArea

from lore.base.text import is_invisible, short, visible
from lore.core.model.facts import Fact
from lore.core.scopes_and_caps import cost

_KEYS: list[BindingType] = [
    Binding("ctrl+s", "done", "Approve", priority=True),
    Binding("escape", "dismiss", "Back", priority=True),
]


class Editing(ModalScreen[str]):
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


class Swapping(ModalScreen[list[str]]):
    BINDINGS: ClassVar = _KEYS

    def __init__(self, message: str, facts: list[Fact], ticked: list[str]) -> None:
        super().__init__()
        self._heading = f"{message} Space ticks the facts to give up."
        rows = [(Text(f"{cost(each.text):>5}  {visible(each.text)}"), short(each.item.key)) for each in facts]
        # A replaced fact of another scope makes no room, so it is not listed, but it still goes.
        listed = {key for _, key in rows}
        self._unlisted = [key for key in ticked if key not in listed]
        self._list = SelectionList(
            *sorted(((text, key, key in ticked) for text, key in rows), key=lambda row: not row[2])
        )

    def compose(self) -> ComposeResult:
        yield Vertical(Static(Text(visible(self._heading))), self._list, classes="dialog")
        yield Footer()

    def action_done(self) -> None:
        self.dismiss([*self._list.selected, *self._unlisted])
