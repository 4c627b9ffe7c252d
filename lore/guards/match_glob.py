"""Matching paths against globs that are written as in .gitignore. Light: the hook imports it.

A path starts at the checkout's top, and has `/` between its names. A folder's path ends in `/`.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

_ANY_FOLDERS = "**"
_ANY_TEXT = "*"
_NAMED_CLASSES: dict[str, Callable[[str], bool]] = {
    "alnum": str.isalnum,
    "alpha": str.isalpha,
    "blank": lambda char: char in " \t",
    "cntrl": lambda char: not char.isprintable(),
    "digit": str.isdigit,
    "graph": lambda char: char.isprintable() and char != " ",
    "lower": str.islower,
    "print": str.isprintable,
    "punct": lambda char: char.isprintable() and char != " " and not char.isalnum(),
    "space": str.isspace,
    "upper": str.isupper,
    "xdigit": lambda char: char in "0123456789abcdefABCDEF",
}


def matches(globs: Sequence[str], path: str) -> bool:
    """Return whether a glob matches the path or a folder above it, and no exception (`!GLOB`) does.

    Unlike in git, an exception also holds inside a folder that another glob matches.
    """
    if not any(_matches_one(glob, path) for glob in globs if not glob.startswith("!")):
        return False
    return not any(_matches_one(glob[1:], path) for glob in globs if glob.startswith("!"))


def plain_part(glob: str) -> str:
    """Return a text that is in every path which the glob matches. It may be empty."""
    middle = glob.strip("*/.")
    if middle.replace("/", "").isalnum():  # as in most globs, and much sooner
        return middle
    before_special = glob.partition("[")[0].partition("\\")[0]
    return max(before_special.replace("?", "*").split("*"), key=len).strip("/")


def leads_into(glob: str, folder: str) -> bool:
    """Return whether the glob spells out this folder, as `db/migrations/**` does `db/`."""
    return "/" in glob.rstrip("/") and glob.lstrip("/").startswith(folder)


def name_matches(pattern: str, name: str) -> bool:
    """Return whether one file's name matches a pattern with `*`, `?` and `[...]`."""
    if "?" in pattern or "[" in pattern or "\\" in pattern:
        return _sequence_matches(_split_name_pattern(pattern), name, _ANY_TEXT, _char_matches)
    return stars_match(pattern, name)


def stars_match(pattern: str, text: str) -> bool:
    """Return whether the whole text matches a pattern in which only `*` is special."""
    if "*" not in pattern:
        return pattern == text
    first, *middle, last = pattern.split("*")
    position = len(first)
    end = len(text) - len(last)
    if position > end or not text.startswith(first) or not text.endswith(last):
        return False
    for piece in middle:
        position = text.find(piece, position, end)
        if position < 0:
            return False
        position += len(piece)
    return True


def _matches_one(glob: str, path: str) -> bool:
    if plain_part(glob) not in path:
        return False
    body = glob.rstrip("/")
    parts = body.lstrip("/").split("/")
    parts = [_ANY_FOLDERS if part.startswith("**") and not part.strip("*") else part for part in parts]
    if parts[-1] == _ANY_FOLDERS:
        parts[-1] = _ANY_TEXT
    if "/" not in body:
        parts.insert(0, _ANY_FOLDERS)
    if glob.endswith("/"):
        parts.append(_ANY_TEXT)
    parts.append(_ANY_FOLDERS)  # what matches a folder matches all that is in it
    return _sequence_matches(parts, path.split("/"), _ANY_FOLDERS, _is_or_matches)


def _is_or_matches(pattern: str, name: str) -> bool:
    """A name also matches as it is written, since web frameworks have folders such as `[id]`."""
    return pattern == name or name_matches(pattern, name)


def _sequence_matches(
    parts: Sequence[str], items: Sequence[str], wildcard: str, part_matches: Callable[[str, str], bool]
) -> bool:
    """Match items against parts, of which the wildcard stands for any number of items.

    Only the latest wildcard is ever widened, so the work is at most the product of the two lengths.
    """
    part = item = 0
    retry_part = retry_item = -1
    while item < len(items):
        if part < len(parts) and parts[part] == wildcard:
            part += 1
            retry_part = part
            retry_item = item
        elif part < len(parts) and part_matches(parts[part], items[item]):
            part += 1
            item += 1
        elif retry_part < 0:
            return False
        else:
            retry_item += 1
            part = retry_part
            item = retry_item
    return all(rest == wildcard for rest in parts[part:])


def _split_name_pattern(pattern: str) -> list[str]:
    """Split a pattern into single characters, escaped ones and classes in brackets."""
    parts = []
    start = 0
    while start < len(pattern):
        end = start + 1
        if pattern[start] == "\\":
            end += 1
        elif pattern[start] == "[":
            end = _end_of_class(pattern, start)
        parts.append(pattern[start:end])
        start = end
    return parts


def _end_of_class(pattern: str, start: int) -> int:
    position = start + 1
    if pattern.startswith(("!", "^"), position):
        position += 1
    first = position
    while position < len(pattern):
        if pattern[position] == "]" and position > first:
            return position + 1
        position = _read_member(pattern, position)[1]
    return start + 1


def _read_member(members: str, position: int) -> tuple[str, int]:
    """Return the character or the name of a class that stands there, and the position after it."""
    if members.startswith("[:", position):
        name, closed, _ = members[position + 2 : position + 10].partition(":]")
        if closed and name in _NAMED_CLASSES:
            return name, position + len(name) + 4
    if members[position] == "\\":
        return members[position + 1 : position + 2], position + 2
    return members[position], position + 1


def _char_matches(part: str, char: str) -> bool:
    if len(part) == 1:
        return part in ("?", char)
    if part[0] == "\\":
        return part[1] == char
    if part[1] in "!^":
        return not _is_in_class(part[2:-1], char)
    return _is_in_class(part[1:-1], char)


def _is_in_class(members: str, char: str) -> bool:
    position = 0
    while position < len(members):
        low, position = _read_member(members, position)
        if low == char or (low in _NAMED_CLASSES and _NAMED_CLASSES[low](char)):
            return True
        if len(low) == 1 and members.startswith("-", position) and position + 1 < len(members):
            high, position = _read_member(members, position + 1)
            if low <= char <= high:
                return True
    return False
