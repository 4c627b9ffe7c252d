"""Checking guards as they are written, and saying in plain words what one does (docs/rules.md, "Guards")."""

import re
import shlex
from collections.abc import Sequence

from lore.base.text import excerpt
from lore.core.model.globs import parse_glob, require_storable
from lore.core.model.guard_kinds import DENY_COMMAND, DENY_EDIT, DENY_TEXT, FINISH, KINDS, REQUIRE
from lore.core.model.ops import MAX_PATTERNS, Guard
from lore.errors import InvalidValue, TooLarge

_COMMAND_HINT = "Give one program and the words that matter, such as 'git push --force'. * stands for any text."
_REQUIRE_HINT = "Give both, such as --require 'make test' --before 'git push', or --before finish."
_QUOTED = r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\""""
_SHELL_OPERATORS = set("();<>|&")


def parse_guards(given: Sequence[Guard]) -> tuple[Guard, ...]:
    """Return guards as they are stored, each once, or raise if one could never act as its writer means."""
    guards = tuple(dict.fromkeys(map(_parse_guard, given)))
    if len(guards) > MAX_PATTERNS:
        raise TooLarge(f"A fact can have at most {MAX_PATTERNS} guards.", hint="Split it into several facts.")
    return guards


def _parse_guard(guard: Guard) -> Guard:
    if guard.kind not in KINDS:
        raise InvalidValue(f"'{excerpt(guard.kind)}' is no kind of guard.", hint=f"Use one of {', '.join(KINDS)}.")
    if bool(guard.before) != (guard.kind == REQUIRE):
        raise InvalidValue("A required command and what it comes before go together.", hint=_REQUIRE_HINT)
    if guard.kind == DENY_EDIT:
        return Guard(DENY_EDIT, parse_glob(guard.pattern))
    if guard.kind == DENY_TEXT:
        if not guard.pattern.strip():
            raise InvalidValue("The text to deny is empty.", hint="Give it as it would be written, such as 'eval('.")
        return Guard(DENY_TEXT, require_storable(guard.pattern, "A text to deny"))
    before = _parse_command(guard.before) if guard.before else ""
    return Guard(guard.kind, _parse_command(guard.pattern), before)


def _parse_command(typed: str) -> str:
    pattern = require_storable(typed.strip(), "A command's pattern")
    fault = _find_fault(pattern)
    if fault:
        raise InvalidValue(f"The command's pattern '{excerpt(pattern)}' {fault}.", hint=_COMMAND_HINT)
    return pattern


def _find_fault(pattern: str) -> str:
    try:
        words = shlex.split(pattern)
    except ValueError:
        return "has a quote that is not closed, or ends in a backslash"
    unquoted = re.sub(_QUOTED, "", pattern)
    if _SHELL_OPERATORS.intersection(unquoted) or "`" in unquoted:
        return "is more than one plain command"
    if re.search(r"(^|\s)#", re.sub(_QUOTED, "x", pattern)):
        return "has a comment"
    if not words or words[0].startswith("-") or "=" in words[0] or not re.search(r"\w", words[0].rpartition("/")[2]):
        return "does not begin with a program"
    if words[0].startswith("^") or re.search(r"\\[sbdw]|\w\.[*+] | \.[*+] -", pattern):
        return "looks like a regular expression"
    return ""


def describe(guard: Guard, paths: Sequence[str] = ()) -> str:
    """Say what a guard does, as in "stops the command `git push -f`". `paths` are its fact's."""
    if guard.kind == DENY_COMMAND:
        return f"stops the command `{guard.pattern}`"
    exceptions = ", ".join(f"`{glob[1:]}`" for glob in paths if glob.startswith("!"))
    if guard.kind == DENY_EDIT and exceptions:
        return f"stops changes to `{guard.pattern}`, except in {exceptions}"
    if guard.kind == DENY_EDIT:
        return f"stops changes to `{guard.pattern}`"
    if guard.kind == DENY_TEXT:
        files = ", ".join(f"`{glob}`" for glob in paths) or "any file"
        return f"stops adding `{guard.pattern}` to {files}"
    if guard.kind == REQUIRE and guard.before == FINISH:
        return f"needs `{guard.pattern}` to pass before a turn that edited files ends"
    if guard.kind == REQUIRE:
        return f"needs `{guard.pattern}` to pass before `{guard.before}`"
    return f"has a check that needs a newer lore ({excerpt(guard.kind)})"
