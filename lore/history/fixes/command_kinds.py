"""Telling what kind of thing a shell command does."""

import re

from lore.base.language.shell_commands import programs, words
from lore.history.fixes.same_command import doing

TOP = "$(git rev-parse --show-toplevel)"


BY_THE_WAY = r"""(?x) \S+\ (?:help|.*--dry-run|.*--list)\b | make\ -n
    | git\ (?:add|commit|stash|push|status|fetch)\b | gh\ | lore\b
    | \S+\ (?:.*\ )?--(?:help|version)\b | (?:python|node|ruby|perl)\S*\ -[ce]?(?:\ |$)
    | (?:black|isort|prettier|gofmt|rustfmt|ruff|eslint|man|whoami|uname|lsof|netstat|ss|df|du)\b
    | (?:pip\S*|npm|docker|kubectl|brew)\ (?:show|view|info|inspect|images|get|describe)\b"""


_EDITS = r"(?:sed|perl) (?:.* )?-\w*i|patch\b|apply_patch\b|git (?:apply|am|revert|cherry-pick)\b"


_WRITERS = ("cat", "echo", "printf")


SETTINGS_FILE = r"(?:^|/)\.?env\b|\.(?:env|local)(?:\.\w+)?$"


def edits_the_project(command: str) -> bool:
    edits = any(
        re.match(_EDITS, " ".join(each.words)) or (each.writes and each.name in _WRITERS) for each in programs(command)
    )
    return edits and not any(re.search(SETTINGS_FILE, each) for each in words(command.partition("\n")[0]))


def signature(command: str) -> frozenset[tuple[str, ...]]:
    """Equal for commands that differ only in what starts them, or in what reads their output."""
    command = command.replace(TOP, ".")
    return frozenset(each.words for each in doing(command) or programs(command))
