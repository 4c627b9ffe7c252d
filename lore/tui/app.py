"""`lore tui`, the terminal browser: tabs, a search, a list, and the chosen row in full."""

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
from lore.base.text import OutputLine, one_line, short_id, visible
from lore.core.context import Context
from lore.core.gate import Actor
from lore.core.model.ops import Guard
from lore.errors import CapExceeded, LoreError
from lore.guards import edit_guards
from lore.memory import first_sync, render_facts
from lore.publishing import follow_repository, publish_facts, publishable
from lore.review import card_details, change_scope, decide, render_queue, undo_rejection
from lore.review.card_details import ReviewCard
from lore.review.review_queue import QueueItem
from lore.tui.dialogs import EditDialog, RemoveGuardsDialog, ScopeDialog, SwapDialog
from lore.tui.tabs import TABS, BrowserRow, review_rows

_STYLES = {"  + ": "green", "  - ": "red", "  ! ": "bold yellow"}
_MAX_INDENT = 4
_MIN_SECONDS_ON_SCREEN = 0.4  # before a card takes a key
_POLL_SECONDS = 1
_CARD_ACTIONS = ("approve", "approve_without_guards", "reject", "edit", "pick", "replace", "change_scope")


def _renderable(lines: Iterable[OutputLine]) -> Group:
    """Return the lines as plain text: never as markup, and with nothing that could act on the terminal."""
    return Group(*(_indented(line if isinstance(line, str) else line[0]) for line in lines))


def _indented(line: str) -> Table:
    """Return a line as a grid, so that it keeps its indent where it wraps. A line with no indent is a heading."""
    mark = line[:_MAX_INDENT]
    if mark in _STYLES:
        indent = _MAX_INDENT
        style = _STYLES[mark]
    else:
        indent = len(mark) - len(mark.lstrip(" "))
        style = "" if indent else "bold"
    text = Text(visible(line[indent:] or " "), style)
    if indent:
        grid = Table.grid(Column(width=indent), Column(overflow="fold"))
        grid.add_row(Text(visible(line[:indent]), style), text)
    else:
        grid = Table.grid(Column(overflow="fold"))
        grid.add_row(text)
    return grid


def _option(row: BrowserRow) -> Text:
    return Text.assemble(visible(one_line(row.title, 90)), (f"\n{visible(row.subtitle)}", "dim"))


