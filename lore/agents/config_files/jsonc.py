"""JSON with comments and trailing commas. An edit changes only the members that differ, and keeps every comment."""

import json
import re
from typing import Any, NamedTuple

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_COMMENTS = re.compile(rf"{_STRING}|(//[^\n]*|/\*.*?\*/)", re.DOTALL)
_LAST_COMMAS = re.compile(rf"{_STRING}|[\[{{]\s*,|(,)(?=\s*[\]}}])")
_BETWEEN = re.compile(r"[\s,:]*")
Place = tuple[str | int, ...]


class _Member(NamedTuple):
    key: str | int
    start: int
    value: int  # where that starts
    end: int


def to_plain_json(text: str) -> str:
    """As plain JSON, with everything else where it was, so that an error names the right line."""
    return _blanked(_LAST_COMMAS, _blanked(_COMMENTS, text))


def rewrite(text: str, before: Any, after: Any) -> str:
    if not to_plain_json(text).strip():
        text = f"{text.rstrip()}\n{{}}\n".lstrip()
    return _patched(text, (), before, after)


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: re.sub(r"[^\n]", " ", found[0]) if found[1] else found[0], text)


def _patched(text: str, place: Place, old: Any, new: Any) -> str:
    if old == new:
        return text
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in new.items():
            text = _patched(text, (*place, key), old[key], value) if key in old else _added(text, place, key, value)
        for key in old.keys() - new.keys():
            text = _removed(text, (*place, key))
        return text
    if isinstance(old, list) and isinstance(new, list):
        kept = list(old)
        for index in reversed(range(len(old))):
            if len(kept) > len(new) and old[index] not in new:
                del kept[index]
                text = _removed(text, (*place, index))
        for index, value in enumerate(new):
            is_new = index >= len(kept)
            text = _added(text, place, None, value) if is_new else _patched(text, (*place, index), kept[index], value)
        for index in reversed(range(len(new), len(kept))):
            text = _removed(text, (*place, index))
        return text
    member = _find(to_plain_json(text), place)
    indent = _indent(text, member.start)
    kept_comments = _comments(text[member.value : member.end], indent)
    return text[: member.value] + kept_comments + _dumped(text, new, indent) + text[member.end :]


def _added(text: str, place: Place, key: str | None, value: Any) -> str:
    plain = to_plain_json(text)
    parent = _find(plain, place)
    members, closing = _members(plain, parent.value), parent.end - 1
    label = "" if key is None else f"{json.dumps(key)}: "
    has_last_comma = "," in _blanked(_COMMENTS, text)[members[-1].end : closing] if members else False
    at = len(text[:closing].rstrip())  # after any comment, which stays with the member that it follows
    if members and "\n" not in text[parent.value : closing]:
        new = f" {label}{json.dumps(value)}{',' * has_last_comma}"
    else:
        indent = _indent(text, members[-1].start) if members else _indent(text, parent.value) + _unit(text)
        new = f"\n{indent}{label}{_dumped(text, value, indent)}{',' * has_last_comma}"
        new += "" if "\n" in text[at:closing] else f"\n{_indent(text, parent.value)}"
    text = text[:at] + new + text[at:]
    return f"{text[: members[-1].end]},{text[members[-1].end :]}" if members and not has_last_comma else text


def _removed(text: str, place: Place) -> str:
    bare = _blanked(_COMMENTS, text)
    member = _find(to_plain_json(text), place)
    head, tail = text[: member.start], text[member.end :]
    if (following := bare[member.end :].lstrip()).startswith(","):
        comma = len(tail) - len(following)
        tail = tail[:comma] + tail[comma + 1 :]
    elif (preceding := bare[: member.start].rstrip()).endswith(","):
        head = head[: len(preceding) - 1] + head[len(preceding) :]
    if comments := _comments(text[member.start : member.end], _indent(text, member.start)):
        return head + (comments.rstrip() if tail.startswith("\n") else comments) + tail
    head = head.rstrip(" \t")
    return (head.removesuffix("\n") if tail.startswith("\n") else head) + tail


def _find(plain: str, place: Place) -> _Member:
    start = len(plain) - len(plain.lstrip())
    member = _Member("", start, start, len(plain.rstrip()))
    for key in place:
        member = {each.key: each for each in _members(plain, member.value)}[key]
    return member


def _members(plain: str, opening: int) -> list[_Member]:
    def skipped(at: int) -> int:
        return gap.end() if (gap := _BETWEEN.match(plain, at)) else at

    members: list[_Member] = []
    decode, end = json.JSONDecoder().raw_decode, opening + 1
    while plain[start := skipped(end)] not in "]}":
        key, end = decode(plain, start) if plain[opening] == "{" else (len(members), start)
        _, end = decode(plain, value := skipped(end))
        members.append(_Member(key, start, value, end))
    return members


def _comments(text: str, indent: str) -> str:
    return "".join(f"{found[1]}\n{indent}" for found in _COMMENTS.finditer(text) if found[1])


def _indent(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip())]


def _unit(text: str) -> str:
    return found[1] if (found := re.search(r'^([ \t]+)"', text, re.MULTILINE)) else "  "


def _dumped(text: str, value: Any, indent: str) -> str:
    return json.dumps(value, indent=_unit(text)).replace("\n", f"\n{indent}")
