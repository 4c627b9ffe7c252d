"""The review in a terminal: one card and one key per decision."""

import sys
from collections import Counter

import click

from lore.base.text import is_invisible, short
from lore.cli import output
from lore.core.context import Context
from lore.core.scopes_and_caps import cost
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
from lore.memory import render_facts
from lore.review import card_details, decide, queue, render_queue
from lore.review.card_details import Card
from lore.review.queue import Waiting

_CORRECTABLE = (EmptyText, InvalidName, InvalidSkill, InvalidValue, MatchAmbiguous, TooLarge)
_SYNONYMS = {"a": "y", "r": "n", " ": "s", "\x1b": "q"}


def review_queue(ctx: Context, *, everything: bool) -> list[str]:
    tally: Counter[str] = Counter()
    handled: set[str] = set()
    while True:
        # Read again each time: a decision changes what the others cost, and can settle some.
        waiting = queue.afresh(ctx)
        left = [each for each in waiting if (everything or each.here) and each.entry.id not in handled]
        if not left:
            break
        card = card_details.one(ctx, left[0])
        output.lines(["", f"[{tally.total() + 1} of {tally.total() + len(left)}]", *render_queue.card_lines(card)])
        try:
            outcome = _decide(ctx, card)
        except (KeyboardInterrupt, EOFError):
            outcome = "quit"
        if outcome == "quit":
            break
        handled.add(left[0].entry.id)
        tally[outcome] += 1
    if not tally and not left:
        return render_queue.listing(card_details.for_reading(ctx, waiting, everything=everything))
    return ["", f"{tally['approved']} approved, {tally['rejected']} rejected, {len(waiting)} still waiting."]


def _decide(ctx: Context, card: Card) -> str:
    entry, keys = card.waiting.entry, _keys(card)
    text = None
    while True:
        key = _ask(keys)
        if key in ("s", "q"):
            return "skipped" if key == "s" else "quit"
        try:
            if key == "n":
                output.lines(render_queue.decided(decide.reject(ctx, [entry.id])[0]))
                return "rejected"
            worded = entry.value or entry.was
            if (
                key == "e"
                and worded
                and not (text := _edit_skill(text or worded.body) if worded.skill else _edit(text or worded.text))
            ):
                continue
            if _approve(ctx, card, key, text if key == "e" else None):
                return "approved"
            output.lines(["", *render_queue.card_lines(card)])  # `y` approves this wording, not an abandoned edit
        except _CORRECTABLE as error:
            output.lines([str(error)])
        except (MatchNotFound, Stale) as error:
            output.lines([error.message])
            return "skipped"


def _keys(card: Card) -> dict[str, str]:
    waiting = card.waiting
    entry = waiting.entry
    if entry.source == "notice" or entry.reason == "stale":
        keys = {}
    elif len(entry.choices) > 1:
        keys = {str(number): f"version {number}" for number in range(1, min(len(entry.choices), 9) + 1)} | {"e": "edit"}
    else:
        keys = {"y": "swap in" if waiting.over_by else "approve"}
        for number in range(1, len(card.replaceable) + 1):
            keys[str(number)] = f"replace fact {number}"
        if entry.value:
            keys["e"] = "edit"
    return keys | {"n": "reject", "s": "skip", "q": "quit"}


def _ask(keys: dict[str, str]) -> str:
    click.echo(
        "  ".join(f"{click.style(f'[{key}]', bold=True)} {label}" for key, label in keys.items()) + " ", nl=False
    )
    while True:
        # Keys pressed before the card was drawn are discarded, so nothing is approved unseen.
        pressed = click.getchar().lower()
        if not pressed:
            raise EOFError
        if (key := _SYNONYMS.get(pressed, pressed)) in keys:
            click.echo(key)
            return key


def _edit_skill(body: str) -> str:
    """In the person's editor. Leaving it without saving goes back."""
    try:
        return click.edit(body, extension=".md") or ""
    except click.ClickException as error:
        raise InvalidValue(f"{error.message}.", hint="Set EDITOR to your editor.") from None


def _edit(text: str) -> str:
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


def _approve(ctx: Context, card: Card, key: str, text: str | None) -> bool:
    """Approve, making room if need be. A digit names a conflict's version, or else the related fact to replace."""
    waiting = card.waiting
    pick = None
    swap: list[str] = []
    if key.isdigit() and waiting.entry.choices:
        pick = int(key)
    elif key.isdigit():
        swap.append(card.replaceable[int(key) - 1].fact.item.key)
    while True:
        try:
            result = decide.approve(ctx, [waiting.entry.id], text=text, pick=pick, swap=swap, shown=card)[0]
        except CapExceeded as error:
            output.lines([error.message])
            if not (more := _choose_swap(ctx, waiting, error, swap)):
                return False
            swap += more
        else:
            output.lines(render_queue.decided(result, seen=text is None))
            return True


def _choose_swap(ctx: Context, waiting: Waiting, error: CapExceeded, chosen: list[str]) -> list[str]:
    suggested = error.details.get("swap")
    if not suggested or not isinstance(suggested, list):
        output.lines(["Giving up other facts cannot make enough room. Edit it to be shorter."])
        return []
    facts = [fact for fact in decide.swappable(ctx, waiting) if fact.item.key not in chosen]
    offered = [fact for fact in facts if short(fact.item.key) in suggested]
    output.lines(
        ["To make room, give up:", *(line for fact in offered for line in render_facts.diff(fact.value, None))]
    )
    key = _ask({"y": "swap", "c": "choose others", "b": "back"})
    if key != "c":
        return [fact.item.key for fact in offered] if key == "y" else []
    output.lines(f"{number:>4}  {cost(fact.text):>5}  {fact.text}" for number, fact in enumerate(facts, 1))
    by_number = {str(number): fact.item.key for number, fact in enumerate(facts, 1)}
    while True:
        words = input("Numbers to give up (an empty line goes back)> ").replace(",", " ").split()
        if all(word in by_number for word in words):
            return [by_number[word] for word in words]
        output.lines([f"Give numbers from 1 to {len(facts)}."])
