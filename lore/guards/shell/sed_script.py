"""Reading which text a script of `sed -i` or `perl -i` puts into a file, and which it takes out. Light."""

from __future__ import annotations

from lore.guards.shell.syntax import unescape

_ESCAPED = "\ufffd"  # stands for a delimiter that has a backslash before it
_LINE_ADDRESS = "0123456789,$!{}; \n"
_MAX_COMMANDS = 50


def added_and_removed(script: str) -> tuple[str, str]:
    """Return what the commands `s`, `a`, `i` and `c` write, and what `s` replaces. Any other command is skipped."""
    added = []
    removed = []
    rest = script
    for _ in range(_MAX_COMMANDS):
        rest = _without_address(rest)
        if rest.startswith(("a", "i", "c")) and not rest.startswith("if"):
            added.append(rest[1:])
            break
        if rest.startswith("s") and len(rest) > 1:
            old, rest_of_command = _until(rest[1], rest[2:])
            new, rest = _until(rest[1], rest_of_command)
            removed.append(old)
            added.append(new)
        rest = rest.replace("\n", ";", 1).partition(";")[2]
    return unescape("\n".join(added)), unescape("\n".join(removed))


def _without_address(command: str) -> str:
    for _ in ("start", "end"):
        command = command.lstrip(_LINE_ADDRESS)
        if command.startswith("/"):
            command = _until("/", command[1:])[1]
    return command.lstrip(_LINE_ADDRESS)


def _until(delimiter: str, text: str) -> tuple[str, str]:
    """Split a text at the first delimiter that has no backslash before it."""
    end = text.replace(f"\\{delimiter}", _ESCAPED * 2).find(delimiter)
    if end < 0:
        return text, ""
    return text[:end], text[end + 1 :]
