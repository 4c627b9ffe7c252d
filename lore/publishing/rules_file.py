"""The repository's file of guards and globs. It is TOML with one fact on each line, and each line is read by itself."""

import json
import tomllib
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import msgspec
from msgspec import Struct

from lore.base.secrets.scrub import scrub
from lore.base.text import clean, excerpt
from lore.base.text_files import has_undecoded_bytes
from lore.core.model.facts import FactDraft
from lore.core.model.guard_kinds import DENY_COMMAND, DENY_EDIT, DENY_TEXT, REQUIRE
from lore.core.model.ops import Guard, Value
from lore.errors import InvalidValue, LoreError
from lore.publishing.exact_file import ExactFile, is_merge_marker
from lore.publishing.fact_line import Wording
from lore.publishing.marked_block import UNRESOLVED_MERGE, Problem
from lore.publishing.merge_friendly import choose_gap

NAME = ".lore-rules.toml"
MAX_RULES = 500
_MAX_LINE_CHARS = 32_000
_HEADER = (
    "# Guards and globs for the facts in this repository's instruction files, one fact on a line.",
    "# `lore publish` writes it. lore offers each guard to a teammate, and enforces none before they approve it.",
    "# The bare # lines keep new facts apart, so that branches merge.",
)
_SPACER = "#"
_SPACERS = 8
_FORM = 'A line has the form "The fact" = { deny-command = ["git push -f"] }.'


class _Requirement(Struct, forbid_unknown_fields=True):
    run: str
    before: str


class _Fields(Struct, forbid_unknown_fields=True, rename="kebab"):
    paths: list[str] = []
    deny_command: list[str] = []
    deny_edit: list[str] = []
    deny_text: list[str] = []
    require: list[_Requirement] = []


class Rule(NamedTuple):
    """A line of the file."""

    wording: Wording
    guards: tuple[Guard, ...]
    line: int  # from 1


def read_rules(file: ExactFile) -> tuple[list[Rule], list[Problem]]:
    """Return the valid lines, and what is wrong with the others. With an unresolved merge, none is valid."""
    rules: list[Rule] = []
    problems: list[Problem] = []
    for number, line in enumerate(file.bare_lines, 1):
        if is_merge_marker(line):
            return [], [Problem(file.name, number, UNRESOLVED_MERGE)]
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        if len(rules) + len(problems) == MAX_RULES:
            problems.append(Problem(file.name, number, f"Only the first {MAX_RULES} facts are read."))
            break
        try:
            value = _parse_line(line)
        except LoreError as error:
            problems.append(Problem(file.name, number, scrub(str(error))))
        else:
            rules.append(Rule(Wording.of_value(value), value.guards, number))
    return rules, problems


@lru_cache(MAX_RULES)
def _parse_line(line: str) -> Value:
    """Return a line as a fact, checked as one that a person types is."""
    if len(line) > _MAX_LINE_CHARS or has_undecoded_bytes(line):
        raise InvalidValue("The line is too long, or is not UTF-8 text.", hint=_FORM)
    try:
        [(text, fields)] = msgspec.convert(tomllib.loads(line), dict[str, _Fields]).items()
    except (ValueError, RecursionError) as error:
        cause = excerpt(str(error).replace("line 1, ", ""), 200)
        raise InvalidValue(f"The line cannot be read: {cause}.", hint=_FORM) from None
    guards = [Guard(DENY_COMMAND, pattern) for pattern in fields.deny_command]
    guards += [Guard(DENY_EDIT, pattern) for pattern in fields.deny_edit]
    guards += [Guard(DENY_TEXT, pattern) for pattern in fields.deny_text]
    guards += [Guard(REQUIRE, required.run, required.before) for required in fields.require]
    value = FactDraft(text, paths=fields.paths, guards=guards).to_value(None)
    if value.text != clean(text):
        raise InvalidValue("The fact holds what looks like a secret.", hint="Take it out, and replace the secret.")
    return value


def format_rule(value: Value) -> str:
    fields = {"paths": [_string(glob) for glob in value.paths]}
    for kind in (DENY_COMMAND, DENY_EDIT, DENY_TEXT):
        fields[kind] = [_string(guard.pattern) for guard in value.guards if guard.kind == kind]
    fields[REQUIRE] = [
        f"{{ run = {_string(guard.pattern)}, before = {_string(guard.before)} }}"
        for guard in value.guards
        if guard.kind == REQUIRE
    ]
    pairs = [f"{key} = [{', '.join(values)}]" for key, values in fields.items() if values]
    return f"{_string(value.text)} = {{ {', '.join(pairs)} }}"


def _string(text: str) -> str:
    """Return a TOML string. For text without control characters, JSON's is one."""
    return json.dumps(text, ensure_ascii=False)


def add_lines(file: ExactFile, new_lines: Sequence[str], other_branches: Sequence[ExactFile]) -> None:
    """Add lines where they are least likely to meet those of another branch. The first ones add the header."""
    if not file.lines:
        file.insert(0, [*_HEADER, *[_SPACER] * _SPACERS])
    # Not after a comment, which is about the line below it.
    gaps = [
        number
        for number, line in enumerate(file.bare_lines, 1)
        if line in (_SPACER, _HEADER[-1]) or not line.lstrip().startswith("#")
    ]
    file.insert(choose_gap(file, gaps or [len(file.lines)], new_lines, other_branches), new_lines)


def has_only_scaffolding(file: ExactFile) -> bool:
    return all(line in (*_HEADER, _SPACER, "") for line in file.bare_lines)
