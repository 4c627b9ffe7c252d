"""Finding the instruction files of a checkout: AGENTS.md and its kin, rule files, and what they include."""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from lore.base import text_files
from lore.errors import BadFile
from lore.instructions.file_limits import MAIN_FILES, kind_and_folder, read_limits

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

MAX_FILE_CHARS = 1 << 20  # that `read_text` gives, and so that are searched for includes
MAX_FILES = 2000
_MAX_INCLUDE_DEPTH = 5  # as in Claude Code
_MAX_INCLUDES = 200  # of one file
_MAX_PEEKED_FOLDERS = 2000
_VENDORED = ("node_modules", "vendor", "third_party", "third-party", "bower_components", "site-packages", ".venv")
_PROSE_SUFFIXES = (".md", ".mdc", ".mdx", ".markdown", ".txt", "")
_INCLUDE = re.compile(r"(?<![^\s(*])@((?:\\ |[^\s`*()\[\]<>,;\"'#，。、])+)")
_CODE_OR_COMMENT = re.compile(r"(?ms)^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|`[^`\n]*`|<!--.*?(?:-->|\Z)")


class InstructionFile(NamedTuple):
    path: Path
    name: str  # from the checkout's top, with / between folders
    globs: tuple[str, ...]  # as a fact stores them; none if it is for every file
    included_by: str = ""  # the name of the file whose `@` led here
    outer_globs: tuple[str, ...] = ()  # that file's globs, to pass to `read_statements`
    aliases: tuple[str, ...] = ()  # the names of its symlinks and copies


class LeftOutFile(NamedTuple):
    name: str
    why: str
    damaged: bool = False


class FoundFiles(NamedTuple):
    files: list[InstructionFile]  # the top's first
    left_out: list[LeftOutFile]


def find_files(top: Path, under: Path | None = None) -> FoundFiles:
    """Return the instruction files of the checkout at `top`, or only those in its folder `under`."""
    left_out: list[LeftOutFile] = []
    paths = list(islice(_walk(top, under or top, left_out), MAX_FILES + 1))
    if len(paths) > MAX_FILES:
        left_out.append(LeftOutFile(_name(paths.pop(), top), f"Only the first {MAX_FILES:,} files are read."))
    found = with_includes(top, paths)
    return FoundFiles(found.files, found.left_out + left_out)


def with_includes(top: Path, paths: Iterable[Path], *, asked_for: bool = False) -> FoundFiles:
    """Return these files below `top`, and those that they include, each once.

    Nothing leads out of `top`, except a symlink among `paths` if a person `asked_for` them.
    """
    collector = _Collector(top)
    for path in sorted(paths, key=lambda path: _reading_order(path, top)):
        collector.add(InstructionFile(path, _name(path, top), ()), depth=0, asked_for=asked_for)
    return FoundFiles(collector.files, collector.left_out)


def read_text(path: Path) -> str:
    """Return the text of an instruction file in any encoding, up to `MAX_FILE_CHARS`."""
    with text_files.open_text(path) as file:
        return file.read(MAX_FILE_CHARS)


def included_paths(text: str) -> list[str]:
    """Return what follows each `@` outside code, as typed. Some may be no files, such as a person's handle."""
    typed = _INCLUDE.findall(_CODE_OR_COMMENT.sub(" ", text))
    return list(dict.fromkeys(path.replace("\\ ", " ").rstrip(".:!?") for path in typed))


def _name(path: Path, top: Path) -> str:
    return Path(os.path.relpath(path, top)).as_posix()


def _reading_order(path: Path, top: Path) -> tuple[int, bool, bool, str]:
    """Put wider files first, and a file before the symlinks to it."""
    name = _name(path, top)
    kind, folder = kind_and_folder(name)
    return len(Path(folder).parts), kind != "main", path.is_symlink(), name


