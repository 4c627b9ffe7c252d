"""Changing a TOML file with tomlkit, so that every comment stays with what it is about.

tomlkit takes the comment above a table for the end of the table before it. So what is new goes first or last in the
file, and a table that is removed leaves its comments behind.
"""

import tomllib
from collections.abc import Iterator
from typing import Any

import tomlkit
from tomlkit.container import Container
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import Comment, InlineTable, Table, Whitespace

Data = dict[str, Any]


def rewrite(text: str, before: Data, after: Data) -> str | None:
    """Return `text`, which holds `before`, changed to hold `after`. None if editing does not give exactly that."""
    try:
        new_text = _edit(text, before, after)
        if tomllib.loads(new_text) == after:
            return new_text
    except (TOMLKitError, ValueError):
        pass
    return None


def _edit(text: str, before: Data, after: Data) -> str:
    new_values = {key: value for key, value in after.items() if key not in before and not isinstance(value, dict)}
    document = tomlkit.parse(text)
    removed_tables: list[tuple[str, ...]] = []
    new_tables = _update(document, (), before | new_values, after, removed_tables)
    for path in removed_tables:
        _remove_table(document, path)
    new_text = tomlkit.dumps(document)
    if new_text.endswith("\n\n") and not text.endswith("\n\n"):
        new_text = new_text.removesuffix("\n")  # the blank line above a last table that is gone
    return _append_tables(_prepend_values(new_text, new_values), new_tables)


def _update(
    table: Any, path: tuple[str, ...], before: Data, after: Data, removed_tables: list[tuple[str, ...]]
) -> Data:
    """Change the values of a table in place. Add the tables that go to `removed_tables`, and return the new ones."""
    new_tables = {}
    for key in before.keys() - after.keys():
        if isinstance(before[key], dict) and not isinstance(table[key], InlineTable):
            removed_tables.append((*path, key))
        else:
            del table[key]
    for key, value in after.items():
        if key in before and before[key] == value:
            continue
        if isinstance(value, dict) and key not in before:
            new_tables[key] = value
        elif not isinstance(value, dict) or not isinstance(before[key], dict):
            table[key] = value
        elif isinstance(table[key], InlineTable):
            _update_inline(table[key], before[key], value)
        else:
            new_subtables = _update(table[key], (*path, key), before[key], value, removed_tables)
            if new_subtables:
                new_tables[key] = new_subtables
    return new_tables


def _update_inline(table: Any, before: Data, after: Data) -> None:
    """Change an inline table, which holds no comments and cannot be continued further down."""
    for key in before.keys() - after.keys():
        del table[key]
    for key, value in after.items():
        if isinstance(value, dict) and isinstance(before.get(key), dict):
            _update_inline(table[key], before[key], value)
        elif key not in before or before[key] != value:
            table[key] = value


def _remove_table(container: Container, path: tuple[str, ...]) -> None:
    """Replace every piece of a table with the comments in it. After this, the document is only good for dumping."""
    for index, (key, item) in enumerate(container.body):
        if key is None or key.key != path[0] or not isinstance(item, Table):
            continue
        if path[1:]:
            _remove_table(item.value, path[1:])
        else:
            # As whitespace, since a comment would make tomlkit print the header of a parent that had none.
            container.body[index] = (None, Whitespace("".join(_comments_and_blank_lines(item)).lstrip("\n")))


def _comments_and_blank_lines(table: Table) -> Iterator[str]:
    for _, item in table.value.body:
        if isinstance(item, Table):
            yield from _comments_and_blank_lines(item)
        elif isinstance(item, Comment | Whitespace):
            yield item.as_string()


def _prepend_values(text: str, values: Data) -> str:
    if values and text.startswith("#:"):  # a schema directive has to stay first
        directive, _, rest = text.partition("\n")
        return f"{directive}\n{tomlkit.dumps(values)}{rest}"
    return tomlkit.dumps(values) + text


def _append_tables(text: str, tables: Data) -> str:
    if not tables:
        return text
    if text:
        text = text.removesuffix("\n") + "\n\n"
    return text + tomlkit.dumps(tables)
