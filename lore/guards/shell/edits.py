"""The edits that plain shell forms make: redirections, `tee`, `sed -i`, `rm`, `mv`, `cp` and `apply_patch`. Light."""

from __future__ import annotations

import os

from lore.guards.command_text import IN_PLACE_EDITORS, with_home
from lore.guards.match_command import git_command_position, program_name
from lore.guards.read_patch import edits_of_patch
from lore.guards.shell import sed_script
from lore.guards.shell.steps import UNKNOWN
from lore.guards.tool_action import FileEdit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from lore.guards.checkout_paths import CheckoutPaths
    from lore.guards.shell.steps import Step

_SCRIPT_OPTIONS = ("-e", "-f", "--expression", "--file")
_INLINE_SCRIPTS = ("-e", "-E", "--expression")
_PERL_OPTIONS = ("-e", "-E", "-M", "-m", "-I", "-F")
_TARGET_OPTIONS = ("-t", "--target-directory")


class Removal(FileEdit):
    """A file that is removed or moved away. If it is a symbolic link, the link goes and its target stays."""

    def __init__(self, path: str, *, may_be_folder: bool = False) -> None:
        super().__init__(path)
        self.may_be_folder = may_be_folder  # the disk does not show what it is


class _Arguments:
    """A program's arguments, sorted into options and operands."""

    def __init__(self, words: Sequence[str], with_value: Sequence[str] = ()) -> None:
        self.values: list[tuple[str, str]] = []  # each option, as often as it is given
        self.operands: list[str] = []
        remaining = iter(words)
        for word in remaining:
            if word == "--":
                self.operands += remaining
            elif word.startswith("--"):
                name, _, value = word.partition("=")
                self.values.append((name, next(remaining, "") if word in with_value else value))
            elif word.startswith("-"):
                for position, letter in enumerate(word[1:], start=2):
                    if f"-{letter}" in with_value:
                        self.values.append((f"-{letter}", word[position:] or next(remaining, "")))
                        break
                    self.values.append((f"-{letter}", ""))
            elif word:
                self.operands.append(word)
        self.options = dict(self.values)

    def has(self, *options: str) -> bool:
        return any(option in self.options for option in options)


class _Place:
    """The folder in which a step runs."""

    def __init__(self, folder: str, paths: CheckoutPaths) -> None:
        self.folder = folder
        self.paths = paths

    def files(self, words: Sequence[str]) -> list[str]:
        """Return the absolute paths that these words stand for, without those whose place cannot be told."""
        known = [with_home(word) for word in words if word and not word.startswith(UNKNOWN)]
        absolute = [os.path.join(self.folder, word) for word in known]
        return [file for path in absolute if not path.startswith(UNKNOWN) for file in self.paths.expand(path)]


def of_step(step: Step, paths: CheckoutPaths) -> list[FileEdit]:
    """Return a step's edits, with absolute paths."""
    place = _Place(step.folder, paths)
    edits = []
    for target, text, is_appended in step.writes:
        edits += _writes(place.files([target]), text, is_appended=is_appended)
    if step.words:
        edits += _edits_of_program(step, place)
    return edits


def printed_text(words: list[str], stdin: str) -> str:
    """Return what a program prints, as far as the command spells it out."""
    program = program_name(words[0]) if words else ""
    if program == "echo":
        start = 1
        while start < len(words) and words[start] in ("-n", "-e", "-E", "-ne", "-en"):
            start += 1
        return " ".join(words[start:])
    if program == "printf":
        return "\n".join(words[1:]).replace("\\n", "\n")
    if program in ("cat", "tee"):
        return stdin
    return ""


