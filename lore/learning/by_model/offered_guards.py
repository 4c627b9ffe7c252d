"""The guards and globs that a model offers: what it is told of them, and the checks that they have to pass."""

import re
from collections.abc import Sequence
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

from lore.base.language import find_quote
from lore.core.model import guard_kinds
from lore.core.model.globs import parse_globs
from lore.core.model.guards import parse_guards
from lore.core.model.ops import Guard
from lore.errors import InvalidValue, LoreError

MAX_OFFERED = 8  # of a rule's guards, and of its globs
GUARD_INSTRUCTIONS = """A guard blocks an agent's tool call, with no judgement of the case. The person sees what it \
would have blocked so far, can take the rule without it, and can lift it for a conversation. So give guards whenever a \
rule forbids, replaces or requires a particular command, file or text; about one rule in four does. A guard need not \
catch every breach, only a likely one, but nearly every call that it matches must break the rule. Keep it narrow: \
"Use pnpm" forbids `npm install` and `yarn add`, not all of `npm` or `node`. A rule has none if it holds only in a \
situation that the pattern cannot tell from others. A pattern is plain text, never a regular \
expression. `before` is empty except for require.
  - deny-command: a program and the words that matter, such as `git push --force`. It matches any call of that \
program that has those words and options, whatever else it has. Another spelling (`git push -f`) is another guard.
  - deny-edit: a glob, as in .gitignore, of files that must never be created, changed or removed.
  - deny-text: exact text that must never be added to a file, such as `console.log(`.
  - require: `pattern` is a command that the person named, which has to pass after the last edit and before the \
command in `before`, or before each turn ends if `before` is `finish`."""


# This gives the schema that a model is sent. A docstring would be sent too.
class OfferedGuard(Struct):
    kind: Annotated[str, Meta(extra_json_schema={"enum": list(guard_kinds.KINDS)})] = ""
    pattern: str = ""
    before: str = ""


class Dropped(NamedTuple):
    """A guard or a glob that did not pass, and why."""

    what: str
    why: str


def checked_guards(offered: Sequence[OfferedGuard], material: str) -> tuple[tuple[Guard, ...], list[Dropped]]:
    """Return the guards that are well formed, and the others. `material` is the text that the model was shown."""
    kept: list[Guard] = []
    dropped = []
    for offer in offered[:MAX_OFFERED]:
        try:
            (guard,) = parse_guards([Guard(offer.kind, offer.pattern, offer.before)])
            _require_sense(guard, material)
        except LoreError as error:
            dropped.append(Dropped(f"the guard {offer.pattern}", error.message))
        else:
            kept.append(guard)
    return tuple(dict.fromkeys(kept)), dropped


def _require_sense(guard: Guard, material: str) -> None:
    if guard.kind == guard_kinds.DENY_EDIT and not _names_in(guard.pattern):
        raise InvalidValue("It would stop every edit.")
    # An invented command could never pass, and would hold the agent for good.
    if guard.kind == guard_kinds.REQUIRE and not find_quote.is_mentioned(guard.pattern, material):
        raise InvalidValue("Nobody mentioned that command.")


def checked_paths(offered: Sequence[str], typed: str, material: str) -> tuple[tuple[str, ...], list[Dropped]]:
    """Return the globs that rest on the person's own words, `typed`, and the others.

    If one of those is malformed, none is kept: the rest would hide the fact from some of its files.
    """
    grounded = []
    dropped = []
    for glob in filter(str.strip, offered):
        if _is_grounded(glob, typed, material):
            grounded.append(glob)
        else:
            dropped.append(Dropped(f"the path {glob}", "You did not name those files."))
    try:
        return parse_globs(grounded), dropped[:MAX_OFFERED]
    except LoreError as error:
        return (), [*dropped[:MAX_OFFERED], Dropped("its paths", error.message)]


def names_paths(text: str, globs: Sequence[str]) -> bool:
    """Return whether a text names the files of any of these globs."""
    return any(_is_grounded(glob, text, glob) for glob in globs)


def _is_grounded(glob: str, typed: str, material: str) -> bool:
    """Return whether the person named the glob's last part, and its other names are at least in the material."""
    named_parts = [part for part in glob.split("/") if _names_in(part)]
    if not named_parts or _names_in(named_parts[-1]).isdisjoint(_names_in(typed)):
        return False
    return _names_in(glob) <= _names_in(f"{typed} {material}")


def _names_in(text: str) -> set[str]:
    """Return a text's or a glob's words, without case or a plural's s."""
    words = re.findall(r"[a-z0-9]+|[^\W_a-z0-9]+", text.casefold())
    return {re.sub(r"(?<=...)s$", "", word) for word in words}
