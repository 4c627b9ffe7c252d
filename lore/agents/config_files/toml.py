"""Changing a TOML file so that every comment stays with what it is about."""

import tomllib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

Data = dict[str, Any]


def rewrite(text: str, before: Data, after: Data) -> str | None:
    """None if no way of editing it gives exactly `after`."""
    for attempt in (_by_lines, _in_place):
        with suppress(TOMLKitError, ValueError):
            if tomllib.loads(new := attempt(text, before, after)) == after:
                return new
    return None


def _by_lines(text: str, before: Data, after: Data) -> str:
    """New tables go last. tomlkit would take the comment above the next table for part of ours."""
    lines = text.removesuffix("\n").split("\n") if text else []
    for path, value in _differences((), before, after):
        lines = _without(lines, path)
        if value is not None:
            for key in reversed(path):
                value = {key: value}
            added = tomlkit.dumps(value).strip("\n").split("\n")
            if added[0].startswith("["):
                lines += ["", *added] if lines else added
            else:
                first = int(text.startswith("#:"))  # a schema directive has to stay first
                lines[first:first] = added
    return "".join(f"{line}\n" for line in lines)


def _differences(path: tuple[str, ...], before: Any, after: Any) -> Iterator[tuple[tuple[str, ...], Any]]:
    """The top-level values that differ, and the tables that come or go."""
    if isinstance(before, dict) and isinstance(after, dict):
        keys = [key for key in before | after if before.get(key) != after.get(key)]
        if not path or all(isinstance(after.get(key, before.get(key)), dict) for key in keys):
            for key in keys:
                yield from _differences((*path, key), before.get(key), after.get(key))
            return
        raise ValueError("a table that stays is edited where it is")
    yield path, after


def _without(lines: list[str], path: tuple[str, ...]) -> list[str]:
    kept: list[str] = []
    table: tuple[str, ...] = ()
    for line in lines:
        header = _header(line)
        table = header or table
        name = table or (line.partition("=")[0].strip(),)
        if name[: len(path)] != path or not line.strip() or line.lstrip().startswith("#"):
            kept.append(line)
        elif header and kept and not kept[-1].strip():
            kept.pop()
    return kept


def _header(line: str) -> tuple[str, ...]:
    path: tuple[str, ...] = ()
    with suppress(ValueError):
        table: Any = tomllib.loads(line) if line.lstrip().startswith("[") else {}
        while isinstance(table, dict) and table:
            ((key, table),) = table.items()
            path += (key,)
    return path


def _in_place(text: str, before: Data, after: Data) -> str:
    """For a table that stays, and for inline tables, which cannot be continued further down."""
    document = tomlkit.parse(text)
    _update(document, before, after)
    return tomlkit.dumps(document)


def _update(table: Any, before: Data, after: Data) -> None:
    for key in before.keys() - after.keys():
        del table[key]
    for key, value in after.items():
        if isinstance(value, dict) and isinstance(before.get(key), dict):
            _update(table[key], before[key], value)
        elif key not in before or before[key] != value:
            table[key] = value
