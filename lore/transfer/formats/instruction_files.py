"""The instruction files of a checkout or of an agent's home, as records that know their file."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from lore.agents.claude.description import HOME as CLAUDE_HOME
from lore.agents.codex.description import HOME as CODEX_HOME
from lore.base import files, project_id
from lore.core.scope import USER, Scope
from lore.instructions.file_limits import MAIN_FILES, kind_and_folder
from lore.instructions.find_files import FoundFiles, InstructionFile, find_files, with_includes
from lore.instructions.imported_facts import FileLink
from lore.transfer.formats import markdown
from lore.transfer.formats.records import FilesRead, ImportProblem, Record

_SIGNS_OF_A_PROJECT = (*MAIN_FILES, ".claude", ".cursor", ".cursorrules", ".github")


class Place(NamedTuple):
    """A checkout or an agent's home, which instruction files are named from."""

    top: Path
    scope: str  # empty outside a repository, where the import's own counts
    home_name: str = ""  # for an agent's home, such as ~/.claude/


class Instructions(NamedTuple):
    """The instruction files at a path."""

    place: Place
    path: Path
    found: FoundFiles


def find_in_folder(folder: Path, env: Mapping[str, str]) -> Instructions | None:
    """Return the instruction files in a folder, if it has any or any are left out."""
    folder = _real_folder(folder, env)
    place = _place_of(folder, env)
    if place.home_name:
        paths = [path for path in _files_of_home(place) if path.is_relative_to(folder)]
        found = with_includes(place.top, paths, asked_for=True)  # a person's own links, as to their dotfiles
    elif place.scope or any((place.top / name).exists() for name in _SIGNS_OF_A_PROJECT):
        found = find_files(place.top, folder)
    else:
        return None
    if found.files or found.left_out:
        return Instructions(place, folder, found)
    return None


def find_from_file(path: Path, env: Mapping[str, str]) -> Instructions | None:
    """Return an instruction file with those that it includes, and nothing for another file."""
    path = _real_folder(path.parent, env) / path.name
    kind, _ = kind_and_folder(path.as_posix())
    if not kind and not path.is_relative_to(Path(os.path.realpath(CLAUDE_HOME.path(env)), "rules")):
        return None
    place = _place_of(path.parent, env)
    return Instructions(place, path, with_includes(place.top, [path], asked_for=True))


def _real_folder(folder: Path, env: Mapping[str, str]) -> Path:
    """Return a folder without symlinks. The person's own rules stay theirs, even if they are kept in a repository."""
    claude_home = CLAUDE_HOME.path(env)
    if folder.is_relative_to(Path(claude_home, "rules")):
        return Path(os.path.realpath(claude_home), folder.relative_to(claude_home))
    return Path(os.path.realpath(folder))


def _place_of(folder: Path, env: Mapping[str, str]) -> Place:
    home = Path(files.home(env))
    homes = {
        "~/.claude/": CLAUDE_HOME.path(env),
        "~/.codex/": CODEX_HOME.path(env),
        "~/.gemini/": str(home / ".gemini"),
    }
    for name, path in homes.items():
        top = Path(os.path.realpath(path))
        if folder == top or folder.is_relative_to(top / "rules"):
            return Place(top, USER, name)
    if folder == Path(os.path.realpath(home)):
        return Place(folder, USER, "~/")
    checkout = project_id.locate(folder, env)
    if (checkout.top / ".git").exists():
        return Place(checkout.top, Scope.of_project(checkout.project))
    for parent in (folder, *folder.parents[:2]):
        if parent.name in (".claude", ".cursor", ".github"):
            return Place(parent.parent, "")
    return Place(folder, "")


def _files_of_home(place: Place) -> list[Path]:
    top = place.top
    paths = [top / name for name in (*MAIN_FILES, ".claude/CLAUDE.md") if os.path.lexists(top / name)]
    rules = top / "rules"
    if place.home_name != "~/.claude/":
        return paths
    for folder in (rules, *(path for path in rules.glob("*") if path.is_symlink())):
        paths += sorted(folder.rglob("*.md")) if folder.is_dir() else []
    return list(dict.fromkeys(paths))


def read(instructions: Instructions, machine: str) -> Iterator[Record]:
    """Yield the files' statements, what is left out, and last which files were read whole."""
    place = instructions.place
    whole = []
    for file in instructions.found.files:
        link = _link(place, file, machine)
        is_damaged = False
        for record in markdown.read(file.path, place.scope, name=file.name, outer_globs=file.outer_globs, link=link):
            is_damaged |= isinstance(record, ImportProblem) and record.damaged
            yield record
        if link and not is_damaged:
            whole.append(link)
    for left_out in instructions.found.left_out:
        yield ImportProblem(left_out.name, left_out.why, left_out.damaged)

    def is_gone(link: FileLink) -> bool:
        if not link.name.startswith(place.home_name) or link != _link_by_name(place, link.name, machine):
            return False
        path = place.top / link.name.removeprefix(place.home_name)
        return path.is_relative_to(instructions.path) and not os.path.lexists(path)

    if place.scope:
        yield FilesRead(place.scope, whole, is_gone, checkout=None if place.home_name else place.top)


def _link(place: Place, file: InstructionFile, machine: str) -> FileLink | None:
    if not place.scope:
        return None
    return _link_by_name(place, place.home_name + file.name, machine)


def _link_by_name(place: Place, name: str, machine: str) -> FileLink:
    if place.home_name or name.endswith((".local.md", ".override.md")):
        return FileLink(name, machine.replace(":", "-"))
    return FileLink(name)