class _Collector:
    def __init__(self, top: Path) -> None:
        self.files: list[InstructionFile] = []
        self.left_out: list[LeftOutFile] = []
        self._top = top
        self._real_top = Path(os.path.realpath(top))
        self._positions: dict[tuple[int, tuple[str, ...]], int] = {}  # in `files`, by a text's hash and its globs

    def add(self, file: InstructionFile, depth: int, *, asked_for: bool = False) -> None:
        text = self._read(file, asked_for=asked_for)
        if text is None:
            return
        limits = read_limits(text, file.name, file.outer_globs)
        if limits.fault:
            self._leave_out(file.name, limits.fault)
        elif limits.is_manual and not asked_for and not file.included_by:
            self._leave_out(file.name, "Agents load it only when asked to. To take it anyway, import it by itself.")
        elif not self._is_repeat(file, text, limits.globs):
            self._positions[hash(text), limits.globs] = len(self.files)
            file = file._replace(globs=limits.globs)
            self.files.append(file)
            self._add_includes(file, text, depth + 1)

    def _read(self, file: InstructionFile, *, asked_for: bool) -> str | None:
        if not asked_for and not self._is_inside(file.path):
            self._leave_out(file.name, "It is a link that leads out of this folder. Import it by itself.")
        elif not os.path.isfile(file.path):
            self._leave_out(file.name, "It is a broken link, or no plain file.")
        else:
            try:
                return read_text(file.path)
            except BadFile:
                self._leave_out(file.name, "It is not a text file.", damaged=True)
            except OSError as error:
                self._leave_out(file.name, f"It cannot be read: {error.strerror}.", damaged=True)
        return None

    def _is_inside(self, path: Path) -> bool:
        real_path = Path(os.path.realpath(path))
        return real_path.is_relative_to(self._real_top) and not real_path.is_relative_to(self._real_top / ".git")

    def _is_repeat(self, file: InstructionFile, text: str, globs: tuple[str, ...]) -> bool:
        """Return whether the same text was found for the same files or for all, and note the second name."""
        position = self._positions.get((hash(text), globs), self._positions.get((hash(text), ())))
        if position is None:
            return False
        first = self.files[position]
        if file.name not in (first.name, *first.aliases):
            self.files[position] = first._replace(aliases=(*first.aliases, file.name))
            self._leave_out(file.name, f"It is the same as {first.name}.")
        return True

    def _add_includes(self, file: InstructionFile, text: str, depth: int) -> None:
        includes = included_paths(text)
        if len(includes) > _MAX_INCLUDES:
            self._leave_out(file.name, f"Only its first {_MAX_INCLUDES} includes are followed.")
        for typed in includes[:_MAX_INCLUDES]:
            path = Path(os.path.normpath(file.path.parent / typed.replace("\0", "")))
            is_path = typed.startswith(("~/", "./", "../", "/")) or typed.endswith((".md", ".mdc"))
            where = f"@{typed} in {file.name}"
            if typed.startswith("~/") or not self._is_inside(path):
                self._leave_out(where, "It leads out of this folder. Import it by itself.")
            elif not os.path.isfile(path):
                if is_path:
                    self._leave_out(where, "There is no such file.")
            elif path.suffix.lower() not in _PROSE_SUFFIXES or path.name.startswith(".env"):
                self._leave_out(where, "It is not Markdown or plain text.")
            elif depth > _MAX_INCLUDE_DEPTH or len(self.files) >= MAX_FILES:
                self._leave_out(where, "There are too many includes before it. Import it by itself.")
            else:
                self.add(InstructionFile(path, _name(path, self._top), (), file.name, file.globs), depth)

    def _leave_out(self, name: str, why: str, *, damaged: bool = False) -> None:
        self.left_out.append(LeftOutFile(name, why, damaged))


_IgnoreRules = list[tuple[Path, "GitIgnoreSpec"]]  # each with the folder that it is for, the innermost first


def _walk(top: Path, start: Path, left_out: list[LeftOutFile]) -> Iterator[Path]:
    """Yield the files that have an instruction file's name. An ignored file counts, as CLAUDE.local.md mostly is."""
    rules = _read_ignore_file(top / ".git/info/exclude", top)
    for parent in reversed(start.parents):
        if parent.is_relative_to(top):
            rules = _read_ignore_file(parent / ".gitignore", parent) + rules
    rules_by_folder = {start: rules}
    for folder_text, subfolders, file_names in os.walk(start):
        folder = Path(folder_text)
        rules = _read_ignore_file(folder / ".gitignore", folder) + rules_by_folder.pop(folder)
        prefix = _name(folder, top)
        for file_name in sorted(file_names):
            is_candidate = file_name.lower().endswith((".md", ".mdc", ".cursorrules"))
            if is_candidate and _is_loaded(f"{prefix}/{file_name}"):
                yield folder / file_name
        searched = []
        for subfolder in sorted(set(subfolders) - {".git"}):
            why = _why_not_searched(folder / subfolder, rules)
            if not why:
                searched.append(subfolder)
                rules_by_folder[folder / subfolder] = rules
            elif _holds_instructions(folder / subfolder):
                left_out.append(LeftOutFile(f"{_name(folder / subfolder, top)}/", why))
        subfolders[:] = searched


def _is_loaded(name: str) -> bool:
    """Return whether agents load a file of that name. A page such as docs/agents.md is only about them."""
    kind, folder = kind_and_folder(name)
    if kind != "main":
        return bool(kind)
    file_name = name.rpartition("/")[2]
    return folder == "." or file_name in (*MAIN_FILES, ".cursorrules", "copilot-instructions.md")


def _why_not_searched(folder: Path, rules: _IgnoreRules) -> str:
    if folder.is_symlink():
        return "It is a link to a folder. Import it by itself."
    if folder.name in _VENDORED:
        return "It holds other people's code."
    if os.path.lexists(folder / ".git"):
        return "It is a checkout of its own. Import it by itself."
    if folder.name in (".claude", ".cursor") or folder.parent.name in (".claude", ".cursor"):
        return ""  # agents load their rules even where git ignores them
    for base, spec in rules:
        is_ignored = spec.check_file(f"{folder.relative_to(base).as_posix()}/").include
        if is_ignored is not None:
            return "Git ignores it." if is_ignored else ""
    return ""


def _holds_instructions(folder: Path) -> bool:
    """Return whether a quick look finds an instruction file in a folder that is not searched."""
    if folder.is_symlink():
        return bool({".claude", ".cursor", ".github"}.intersection(folder.parts[-3:]))
    peeked = islice(os.walk(folder), _MAX_PEEKED_FOLDERS)
    return any(not set(MAIN_FILES).isdisjoint(file_names) for _, _, file_names in peeked)


def _read_ignore_file(path: Path, folder: Path) -> _IgnoreRules:
    if not os.path.isfile(path):
        return []
    from pathspec import GitIgnoreSpec

    try:
        return [(folder, GitIgnoreSpec.from_lines(read_text(path).splitlines()))]
    except (BadFile, OSError, ValueError, re.error):
        return []
