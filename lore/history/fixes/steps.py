"""What was done between an error and the moment when its command worked."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from lore.base.language.shell_commands import Program, programs
from lore.core.model.conversations import RESULTS, Entry
from lore.history.fixes.same_command import doing, rerun

HORIZON = 200  # entries
_FAILURE = (
    r"(?<!\b0 )(?<!\bno )(?<!\bNo )\b(?:\w{0,60}(?:Error|Exception)|ERR!?|FAIL|Traceback|no tests ran"
    r"|(?i:errors?|failed|failures?|failing|fatal|panic(?:ked)?|denied|not found))\b(?![:=] ?0\b)|\.\w+:\d+:\d+: "
)
# A test runner's own count settles it, whatever the tests are called.
_PASSES, _FAILS = r"\b\d+ pass(?:ed|ing)\b", r"\b[1-9]\d* (?:failed|failing|errors?)\b|\bFAIL"


class Repair(NamedTuple):
    tried: list[Entry]  # steps after which the same error came again
    steps: list[Entry]  # the edits, and the commands that succeeded, since then
    worked: Entry  # the failed command again, or one like it
    repeats: list[int]  # the entries that had the error again


def repair(failed: Entry, error: Entry, later: Iterable[Entry], is_the_error: Callable[[Entry], bool]) -> Repair | None:
    tried: list[Entry] = []
    steps: list[Entry] = []
    calls: dict[int, Entry] = {}
    repeats = []
    for entry in later:
        if entry.role == "edit":
            steps.append(entry)
        elif entry.role == "command":
            calls[entry.call] = entry
        elif entry.role in RESULTS and (command := calls.pop(entry.call, None)):
            again = rerun(failed.text, command.text, error.text, after_changes=bool(tried or steps))
            if again and is_the_error(entry):
                tried, steps = tried + steps, []
                repeats.append(entry.id)
            elif again and all(passed(each, command.text, entry) for each in again):
                return Repair(tried, steps, command, repeats)
            elif not again and entry.status == 0 and doing(command.text):
                steps.append(command)
        elif entry.role == "error":
            steps = [each for each in steps if each.call != entry.call]  # an edit that failed
    return None


def has_failed(command: Entry, result: Entry) -> bool:
    """Also where a pipe hid the status."""
    hidden = any(_is_masked(each, command.text) for each in doing(command.text))
    return result.role == "error" or ((hidden or result.status is None) and bool(re.search(_FAILURE, result.text)))


def passed(program: Program, command: str, result: Entry) -> bool:
    """Where the status is another program's, only the output can tell."""
    if result.status != 0 or not _is_masked(program, command):
        return result.status == 0
    if re.search(_PASSES, result.text):
        return not re.search(_FAILS, result.text)
    if "$?" in command:
        return bool(re.search(r"\b0$", result.text)) and not re.search(_FAILURE, result.text)
    filtered = any(each.name in ("grep", "rg") for each in programs(command))
    return bool(result.text or not (program.writes or filtered)) and not re.search(_FAILURE, result.text)


def _is_masked(program: Program, command: str) -> bool:
    every = programs(command)
    return any(each.after not in ("&&", "") for each in every[every.index(program) : -1])
