"""Finding which facts the instruction files that an agent loads would state, and where."""

import os
import posixpath
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from lore.core.scope import USER, Scope
from lore.errors import LoreError
from lore.instructions import sentence_imports
from lore.instructions.file_limits import MAIN_FILES
from lore.instructions.loaded_files import LoadedFile
from lore.instructions.read_statements import BEGIN_MARKER, FileStatement, read_statements
from lore.instructions.statement_digest import digest
from lore.publishing.fact_line import parse_item
from lore.publishing.marked_block import HEADING

_MAX_CHARS = 300_000  # of all files together, so that a start stays quick. The facts of any further file are sent.
_ITEM_BLANK_OR_COMMENT = re.compile(r"[-*+] .*|\s.*|<!--.*-->|")
_PROBE = "probe"


class Place(NamedTuple):
    file: str
    line: int


def find(loaded: Sequence[LoadedFile], db: sqlite3.Connection | None, project: str) -> dict[str, Place]:
    """Return where the files state each fact that they could, by its digest."""
    old_imports = []
    if db and loaded:
        with suppress(LoreError, sqlite3.Error):  # those facts are sent then
            old_imports = sentence_imports.find(db, [USER, Scope.of_project(project)])
    places: dict[str, Place] = {}
    room = _MAX_CHARS
    for file in loaded:
        if len(file.text) > room:
            continue
        room -= len(file.text)
        names = os.path.basename(file.path), os.path.basename(os.path.realpath(file.path))
        from_this_file = [fact for fact in old_imports if fact.file_name in names]
        for statement in _statements(file):
            place = Place(file.name, statement.first_line)
            places.setdefault(digest(statement.text, "\n".join(statement.paths)), place)
            for text in sentence_imports.said_by(statement, from_this_file):
                places.setdefault(digest(text), place)
    return places


def _statements(file: LoadedFile) -> Iterator[FileStatement]:
    """Yield the statements that reach the agent whole, and published ones as the facts that they stand for."""
    name = _name_in_an_import(file)
    statements = read_statements(file.text, name, file.outer_globs if file.is_in_checkout else ())
    plain_lines: set[int] = set()
    if BEGIN_MARKER in file.text:
        plain_lines = _lines_under_no_other_words(file.text, name)
    for statement in statements:
        if not file.has_line(statement.last_line):
            continue
        if not statement.is_published:
            yield statement
        elif statement.first_line in plain_lines:
            wording = parse_item(statement.text, statement.paths)
            yield statement._replace(text=wording.text, paths=wording.paths)


def _name_in_an_import(file: LoadedFile) -> str:
    """Return a file's name from its checkout's top, or else from the agent's folder, such as ~/.claude."""
    if file.is_in_checkout:
        folder, name = os.path.split(os.path.realpath(file.path))
        if folder == os.path.dirname(file.path) and name in MAIN_FILES:  # as when CLAUDE.md is a link to AGENTS.md
            return posixpath.join(posixpath.dirname(file.name), name)
        return file.name
    _, rules_folder, rule = file.name.rpartition("/rules/")
    if rules_folder:
        return f"rules/{rule}"
    return file.name.rpartition("/")[2]


def _lines_under_no_other_words(text: str, name: str) -> set[int]:
    """Return the numbers of the lines after lore's marker that no one else's heading or lead governs.

    A heading such as "Outdated" would turn the items under it into their opposite.
    """
    lines = re.split(r"\r\n|\r|\n", text.removeprefix("\ufeff"))
    numbers = set()
    is_plain = False
    has_begun = False
    for number, line in enumerate(lines, 1):
        if line.strip() == BEGIN_MARKER and not has_begun:
            has_begun = True
            is_plain = HEADING not in lines and _ends_under_no_heading(lines[: number - 1], name)
        elif line.rstrip() == HEADING:
            is_plain = True
        elif not _ITEM_BLANK_OR_COMMENT.fullmatch(line) or line.lstrip().startswith("#"):
            is_plain = False
        elif is_plain:
            numbers.add(number)
    return numbers


def _ends_under_no_heading(lines: list[str], name: str) -> bool:
    statements = read_statements("\n".join([*lines, "", f"- {_PROBE}"]), name)
    return bool(statements) and statements[-1].text == _PROBE
