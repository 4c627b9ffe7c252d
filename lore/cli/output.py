"""All printing. Every line goes through `visible`, so stored text can never act on the terminal."""

import json
from collections.abc import Iterable, Mapping

import click

from lore.model.text import visible
from lore.scrub import scrub

_COLOURS = {"  + ": "green", "  - ": "red", "ok  ": "green", "warn": "yellow", "FAIL": "red"}


def lines(texts: Iterable[str]) -> None:
    for text in texts:
        colour = _COLOURS.get(text[:4])
        click.echo(click.style(visible(text), fg=colour) if colour else visible(text))


def remark(text: str) -> None:
    click.echo(visible(text), err=True)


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
