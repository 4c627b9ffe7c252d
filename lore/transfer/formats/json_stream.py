"""The values of a JSON or JSON Lines file, one at a time. Unlike a parser, it goes on after a damaged one."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, TextIO

from lore.agents.transcript_lines import TooManyValues, require_few_values
from lore.base import text_files
from lore.base.text_files import MAX_CHARS

_CHUNK = 1 << 18
_DECODER = json.JSONDecoder(strict=False)
_GAP = re.compile(r"(?:[\s,\ufeff]|//.*\n|```.*\n)*+")
_KEY = re.compile(r'"((?:[^"\\\n]|\\.){0,200})"\s*:\s*')
_NEXT_OBJECT = re.compile(r"\}\s*,\s*(?=\{)")


class Found(NamedTuple):
    line: int
    key: str  # of the top object, under which it stands
    value: Any
    in_list: bool = True
    problem: str = ""


def values(file: TextIO) -> Iterator[Found]:
    """Each line; or the items of a list; or those of the top object's lists, with its other members."""
    head = file.read(_CHUNK)
    file.seek(0)
    return lines(file) if _has_lines(head, file.name) else _Scanner(file).values()


def _has_lines(head: str, name: str) -> bool:
    rows = [each for each in map(str.strip, head.split("\n", 50)[:50]) if each]
    if not rows or rows[0].startswith("[") or rows[0] == "{":
        return False
    whole = sum(each.startswith("{") and each.rstrip(",").endswith("}") for each in rows)
    return name.lower().endswith((".jsonl", ".ndjson")) or 2 * whole >= len(rows) > 1


def lines(file: TextIO) -> Iterator[Found]:
    for number, line in text_files.lines(file):
        if line is None:
            yield Found(number, "", None, problem=text_files.TOO_LONG)
        elif (text := line.strip().strip(",\ufeff\x1a")) and not text.startswith(("#", "//", "```")):
            try:
                yield Found(number, "", _decoded(text), problem=text_files.MIXED if text_files.is_mixed(text) else "")
            except (ValueError, RecursionError) as error:
                yield Found(number, "", None, problem=_cause(error))


def _decoded(text: str) -> Any:
    require_few_values(text)
    try:
        return _DECODER.decode(text)
    except ValueError:
        return _DECODER.decode(_without_last_commas(text))


def _without_last_commas(text: str) -> str:
    """As long as before, so that positions hold."""
    return re.sub(r'("(?:[^"\\\n]|\\.)*+")|,(?=\s*[}\]])', lambda found: found[1] or " ", text)


def _cause(error: Exception) -> str:
    if isinstance(error, TooManyValues):
        return f"It has {error}."
    if isinstance(error, RecursionError):
        return "It is nested too deeply."
    return f"It is not JSON: {getattr(error, 'msg', error)}."


class _Scanner:
    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._text, self._at, self._line = "", 0, 1

    def values(self) -> Iterator[Found]:
        while first := self._peek():
            if first == "{":
                yield from self._members()
            elif first == "[":
                yield from self._items("")
            else:
                yield Found(self._line, "", None, problem="From here on it is not JSON.")
                return

    def _members(self) -> Iterator[Found]:
        self._move(self._at + 1)
        while (first := self._peek()) != "}":
            if not (key := _KEY.match(self._text, self._at)):
                yield Found(
                    self._line, "", None, problem="A name in quotes is missing." if first else "The file is cut short."
                )
                self._text, self._at = "", 0
                self._file.seek(0, 2)
                return
            self._move(key.end())
            yield from self._items(key[1]) if self._peek() == "[" else [self._value(key[1], in_list=False)]
            if not self._peek():
                return
        self._move(self._at + 1)
        yield Found(self._line, "", None, in_list=False)  # the object has ended

    def _items(self, key: str) -> Iterator[Found]:
        self._move(self._at + 1)
        while (first := self._peek()) != "]":
            if not first:
                yield Found(self._line, key, None, problem="The file is cut short.")
                return
            yield (found := self._value(key, in_list=True))
            if found.problem and not self._peek():
                return
        self._move(self._at + 1)

    def _value(self, key: str, *, in_list: bool) -> Found:
        line = self._line
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except (ValueError, RecursionError) as error:
                is_cut = getattr(error, "pos", 0) > len(self._text) - 20 or "Unterminated" in str(error)
                size = len(self._text) - self._at
                if is_cut and size < MAX_CHARS and self._read(min(size, MAX_CHARS - size)):
                    continue
                if (mended := _without_last_commas(rest := self._text[self._at :])) != rest:
                    self._text, self._at = mended, 0
                    continue
                self._skip()
                problem = text_files.TOO_LONG if is_cut and size >= MAX_CHARS else _cause(error)
                return Found(line, key, None, problem=problem)
            is_mixed = text_files.is_mixed(self._text[self._at : end])
            self._move(end)
            return Found(line, key, value, in_list, text_files.MIXED if is_mixed else "")

    def _skip(self) -> None:
        """To the next object of a list; in a list of texts, to the next line."""
        pattern = re.compile(r"\n") if self._text[self._at : self._at + 1] != "{" else _NEXT_OBJECT
        while not (found := pattern.search(self._text, self._at)):
            self._move(max(self._at, len(self._text) - 200))
            if not self._read():
                break
        self._move(found.end() if found else len(self._text))

    def _peek(self) -> str:
        """The next character that means something. At least a line's worth is then at hand."""
        while True:
            gap = _GAP.match(self._text, self._at)
            self._move(gap.end() if gap else self._at)
            if len(self._text) - self._at > 1000 or not self._read():
                return self._text[self._at : self._at + 1]

    def _move(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to

    def _read(self, size: int = 0) -> bool:
        if more := self._file.read(max(size, _CHUNK)):
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)
