"""What a checkout's instruction files and its rules file say now, and what is wrong in them."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from lore.errors import BadFile, LoreError
from lore.instructions import find_files
from lore.instructions.file_limits import kind_and_folder, read_limits
from lore.instructions.read_statements import read_statements
from lore.publishing import rules_file
from lore.publishing.exact_file import ExactFile, resolve_inside
from lore.publishing.fact_line import Wording, parse_item
from lore.publishing.git_history import GitHistory
from lore.publishing.marked_block import UNRESOLVED_MERGE, Problem, read_layout

_MAX_TOTAL_BYTES = 4 << 20  # the top's files come first
_PERSONAL_FILES = ("claude.local.md", "agents.local.md")


class Placement(NamedTuple):
    """How agents come to a file, which decides the files that its lines are for."""

    name: str  # as agents load it, perhaps a symlink
    outer_globs: tuple[str, ...] = ()  # of the file that includes it


class Line(NamedTuple):
    """Something that an instruction file says."""

    wording: Wording
    file: str
    number: int  # from 1
    is_published: bool  # it stands between lore's markers


def is_personal(name: str) -> bool:
    return name.rpartition("/")[2].lower() in _PERSONAL_FILES


def paths_of_file(file: ExactFile, placement: Placement) -> tuple[str, ...]:
    """Return the globs that all of a file's lines are for."""
    return Wording.of("", read_limits(file.text, *placement).globs).paths


def lines_of(file: ExactFile, placement: Placement) -> list[Line]:
    """Return all that a file says: its statements as an import reads them, and each list item by itself."""
    layout = read_layout(file)
    paths = paths_of_file(file, placement)
    lines = [Line(parse_item(item.text, paths), file.name, item.start + 1, True) for item in layout.published]
    for statement in read_statements(file.text, *placement):
        if not statement.is_published:
            lines.append(Line(Wording.of(statement.text, statement.paths), file.name, statement.first_line, False))
    stated = {line.wording for line in lines if not line.is_published}
    for item in layout.others:
        wording = parse_item(item.text, paths)
        if wording not in stated:
            lines.append(Line(wording, file.name, item.start + 1, False))
    return sorted(lines, key=lambda line: line.number)


class SharedFiles:
    """The files through which a checkout tells agents and teammates its rules. Each is read once, by its real name."""

    def __init__(self, top: Path, git: GitHistory, also: Iterable[str] = ()) -> None:
        """`also` names files that lore knows of, and that no agent may load by itself."""
        self.top = top
        self.files: dict[str, ExactFile] = {}
        self.placements: dict[str, Placement] = {}
        self.problems: list[Problem] = []  # of the instruction files, and any unresolved merge
        self.linked: set[str] = set()  # the files that another includes or is a symlink to
        for found in find_files.find_files(top).files:
            for name in (found.name, *found.aliases):
                self._add_if_readable(Placement(name, found.outer_globs), is_included=bool(found.included_by))
        for name in also:
            if os.path.isfile(top / name):
                self._add_if_readable(Placement(name))
        self.rules_file = ExactFile(rules_file.NAME, None)
        self.rules: list[rules_file.Rule] = []
        self.rule_problems: list[Problem] = []
        self._read_rules()
        self._note_unmerged(git)
        self.lines = self.read_lines()

    def read_lines(self) -> list[Line]:
        return [line for name, file in self.files.items() for line in lines_of(file, self.placements[name])]

    def file(self, name: str, outer_globs: tuple[str, ...] = ()) -> ExactFile:
        """Return a file by any of its names. It need not exist. Raises if it leads out of the checkout."""
        real_name = resolve_inside(self.top, name)
        if real_name != name:
            self.linked.add(real_name)
        if real_name not in self.files:
            file = ExactFile.read(self.top, real_name)
            self.files[real_name] = file
            self.placements[real_name] = Placement(name, outer_globs)
            self.problems += read_layout(file).problems
        elif kind_and_folder(name)[0] and not kind_and_folder(self.placements[real_name].name)[0]:
            self.placements[real_name] = Placement(name, outer_globs)
        return self.files[real_name]

    def require_sound(self) -> None:
        """Raise if a marker is damaged or a merge is not resolved."""
        if self.problems:
            listing = " ".join(map(str, self.problems[:5]))
            raise BadFile(f"{listing} Nothing was written.", hint="Mend that by hand, and publish again.")

    def _add_if_readable(self, placement: Placement, *, is_included: bool = False) -> None:
        size = sum(len(file.original or b"") for file in self.files.values())
        if is_personal(placement.name) or size > _MAX_TOTAL_BYTES:
            return
        try:
            file = self.file(*placement)
        except (LoreError, OSError):
            return  # it is named if a fact has to go there
        if is_included:
            self.linked.add(file.name)

    def _read_rules(self) -> None:
        try:
            if (self.top / rules_file.NAME).is_symlink():
                raise BadFile("It is a symlink, and has to be a plain file.")
            self.rules_file = ExactFile.read(self.top, rules_file.NAME)
        except (LoreError, OSError) as error:
            why = error.message if isinstance(error, LoreError) else f"It cannot be read: {error.strerror}."
            self.problems.append(Problem(rules_file.NAME, 0, why))
            return
        self.rules, problems = rules_file.read_rules(self.rules_file)
        for problem in problems:
            if problem.why == UNRESOLVED_MERGE:
                self.problems.append(problem)
            else:
                self.rule_problems.append(problem)

    def _note_unmerged(self, git: GitHistory) -> None:
        named = {problem.file for problem in self.problems}
        for name in sorted(git.unmerged() - named):
            if name in self.files or name == rules_file.NAME:
                self.problems.append(Problem(name, 0, "Git has it as unmerged. Resolve that, and `git add` it."))
