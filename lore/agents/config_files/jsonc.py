"""Editing JSON with comments and trailing commas. Only the members that differ change, and every comment stays."""

import json
import re
from typing import Any, NamedTuple

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
# In these two, group 1 is what is looked for. Strings are matched only so that nothing inside them is.
_COMMENTS = re.compile(rf"{_STRING}|(//[^\n]*|/\*.*?\*/)", re.DOTALL)
_TRAILING_COMMAS = re.compile(rf"{_STRING}|[\[{{]\s*,|(,)(?=\s*[\]}}])")
_SEPARATORS = re.compile(r"[\s,:]*")

_Path = tuple[str | int, ...]  # the keys and indexes that lead to a value


class _Member(NamedTuple):
    """Where a member of an object, or an element of a list, lies in the text."""

    key: str | int
    start: int
    value_start: int
    end: int


def to_plain_json(text: str) -> str:
    """Return the text as plain JSON, with everything else where it was, so that an error names the right line."""
    return _blank_out(_TRAILING_COMMAS, _blank_out(_COMMENTS, text))


def rewrite(text: str, before: Any, after: Any) -> str:
    """Return `text`, which holds `before`, changed to hold `after`."""
    if not to_plain_json(text).strip():
        text = f"{text.rstrip()}\n{{}}\n".lstrip()
    return _patch(text, (), before, after)


def _blank_out(pattern: re.Pattern[str], text: str) -> str:
    """Return the text with spaces in place of the pattern's group 1."""

    def blank(match: re.Match[str]) -> str:
        if match[1]:
            return re.sub(r"[^\n]", " ", match[0])
        return match[0]

    return pattern.sub(blank, text)


def _patch(text: str, path: _Path, old: Any, new: Any) -> str:
    """Return the text with the value at `path` changed from `old` to `new`."""
    if old == new:
        return text
    if isinstance(old, dict) and isinstance(new, dict):
        return _patch_object(text, path, old, new)
    if isinstance(old, list) and isinstance(new, list):
        return _patch_list(text, path, old, new)
    member = _find(to_plain_json(text), path)
    indent = _indent_at(text, member.start)
    comments = _comment_lines(text[member.value_start : member.end], indent)
    return text[: member.value_start] + comments + _dump(text, new, indent) + text[member.end :]


def _patch_object(text: str, path: _Path, old: dict[str, Any], new: dict[str, Any]) -> str:
    for key, value in new.items():
        if key in old:
            text = _patch(text, (*path, key), old[key], value)
        else:
            text = _append(text, path, f"{json.dumps(key)}: ", value)
    for key in old.keys() - new.keys():
        text = _remove(text, (*path, key))
    return text


def _patch_list(text: str, path: _Path, old: list[Any], new: list[Any]) -> str:
    kept = list(old)
    for index in reversed(range(len(old))):
        if len(kept) > len(new) and old[index] not in new:
            del kept[index]
            text = _remove(text, (*path, index))
    for index, (old_value, new_value) in enumerate(zip(kept, new, strict=False)):
        text = _patch(text, (*path, index), old_value, new_value)
    for value in new[len(kept) :]:
        text = _append(text, path, "", value)
    for index in reversed(range(len(new), len(kept))):
        text = _remove(text, (*path, index))
    return text


def _append(text: str, path: _Path, label: str, value: Any) -> str:
    """Return the text with a value added to the object or list at `path`. `label` is its key and colon, if any."""
    plain_json = to_plain_json(text)
    parent = _find(plain_json, path)
    members = _members(plain_json, parent.value_start)
    closing = parent.end - 1
    has_trailing_comma = bool(members) and "," in _blank_out(_COMMENTS, text)[members[-1].end : closing]
    comma = "," if has_trailing_comma else ""
    position = len(text[:closing].rstrip())  # after any comment, which stays with the member that it follows
    if members and "\n" not in text[parent.value_start : closing]:
        addition = f" {label}{json.dumps(value)}{comma}"
    else:
        parent_indent = _indent_at(text, parent.value_start)
        indent = parent_indent + _indent_unit(text)
        if members:
            indent = _indent_at(text, members[-1].start)
        addition = f"\n{indent}{label}{_dump(text, value, indent)}{comma}"
        if "\n" not in text[position:closing]:
            addition += f"\n{parent_indent}"
    text = text[:position] + addition + text[position:]
    if members and not has_trailing_comma:
        last_end = members[-1].end
        return f"{text[:last_end]},{text[last_end:]}"
    return text


def _remove(text: str, path: _Path) -> str:
    """Return the text without the member at `path` and one comma beside it. Comments inside the member stay."""
    uncommented = _blank_out(_COMMENTS, text)
    member = _find(to_plain_json(text), path)
    head = text[: member.start]
    tail = text[member.end :]
    preceding = uncommented[: member.start].rstrip()
    following = uncommented[member.end :].lstrip()
    if following.startswith(","):
        tail = _without_character(tail, len(tail) - len(following))
    elif preceding.endswith(","):
        head = _without_character(head, len(preceding) - 1)
    ends_line = tail.startswith("\n")
    comments = _comment_lines(text[member.start : member.end], _indent_at(text, member.start))
    if comments:
        if ends_line:
            comments = comments.rstrip()
        return head + comments + tail
    follows_bracket = preceding.endswith(("{", "[")) and len(head.rstrip()) == len(preceding)
    if follows_bracket and tail.lstrip().startswith(("}", "]")):
        return head.rstrip() + tail.lstrip()
    head = head.rstrip(" \t")
    if ends_line:
        head = head.removesuffix("\n")
    return head + tail


def _without_character(text: str, index: int) -> str:
    return text[:index] + text[index + 1 :]


def _find(plain_json: str, path: _Path) -> _Member:
    start = len(plain_json) - len(plain_json.lstrip())
    member = _Member("", start, start, len(plain_json.rstrip()))
    for key in path:
        children = {child.key: child for child in _members(plain_json, member.value_start)}
        member = children[key]
    return member


def _members(plain_json: str, opening: int) -> list[_Member]:
    """Return the members of the object or list whose bracket is at `opening`."""
    decode = json.JSONDecoder().raw_decode
    members: list[_Member] = []
    start = _skip_separators(plain_json, opening + 1)
    while plain_json[start] not in "]}":
        key = len(members)
        value_start = start
        if plain_json[opening] == "{":
            key, key_end = decode(plain_json, start)
            value_start = _skip_separators(plain_json, key_end)
        _, end = decode(plain_json, value_start)
        members.append(_Member(key, start, value_start, end))
        start = _skip_separators(plain_json, end)
    return members


def _skip_separators(plain_json: str, position: int) -> int:
    separators = _SEPARATORS.match(plain_json, position)
    assert separators  # it matches nothing as well
    return separators.end()


def _comment_lines(text: str, indent: str) -> str:
    """Return the comments in this text, each followed by a new line at this indent."""
    return "".join(f"{match[1]}\n{indent}" for match in _COMMENTS.finditer(text) if match[1])


def _indent_at(text: str, position: int) -> str:
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip())]


def _indent_unit(text: str) -> str:
    indented_key = re.search(r'^([ \t]+)"', text, re.MULTILINE)
    return indented_key[1] if indented_key else "  "


def _dump(text: str, value: Any, indent: str) -> str:
    """Return a value as JSON in the style of `text`, for a line that has this indent."""
    return json.dumps(value, indent=_indent_unit(text)).replace("\n", f"\n{indent}")
