"""Editing another program's JSON, JSONC or TOML settings while keeping the rest of them."""

import json
import re
import tomllib
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from typing import Any

from lore.agents.config_files import jsonc, toml
from lore.base import files
from lore.errors import BadFile

Data = dict[str, Any]
Rewrite = Callable[[str | None], str | None]  # a file's text to its new text; None is no file


def load(path: Path, *, comments: bool = False) -> Data:
    return parse(path, files.read_text(path), comments=comments)


def parse(path: Path, text: str | None, *, comments: bool = False) -> Data:
    text = jsonc.to_plain_json(text) if text and comments else text
    kind = path.suffix[1:].upper()
    try:
        data = {} if not (text or "").strip() else (tomllib if kind == "TOML" else json).loads(text or "")
    except (ValueError, RecursionError) as error:
        raise BadFile(f"{path} is not valid {kind}: {error}.", hint="Correct it, then try again.") from error
    if not isinstance(data, dict):
        raise BadFile(f"{path} does not hold a JSON object.", hint="Correct it, then try again.")
    return data


def ensure_member(data: Data, key: str, kind: type = dict) -> Any:
    """The table or list under a key, made if it is absent."""
    if data.get(key) is None:
        data[key] = kind()
    if not isinstance(data[key], kind):
        raise TypeError(f"'{key}' should be {'a table of names and values' if kind is dict else 'a list'}")
    return data[key]


def make_rewrite(path: Path, edit: Callable[[Data], None], *, comments: bool = False) -> Rewrite:
    def rewrite(text: str | None) -> str | None:
        before = parse(path, text, comments=comments)
        after = deepcopy(before)
        try:
            edit(after)
        except TypeError as error:
            raise BadFile(f"In {path}, {error}.", hint="Correct it, then try again.") from error
        _prune(before, after)
        if after == before:
            return text
        plain = (text or "").replace("\r\n", "\n")
        if comments:
            new = _jsonc(path, plain, before, after)
        else:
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


def _jsonc(path: Path, text: str, before: Data, after: Data) -> str:
    with suppress(ValueError, LookupError):
        if json.loads(jsonc.to_plain_json(new := jsonc.rewrite(text, before, after))) == after:
            # An object that the edit has emptied closes on its own line again.
            return new if after or jsonc.to_plain_json(new) != new else "{}\n"
    raise BadFile(
        f"{path} is laid out in a way that lore cannot edit safely.",
        hint="Remove any name that it has twice in one object, then try again.",
    )


def _toml(path: Path, text: str, before: Data, after: Data) -> str:
    if (new := toml.rewrite(text, before, after)) is None:
        raise BadFile(
            f"{path} is laid out in a way that lore cannot edit safely.",
            hint="Write its `mcp_servers` and `hooks` entries as [tables], then try again.",
        )
    return new
