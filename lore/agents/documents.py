"""Editing another program's JSON or TOML settings while keeping the rest of them."""

import json
import re
import tomllib
from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import Any

from lore import files
from lore.agents import toml_edit
from lore.errors import BadFile

Data = dict[str, Any]
Rewrite = Callable[[str | None], str | None]  # a file's text to its new text; None is no file


def load(path: Path) -> Data:
    return parse(path, files.read_text(path))


def parse(path: Path, text: str | None) -> Data:
    kind = path.suffix[1:].upper()
    try:
        data = {} if not (text or "").strip() else (tomllib if kind == "TOML" else json).loads(text or "")
    except (ValueError, RecursionError) as error:
        raise BadFile(f"{path} is not valid {kind}: {error}.", hint="Correct it, then try again.") from error
    if not isinstance(data, dict):
        raise BadFile(f"{path} does not hold a JSON object.", hint="Correct it, then try again.")
    return data


def member(data: Data, key: str, kind: type = dict) -> Any:
    """The table or list under a key, made if it is absent."""
    if data.get(key) is None:
        data[key] = kind()
    if not isinstance(data[key], kind):
        raise TypeError(f"'{key}' should be {'a table of names and values' if kind is dict else 'a list'}")
    return data[key]


def editing(path: Path, edit: Callable[[Data], None]) -> Rewrite:
    def rewrite(text: str | None) -> str | None:
        before = parse(path, text)
        after = deepcopy(before)
        try:
            edit(after)
        except TypeError as error:
            raise BadFile(f"In {path}, {error}.", hint="Correct it, then try again.") from error
        _prune(before, after)
        if after == before:
            return text
        plain = (text or "").replace("\r\n", "\n")
        new = _toml(path, plain, before, after) if path.suffix == ".toml" else _json(plain, after)
        return new.replace("\n", "\r\n") if "\r\n" in (text or "") else new

    return rewrite


def _prune(before: Data, after: Data) -> None:
    """Drop the tables and lists that the edit left empty, unless they already were."""
    for key, value in list(after.items()):
        old = before.get(key)
        if value == old:
            continue
        if isinstance(value, dict):
            _prune(old if isinstance(old, dict) else {}, value)
        if value in ({}, []):
            if key in before and old is None:
                after[key] = None
            else:
                del after[key]


def _json(text: str, data: Data) -> str:
    indent = re.search(r'^([ \t]+)"', text, re.MULTILINE)
    one_line = "\n" not in text.strip() and len(text.strip()) > 2
    new = json.dumps(data, indent=indent[1] if indent else None if one_line else 2, ensure_ascii=False)
    # A lone surrogate came in as an escape, and has to go out as one.
    return new.encode(errors="backslashreplace").decode() + ("\n" if not text or text.endswith("\n") else "")


def _toml(path: Path, text: str, before: Data, after: Data) -> str:
    if (new := toml_edit.rewrite(text, before, after)) is None:
        raise BadFile(
            f"{path} is laid out in a way that lore cannot edit safely.",
            hint="Write its `mcp_servers` and `hooks` entries as [tables], then try again.",
        )
    return new
