"""Tells whether the files and scripts that a text names are still in a checkout. It only reads."""

import json
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from lore.base import files, project_id
from lore.base.language import entities
from lore.errors import LoreError

_PACKAGE_SCRIPT = r"\b(npm|pnpm|yarn|bun) run ([a-z][\w:-]*\w)(?![\w/:-]|\.\w)"
_MAKE_TARGET = r"`make ([a-z][\w-]*)`"
# Such a fact is right when the thing is not there: "Never create notes.md", "old.py was removed".
KNOWN_GONE = r"(?i)\b(?:removed|deleted|gone|no longer|used to|instead of)\b"
_PERHAPS_ABSENT = (
    r"(?i:\b(?:never|not|no|don't|avoid|e\.g|such as|example|creates?|generate[sd]?|writes?)\b)|NNN|XXX|YYY"
)
_MAX_COMMITS = 5000  # of those that deleted something
_MAX_NAMESAKES = 20
_USUAL_FOLDERS = ("tools", "scripts", "bin", "src", "lib", "docs")


class CheckoutFiles:
    """The files, package scripts and make targets of one checkout, and what git knows of their past."""

    def __init__(self, top: Path, env: Mapping[str, str]) -> None:
        self._top = top
        self._env = {**env, "GIT_NO_LAZY_FETCH": "1"}  # or a partial clone would download its past
        self._is_repository = (top / ".git").exists()
        self._history_cache: dict[tuple[str, str], bool] = {}
        self._pattern_cache: dict[tuple[str, str], bool] = {}

    def missing(self, text: str, path: str = "", *, needs_git_proof: bool = False) -> Iterator[str]:
        """Yield a sentence for each thing that is gone. `path` is one that is surely meant to be there.

        If proof is needed, git has to show that the thing was there once.
        """
        if path and self._is_gone(path, is_expected=not needs_git_proof):
            yield f"{path} is not in {self._top} any more."
        for clause in re.split(r"[,;]|\.\s", text):
            if not re.search(KNOWN_GONE, clause):
                is_expected = not needs_git_proof and not re.search(_PERHAPS_ABSENT, clause)
                yield from self._missing_in_clause(clause, is_expected=is_expected)

    def _missing_in_clause(self, clause: str, *, is_expected: bool) -> Iterator[str]:
        """Yield what is gone. With `is_expected`, the clause shows well enough that what it names should be there."""
        for name in entities.find_files(clause):
            if self._is_gone(name, is_expected=is_expected and self._would_lie_here(name)):
                yield f"{name} is not in {self._top} any more."
        for runner, script in re.findall(_PACKAGE_SCRIPT, clause):
            is_sure = is_expected and runner.endswith("npm")  # yarn and bun run programs and files too
            if self.lacks_script(script) and (is_sure or self.once_had_script(script)):
                yield f"No package.json has the script {script} any more."
        for target in re.findall(_MAKE_TARGET, clause):
            if self.lacks_target(target) and (is_expected or self.once_had_target(target)):
                yield f"No Makefile has the target {target} any more."

    def _would_lie_here(self, name: str) -> bool:
        """Return whether a name looks like a path in this checkout, unlike React/Next.js or another repository's."""
        folder = name.rstrip("/").rpartition("/")[0]
        return bool(folder) and (folder in _USUAL_FOLDERS or (self._top / folder).is_dir())

    def lacks_script(self, script: str) -> bool:
        return bool(self._scripts) and script not in self._scripts

    def lacks_target(self, target: str) -> bool:
        rule = rf"(?m)^include |^%|^[^#=\n\t]*?(?<![\w-]){target}(?![\w-])[^=\n]*:"
        return bool(self._makefiles) and not re.search(rule, self._makefiles)

    def lacks_recipe(self, recipe: str) -> bool:
        rule = rf"(?m)^(?:import|mod)\b|^(?:@|alias +)?{recipe}(?![\w-])"
        return bool(self._justfiles) and not re.search(rule, self._justfiles)

    def once_had_script(self, script: str) -> bool:
        """Return whether a package.json once had that key, and none has it now, not even as a dependency."""
        if f'"{script}"' in self._package_files:
            return False
        return self._once_had("package.json", f'"{script}" *:')

    def once_had_target(self, target: str) -> bool:
        return self._once_had("Makefile", f"^{target} *:")

    def has_path(self, name: str, places: Sequence[str]) -> bool:
        """Return whether there is something at one of the places, or at the end of any path, or in a submodule."""
        if any(os.path.lexists(self._top / place) for place in places):
            return True
        if any(parent.as_posix() in self._listed_paths for place in places for parent in Path(place).parents):
            return True
        return any(os.path.lexists(self._top / path) for path in _paths_ending_in(name, self._listed_by_name))

    def has_folder(self, place: str) -> bool:
        return os.path.isdir(self._top / place)

    def earlier_paths(self, name: str, places: Sequence[str], *, anywhere: bool) -> list[str]:
        """Return those of the places at which this branch once had something or, with `anywhere`, any such path."""
        namesakes = self._earlier_by_name.get(posixpath.basename(name), set())
        earlier = [place for place in places if place in namesakes]
        if earlier or not anywhere:
            return earlier
        return sorted(_paths_ending_in(name, self._earlier_by_name))[:_MAX_NAMESAKES]

    def ignores_any(self, places: Sequence[str]) -> bool:
        """Return whether git ignores one of the places, as a file or as a folder."""
        if not self._is_repository:
            return False
        return bool(self._git("check-ignore", "--no-index", "--", *places, *(f"{place}/" for place in places)))

    def written_at(self, name: str, line: int) -> int | None:
        """Return when a file's line was last changed: by git or, if it is not committed, by the file's time."""
        if self._is_repository:
            with suppress(project_id.GitFailed):
                blame = self._git("blame", "--porcelain", "-w", "-L", f"{line},{line}", "--", name)
                author_time = re.search(r"(?m)^author-time (\d+)$", blame)
                if author_time and not blame.startswith("0" * 40):
                    return int(author_time[1]) * 1000
        try:
            return os.stat(self._top / name).st_mtime_ns // 1_000_000
        except OSError:
            return None

    def _once_had(self, file: str, pattern: str) -> bool:
        if not self._is_repository:
            return False
        if (file, pattern) not in self._pattern_cache:
            try:
                commit = self._git("log", "-1", "--format=%h", f"-G{pattern}", "--", f"*{file}")
            except project_id.GitFailed:  # the history is too long to read in time
                commit = ""
            self._pattern_cache[file, pattern] = bool(commit)
        return self._pattern_cache[file, pattern]

    def _is_gone(self, name: str, *, is_expected: bool) -> bool:
        """Return whether a file is gone.

        It is not if it may lie in a subfolder, on another branch or on another machine, or if git ignores it.
        """
        is_outside_or_a_pattern = re.search(r"^[/~]|^\.\./|[:*?<{$\0]", name)
        if is_outside_or_a_pattern or os.path.lexists(self._top / name):
            return False
        if not self._is_repository:
            return is_expected
        segments = f"/{name.rstrip('/')}/"
        elsewhere = (path for path in self._listed_paths if segments in f"/{path}/")
        if any(os.path.lexists(self._top / path) for path in elsewhere):
            return False
        if name in self._listed_paths or self._is_in_history(name, "HEAD"):
            return not self._is_ignored(name)
        return is_expected and not self._is_ignored(name) and not self._is_in_history(name, "--all")

    def _is_in_history(self, name: str, revisions: str) -> bool:
        if (name, revisions) not in self._history_cache:
            commit = self._git("--literal-pathspecs", "log", "-1", "--format=%h", revisions, "--", name)
            self._history_cache[name, revisions] = bool(commit)
        return self._history_cache[name, revisions]

    def _is_ignored(self, name: str) -> bool:
        return bool(self._git("check-ignore", "--", name))

    @cached_property
    def _listed_paths(self) -> frozenset[str]:
        if not self._is_repository:
            return frozenset()
        listing = self._git("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        return frozenset(listing.split("\0"))

    @cached_property
    def _listed_by_name(self) -> dict[str, set[str]]:
        return _by_last_name(self._listed_paths)

    @cached_property
    def _earlier_by_name(self) -> dict[str, set[str]]:
        """What git lists, and what this branch's latest commits deleted or renamed."""
        if not self._is_repository:
            return {}
        options = ["-z", "--diff-filter=D", "--no-renames", "--name-only", "--format=", f"-{_MAX_COMMITS}"]
        try:
            deleted = self._git("log", *options).split("\0")
        except project_id.GitFailed:  # the history is too long to read in time
            deleted = []
        return _by_last_name([*deleted, *self._listed_paths])

    def _texts_of_files_named(self, name: str) -> Iterator[str]:
        paths = [name]
        if self._is_repository:
            paths += [path for path in self._listed_paths if path.endswith(f"/{name}")]
        for path in paths:
            if (self._top / path).is_file():
                yield files.read_text(self._top / path, legacy=True) or ""

    @cached_property
    def _scripts(self) -> set[str]:
        """The scripts of every package.json. It is empty where that cannot be told."""
        names: set[str] = set()
        try:
            for text in self._texts_of_files_named("package.json"):
                names.add("start")
                names.update(json.loads(text).get("scripts", ()))
        except (ValueError, TypeError, AttributeError, RecursionError, OSError, LoreError):
            return set()
        return names

    @cached_property
    def _package_files(self) -> str:
        return self._joined_texts("package.json")

    @cached_property
    def _makefiles(self) -> str:
        return self._joined_texts("Makefile")

    @cached_property
    def _justfiles(self) -> str:
        return self._joined_texts("justfile", "Justfile", ".justfile")

    def _joined_texts(self, *names: str) -> str:
        try:
            texts = [text for name in names for text in self._texts_of_files_named(name)]
        except (OSError, LoreError):
            return ""
        return "\n".join(texts).replace("\r", "\n")

    def _git(self, *arguments: str) -> str:
        return project_id.run_git(self._top, self._env, *arguments)


def _by_last_name(files: Iterable[str]) -> dict[str, set[str]]:
    """Return these files and the folders above them, by their last names."""
    by_name: defaultdict[str, set[str]] = defaultdict(set)
    for path in files:
        while path and path not in by_name[posixpath.basename(path)]:
            by_name[posixpath.basename(path)].add(path)
            path = posixpath.dirname(path)
    return by_name


def _paths_ending_in(name: str, by_last_name: dict[str, set[str]]) -> list[str]:
    paths = by_last_name.get(posixpath.basename(name), ())
    return [path for path in paths if f"/{path}".endswith(f"/{name}")]
