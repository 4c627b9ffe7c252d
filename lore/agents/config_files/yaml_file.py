"""Changing a YAML file in place, so that its comments, quotes and layout stay as they are."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from lore.errors import BadFile

Data = dict[str, Any]
_CORRECT_IT = "Correct it, then try again."
_ANY_WIDTH = 1 << 30


class _Splice(NamedTuple):
    start: int
    end: int
    text: str


def parse(path: Path, text: str | None) -> Data:
    """Return the settings in `text`. A file that is missing or empty has none."""
    try:
        data = yaml.safe_load(text or "")
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        # The parser's own message quotes the line, which may hold a key.
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + 1}" if mark else ""
        raise BadFile(f"{path} is not valid YAML{place}.", hint=_CORRECT_IT) from error
    if data is None:
        return {}
    if not isinstance(data, dict):
        raise BadFile(f"{path} does not hold a YAML mapping.", hint=_CORRECT_IT)
    return data


def rewrite(path: Path, text: str, after: Data) -> str | None:
    """Return `text` changed to hold `after`. None if editing does not give exactly that."""
    before = parse(path, text)
    new_text = text.replace("\r\n", "\n")
    try:
        for start, end, inserted in sorted(_document_splices(new_text, before, after), reverse=True):
            new_text = new_text[:start] + inserted + new_text[end:]
        if parse(path, new_text) != after:
            return None
    except (BadFile, LookupError, ValueError, RecursionError):
        return None
    if "\r\n" in text:
        return new_text.replace("\n", "\r\n")
    return new_text


def _document_splices(text: str, before: Data, after: Data) -> Iterator[_Splice]:
    root = yaml.compose(text, yaml.SafeLoader)
    if root is None:
        separator = "\n" if text and not text.endswith("\n") else ""
        yield _Splice(len(text), len(text), f"{separator}{_block(after, 0)[1:]}\n")
    elif not _is_block(root):
        yield _Splice(root.start_mark.index, root.end_mark.index, _inline(after))
    elif not after:
        yield _Splice(root.start_mark.index, _end_of_line(text, root) + 1, "")
    else:
        yield from _mapping_splices(text, root, before, after)


def _mapping_splices(text: str, node: yaml.Node, before: Data, after: Data) -> Iterator[_Splice]:
    for key, value in node.value:
        name = key.value
        if name not in before:  # a merge, or a key that is no string
            continue
        if name not in after:
            yield _remove_lines(text, key, value)
        elif before[name] != after[name]:
            yield from _value_splices(text, key, value, before[name], after[name])
    added = {name: value for name, value in after.items() if name not in before}
    if added:
        end = _end_of_line(text, node)
        yield _Splice(end, end, _block(added, node.value[0][0].start_mark.column))


def _value_splices(text: str, key: yaml.Node, node: yaml.Node, before: Any, after: Any) -> Iterator[_Splice]:
    if after and isinstance(after, dict) and isinstance(before, dict) and _is_block(node):
        yield from _mapping_splices(text, node, before, after)
    elif after and before and isinstance(after, list) and isinstance(before, list):
        yield from _list_splices(text, node, before, after)
    elif after is None:
        yield _Splice(key.end_mark.index, _end(text, node), ":")
    elif isinstance(node, yaml.ScalarNode) and node.style == '"':
        yield _Splice(node.start_mark.index, node.end_mark.index, json.dumps(after))
    else:
        yield _Splice(key.end_mark.index, _end(text, node), f": {_inline(after)}")


def _list_splices(text: str, node: yaml.Node, before: list[Any], after: list[Any]) -> Iterator[_Splice]:
    items = node.value
    for index, item in enumerate(items):
        if before[index] in after:
            continue
        if _is_block(node):
            yield _remove_lines(text, item, item)
        elif index:
            yield _Splice(items[index - 1].end_mark.index, item.end_mark.index, "")
        else:
            yield _Splice(item.start_mark.index, items[1].start_mark.index, "")
    added = [value for value in after if value not in before]
    if added and _is_block(node):
        end = _end_of_line(text, node)
        dash = text.rindex("-", 0, items[0].start_mark.index)
        yield _Splice(end, end, _block(added, dash - text.rfind("\n", 0, dash) - 1))
    elif added:
        end = items[-1].end_mark.index
        yield _Splice(end, end, f", {_inline(added)[1:-1]}")


def _remove_lines(text: str, first: yaml.Node, last: yaml.Node) -> _Splice:
    """Remove whole lines, with the line break before them."""
    start = text.rfind("\n", 0, first.start_mark.index)
    end = _end_of_line(text, last)
    if start < 0:
        return _Splice(0, end + 1, "")
    return _Splice(start, end, "")


def _is_block(node: yaml.Node) -> bool:
    return isinstance(node, yaml.CollectionNode) and not node.flow_style


def _end(text: str, node: yaml.Node) -> int:
    """Return where a node's last value ends. The parser's own mark lies behind any comments that follow."""
    while _is_block(node):
        last = node.value[-1]
        node = last[1] if isinstance(node, yaml.MappingNode) else last
    return len(text[: node.end_mark.index].rstrip())


def _end_of_line(text: str, node: yaml.Node) -> int:
    return (text + "\n").index("\n", _end(text, node))


def _inline(value: object) -> str:
    return yaml.safe_dump([value], default_flow_style=True, sort_keys=False, width=_ANY_WIDTH).strip()[1:-1]


def _block(value: object, indent: int) -> str:
    """Return the value as indented lines, each with a line break before it."""
    lines = yaml.safe_dump(value, sort_keys=False).splitlines()
    return "".join(f"\n{' ' * indent}{line}" for line in lines)
