"""Whether the files and scripts that a text names are still in a checkout. It only reads."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

from lore.base import files, project_id
from lore.base.language import entities
from lore.errors import LoreError

_SCRIPT = r"\b(npm|pnpm|yarn|bun) run ([a-z][\w:-]*\w)(?![\w/:-]|\.\w)"
_TARGET = r"`make ([a-z][\w-]*)`"
# Such a fact is right when the thing is not there: "Never create notes.md", "old.py was removed".
_KNOWN_GONE = r"(?i)\b(?:removed|deleted|gone|no longer|used to|instead of)\b"
_PERHAPS_ABSENT = (
    r"(?i:\b(?:never|not|no|don't|avoid|e\.g|such as|example|creates?|generate[sd]?|writes?)\b)|NNN|XXX|YYY"
)
_USUAL_FOLDERS = ("tools", "scripts", "bin", "src", "lib", "docs")


class Tree:
    def __init__(self, top: Path, env: Mapping[str, str]) -> None:
        self._top = top
        self._env = env
        self._is_repository = (top / ".git").exists()
        self._known: dict[tuple[str, str], bool] = {}

    def missing(self, text: str, path: str = "", *, must_have_been: bool = False) -> Iterator[str]:
        """A sentence for each thing that is gone. `path` is one that is surely meant to be there.

        With `must_have_been`, git has to show that it was there once.
        """
        if path and self._is_gone(path, is_meant=not must_have_been):
            yield f"{path} is not in {self._top} any more."
        for clause in (each for each in re.split(r"[,;]|\.\s", text) if not re.search(_KNOWN_GONE, each)):
            is_meant = not must_have_been and not re.search(_PERHAPS_ABSENT, clause)
            for name in entities.files(clause):
                if self._is_gone(name, is_meant=is_meant and self._would_lie_here(name)):
                    yield f"{name} is not in {self._top} any more."
            for runner, script in re.findall(_SCRIPT, clause):
                is_sure = is_meant and runner.endswith("npm")  # yarn and bun run programs and files too
                if self._lacks_script(script) and (is_sure or self._once_had("package.json", f'"{script}" *:')):
                    yield f"No package.json has the script {script} any more."
            for target in re.findall(_TARGET, clause):
                if self._lacks_target(target) and (is_meant or self._once_had("Makefile", f"^{target} *:")):
                    yield f"No Makefile has the target {target} any more."

    def _would_lie_here(self, name: str) -> bool:
        """Unlike React/Next.js, or a path in another repository."""
        folder = name.rstrip("/").rpartition("/")[0]
        return bool(folder) and (folder in _USUAL_FOLDERS or (self._top / folder).is_dir())

    def _lacks_script(self, script: str) -> bool:
        return bool(self._scripts) and script not in self._scripts

    def _lacks_target(self, target: str) -> bool:
        rule = rf"(?m)^include |^%|^[^#=\n\t]*?(?<![\w-]){target}(?![\w-])[^=\n]*:"
        return bool(self._makefiles) and not re.search(rule, self._makefiles)

    def _once_had(self, file: str, pattern: str) -> bool:
        return self._is_repository and bool(self._git("log", "-1", "--format=%h", f"-G{pattern}", "--", f"*{file}"))

    def _is_gone(self, name: str, *, is_meant: bool) -> bool:
        """It is not if it may lie in a subfolder, on another branch or on another machine, or if git ignores it."""
        if re.search(r"^[/~]|^\.\./|[:*?<{$\0]", name) or os.path.lexists(self._top / name):
            return False
        if not self._is_repository:
            return is_meant
        tail = f"/{name.rstrip('/')}"
        if any(f"{tail}/" in f"/{each}/" and os.path.lexists(self._top / each) for each in self._listed):
            return False
        if name in self._listed or self._in_history(name, "HEAD"):
            return not self._is_ignored(name)
        return is_meant and not self._is_ignored(name) and not self._in_history(name, "--all")

    def _in_history(self, name: str, revisions: str) -> bool:
        if (name, revisions) not in self._known:
            found = self._git("--literal-pathspecs", "log", "-1", "--format=%h", revisions, "--", name)
            self._known[name, revisions] = bool(found)
        return self._known[name, revisions]

    def _is_ignored(self, name: str) -> bool:
        return bool(self._git("check-ignore", "--", name))

    @cached_property
    def _listed(self) -> frozenset[str]:
        return frozenset(self._git("ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0"))

    def _texts(self, name: str) -> Iterator[str]:
        listed = self._listed if self._is_repository else ()
        for each in (name, *(each for each in listed if each.endswith(f"/{name}"))):
            if (self._top / each).is_file():
                yield files.read_text(self._top / each) or ""

    @cached_property
    def _scripts(self) -> set[str]:
        """Empty where that cannot be told."""
        try:
            return {
                name for text in self._texts("package.json") for name in ["start", *json.loads(text).get("scripts", ())]
            }
        except (ValueError, TypeError, AttributeError, RecursionError, OSError, LoreError):
            return set()

    @cached_property
    def _makefiles(self) -> str:
        try:
            return "\n".join(self._texts("Makefile")).replace("\r", "\n")
        except (OSError, LoreError):
            return ""

    def _git(self, *arguments: str) -> str:
        return project_id.git(self._top, self._env, *arguments)
