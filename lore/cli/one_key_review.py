"""The review in a terminal: one card and one key per decision."""

import sys
from collections import Counter

import click

from lore.base.text import is_invisible, short_id
from lore.cli import output
from lore.core.caps_and_overflow import cost_against_cap
from lore.core.context import Context
from lore.core.find_by_name import MEMORY_SCOPES
from lore.core.model.facts import StoredFact
from lore.core.model.ops import Value
from lore.errors import (
    CapExceeded,
    EmptyText,
    InvalidName,
    InvalidSkill,
    InvalidValue,
    MatchAmbiguous,
    MatchNotFound,
    Stale,
    TooLarge,
)
from lore.memory import render_facts, render_labels
from lore.publishing import publish_facts, publishable
from lore.review import card_details, change_scope, decide, render_queue, review_queue, undo_rejection
from lore.review.card_details import ReviewCard
from lore.review.review_queue import QueueItem

# After one of these errors, the person is asked about the same card again.
_CORRECTABLE = (EmptyText, InvalidName, InvalidSkill, InvalidValue, MatchAmbiguous, TooLarge)
_LEAVING_KEYS = {"s": "skipped", "u": "undo", "q": "quit"}
_SYNONYMS = {"a": "y", "r": "n", " ": "s", "\x1b": "q"}


def run(ctx: Context, *, everything: bool) -> list[str]:
    """Put each card to the person until none is left or they quit, and return the closing lines."""
    outcomes: Counter[str] = Counter()
    handled: set[str] = set()
    rejected: list[str] = []  # the ids that `u` can bring back, the last at the end
    reopened = ""
    while True:
        # Read again each time: a decision changes what the others cost, and can settle some.
        items = review_queue.pending_with_skill_edits(ctx)
        remaining = [item for item in items if (everything or item.here) and item.entry.id not in handled]
        if not remaining:
            break
        item = next((item for item in remaining if item.entry.id == reopened), remaining[0])
        position = f"[{outcomes.total() + 1} of {outcomes.total() + len(remaining)}]"
        try:
            outcome = _decide(ctx, _show(ctx, item, position), position, can_undo=bool(rejected))
        except (KeyboardInterrupt, EOFError):
            outcome = "quit"
        if outcome == "quit":
            break
        if outcome == "undo":
            reopened = _undo_rejection(ctx, rejected.pop())
            outcomes["rejected"] -= 1
            continue
        handled.add(item.entry.id)
        outcomes[outcome] += 1
        if outcome == "rejected" and item.entry.is_open_proposal:
            rejected.append(item.entry.id)
    if not outcomes and not remaining:
        return render_queue.queue_lines(card_details.card_page(ctx, items, everything=everything))
    return _closing_lines(outcomes, items, can_undo=bool(rejected))


def _closing_lines(outcomes: Counter[str], waiting: list[QueueItem], *, can_undo: bool) -> list[str]:
    here = sum(item.here for item in waiting)
    lines = ["", f"{outcomes['approved']} approved, {outcomes['rejected']} rejected, {here} still waiting here."]
    if here < len(waiting):
        lines.append(f"Other projects have {len(waiting) - here:,} waiting. `lore approve --all` reviews those too.")
    if can_undo:
        lines.append("`lore reject --undo` takes back the last rejection.")
    return lines


def _show(ctx: Context, item: QueueItem, position: str) -> ReviewCard:
    card = card_details.full_card(ctx, item)
    output.print_lines(["", f"{position} {render_queue.audience(item)}", *render_queue.card_lines(card)])
    return card


def _undo_rejection(ctx: Context, proposal_id: str) -> str:
    """Put a rejected proposal back into the queue, and return its new id. That is empty if it is back already."""
    try:
        [result] = undo_rejection.undo(ctx, [proposal_id])
    except MatchNotFound as error:
        output.print_lines([error.message])
        return ""
    output.print_lines([render_queue.reopened_line(result)])
    return result.id


def _decide(ctx: Context, card: ReviewCard, position: str, *, can_undo: bool) -> str:
    """Ask about a card until it is settled. Return approved, rejected, skipped, undo or quit."""
    entry = card.waiting.entry
    editable = entry.value or entry.was
    edited = None
    while True:
        key = _ask(_keys(ctx, card, can_undo=can_undo))
        if key in _LEAVING_KEYS:
            return _LEAVING_KEYS[key]
        try:
            if key == "n":
                output.print_lines(render_queue.decision_lines(decide.reject(ctx, [entry.id])[0]))
                return "rejected"
            if key == "m":
                card = _show(ctx, _choose_scope(ctx, card.waiting), position)
                continue
            if key == "e" and editable:
                edited = _edit(editable, edited)
                if not edited:
                    continue
            if _approve(ctx, card, key, edited if key == "e" else None):
                return "approved"
            # Shown again, since `y` approves this wording and not an abandoned edit.
            output.print_lines(["", *render_queue.card_lines(card)])
        except _CORRECTABLE as error:
            output.print_lines([str(error)])
        except (MatchNotFound, Stale) as error:
            output.print_lines([error.message])
            return "skipped"


def _choose_scope(ctx: Context, item: QueueItem) -> QueueItem:
    """Ask for a scope, and return the item as it would be there. Nothing is stored yet."""
    scopes_by_key = {scope[0]: scope for scope in MEMORY_SCOPES}
    key = _ask(scopes_by_key | {"b": "back"})
    if key == "b":
        return item
    return change_scope.in_scope(ctx, item, scopes_by_key[key])


