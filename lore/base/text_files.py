"""Text files and dates as people save and spell them."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import TextIO

from lore.base.parse_dates import milliseconds
from lore.base.text import normalized
from lore.errors import BadFile

MIXED = "It has bytes that are not UTF-8, in a file that otherwise is. Save the file in one encoding."
MAX_CHARS = 16 << 20  # of one line, or one value of JSON
TOO_LONG = f"It is longer than {MAX_CHARS >> 20} MiB."
HOLE = "It has a run of zero bytes, as a crash leaves where text was lost."
_CHUNK = 1 << 20
_BAD_BYTE = re.compile("[\udc80-\udcff]")
_CONTROL = re.compile("[\x00-\x06\x0e-\x19\x1c-\x1f]")  # those that no editor or terminal leaves in text
_HOLE = "\0" * 16
_FORMS = ("%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d-%b-%Y", "%Y-%m-%d")


def opened(path: Path) -> io.TextIOWrapper:
    """With \\n for every line end. A byte that does not fit the encoding is kept, for `is_mixed` to find."""
    with open(path, "rb") as file:
        encoding: str = json.detect_encoding(head := file.read(4096))
    start = head.decode(encoding, "replace")
    if len(_CONTROL.findall(start)) > max(len(start) // 20, 1):
        raise BadFile(f"{path} is not a text file.", hint="docs/importing.md lists what can be imported.")
    if encoding == "utf-8" and _is_windows_1252(path):
        encoding = "cp1252"
    return open(path, encoding=encoding, errors="surrogateescape" if encoding.startswith("utf-8") else "replace")


def lines(file: TextIO) -> Iterator[tuple[int, str | None]]:
    """Each with its number. One that is too long is None, and is never held whole."""
    for number, line in enumerate(iter(lambda: file.readline(MAX_CHARS), ""), 1):
        is_cut = len(line) == MAX_CHARS and not line.endswith("\n")
        while is_cut and (rest := file.readline(_CHUNK)) and not rest.endswith("\n"):
            pass
        yield number, None if is_cut else line


def without_holes(file: TextIO, limit: int, holes: list[int], first: int = 1) -> Iterator[str]:
    """Yield the lines without zero bytes, a long one in pieces. `holes` gains the number of each line with a run."""
    number = first
    only_zeros = "\0" * limit
    while line := file.readline(limit):
        if _HOLE in line and holes[-1:] != [number]:
            holes.append(number)
        number += line.endswith("\n")
        if line != only_zeros:  # a hole can have gigabytes, and this is the quick way past them
            yield line.replace("\0", "")


def is_mixed(text: str) -> bool:
    return not text.isascii() and bool(_BAD_BYTE.search(text))


def _is_windows_1252(path: Path) -> bool:
    """It has bytes past ASCII, and next to none of them make a character of UTF-8."""
    decoder, bad, good = codecs.getincrementaldecoder("utf-8")("surrogateescape"), 0, 0
    with open(path, "rb") as file:
        while chunk := file.read(_CHUNK):
            if not (text := decoder.decode(chunk)).isascii():
                bad += (here := len(_BAD_BYTE.findall(text)))
                good += len(text) - len(text.encode("ascii", "ignore")) - here
    return bad + len(decoder.getstate()[0]) > 10 * good


def date(given: object) -> int:
    """In milliseconds; UTC unless it names a zone. Raises ValueError with the cause."""
    if given is None or not (text := " ".join(normalized("NFKC", str(given)[:100]).split())):
        return 0
    if re.fullmatch(r"(19|20)\d{6}", text):
        text = f"{text[:4]}-{text[4:6]}-{text[6:]}"
    if at := milliseconds(text.removesuffix(" UTC")):
        return at
    with suppress(ValueError, OverflowError):
        moment = _spelled(text) or parsedate_to_datetime(text)
        if at := milliseconds(moment.replace(tzinfo=moment.tzinfo or UTC).isoformat()):
            return at
    if re.match(r"\d\d?[/-]\d\d?[/-]\d{2,4}\b", text):
        raise ValueError(f"In the date '{text}', day and month cannot be told apart. Write it as 2026-01-31.")
    raise ValueError(f"'{text}' is not a date. Write it as 2026-01-31.")


def _spelled(text: str) -> datetime | None:
    found = re.fullmatch(r"(.+?)(?:[ T]+(?:at )?(\d\d?):(\d\d)(?::(\d\d))? ?([ap]m)?)?", text.replace(",", ""), re.I)
    day, forms = found[1] if found else "", list(_FORMS)
    if numbers := re.fullmatch(r"(\d\d?)([/-])(\d\d?)\2\d{4}", day):
        first, gap, second = int(numbers[1]), numbers[2], int(numbers[3])
        forms = [f"%d{gap}%m{gap}%Y"] if first > 12 or first == second else [f"%m{gap}%d{gap}%Y"] if second > 12 else []
    for form in forms if found else ():
        with suppress(ValueError):
            assert found
            hour, minute, second = (int(each or 0) for each in found.groups()[1:4])
            hour = hour % 12 + 12 * (found[5].lower() == "pm") if found[5] else hour
            return datetime.strptime(day, form).replace(hour=hour, minute=minute, second=second)
    return None


def date_or_none(given: object) -> int:
    with suppress(ValueError):
        return date(given)
    return 0
