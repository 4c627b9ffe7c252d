"""Finding the project that another tool meant, from the folders that it recorded. Nothing is guessed from a name."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from lore.base import project_id
from lore.base.text import one_line
from lore.transfer.formats.lore_v1_files import folder_slug
from lore.transfer.formats.records import Unplaced


class Places:
    def __init__(self, tool: str, env: Mapping[str, str], host: str = "") -> None:
        self.host = host  # this machine's scope
        self._tool = tool
        self._env = env
        self._scopes: dict[str, str] = {}
        self._doubts: dict[str, Unplaced] = {}
        self._used: dict[str, None] = {}

    def know(self, name: str, project: str) -> None:
        self._scopes[name] = f"project:{project}"

    def recorded(self, name: str, folders: Iterable[str], *, is_slug: bool) -> None:
        """A slug names one folder, which is a recorded one or lies above it."""
        paths = {Path(each) for each in folders if os.path.isabs(each) and "\0" not in each}
        if is_slug:
            paths = {next((up for up in (each, *each.parents) if folder_slug(str(up)) == name), each) for each in paths}
        projects = {project_id.locate(each, self._env).project for each in paths if os.path.isdir(each)}
        if len(projects) == 1:
            self.know(name, projects.pop())
        elif paths and name not in self._scopes:
            why = (
                "Its folders are those of different projects."
                if projects
                else f"Its folder {min(paths)} is not on this machine."
            )
            self._doubts[name] = self._unplaced(name, why)

    def named(self, name: str) -> str:
        """The scope for a folder, a remote's URL, a project's id, or a mere name."""
        if name not in self._scopes and name not in self._doubts:
            if os.path.isabs(name):
                self.recorded(name, [name], is_slug=False)
            elif project := project_id.project_id(name) if project_id.is_whole_id(name) else project_id.remote_id(name):
                self.know(name, project)
        return self.scope(name)

    def scope(self, name: str) -> str:
        if name in self._scopes:
            return self._scopes[name]
        self._used[name] = None
        return self._doubts.setdefault(name, self._unplaced(name, "No folder was recorded for it.")).scope

    def unplaced(self) -> Iterator[Unplaced]:
        return (self._doubts[name] for name in self._used)

    def _unplaced(self, name: str, why: str) -> Unplaced:
        return Unplaced(name, f"project:unplaced:{self._tool}/{one_line(name, 200).replace(' ', '-')}", why)