def _edits_of_program(step: Step, place: _Place) -> list[FileEdit]:
    program = program_name(step.words[0])
    words = step.words[1:]
    if program == "git":
        return _edits_of_git(step.words, place)
    if program == "tee":
        arguments = _Arguments(words)
        return _writes(place.files(arguments.operands), step.stdin, is_appended=arguments.has("-a", "--append"))
    if program in IN_PLACE_EDITORS:
        return _edits_in_place(program, words, place)
    if program == "truncate":
        return [FileEdit(file) for file in place.files(_Arguments(words, ("-s", "-r")).operands)]
    if program in ("rm", "unlink"):
        return _removals(_Arguments(words), place)
    if program in ("mv", "cp"):
        return _moves_or_copies(words, place, is_move=program == "mv")
    if program in ("apply_patch", "applypatch"):
        patched = edits_of_patch(words[0] if words else step.stdin)
        return [FileEdit(file, edit.new_text, edit.old_text) for edit in patched for file in place.files([edit.path])]
    return []


def _writes(files: list[str], text: str, *, is_appended: bool) -> list[FileEdit]:
    return [FileEdit(file, text, "" if is_appended else None) for file in files]


def _edits_of_git(words: list[str], place: _Place) -> list[FileEdit]:
    start = git_command_position(words)
    command = "".join(words[start : start + 1])
    if command not in ("rm", "mv"):
        return []
    arguments = _Arguments(words[start + 1 :])
    if arguments.has("-n", "--dry-run", "--cached"):
        return []
    folder = _Arguments(words[1:start], ("-C", "-c")).options.get("-C", "")
    if folder.startswith(UNKNOWN):
        return []
    place = _Place(os.path.join(place.folder, with_home(folder)), place.paths)
    if command == "rm":
        return _removals(arguments, place)
    return _moves_or_copies(words[start + 1 :], place, is_move=True)


def _edits_in_place(program: str, words: list[str], place: _Place) -> list[FileEdit]:
    with_value = _PERL_OPTIONS if program == "perl" else _SCRIPT_OPTIONS
    # What is joined to `-i` is the ending of a backup.
    words = ["-i" if word.startswith("-i") else word for word in words]
    arguments = _Arguments(words, with_value)
    if not arguments.has("-i", "--in-place"):
        return []
    files = arguments.operands
    scripts = [value for option, value in arguments.values if option in with_value and option in _INLINE_SCRIPTS]
    if not scripts and not arguments.has(*_SCRIPT_OPTIONS):
        scripts, files = files[:1], files[1:]
    added, removed = sed_script.added_and_removed("\n".join(scripts))
    return [FileEdit(file, added, removed) for file in place.files(files)]


def _removals(arguments: _Arguments, place: _Place) -> list[FileEdit]:
    files = place.files(arguments.operands)
    if not arguments.has("-r", "-R", "--recursive"):
        return [Removal(file) for file in files]
    return [removal for file in files for removal in _remove_whole(file, _files_below(file, place), place)]


def _files_below(path: str, place: _Place) -> list[str]:
    if not place.paths.is_folder(path) or os.path.islink(path) or not place.paths.relative(path):
        return []
    return place.paths.files_in(path)


def _remove_whole(path: str, files_below: list[str], place: _Place) -> list[FileEdit]:
    itself = Removal(path, may_be_folder=not place.paths.exists(path))
    return [itself, *(Removal(os.path.join(path, file)) for file in files_below)]


def _moves_or_copies(words: list[str], place: _Place, *, is_move: bool) -> list[FileEdit]:
    arguments = _Arguments(words, (*_TARGET_OPTIONS, "-S", "--suffix"))
    sources = arguments.operands
    target = arguments.options.get("-t") or arguments.options.get("--target-directory")
    is_into_folder = bool(target) or len(sources) > 2
    if not target:
        if len(sources) < 2:
            return []
        target = sources.pop()
    destination = "".join(place.files([target])[:1])
    is_into_folder = is_into_folder or target.endswith(("/", "/.")) or target in (".", "..")
    is_into_folder = is_into_folder or (place.paths.is_folder(destination) and not arguments.has("-T"))
    edits: list[FileEdit] = []
    for word in sources:
        files = place.files([word])
        for source in files or [word]:
            files_below = _files_below(source, place) if files else []
            if is_move and files:
                edits += _remove_whole(source, files_below, place)
            if destination:
                name = os.path.basename(source.rstrip("/"))
                copy = os.path.join(destination, name) if is_into_folder else destination
                edits += [FileEdit(copy), *(FileEdit(os.path.join(copy, file)) for file in files_below)]
    return edits
