"""Editing another program's JSON, JSONC or TOML settings while keeping the rest of them."""

import json
import re
import tomllib
from collections.abc import Callable, Iterator
from copy import deepcopy
from pathlib import Path
from typing import Any

from lore.agents.config_files import jsonc, toml
from lore.base import files
from lore.errors import BadFile

Data = dict[str, Any]
Rewrite = Callable[[str | None], str | None]  # a file's text to its new text; None is no file

_CORRECT_IT = "Correct it, then try again."


def load(path: Path, *, comments: bool = False) -> Data:
    """Return the settings in a file. One that is missing or empty has none. With `comments`, JSON may have some."""
    return parse(path, files.read_text(path, legacy=True), comments=comments)


def parse(path: Path, text: str | None, *, comments: bool = False) -> Data:
    """Return the settings in `text`. The file's name gives the format."""
    if text and comments:
        text = jsonc.to_plain_json(text)
    if not text or not text.strip():
        return {}
    file_format = path.suffix[1:].upper()
    try:
        data = tomllib.loads(text) if file_format == "TOML" else json.loads(text)
    except (ValueError, RecursionError) as error:
        raise BadFile(f"{path} is not valid {file_format}: {error}.", hint=_CORRECT_IT) from error
    if not isinstance(data, dict):
        raise BadFile(f"{path} does not hold a JSON object.", hint=_CORRECT_IT)
    return data


def ensure_member(data: Data, *keys: str) -> Data:
    """Return the table that these keys lead to, making any on the way that is absent."""
    for key in keys:
        if data.get(key) is None:
            data[key] = {}
        data = data[key]
        if not isinstance(data, dict):
            raise TypeError(f"'{key}' should be a table of names and values")
    return data


def ensure_list(data: Data, key: str) -> list[Any]:
    """Return the list under a key, making it if it is absent."""
    if data.get(key) is None:
        data[key] = []
    values = data[key]
    if not isinstance(values, list):
        raise TypeError(f"'{key}' should be a list")
    return values


def make_rewrite(
    path: Path,
    edit: Callable[[Data], None],
    *,
    comments: bool = False,
    required: str = "",
    empty_values: Data | None = None,
) -> Rewrite:
    """Turn a function that changes settings in place into one that rewrites the file's text, keeping its layout.

    A table or list that the edit empties is dropped, except the one named `required` and those in `empty_values`.
    That record gains each empty value that an edit fills, by its keys, so that a later edit can put it back.
    """
    record = {} if empty_values is None else empty_values

    def rewrite(text: str | None) -> str | None:
        before = parse(path, text, comments=comments)
        after = deepcopy(before)
        try:
            edit(after)
        except TypeError as error:
            raise BadFile(f"In {path}, {error}.", hint=_CORRECT_IT) from error
        kept = dict(record)
        if required in before and required:
            kept[_label((required,))] = {}
        _drop_emptied(before, after, kept)
        record.update(_filled_values(before, after))
        if after == before:
            return text
        old_text = text or ""
        unix_text = old_text.replace("\r\n", "\n")
        if comments:
            new_text = _rewrite_jsonc(path, unix_text, before, after)
        elif path.suffix == ".toml":
            new_text = _rewrite_toml(path, unix_text, before, after)
        else:
            new_text = _rewrite_json(unix_text, after)
        if "\r\n" in old_text:
            return new_text.replace("\n", "\r\n")
        return new_text

    return rewrite


def _label(keys: tuple[str, ...]) -> str:
    return json.dumps(keys)


def _filled_values(before: Data, after: Data, keys: tuple[str, ...] = ()) -> Iterator[tuple[str, Any]]:
    """Yield the label and former value of each table, list or null that was empty and is no longer."""
    for key, old_value in before.items():
        value = after.get(key)
        if value and old_value in ({}, [], None):
            yield _label((*keys, key)), old_value
        elif isinstance(old_value, dict) and isinstance(value, dict):
            yield from _filled_values(old_value, value, (*keys, key))


def _drop_emptied(before: Data, after: Data, kept: Data, keys: tuple[str, ...] = ()) -> None:
    """Drop the tables and lists that the edit left empty, unless they already were, or `kept` has a value for them."""
    for key, value in list(after.items()):
        old_value = before.get(key)
        if value == old_value:
            continue
        if isinstance(value, dict):
            _drop_emptied(old_value if isinstance(old_value, dict) else {}, value, kept, (*keys, key))
        if value not in ({}, []):
            continue
        label = _label((*keys, key))
        if key in before and old_value is None:
            after[key] = None
        elif key in before and label in kept:
            after[key] = kept[label]
        else:
            del after[key]


def _rewrite_json(text: str, data: Data) -> str:
    """Return `data` as JSON that is indented and ends like `text`."""
    new_text = json.dumps(data, indent=_json_indent(text), ensure_ascii=False)
    # A lone surrogate came in as an escape, and has to go out as one.
    new_text = new_text.encode(errors="backslashreplace").decode()
    if not text or text.endswith("\n"):
        new_text += "\n"
    return new_text


def _json_indent(text: str) -> str | None:
    """Return the indent of this JSON, or None if it is all on one line."""
    indented_key = re.search(r'^([ \t]+)"', text, re.MULTILINE)
    if indented_key:
        return indented_key[1]
    if "\n" not in text.strip() and len(text.strip()) > len("{}"):
        return None
    return "  "


def _rewrite_jsonc(path: Path, text: str, before: Data, after: Data) -> str:
    try:
        new_text = jsonc.rewrite(text, before, after)
        plain_json = jsonc.to_plain_json(new_text)
        if json.loads(plain_json) == after:
            if not after and plain_json == new_text:
                return "{}\n"  # an object that the edit has emptied closes on its own line again
            return new_text
    except (ValueError, LookupError):
        pass
    raise _cannot_edit(path, hint="Remove any name that it has twice in one object, then try again.")


def _rewrite_toml(path: Path, text: str, before: Data, after: Data) -> str:
    new_text = toml.rewrite(text, before, after)
    if new_text is None:
        raise _cannot_edit(path, hint="Write its `mcp_servers` and `hooks` entries as [tables], then try again.")
    return new_text


def _cannot_edit(path: Path, *, hint: str) -> BadFile:
    return BadFile(f"{path} is laid out in a way that lore cannot edit safely.", hint=hint)