def _keys(ctx: Context, card: ReviewCard, *, can_undo: bool) -> dict[str, str]:
    """Return the keys that can be pressed for a card, each with its label."""
    keys = _approving_keys(ctx, card)
    if change_scope.can_change(card.waiting.entry):
        keys["m"] = "move to another scope"
    keys["n"] = "reject"
    if can_undo:
        keys["u"] = "undo the last rejection"
    return keys | {"s": "skip", "q": "quit"}


def _approving_keys(ctx: Context, card: ReviewCard) -> dict[str, str]:
    entry = card.waiting.entry
    if entry.source == "notice" or entry.reason == "stale":
        return {}
    keys = {}
    if len(entry.choices) > 1:
        for number in range(1, min(len(entry.choices), 9) + 1):
            keys[str(number)] = f"version {number}"
        keys["e"] = "edit"
        return keys
    keys["y"] = "swap in" if card.waiting.over_by else "approve"
    if publishable.can_approve_and_publish(ctx, card.waiting):
        keys["p"] = "approve and publish"
    without_guards = render_queue.without_guards_label(entry)
    if without_guards:
        keys["w"] = without_guards
    for number in range(1, len(card.replaceable) + 1):
        keys[str(number)] = f"replace fact {number}"
    if entry.value:
        keys["e"] = "edit"
    return keys


def _ask(keys: dict[str, str]) -> str:
    """Show the keys, and return the first of them that is pressed."""
    choices = [f"{click.style(f'[{key}]', bold=True)} {label}" for key, label in keys.items()]
    click.echo("  ".join(choices) + " ", nl=False)
    while True:
        # Keys pressed before the card was drawn are discarded, so nothing is approved unseen.
        pressed = click.getchar().lower()
        if not pressed:
            raise EOFError
        key = _SYNONYMS.get(pressed, pressed)
        if key in keys:
            click.echo(key)
            return key


def _edit(value: Value, earlier_edit: str | None) -> str:
    """Let the person edit a text, or go on with their earlier edit of it. Return nothing if they go back."""
    if value.is_skill:
        return _edit_skill(earlier_edit or value.body)
    return _edit_line(earlier_edit or value.text)


def _edit_skill(body: str) -> str:
    """Open a skill in the person's editor. Leaving it without saving goes back."""
    try:
        return click.edit(body, extension=".md") or ""
    except click.ClickException as error:
        raise InvalidValue(f"{error.message}.", hint="Set EDITOR to your editor.") from None


def _edit_line(text: str) -> str:
    """Edit in place. What the card showed as invisible is left out, since it could not be seen on the line."""
    text = "".join(char for char in text if not is_invisible(char))
    if sys.platform == "win32":
        return (click.edit(text) or "").strip()
    try:
        import readline
    except ImportError:
        return (click.edit(text) or "").strip()
    if "libedit" in (readline.__doc__ or ""):
        return (click.edit(text) or "").strip()  # libedit cannot fill the line beforehand
    readline.set_startup_hook(lambda: readline.insert_text(text))
    try:
        return input("edit (Enter approves, an empty line goes back)> ").strip()
    finally:
        readline.set_startup_hook(None)


def _approve(ctx: Context, card: ReviewCard, key: str, text: str | None) -> bool:
    """Approve, making room if need be. A digit names a conflict's version, or else the related fact to replace."""
    item = card.waiting
    pick = None
    swap: list[str] = []
    if key.isdigit() and item.entry.choices:
        pick = int(key)
    elif key.isdigit():
        swap.append(card.replaceable[int(key) - 1].fact.item.key)
    while True:
        try:
            [result] = decide.approve(
                ctx,
                [item.entry.id],
                text=text,
                pick=pick,
                swap=swap,
                shown=card,
                without_guards=key == "w",
                scope=item.chosen_scope,
            )
        except CapExceeded as error:
            output.print_lines([error.message])
            more = _choose_swap(ctx, item, error, swap)
            if not more:
                return False
            swap += more
        else:
            output.print_lines(render_queue.decision_lines(result, already_shown=text is None))
            if key == "p":
                output.print_lines(publish_facts.publish_and_report(ctx, result))
            return True


def _choose_swap(ctx: Context, item: QueueItem, error: CapExceeded, chosen: list[str]) -> list[str]:
    """Ask which facts to give up beside those already `chosen`, and return their keys. With none, go back."""
    suggested = error.details.get("swap")
    if not suggested or not isinstance(suggested, list):
        output.print_lines(["Giving up other facts cannot make enough room. Edit it to be shorter."])
        return []
    facts = [fact for fact in decide.swappable_facts(ctx, item) if fact.item.key not in chosen]
    offered = [fact for fact in facts if short_id(fact.item.key) in suggested]
    output.print_lines(["To make room, give up:"])
    for fact in offered:
        output.print_lines(render_facts.diff_lines(fact.value, None))
    key = _ask({"y": "swap", "c": "choose others", "b": "back"})
    if key == "y":
        return [fact.item.key for fact in offered]
    if key == "c":
        return _choose_by_number(facts)
    return []


def _choose_by_number(facts: list[StoredFact]) -> list[str]:
    by_number = {}
    for number, fact in enumerate(facts, 1):
        output.print_lines([f"{number:>4}  {cost_against_cap(fact.text):>5}  {render_labels.with_guards(fact.value)}"])
        by_number[str(number)] = fact.item.key
    while True:
        words = input("Numbers to give up (an empty line goes back)> ").replace(",", " ").split()
        if all(word in by_number for word in words):
            return [by_number[word] for word in words]
        output.print_lines([f"Give numbers from 1 to {len(facts)}."])
