"""Streaming a text file as people save it: in any encoding, with overlong lines, or with holes after a crash."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from lore.base import text_encoding
from lore.errors import BadFile

MIXED_ENCODINGS = "It has bytes that are not UTF-8, in a file that otherwise is. Save the file in one encoding."
MAX_CHARS = 16 << 20  # of one line, or one value of JSON
TOO_LONG = f"It is longer than {MAX_CHARS >> 20} MiB."
HOLE = "It has a run of zero bytes, as a crash leaves where text was lost."
_CHUNK = 1 << 20
_BAD_BYTE = re.compile("[\udc80-\udcff]")
_CONTROL = re.compile("[\x00-\x06\x0e-\x19\x1c-\x1f]")  # those that no editor or terminal leaves in text
_RUN_OF_ZEROS = "\0" * 16


def open_text(path: Path) -> io.TextIOWrapper:
    """Open a text file, with \\n for every line end. A stray byte is kept, for `has_undecoded_bytes` to find."""
    with open(path, "rb") as file:
        head = file.read(4096)
        encoding = text_encoding.detect_in_file(file, legacy=True)
    start = head.decode(encoding, "replace")
    if len(_CONTROL.findall(start)) > max(len(start) // 20, 1):
        raise BadFile(f"{path} is not a text file.", hint="docs/importing.md lists what can be imported.")
    errors = "replace" if encoding.startswith(("utf-16", "utf-32")) else "surrogateescape"
    return open(path, encoding=encoding, errors=errors)


def numbered_lines(file: TextIO) -> Iterator[tuple[int, str | None]]:
    """Yield each line with its number. One that is too long is None, and is never held whole."""
    for number, line in enumerate(iter(lambda: file.readline(MAX_CHARS), ""), 1):
        if len(line) < MAX_CHARS or line.endswith("\n"):
            yield number, line
        else:
            _skip_rest_of_line(file)
            yield number, None


def _skip_rest_of_line(file: TextIO) -> None:
    for piece in iter(lambda: file.readline(_CHUNK), ""):
        if piece.endswith("\n"):
            return


def lines_without_holes(file: TextIO, limit: int, holes: list[int], first: int = 1) -> Iterator[str]:
    """Yield the lines without zero bytes, a long one in pieces. `holes` gains the number of each line with a run."""
    number = first
    only_zeros = "\0" * limit
    while line := file.readline(limit):
        if _RUN_OF_ZEROS in line and holes[-1:] != [number]:
            holes.append(number)
        if line.endswith("\n"):
            number += 1
        if line != only_zeros:  # a hole can have gigabytes, and this is the quick way past them
            yield line.replace("\0", "")


def has_undecoded_bytes(text: str) -> bool:
    """Return whether text from such a file has bytes that did not fit the file's encoding."""
    return not text.isascii() and bool(_BAD_BYTE.search(text))
