"""Telling a statement that someone took out of a file from one that this branch or worktree never had."""

import os
from collections.abc import Mapping
from pathlib import Path

from lore.base import project_id
from lore.instructions.imported_facts import ImportedFact
from lore.publishing.exact_file import ExactFile
from lore.publishing.git_history import GitHistory
from lore.publishing.shared_files import Placement, lines_of


class OtherCheckouts:
    """What a repository's other branches and worktrees still have. With no `top`, there are none."""

    def __init__(self, top: Path | None, env: Mapping[str, str]) -> None:
        self._git = GitHistory(top, env) if top else None
        self._texts_by_file: dict[str, set[str]] = {}

    def still_have(self, imported: ImportedFact) -> bool:
        """Return whether a fact that this checkout lacks is elsewhere, and no one took it out here."""
        name = imported.link.name
        if not self._git or not imported.link.is_exact:
            return False
        try:
            if imported.link.machine:  # git does not have such a file
                worktrees = self._git.worktrees()
                is_here = os.path.lexists(self._git.top / name)
                return not is_here and any(os.path.lexists(folder / name) for folder in worktrees)
            if name not in self._texts_by_file:
                self._texts_by_file[name] = _texts_only_elsewhere(self._git, name)
        except project_id.GitFailed:  # so nothing shows that it was taken out
            return True
        return imported.imported.text in self._texts_by_file[name]


def _texts_only_elsewhere(git: GitHistory, name: str) -> set[str]:
    """Return what a file says on other branches, or outside a sparse checkout, unless this branch took it out."""
    texts: set[str] = set()
    for version in [*git.on_other_branches(name), *git.as_committed(name)]:
        texts |= _texts_of(version)
    for change in git.changes([f":(literal){name}"]) if texts else ():
        texts -= _texts_of(change.before) - _texts_of(change.after)
    return texts


def _texts_of(file: ExactFile) -> set[str]:
    return {line.wording.text for line in lines_of(file, Placement(file.name))}
