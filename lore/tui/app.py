"""The browser: tabs, a search, a list, and the chosen row in full."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import ClassVar

from rich.console import Group
from rich.table import Column, Table
from rich.text import Text
from textual import on
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.widgets import Footer, Input, OptionList, Static, Tab, Tabs

from lore.admin import activity
from lore.admin.open_context import open_context
from lore.base import sqlite_errors
from lore.base.text import Line, one_line, short, visible
from lore.core.context import Context
from lore.core.gate import Actor
from lore.errors import CapExceeded, LoreError
from lore.review import card_details, decide, render_queue
from lore.review.card_details import Card
from lore.review.queue import Waiting
from lore.tui.dialogs import Editing, Swapping
from lore.tui.tabs import SHELVES, Row

_STYLES = {"  + ": "green", "  - ": "red", "  ! ": "bold yellow"}
_GLANCE_SECONDS = 0.4
_POLL_SECONDS = 1


def _text(lines: Iterable[Line]) -> Group:
    """Never markup, and with nothing that could act on the terminal. A line that wraps keeps its indent."""
    rows = []
    for line in (each if isinstance(each, str) else each[0] for each in lines):
        indent = 4 if line[:4] in _STYLES else min(len(line) - len(line.lstrip(" ")), 4)
        style = _STYLES.get(line[:4], "" if indent else "bold")
        cells = [Text(visible(each), style) for each in (line[:indent], line[indent:] or " ") if each]
        rows.append(row := Table.grid(*[Column(width=indent)] * bool(indent), Column(overflow="fold")))
        row.add_row(*cells)
    return Group(*rows)


class Browser(App[None]):
    TITLE = "lore"
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = "OptionList, TextArea"
    CSS = """
        Input { margin: 0 1; }
        Input:focus { background: $primary-muted; }
        #rows { width: 2fr; height: 1fr; max-height: 100%; }
        #pane { width: 3fr; padding: 1 2; }
        #pane:focus { background: $surface; }
        ModalScreen { align: center middle; }
        .dialog { width: 80%; height: 70%; padding: 1 2; border: round $primary; background: $surface; }
        .dialog > Static { margin-bottom: 1; }
        .dialog > TextArea, .dialog > SelectionList { height: 1fr; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "approve", "Approve"),
        Binding("n", "reject", "Reject"),
        Binding("e", "edit", "Edit"),
        *(
            Binding(str(number), f"pick({number})", "Take version", show=number == 1, key_display="1-9")
            for number in range(1, 10)
        ),
        *(
            Binding(str(number), f"replace({number})", f"Replace fact {number}")
            for number in range(1, card_details.MAX_RELATED + 1)
        ),
        Binding("slash", "focus('query')", "Search"),
        Binding("right", "turn(1)", show=False),
        Binding("left", "turn(-1)", show=False),
        Binding("j", "move(1)", show=False),
        Binding("k", "move(-1)", show=False),
        Binding("escape", "focus('rows')", show=False),
        Binding("q", "quit", "Quit"),
    ]

    def __init__(self, env: Mapping[str, str], cwd: Path, actor: Actor) -> None:
        super().__init__()
        self._caller = env, cwd, actor
        self._shelf = 0
        self._query = ""
        self._rows: list[Row] = []
        self._shown: Row | None = None
        self._card: Card | None = None
        self._shown_since = 0.0
        self._place = 0

    def compose(self) -> ComposeResult:
        yield Tabs(*(Tab(each.name, id=f"tab-{number}") for number, each in enumerate(SHELVES)))
        yield Input(placeholder="/ searches, and ← → change the tab", id="query", compact=True)
        yield Horizontal(OptionList(id="rows"), VerticalScroll(Static(id="detail"), id="pane"))
        yield Footer()

    def on_mount(self) -> None:
        self.query_one(Tabs).can_focus = False
        self.set_interval(_POLL_SECONDS, self._follow)

    @contextmanager
    def _opened(self) -> Iterator[Context]:
        """A failure is shown, and the browser goes on."""
        ctx = open_context(*self._caller)
        try:
            with sqlite_errors.naming(ctx.root), ctx:
                yield ctx
        except LoreError as error:
            self.notify(visible(str(error)), title=error.code, severity="error", markup=False)

    @on(Tabs.TabActivated)
    def _turned(self, event: Tabs.TabActivated) -> None:
        self._shelf, self._query, self._shown = int(str(event.tab.id).removeprefix("tab-")), "", None
        self.query_one(Input).value = ""
        self._load()

    @on(Input.Submitted)
    def _searched(self, event: Input.Submitted) -> None:
        self._query, self._shown = event.value.strip(), None
        self._load()
        self.query_one("#rows").focus()

    @on(OptionList.OptionHighlighted, "#rows")
    def _highlighted(self) -> None:
        self._show()

    @on(OptionList.OptionSelected, "#rows")
    def _selected(self) -> None:
        self.query_one("#pane").focus()

    def _follow(self) -> None:
        if len(self.screen_stack) == 1:
            with self._opened() as ctx:
                if activity.changes(ctx, None)[0] != self._place:
                    self._load()

    def _load(self) -> None:
        """The chosen row stays chosen, or else its place does."""
        options, self._rows = self.query_one("#rows", OptionList), []
        with self._opened() as ctx:
            self._place = activity.changes(ctx, None)[0]
            self._rows = SHELVES[self._shelf].rows(ctx, self._query)
        keys, place = [each.key for each in self._rows], (options.highlighted or 0) if self._shown else 0
        options.set_options(
            Text.assemble(visible(one_line(each.title, 90)), (f"\n{visible(each.about)}", "dim")) for each in self._rows
        )
        if keys:
            options.highlighted = (
                keys.index(self._shown.key) if self._shown and self._shown.key in keys else min(place, len(keys) - 1)
            )
        self._show()

    def _show(self) -> None:
        place = self.query_one("#rows", OptionList).highlighted
        row = self._rows[place] if place is not None and place < len(self._rows) else None
        if row and row is self._shown:
            return
        is_new = not row or not self._shown or row.key != self._shown.key
        if is_new:
            self.query_one("#pane").scroll_home(animate=False)
        self._shown, lines = row, list[Line](["Nothing found." if self._query else SHELVES[self._shelf].nothing])
        before, self._card = self._card, None
        with self._opened() as ctx:
            if row and isinstance(row.detail, Waiting):
                self._card = card_details.one(ctx, row.detail)
                lines = [*render_queue.card_lines(self._card)]
            elif row and callable(row.detail):
                lines = list(row.detail(ctx))
        has_other_facts = before and self._card and before.related != self._card.related
        if is_new or has_other_facts:
            self._shown_since = time.monotonic()
        self.query_one("#detail", Static).update(_text(lines))
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action not in ("approve", "reject", "edit", "pick", "replace"):
            return True
        if not self._card:
            return False
        if action == "replace":
            return parameters[0] in range(1, len(self._card.replaceable) + 1)
        entry = self._card.waiting.entry
        is_open, choices = entry.source != "notice" and entry.reason != "stale", len(entry.choices)
        can_pick = choices > 1 and parameters[:1] in [(each + 1,) for each in range(choices)]
        return {"approve": is_open and choices < 2, "edit": is_open and bool(entry.value), "pick": can_pick}.get(
            action, True
        )

    @property
    def _meant(self) -> Card | None:
        """A card that has only just appeared takes no key: it may have replaced the one that was meant."""
        return self._card if time.monotonic() - self._shown_since >= _GLANCE_SECONDS else None

    def action_turn(self, step: int) -> None:
        self.query_one(Tabs).active = f"tab-{(self._shelf + step) % len(SHELVES)}"

    def action_move(self, step: int) -> None:
        options = self.query_one("#rows", OptionList)
        options.action_cursor_down() if step > 0 else options.action_cursor_up()

    def _has_read_it(self) -> bool:
        """Until the card's end is in sight, the key turns its page instead."""
        pane = self.query_one("#pane")
        if (left := round(pane.max_scroll_y - pane.scroll_y)) > 0:
            pane.scroll_page_down(animate=False)
            self.clear_notifications()
            self.notify("It goes on. It can be approved once you have seen its end.")
        return left <= 0

    def action_approve(self) -> None:
        if (card := self._meant) and self._has_read_it():
            self._approve(card)

    def action_pick(self, number: int) -> None:
        if (card := self._meant) and self._has_read_it():
            self._approve(card, pick=number)

    def action_replace(self, number: int) -> None:
        if (card := self._meant) and self._has_read_it():
            self._approve(card, swap=[short(card.replaceable[number - 1].fact.item.key)])

    def action_edit(self) -> None:
        if (card := self._meant) and (value := card.waiting.entry.value):
            self._edit(card, value.body or value.text)

    def action_reject(self) -> None:
        if card := self._meant:
            with self._opened() as ctx:
                self._tell(render_queue.decided(decide.reject(ctx, [card.waiting.entry.id])[0]))

    def _edit(self, card: Card, text: str, problem: str = "") -> None:
        self.push_screen(Editing(text, problem), lambda new: None if new is None else self._approve(card, text=new))

    def _approve(self, card: Card, text: str | None = None, pick: int | None = None, swap: Sequence[str] = ()) -> None:
        with self._opened() as ctx:
            try:
                [result] = decide.approve(ctx, [card.waiting.entry.id], text=text, pick=pick, swap=swap, shown=card)
            except LoreError as error:
                if isinstance(error, CapExceeded) and isinstance(more := error.details.get("swap"), list) and more:
                    dialog = Swapping(error.message, decide.swappable(ctx, card.waiting), [*swap, *more])
                    self.push_screen(dialog, lambda chosen: self._approve(card, text, pick, chosen) if chosen else None)
                elif text is not None:
                    self._edit(card, text, str(error))
                else:
                    raise
            else:
                self._tell(render_queue.decided(result, seen=True))

    def _tell(self, lines: list[str]) -> None:
        self.notify("\n".join(map(visible, lines)), markup=False)
        self._load()
