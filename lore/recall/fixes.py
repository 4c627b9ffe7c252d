"""What was done between an error and the moment when its command worked."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from lore.model.shell import Program, programs
from lore.model.sources import RESULTS, Entry

HORIZON = 200  # entries
# These change nothing, unless their output is sent to a file.
_LOOKING = frozenset(
    """ls cat head tail less grep rg find fd pwd echo which type wc tree stat file diff sed awk sort cut nl ps true date
    sleep printenv cd tee jq set""".split()  # noqa: SIM905
)
_LOOKING_VERBS = frozenset("status diff log show blame grep ls-files rev-parse branch list ls freeze ps logs".split())  # noqa: SIM905
_CHANGING_OPTIONS = frozenset(["-i", "-delete", "-exec", "-D", "-d"])
_NOT_A_RUN = frozenset(
    ["--help", "--version", "--dry-run", "--collect-only", "--co", "--deselect", "--ignore", "--list"]
)
_FAILURE = (
    r"(?<!\b0 )(?<!\bno )(?<!\bNo )\b(?:\w{0,60}(?:Error|Exception)|ERR!?|FAIL|Traceback"
    r"|(?i:errors?|failed|failures?|failing|fatal|panic(?:ked)?|denied|not found))\b(?![:=] ?0\b)"
)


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
            again = rerun(failed.text, command.text, error.text)
            if again and is_the_error(entry):
                tried, steps = tried + steps, []
                repeats.append(entry.id)
            elif again and all(passed(each, command.text, entry) for each in again):
                return Repair(tried, steps, command, repeats)
            elif not again and entry.status == 0 and _doing(command.text):
                steps.append(command)
        elif entry.role == "error":
            steps = [each for each in steps if each.call != entry.call]  # an edit that failed
    return None


def has_failed(command: Entry, result: Entry) -> bool:
    """Also where a pipe hid the status."""
    hidden = any(_is_masked(each, command.text) for each in _doing(command.text))
    return result.role == "error" or ((hidden or result.status is None) and bool(re.search(_FAILURE, result.text)))


def passed(program: Program, command: str, result: Entry) -> bool:
    """Where the status is another program's, only the output can tell."""
    if result.status != 0 or not _is_masked(program, command):
        return result.status == 0
    if "$?" in command:
        return bool(re.search(r"\b0$", result.text)) and not re.search(_FAILURE, result.text)
    filtered = any(each.name in ("grep", "rg") for each in programs(command))
    return bool(result.text or not (program.writes or filtered)) and not re.search(_FAILURE, result.text)


def _is_masked(program: Program, command: str) -> bool:
    every = programs(command)
    return any(each.after not in ("&&", "") for each in every[every.index(program) : -1])


def _doing(command: str) -> list[Program]:
    return [each for each in programs(command) if not _only_looks(each)]


def _only_looks(program: Program) -> bool:
    looks = program.name in _LOOKING or (program.words[1:2] != () and program.words[1] in _LOOKING_VERBS)
    return looks and not program.writes and _CHANGING_OPTIONS.isdisjoint(program.words)


def rerun(failed: str, command: str, error: str = "") -> list[Program]:
    """The programs in a command that do again all that the failed one did; none if any is missing."""
    before, after = _doing(failed) or programs(failed)[:1], programs(command)
    folders = [{each.words[1:] for each in programs(one) if each.name == "cd"} for one in (failed, command)]
    if all(folders) and folders[0] != folders[1]:
        return []
    found = [next((each for each in after if _covers(each, old, error)), None) for old in before]
    return [each for each in found if each] if all(found) else []


def _covers(new: Program, old: Program, error: str) -> bool:
    """Options may be added. One may be dropped only if the error names it, and a path only to run more."""
    if new.name.rstrip("0123456789.") != old.name.rstrip("0123456789.") or new.script != old.script:
        return False
    (options, operands), (old_options, old_operands) = _arguments(new), _arguments(old)
    dropped = [each for each in old_options - options if each.startswith("--") and each[2:] not in error]
    if dropped or (options - old_options) & _NOT_A_RUN:
        return False
    if operands[: len(old_operands)] == old_operands:
        # What follows a new long option is its value, as in `git push --set-upstream origin main`.
        more = operands[len(old_operands) :]
        has_values = any(each.startswith("--") for each in options - old_options)
        return not more or (has_values and not any(map(_is_path, more)))
    wider = [each for each in old_operands if each not in operands]
    is_test_run = "test" in " ".join(old.words[:3])
    return (
        is_test_run and all(map(_is_path, wider)) and all(any(o.startswith(n) for o in old_operands) for n in operands)
    )


def _arguments(program: Program) -> tuple[set[str], list[str]]:
    words = [
        each for before, each in zip(program.words, program.words[1:], strict=False) if before not in ("-m", "-am")
    ]
    options = {each.partition("=")[0] for each in words if each.startswith("-")}
    return options, [each.removeprefix("./") for each in words if not each.startswith("-") and not each.isdecimal()]


def _is_path(word: str) -> bool:
    return "/" in word or "." in word