def _at_stake(card: ReviewCard | None) -> object:
    """Return what a key on a card would store or give up."""
    if not card:
        return None
    return card.waiting.entry.value, card.waiting.entry.was, card.waiting.entry.item, card.related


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
        Binding("p", "approve_and_publish", "Publish"),
        Binding("w", "approve_without_guards", "Without guard"),
        Binding("g", "remove_guards", "Remove guard"),
        Binding("n", "reject", "Reject"),
        Binding("e", "edit", "Edit"),
        Binding("m", "change_scope", "Scope"),
        Binding("u", "undo_rejection", "Undo reject"),
        Binding("a", "toggle_projects", "All projects", show=False),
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
        self._tab = 0
        self._query = ""
        self._rows: list[BrowserRow] = []
        self._shown: BrowserRow | None = None
        self._card: ReviewCard | None = None
        self._can_publish = False
        self._shown_since = 0.0
        self._log_position = 0
        self._all_projects = False
        self._chosen_scopes: dict[str, str] = {}  # by the proposal's id
        self._rejected: list[str] = []  # the ids that `u` can bring back, the last at the end

    @property
    def _is_reviewing(self) -> bool:
        return TABS[self._tab].rows is review_rows

    def compose(self) -> ComposeResult:
        yield Tabs(*(Tab(tab.name, id=f"tab-{number}") for number, tab in enumerate(TABS)))
        yield Input(placeholder="/ searches, and ← → change the tab", id="query", compact=True)
        yield Horizontal(OptionList(id="rows"), VerticalScroll(Static(id="detail"), id="pane"))
        yield Footer()

    def on_mount(self) -> None:
        self.query_one(Tabs).can_focus = False
        with self._opened() as ctx:
            follow_repository.follow_here(ctx)
        self.set_interval(_POLL_SECONDS, self._reload_if_changed)

    @contextmanager
    def _opened(self) -> Iterator[Context]:
        """Yield a context. A failure is shown, and the browser goes on."""
        ctx = open_context(*self._caller)
        try:
            with sqlite_errors.as_lore_errors(ctx.root), ctx:
                yield ctx
        except LoreError as error:
            self.notify(visible(str(error)), title=error.code, severity="error", markup=False)

    @on(Tabs.TabActivated)
    def _tab_activated(self, event: Tabs.TabActivated) -> None:
        self._tab = int(str(event.tab.id).removeprefix("tab-"))
        self._query = ""
        self._shown = None
        self.query_one(Input).value = ""
        self._load()

    @on(Input.Submitted)
    def _query_submitted(self, event: Input.Submitted) -> None:
        self._query = event.value.strip()
        self._shown = None
        self._load()
        self.query_one("#rows").focus()

    @on(OptionList.OptionHighlighted, "#rows")
    def _row_highlighted(self) -> None:
        self._show()

    @on(OptionList.OptionSelected, "#rows")
    def _row_selected(self) -> None:
        self.query_one("#pane").focus()

    def _reload_if_changed(self) -> None:
        if len(self.screen_stack) == 1:  # no dialog is open
            with self._opened() as ctx:
                if activity.changes_since(ctx, None)[0] != self._log_position:
                    self._load()

    def _load(self, highlight: str = "") -> None:
        """Fill the list with the tab's rows. `highlight` is the key of a row to go to."""
        options = self.query_one("#rows", OptionList)
        self._rows = []
        with self._opened() as ctx:
            self._log_position = activity.changes_since(ctx, None)[0]
            if self._is_reviewing:
                self._rows = review_rows(ctx, self._query, everything=self._all_projects)
            else:
                self._rows = TABS[self._tab].rows(ctx, self._query)
        earlier_index = options.highlighted or 0
        options.set_options(_option(row) for row in self._rows)
        if self._rows:
            options.highlighted = self._index_to_highlight(earlier_index, highlight)
        self._show()

    def _index_to_highlight(self, earlier_index: int, wanted_key: str) -> int:
        """Return where the wanted row is, or else where the chosen row now is or, if it has gone, where it was."""
        keys = [row.key for row in self._rows]
        if wanted_key in keys:
            return keys.index(wanted_key)
        if not self._shown:
            return 0
        if self._shown.key in keys:
            return keys.index(self._shown.key)
        return min(earlier_index, len(keys) - 1)

    def _show(self) -> None:
        """Show the highlighted row in full."""
        index = self.query_one("#rows", OptionList).highlighted
        row = None
        if index is not None and index < len(self._rows):
            row = self._rows[index]
        if row and row is self._shown:
            return
        is_new = not row or not self._shown or row.key != self._shown.key
        if is_new:
            self.query_one("#pane").scroll_home(animate=False)
        earlier_card = self._card
        self._shown = row
        self._card, lines = self._read_detail(row)
        if is_new or _at_stake(earlier_card) != _at_stake(self._card):
            self._shown_since = time.monotonic()
        self.query_one("#detail", Static).update(_renderable(lines))
        self.refresh_bindings()

    def _read_detail(self, row: BrowserRow | None) -> tuple[ReviewCard | None, list[OutputLine]]:
        """Return the row's card, if it is one to review, and the lines to show."""
        card = None
        self._can_publish = False
        lines: list[OutputLine] = ["Nothing found." if self._query else TABS[self._tab].empty_message]
        with self._opened() as ctx:
            if not row and TABS[self._tab].name == "Memory" and first_sync.is_awaited(ctx):
                lines = [*first_sync.remarks(ctx)]
            if row and isinstance(row.detail, QueueItem):
                item = row.detail
                if change_scope.can_change(item.entry):
                    item = change_scope.in_scope(ctx, item, self._chosen_scopes.get(item.entry.id))
                card = card_details.full_card(ctx, item)
                self._can_publish = publishable.can_approve_and_publish(ctx, item)
                heading, *rest = render_queue.card_lines(card)
                lines = [heading, f"  {render_queue.audience(item)}", *rest]
            elif row and callable(row.detail):
                lines = list(row.detail(ctx))
        return card, lines

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Tell Textual whether a key applies to what is shown."""
        if action == "remove_guards":
            return bool(self._shown and self._shown.fact and self._shown.fact.value.guards)
        if action == "approve_and_publish":
            return self._can_publish
        if action == "toggle_projects":
            return self._is_reviewing
        if action == "undo_rejection":
            return self._is_reviewing and bool(self._rejected)
        if action in _CARD_ACTIONS:
            return self._card_offers(action, parameters)
        return True

    def _card_offers(self, action: str, parameters: tuple[object, ...]) -> bool:
        if not self._card:
            return False
        entry = self._card.waiting.entry
        if action == "change_scope":
            return change_scope.can_change(entry)
        is_open = entry.source != "notice" and entry.reason != "stale"
        versions = len(entry.choices)
        if action == "approve":
            return is_open and versions < 2
        if action == "approve_without_guards":
            return bool(render_queue.without_guards_label(entry))
        if action == "edit":
            return is_open and bool(entry.value)
        if action == "pick":
            return versions > 1 and parameters[0] in range(1, versions + 1)
        if action == "replace":
            return parameters[0] in range(1, len(self._card.replaceable) + 1)
        return True

    def _card_for_key(self) -> ReviewCard | None:
        """Return the card on screen, unless it has only just appeared: it may have replaced the one that was meant."""
        if time.monotonic() - self._shown_since < _MIN_SECONDS_ON_SCREEN:
            return None
        return self._card

    def action_turn(self, step: int) -> None:
        self.query_one(Tabs).active = f"tab-{(self._tab + step) % len(TABS)}"

    def action_move(self, step: int) -> None:
        options = self.query_one("#rows", OptionList)
        if step > 0:
            options.action_cursor_down()
        else:
            options.action_cursor_up()

    def _card_to_approve(self) -> ReviewCard | None:
        """Return the card on screen if its end is in sight. Until then, turn its page instead."""
        card = self._card_for_key()
        if not card:
            return None
        pane = self.query_one("#pane")
        if round(pane.max_scroll_y - pane.scroll_y) <= 0:
            return card
        pane.scroll_page_down(animate=False)
        self.clear_notifications()
        self.notify("It goes on. It can be approved once you have seen its end.")
        return None

    def action_approve(self) -> None:
        card = self._card_to_approve()
        if card:
            self._approve(card)

    def action_approve_and_publish(self) -> None:
        card = self._card_to_approve()
        if card:
            self._approve(card, publish=True)

    def action_approve_without_guards(self) -> None:
        card = self._card_to_approve()
        if card:
            self._approve(card, without_guards=True)

    def action_remove_guards(self) -> None:
        fact = self._shown.fact if self._shown else None
        if not fact:
            return

        def remove(guards: list[Guard] | None) -> None:
            if guards:
                with self._opened() as ctx:
                    result = edit_guards.remove(ctx, fact.item.key, guards)
                    self._report_and_reload(render_facts.result_lines(result))

        self.push_screen(RemoveGuardsDialog(fact), remove)

    def action_pick(self, number: int) -> None:
        card = self._card_to_approve()
        if card:
            self._approve(card, pick=number)

    def action_replace(self, number: int) -> None:
        card = self._card_to_approve()
        if card:
            replaced = card.replaceable[number - 1].fact
            self._approve(card, swap=[short_id(replaced.item.key)])

    def action_edit(self) -> None:
        card = self._card_for_key()
        if card and card.waiting.entry.changes_guards:
            card = self._card_to_approve()  # the dialog shows only the text
        if card and card.waiting.entry.value:
            value = card.waiting.entry.value
            self._edit(card, value.body or value.text)

    def action_reject(self) -> None:
        card = self._card_for_key()
        if card:
            with self._opened() as ctx:
                result = decide.reject(ctx, [card.waiting.entry.id])[0]
                lines = render_queue.decision_lines(result)
                if card.waiting.entry.is_open_proposal:
                    self._rejected.append(card.waiting.entry.id)
                    lines.append("u undoes it.")
                self._report_and_reload(lines)

    def action_undo_rejection(self) -> None:
        with self._opened() as ctx:
            [result] = undo_rejection.undo(ctx, [self._rejected.pop()])
            self._report_and_reload([render_queue.reopened_line(result)], highlight=result.id)

    def action_change_scope(self) -> None:
        card = self._card_for_key()
        if not card:
            return

        def show_there(scope: str | None) -> None:
            if scope:
                self._chosen_scopes[card.waiting.entry.id] = scope
                self._load()

        self.push_screen(ScopeDialog(), show_there)

    def action_toggle_projects(self) -> None:
        self._all_projects = not self._all_projects
        self._load()

    def _edit(self, card: ReviewCard, text: str, problem: str = "") -> None:
        def approve_reworded(new_text: str | None) -> None:
            if new_text is not None:
                self._approve(card, text=new_text)

        self.push_screen(EditDialog(text, problem), approve_reworded)

    def _approve(
        self,
        card: ReviewCard,
        text: str | None = None,
        pick: int | None = None,
        swap: Sequence[str] = (),
        without_guards: bool = False,
        publish: bool = False,
        was_chosen: bool = False,
    ) -> None:
        """Approve the card. If it does not fit, ask what to give up; if a new wording is refused, ask for another.

        `was_chosen` says that the person ticked `swap` themselves, so that nothing more is ticked for them.
        """

        def approve_with_swap(chosen: list[str] | None) -> None:
            if chosen is not None:
                self._approve(card, text, pick, chosen, without_guards, publish, was_chosen=True)

        with self._opened() as ctx:
            try:
                [result] = decide.approve(
                    ctx,
                    [card.waiting.entry.id],
                    text=text,
                    pick=pick,
                    swap=swap,
                    shown=card,
                    without_guards=without_guards,
                    scope=card.waiting.chosen_scope,
                )
            except LoreError as error:
                suggested = error.details.get("swap")
                if isinstance(error, CapExceeded) and isinstance(suggested, list) and suggested:
                    facts = decide.swappable_facts(ctx, card.waiting)
                    dialog = SwapDialog(error, facts, given_up=swap, suggested=[] if was_chosen else suggested)
                    self.push_screen(dialog, approve_with_swap)
                elif text is not None:
                    self._edit(card, text, str(error))
                else:
                    raise
            else:
                lines = render_queue.decision_lines(result, already_shown=True)
                if publish:
                    lines += publish_facts.publish_and_report(ctx, result, with_diff=False)
                self._report_and_reload(lines)

    def _report_and_reload(self, lines: list[str], highlight: str = "") -> None:
        self.notify("\n".join(visible(line) for line in lines), markup=False)
        self._load(highlight)
