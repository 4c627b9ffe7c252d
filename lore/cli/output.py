"""All printing. Every line goes through `visible`, so stored text can never act on the terminal."""

import json
import sys
import time
from collections.abc import Callable, Iterable, Mapping

from lore.base.text import HARMLESS_INVISIBLES, OutputLine, visible

_RED = "31"
_GREEN = "32"
_YELLOW = "33"
_HIGHLIGHT = "1;33"
# A line's colour, by its first four characters.
_COLOURS = {"  + ": _GREEN, "  - ": _RED, "  ! ": _YELLOW, "ok  ": _GREEN, "warn": _YELLOW, "FAIL": _RED}


def write(text: str, *, to_stderr: bool = False) -> None:
    """Print a text as it is."""
    stream = sys.stderr if to_stderr else sys.stdout
    if stream:
        print(text, file=stream, flush=True)


def print_lines(texts: Iterable[OutputLine]) -> None:
    """Print lines to stdout, in colour at a terminal."""
    lines = []
    for text in texts:
        if isinstance(text, str):
            lines.append(_coloured(visible(text), _COLOURS.get(text[:4])))
        else:
            lines.append(_highlighted(*text))
    if lines:
        write("\n".join(lines))


def _highlighted(text: str, spans: list[tuple[int, int]]) -> str:
    pieces = []
    position = 0
    for start, end in spans:
        pieces.append(visible(text[position:start], keep=HARMLESS_INVISIBLES))
        pieces.append(_coloured(visible(text[start:end], keep=HARMLESS_INVISIBLES), _HIGHLIGHT))
        position = end
    pieces.append(visible(text[position:], keep=HARMLESS_INVISIBLES))
    return "".join(pieces)


def _coloured(text: str, colour: str | None) -> str:
    if colour and sys.stdout and sys.stdout.isatty():
        return f"\x1b[{colour}m{text}\x1b[0m"
    return text


def print_remark(text: str) -> None:
    """Print a line to stderr."""
    write(visible(text), to_stderr=True)


def progress_printer(*, at_once: bool = False) -> Callable[[str], None]:
    """Return a function that prints at most one remark a second. Unless `at_once`, a short run prints none."""
    due = time.monotonic()
    if not at_once:
        due += 1

    def print_if_due(text: str) -> None:
        nonlocal due
        if time.monotonic() >= due:
            print_remark(text)
            due = time.monotonic() + 1

    return print_if_due


def print_json(shape: object) -> None:
    """Print a struct or a dict, which may hold structs, as one line of JSON."""
    write(json.dumps(shape, default=struct_to_dict))


def struct_to_dict(shape: object) -> dict[str, object]:
    """Return a struct's keys and values, without those that are unset."""
    import msgspec  # not at the top: a search prints no struct, and must not load it

    return dict(msgspec.to_builtins(shape))


def print_error(code: str, message: str, hint: str, details: Mapping[str, object], *, as_json: bool) -> None:
    """Print an error: as JSON to stdout, or as text to stderr."""
    from lore.base.secrets.scrub import scrub

    # A message may quote the input that caused it.
    message = scrub(message)
    if as_json:
        print_json({"error": {"code": code, "message": message, "hint": hint, **details}})
    else:
        print_remark(f"error ({code}): {message}")
        print_remark(hint)
