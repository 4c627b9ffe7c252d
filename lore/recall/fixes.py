"""What was done between an error and the moment when its command worked."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from lore.model.shell import programs
from lore.model.sources import RESULTS, Entry

HORIZON = 200  # entries
# These change nothing, unless their output is sent to a file.
_LOOKING = frozenset(
    """ls cat head tail less grep rg find fd pwd echo which type wc tree stat file diff sed awk sort cut nl ps true date
    sleep printenv""".split()  # noqa: SIM905
)
_LOOKING_AT_GIT = frozenset(["status", "diff", "log", "show", "blame", "grep", "ls-files", "rev-parse"])


class Repair(NamedTuple):
    steps: list[Entry]  # the edits, and the commands that succeeded, in order
    worked: Entry  # the failed command again, or one like it


def repair(failed: Entry, later: Iterable[Entry], is_the_error: Callable[[Entry], bool]) -> Repair | None:
    """None if it never worked, or if the same error came again first, since then these steps did not help."""
    steps: list[Entry] = []
    calls: dict[int, Entry] = {}
    for entry in later:
        if entry.role == "edit":
            steps.append(entry)
        elif entry.role == "command":
            calls[entry.call] = entry
        elif entry.role in RESULTS and (command := calls.pop(entry.call, None)):
            again = is_retry(failed.text, command.text)
            if again and is_the_error(entry):
                return None
            if entry.status == 0 and again:
                return Repair(steps, command)
            if entry.status == 0 and not only_looks(command.text):
                steps.append(command)
        elif entry.role == "error":
            steps = [each for each in steps if each.call != entry.call]  # an edit that failed
    return None


def only_looks(command: str) -> bool:
    writes = re.search(r"(?<![0-9&])>|\bsed\s[^|;&]{0,40}-i|-delete\b|-exec\b", command)
    return not writes and not _doing(command)


def _doing(command: str) -> list[list[str]]:
    return [
        words
        for words in programs(command)
        if words[0] not in _LOOKING and not (words[0] == "git" and _LOOKING_AT_GIT.intersection(words[1:2]))
    ]


def is_retry(failed: str, command: str) -> bool:
    """The same program with the same operands. Options, variables and a pipe may differ, and more may run with it."""
    if failed.split() == command.split():
        return True
    before, after = _doing(failed) or list(programs(failed)), list(programs(command))
    return bool(before) and any(_gist(each) == _gist(before[-1]) for each in after if not _asks_for_help(each))


def _gist(words: list[str]) -> list[str]:
    operands = [each.strip("'\"") for each in words[1:] if not re.match(r"-|\d?>", each) and not each.isdecimal()]
    return [words[0].rstrip("0123456789."), *(each.removeprefix("./") for each in operands)]


def _asks_for_help(words: list[str]) -> bool:
    return not {"--help", "--version", "--dry-run", "--collect-only"}.isdisjoint(words)
