"""The values of a JSON or JSON Lines file, one at a time. Unlike a parser, it goes on after a damaged one."""

import json
import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, TextIO

from lore.agents.transcript_lines import TooManyValues, require_few_values
from lore.base import text_files
from lore.base.text_files import MAX_CHARS

_CHUNK_CHARS = 1 << 18
_DECODER = json.JSONDecoder(strict=False)
# What lies between values: space, commas, a byte order mark, comments and Markdown's fences.
_GAP = re.compile(r"(?:[\s,\ufeff]|//.*\n|```.*\n)*+")
_KEY = re.compile(r'"((?:[^"\\\n]|\\.){0,200})"\s*:\s*')
_NEXT_OBJECT = re.compile(r"\}\s*,\s*(?=\{)")
_STRING_OR_TRAILING_COMMA = re.compile(r'("(?:[^"\\\n]|\\.)*+")|,(?=\s*[}\]])')
_NEXT_LINE = re.compile(r"\n")
_CUT_SHORT = "The file is cut short."


class JsonValue(NamedTuple):
    """A line, an item of a list, or a member of the top object. With no key and in no list, it ends that object."""

    line: int
    key: str  # of the top object, under which it stands
    value: Any
    in_list: bool = True
    problem: str = ""


def read_values(file: TextIO) -> Iterator[JsonValue]:
    """Yield each line; or the items of a list; or those of the top object's lists, with its other members."""
    head = file.read(_CHUNK_CHARS)
    file.seek(0)
    if _is_json_lines(head, file.name):
        return read_lines(file)
    return _Scanner(file).scan()


def _is_json_lines(head: str, file_name: str) -> bool:
    first_lines = [line.strip() for line in head.split("\n", 50)[:50]]
    rows = [line for line in first_lines if line]
    if not rows or rows[0].startswith("[") or rows[0] == "{":
        return False
    if file_name.lower().endswith((".jsonl", ".ndjson")):
        return True
    whole_objects = sum(row.startswith("{") and row.rstrip(",").endswith("}") for row in rows)
    return len(rows) > 1 and 2 * whole_objects >= len(rows)


def read_lines(file: TextIO) -> Iterator[JsonValue]:
    """Yield the value of each line that is neither blank nor a comment."""
    for number, line in text_files.numbered_lines(file):
        if line is None:
            yield _problem(number, text_files.TOO_LONG)
            continue
        text = line.strip().strip(",\ufeff\x1a")
        if not text or text.startswith(("#", "//", "```")):
            continue
        try:
            value = _decode_line(text)
        except (ValueError, RecursionError) as error:
            yield _problem(number, _describe_error(error))
        else:
            yield JsonValue(number, "", value, problem=_encoding_problem(text))


def _decode_line(text: str) -> Any:
    require_few_values(text)
    try:
        return _DECODER.decode(text)
    except ValueError:
        return _DECODER.decode(_blank_trailing_commas(text))


def _blank_trailing_commas(text: str) -> str:
    """Put a space for each comma before a closing bracket, so that positions hold."""
    return _STRING_OR_TRAILING_COMMA.sub(lambda match: match[1] or " ", text)


def _problem(line: int, problem: str, key: str = "") -> JsonValue:
    return JsonValue(line, key, None, problem=problem)


def _encoding_problem(text: str) -> str:
    return text_files.MIXED_ENCODINGS if text_files.has_undecoded_bytes(text) else ""


def _describe_error(error: Exception) -> str:
    if isinstance(error, TooManyValues):
        return f"It has {error}."
    if isinstance(error, RecursionError):
        return "It is nested too deeply."
    return f"It is not JSON: {getattr(error, 'msg', error)}."


class _Scanner:
    """What walks the top levels of a JSON file, and holds only a window of its text."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._text = ""
        self._position = 0  # in `_text`
        self._line = 1

    def scan(self) -> Iterator[JsonValue]:
        while True:
            character = self._peek()
            if character == "{":
                yield from self._scan_object()
            elif character == "[":
                yield from self._scan_list("")
            else:
                break
        if character:
            yield _problem(self._line, "From here on it is not JSON.")

    def _scan_object(self) -> Iterator[JsonValue]:
        self._move_to(self._position + 1)
        while (character := self._peek()) != "}":
            key = _KEY.match(self._text, self._position)
            if key is None:
                yield _problem(self._line, "A name in quotes is missing." if character else _CUT_SHORT)
                self._skip_rest_of_file()
                return
            self._move_to(key.end())
            if self._peek() == "[":
                yield from self._scan_list(key[1])
            else:
                yield self._scan_value(key[1], in_list=False)
            if not self._peek():
                return
        self._move_to(self._position + 1)
        yield JsonValue(self._line, "", None, in_list=False)  # the object has ended

    def _scan_list(self, key: str) -> Iterator[JsonValue]:
        self._move_to(self._position + 1)
        while (character := self._peek()) != "]":
            if not character:
                yield _problem(self._line, _CUT_SHORT, key)
                return
            item = self._scan_value(key, in_list=True)
            yield item
            if item.problem and not self._peek():
                return
        self._move_to(self._position + 1)

    def _scan_value(self, key: str, *, in_list: bool) -> JsonValue:
        line = self._line
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._position)
            except (ValueError, RecursionError) as error:
                may_go_on = getattr(error, "pos", 0) > len(self._text) - 20 or "Unterminated" in str(error)
                size = len(self._text) - self._position
                if may_go_on and size < MAX_CHARS and self._read_more(min(size, MAX_CHARS - size)):
                    continue
                if self._mend_trailing_commas():
                    continue
                self._skip_damaged_value()
                if may_go_on and size >= MAX_CHARS:
                    return _problem(line, text_files.TOO_LONG, key)
                return _problem(line, _describe_error(error), key)
            problem = _encoding_problem(self._text[self._position : end])
            self._move_to(end)
            return JsonValue(line, key, value, in_list, problem)

    def _mend_trailing_commas(self) -> bool:
        """Blank the trailing commas in the rest of the window, and return whether there were any."""
        rest = self._text[self._position :]
        mended = _blank_trailing_commas(rest)
        if mended == rest:
            return False
        self._text = mended
        self._position = 0
        return True

    def _skip_damaged_value(self) -> None:
        """Move to the next object of a list or, in a list of texts, to the next line."""
        pattern = _NEXT_OBJECT if self._text.startswith("{", self._position) else _NEXT_LINE
        while True:
            match = pattern.search(self._text, self._position)
            if match:
                self._move_to(match.end())
                return
            self._move_to(max(self._position, len(self._text) - 200))
            if not self._read_more():
                self._move_to(len(self._text))
                return

    def _skip_rest_of_file(self) -> None:
        self._text = ""
        self._position = 0
        self._file.seek(0, os.SEEK_END)

    def _peek(self) -> str:
        """Return the next character that means something, or nothing at the end. A line's worth is then at hand."""
        while True:
            gap = _GAP.match(self._text, self._position)
            if gap:
                self._move_to(gap.end())
            if len(self._text) - self._position > 1000 or not self._read_more():
                return self._text[self._position : self._position + 1]

    def _move_to(self, position: int) -> None:
        self._line += self._text.count("\n", self._position, position)
        self._position = position

    def _read_more(self, at_least: int = 0) -> bool:
        """Slide the window on, and return whether the file had more."""
        more = self._file.read(max(at_least, _CHUNK_CHARS))
        if not more:
            return False
        self._text = self._text[self._position :] + more
        self._position = 0
        return True
