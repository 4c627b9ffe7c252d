"""Checking the globs of a fact or a guard as they are written (docs/guard-reference.md, "Globs")."""

import re
from collections.abc import Sequence

from lore.base.secrets.scrub import scrub
from lore.base.text import excerpt, is_one_line
from lore.core.model.ops import MAX_PATTERN_CHARS, MAX_PATTERNS
from lore.errors import InvalidValue, TooLarge

_HINT = "Write it as in .gitignore, from the checkout's top, such as 'src/**', '*.sql' or 'docs/'."
_ESCAPED = re.compile(r"\\.")
_CHARACTER_CLASS = re.compile(r"\[[!^]?+\]?+(?:\[:\w+:\]|[^\]/])*+\]")
_FAULTS = (
    (r"^[/.]*$", "names no file"),
    (r"^#", "begins with #, which makes it a comment"),
    (r"^(~/|[A-Za-z]:/)|(^|/)\.\.(/|$)", "leads out of the checkout"),
    (r"//|/\.(/|$)", "has an empty folder name"),
    (r"\[", "has a [ that is not closed"),
    (r"\{[^}]*,[^}]*\}", "has braces; give each alternative as a glob of its own"),
    (r",\s*\*|\*,", "is a list; give each part as a glob of its own"),
    (r"\\$", "ends in a backslash"),
)


def parse_globs(typed: Sequence[str]) -> tuple[str, ...]:
    """Return a fact's globs in their one order: sorted, with the exceptions (`!GLOB`) last. Empty ones are left out."""
    included = set()
    excepted = set()
    for glob in map(str.strip, typed):
        if glob.startswith("!"):
            excepted.add("!" + parse_glob(glob[1:]))
        elif glob:
            included.add(parse_glob(glob))
    if excepted and not included:
        hint = "Also name the files that it is for, such as --path 'src/**' --path '!src/vendor/**'."
        raise InvalidValue("Exceptions alone match no file.", hint=hint)
    if len(included) + len(excepted) > MAX_PATTERNS:
        raise TooLarge(f"A fact can have at most {MAX_PATTERNS} globs.", hint="Use a wider one, such as 'src/**'.")
    return (*sorted(included), *sorted(excepted))


def parse_glob(typed: str) -> str:
    """Return a glob as it is stored, or raise if it could never match what its writer means."""
    glob = require_storable(typed.strip(), "A glob")
    if glob.startswith("./"):
        glob = glob.removeprefix(".")
    fault = _find_fault(glob)
    if fault:
        raise InvalidValue(f"The glob '{excerpt(typed)}' {fault}.", hint=_HINT)
    return glob


def _find_fault(glob: str) -> str:
    if glob.startswith("!"):
        return "is an exception, which cannot stand here"
    if re.search(r"\\\w|\w\\\*", glob):
        return "has a backslash between folders, where a / belongs"
    bare = _CHARACTER_CLASS.sub("x", _ESCAPED.sub("x", glob))
    for pattern, fault in _FAULTS:
        if re.search(pattern, bare):
            return fault
    return ""


def require_storable(pattern: str, what: str) -> str:
    """Return a glob or a guard's pattern, unless it is long, has several lines or holds a secret.

    Unlike a text it is never tidied or scrubbed, since it would then match something else.
    """
    if len(pattern) > MAX_PATTERN_CHARS:
        raise TooLarge(f"{what} can have at most {MAX_PATTERN_CHARS} characters; this one has {len(pattern):,}.")
    if not is_one_line(pattern):
        raise InvalidValue(f"{what} is one line, with no control characters.", hint="Give each line by itself.")
    if scrub(pattern) != pattern:
        hint = "Use a part that is no secret, such as its label or its first characters."
        raise InvalidValue(f"{what} cannot hold what looks like a secret.", hint=hint)
    return pattern
