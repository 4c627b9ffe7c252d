"""What was done between an error and the moment when its command worked."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from lore.base.language.shell_commands import Program, programs
from lore.core.model.conversations import RESULT_ROLES, ThreadEntry
from lore.history.fixes.same_command import acting_programs, rerun_programs

MAX_ENTRIES_AHEAD = 200  # how far past an error its fix is looked for
_SIGN_OF_FAILURE = (
    r"(?<!\b0 )(?<!\bno )(?<!\bNo )\b(?:\w{0,60}(?:Error|Exception)|ERR!?|FAIL|Traceback|no tests ran"
    r"|(?i:errors?|failed|failures?|failing|fatal|panic(?:ked)?|denied|not found))\b(?![:=] ?0\b)|\.\w+:\d+:\d+: "
)
# A test runner's own count settles it, whatever the tests are called.
_PASSED_COUNT = r"\b\d+ pass(?:ed|ing)\b"
_FAILED_COUNT = r"\b[1-9]\d* (?:failed|failing|errors?)\b|\bFAIL"


class Repair(NamedTuple):
    """How a failed command came to pass."""

    tried: list[ThreadEntry]  # steps after which the same error came again
    steps: list[ThreadEntry]  # the edits, and the commands that succeeded, since then
    worked: ThreadEntry  # the failed command again, or one like it
    repeats: list[int]  # the entries that had the error again


def find_repair(
    failed: ThreadEntry, error: ThreadEntry, later: Iterable[ThreadEntry], is_the_error: Callable[[ThreadEntry], bool]
) -> Repair | None:
    """Follow the entries after an error until the failed command passes. Return None if it never does."""
    tried: list[ThreadEntry] = []
    steps: list[ThreadEntry] = []
    calls: dict[int, ThreadEntry] = {}
    repeats = []
    for entry in later:
        if entry.role == "edit":
            steps.append(entry)
        elif entry.role == "command":
            calls[entry.call] = entry
        elif entry.role in RESULT_ROLES and entry.call in calls:
            command = calls.pop(entry.call)
            has_changes = bool(tried or steps)
            run_again = rerun_programs(failed.text, command.text, error.text, after_changes=has_changes)
            if run_again and is_the_error(entry):
                tried += steps
                steps = []
                repeats.append(entry.id)
            elif run_again and all(has_passed(program, command.text, entry) for program in run_again):
                return Repair(tried, steps, command, repeats)
            elif not run_again and entry.status == 0 and acting_programs(command.text):
                steps.append(command)
        elif entry.role == "error":
            steps = [step for step in steps if step.call != entry.call]  # an edit that failed
    return None


def has_failed(command: ThreadEntry, result: ThreadEntry) -> bool:
    """Return whether a command failed, also where a pipe hid its status."""
    if result.role == "error":
        return True
    acting = acting_programs(command.text)
    is_hidden = any(_is_status_hidden(program, command.text) for program in acting)
    if is_hidden or result.status is None:
        return _shows_failure(result)
    return False


def has_passed(program: Program, command: str, result: ThreadEntry) -> bool:
    """Return whether one program of a command passed. Where the status is another's, only the output can tell."""
    if result.status != 0:
        return False
    if not _is_status_hidden(program, command):
        return True
    if re.search(_PASSED_COUNT, result.text):
        return not re.search(_FAILED_COUNT, result.text)
    if "$?" in command:
        return bool(re.search(r"\b0$", result.text)) and not _shows_failure(result)
    if result.text:
        return not _shows_failure(result)
    # Silence is a good sign, unless the output went to a file or through a filter.
    is_filtered = any(other.name in ("grep", "rg") for other in programs(command))
    return not program.writes_file and not is_filtered


def _shows_failure(result: ThreadEntry) -> bool:
    return bool(re.search(_SIGN_OF_FAILURE, result.text))


def _is_status_hidden(program: Program, command: str) -> bool:
    """Return whether the command's exit status can be that of a later program."""
    in_order = programs(command)
    up_to_last = in_order[in_order.index(program) : -1]
    return any(other.separator_after not in ("&&", "") for other in up_to_last)
