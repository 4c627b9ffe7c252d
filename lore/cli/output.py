"""All printing. Every line goes through `visible`, so stored text can never act on the terminal."""

import json
import time
from collections.abc import Callable, Iterable, Mapping
from itertools import pairwise

import click

from lore.model.text import Line, visible
from lore.scrub import scrub

# Emoji, Persian and French need these. Nothing in a conversation is approved, so they can hide nothing that matters.
_ORDINARY = "\u00a0\u200c\u200d\u202f\u3000\ufe0f"
_COLOURS = {"  + ": "green", "  - ": "red", "ok  ": "green", "warn": "yellow", "FAIL": "red"}


def lines(texts: Iterable[Line]) -> None:
    for text in texts:
        if not isinstance(text, str):
            click.echo(_highlighted(*text))
        elif colour := _COLOURS.get(text[:4]):
            click.echo(click.style(visible(text), fg=colour))
        else:
            click.echo(visible(text))


def _highlighted(text: str, spans: list[tuple[int, int]]) -> str:
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    pieces = (visible(text[start:end], but=_ORDINARY) for start, end in pairwise(edges))
    return "".join(click.style(each, fg="yellow", bold=True) if odd % 2 else each for odd, each in enumerate(pieces))


def remark(text: str) -> None:
    click.echo(visible(text), err=True)


def now_and_then(*, at_once: bool = False) -> Callable[[str], None]:
    """For progress: a remark a second. A short run prints none."""
    due = time.monotonic() + (0 if at_once else 1)

    def tell(text: str) -> None:
        nonlocal due
        if time.monotonic() >= due:
            remark(text)
            due = time.monotonic() + 1

    return tell


def as_json_object(shape: Mapping[str, object]) -> None:
    click.echo(json.dumps(shape))


def failure(code: str, message: str, hint: str, details: Mapping[str, object], *, as_json: bool) -> None:
    # A message may quote the input that caused it.
    message = scrub(message)
    if as_json:
        as_json_object({"error": {"code": code, "message": message, "hint": hint, **details}})
    else:
        remark(f"error ({code}): {message}")
        remark(hint)
