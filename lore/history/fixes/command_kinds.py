"""Telling what kind of thing a shell command does."""

import re

from lore.base.language.shell_commands import Program, programs, words
from lore.history.fixes.same_command import acting_programs

REPOSITORY_TOP = "$(git rev-parse --show-toplevel)"  # stands for the checkout's folder in a command that is kept
# A command that asks for help or information, formats code, or records the work.
INCIDENTAL_COMMAND = r"""(?x) \S+\ (?:help|.*--dry-run|.*--list)\b | make\ -n
    | git\ (?:add|commit|stash|push|status|fetch)\b | gh\ | lore\b
    | \S+\ (?:.*\ )?--(?:help|version)\b | (?:python|node|ruby|perl)\S*\ -[ce]?(?:\ |$)
    | (?:black|isort|prettier|gofmt|rustfmt|ruff|eslint|man|whoami|uname|lsof|netstat|ss|df|du)\b
    | (?:pip\S*|npm|docker|kubectl|brew)\ (?:show|view|info|inspect|images|get|describe)\b"""
_EDITING_COMMAND = r"(?:sed|perl) (?:.* )?-\w*i|patch\b|apply_patch\b|git (?:apply|am|revert|cherry-pick)\b"
_WRITING_PROGRAMS = ("cat", "echo", "printf")
ENV_FILE = r"(?:^|/)\.?env\b|\.(?:env|local)(?:\.\w+)?$"


def edits_the_project(command: str) -> bool:
    """Return whether a command edits files, other than a local file of variables such as `.env`."""
    if not any(map(_edits_files, programs(command))):
        return False
    first_line = command.partition("\n")[0]
    return not any(re.search(ENV_FILE, word) for word in words(first_line))


def _edits_files(program: Program) -> bool:
    if re.match(_EDITING_COMMAND, " ".join(program.words)):
        return True
    return program.writes_file and program.name in _WRITING_PROGRAMS


def signature(command: str) -> frozenset[tuple[str, ...]]:
    """Return a value that is equal for commands that differ only in what starts them, or reads their output."""
    command = command.replace(REPOSITORY_TOP, ".")
    main_programs = acting_programs(command) or programs(command)
    return frozenset(program.words for program in main_programs)
