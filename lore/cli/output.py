"""All printing. Every line goes through `visible`, so stored text can never act on the terminal."""

import json
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from itertools import pairwise

from lore.base.text import ORDINARY, Line, visible

_RED, _GREEN, _YELLOW, _MARKED = "31", "32", "33", "1;33"
_COLOURS = {"  + ": _GREEN, "  - ": _RED, "  ! ": _YELLOW, "ok  ": _GREEN, "warn": _YELLOW, "FAIL": _RED}


def write(text: str, *, to_stderr: bool = False) -> None:
    if stream := sys.stderr if to_stderr else sys.stdout:
        print(text, file=stream, flush=True)


def lines(texts: Iterable[Line]) -> None:
    for text in texts:
        write(_coloured(visible(text), _COLOURS.get(text[:4])) if isinstance(text, str) else _highlighted(*text))


def _highlighted(text: str, spans: list[tuple[int, int]]) -> str:
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    pieces = (visible(text[start:end], but=ORDINARY) for start, end in pairwise(edges))
    return "".join(_coloured(each, _MARKED if odd % 2 else None) for odd, each in enumerate(pieces))


def _coloured(text: str, colour: str | None) -> str:
    return f"\x1b[{colour}m{text}\x1b[0m" if colour and sys.stdout and sys.stdout.isatty() else text


def remark(text: str) -> None:
    write(visible(text), to_stderr=True)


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
    write(json.dumps(shape))


def failure(code: str, message: str, hint: str, details: Mapping[str, object], *, as_json: bool) -> None:
    from lore.base.secrets.scrub import scrub

    # A message may quote the input that caused it.
    message = scrub(message)
    if as_json:
        as_json_object({"error": {"code": code, "message": message, "hint": hint, **details}})
    else:
        remark(f"error ({code}): {message}")
        remark(hint)
