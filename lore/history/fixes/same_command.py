"""Whether one command does again what another did."""

import os
from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple

from lore.base.language.shell_commands import Program, programs

# These change nothing, unless their output is sent to a file.
_READ_ONLY_PROGRAMS = frozenset(
    """ls cat head tail less grep rg find fd pwd echo which type wc tree stat file diff sed awk sort cut nl ps true date
    sleep printenv cd tee jq set""".split()  # noqa: SIM905
)
_READ_ONLY_VERBS = frozenset(
    "status diff log show blame grep ls-files rev-parse branch list ls freeze ps logs".split()  # noqa: SIM905
)
_CHANGING_OPTIONS = frozenset(["-i", "-delete", "-exec", "-D", "-d"])
_PREPARING = frozenset(["source", ".", "export", "mkdir", "rm", "cp", "add", "install", "ci", "clean"])
_NOT_A_RUN = frozenset(["--help", "--version", "--dry-run", "--collect-only", "--co", "--list", "--no-run"])
_PERHAPS_NOT_A_RUN = frozenset(["-v", "-V", "-n", "-h"])
_FEWER_TESTS = frozenset(["-k", "-run", "-t", "-m", "--grep", "--deselect", "--ignore", "--skip"])
_MIN_SIMILARITY = 0.6  # of an operand and its correction
_COMPARED_CHARS = 200  # of an operand


class _Invocation(NamedTuple):
    name: str
    options: set[str]
    operands: list[str]


def acting_programs(command: str) -> list[Program]:
    """Return the programs in a command that do more than look at things."""
    return [program for program in programs(command) if not _only_looks(program)]


def _only_looks(program: Program) -> bool:
    looks = program.name in _READ_ONLY_PROGRAMS or not _READ_ONLY_VERBS.isdisjoint(program.words[1:2])
    return looks and not program.writes_file and _CHANGING_OPTIONS.isdisjoint(program.words)


def rerun_programs(failed: str, command: str, error: str, *, after_changes: bool) -> list[Program]:
    """Return the programs in a command that do again what the failed one did, or none if any is missing."""
    if _are_in_different_folders(command, failed):
        return []
    run_again = []
    for old in _main_programs(failed):
        for new in programs(command):
            if _does_the_same(new, old, error, after_changes):
                run_again.append(new)
                break
        else:
            return []
    return run_again


def _main_programs(command: str) -> list[Program]:
    """Return the programs that a command was run for, without those that only look or prepare if there are others."""
    acting = acting_programs(command) or list(programs(command)[:1])
    not_preparing = [program for program in acting if _PREPARING.isdisjoint(program.words[:2])]
    return not_preparing or acting


def _are_in_different_folders(command: str, other_command: str) -> bool:
    folder = _folder_entered(command)
    return bool(folder) and _folder_entered(other_command) not in ("", folder)


def _folder_entered(command: str) -> str:
    """Return the name of the folder of the command's first `cd`, if it has one."""
    for program in programs(command):
        if program.name == "cd":
            return os.path.basename(program.words[-1].rstrip("/"))
    return ""


def _does_the_same(new_program: Program, old_program: Program, error: str, after_changes: bool) -> bool:
    new = _parse(new_program)
    old = _parse(old_program)
    if new.name != old.name or new_program.here_document != old_program.here_document:
        return False
    added = new.options - old.options
    dropped = old.options - new.options
    if added & _NOT_A_RUN:
        return False
    # With nothing else changed, the new options are the fix, so they have to look like one.
    if not after_changes and not _looks_like_a_fix(added, dropped, error):
        return False
    if "test" in " ".join(old_program.words[:3]) and new.name != "git":
        return not added & _FEWER_TESTS and _runs_the_same_tests(new, old)
    if set(old.operands) <= set(new.operands):
        # Any further operands have to be the new options' values.
        return len(new.operands) == len(old.operands) or bool(added)
    return _is_correction(new.operands, old.operands)


def _looks_like_a_fix(added_options: set[str], dropped_options: set[str], error: str) -> bool:
    if added_options & _PERHAPS_NOT_A_RUN:
        return False
    return all(option.lstrip("-") in error for option in dropped_options)


def _runs_the_same_tests(new: _Invocation, old: _Invocation) -> bool:
    """Return whether each new operand is an old one, or takes one in, as a folder does its files."""
    if not new.operands:
        return "test" in new.name
    for operand in new.operands:
        prefix = operand.removesuffix("...")
        if not any(old_operand.startswith(prefix) for old_operand in old.operands):
            return False
    return True


def _is_correction(operands: list[str], old_operands: list[str]) -> bool:
    """Return whether the operands are the old ones with a corrected name, version or port, after the same verb."""
    if len(operands) != len(old_operands) or len(operands) < 2 or operands[0] != old_operands[0]:
        return False
    for operand, old_operand in zip(operands, old_operands, strict=True):
        matcher = SequenceMatcher(None, operand[:_COMPARED_CHARS], old_operand[:_COMPARED_CHARS])
        if matcher.ratio() < _MIN_SIMILARITY:
            return False
    return True


def _parse(program: Program) -> _Invocation:
    """Return a program's name without its version, its options and its operands. A commit's message is no operand."""
    name, *words = program.name.replace("docker-", "docker ").split(" ")
    words += program.words[1:]
    if name in ("npm", "pnpm", "yarn", "bun") and words[:1] == ["run"]:
        del words[0]
    words = [word for before, word in pairwise(["", *words]) if before not in ("-m", "-am")]
    options = set()
    operands = []
    for word in words:
        if word.startswith("-"):
            options.add(word.partition("=")[0])
        elif not word.isdecimal():
            operands.append(word.removeprefix("./"))
    return _Invocation(name.rstrip("0123456789."), options, operands)
