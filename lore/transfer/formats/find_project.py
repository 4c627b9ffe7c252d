"""Finding the project that another tool meant, from the folders that it recorded. Nothing is guessed from a name."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from lore.base import project_id
from lore.base.text import one_line
from lore.core.scope import Scope
from lore.transfer.formats.lore_v1_files import folder_slug
from lore.transfer.formats.records import UnplacedScope


class ProjectFinder:
    """The scopes for another tool's names of projects. A name that cannot be placed gets a stand-in scope."""

    def __init__(self, tool: str, env: Mapping[str, str], machine_scope: str = "") -> None:
        self.machine_scope = machine_scope  # this machine's
        self._tool = tool
        self._env = env
        self._scopes: dict[str, str] = {}  # by name
        self._stand_ins: dict[str, UnplacedScope] = {}  # by name
        self._used_stand_ins: dict[str, UnplacedScope] = {}  # those that a record was given

    def set_project(self, name: str, project: str) -> None:
        self._scopes[name] = Scope.of_project(project)

    def add_folders(self, name: str, folders: Iterable[str], *, is_slug: bool) -> None:
        """Place a name by the folders that were recorded for it, if those that are here belong to one project."""
        paths = {Path(folder) for folder in folders if os.path.isabs(folder) and "\0" not in folder}
        if is_slug:
            paths = {_folder_with_slug(path, name) for path in paths}
        projects = {project_id.locate(path, self._env).project for path in paths if os.path.isdir(path)}
        if len(projects) == 1:
            self.set_project(name, projects.pop())
        elif paths and name not in self._scopes:
            if projects:
                self._add_stand_in(name, "Its folders are those of different projects.")
            else:
                self._add_stand_in(name, f"Its folder {min(paths)} is not on this machine.")

    def resolve(self, name: str) -> str:
        """Return the scope for a folder, a remote's URL, a project's id, or a mere name."""
        if name in self._scopes or name in self._stand_ins:
            return self.scope_for(name)
        if os.path.isabs(name):
            self.add_folders(name, [name], is_slug=False)
            return self.scope_for(name)
        parse = project_id.from_name if project_id.is_full_id(name) else project_id.from_remote_url
        project = parse(name)
        if project:
            self.set_project(name, project)
        return self.scope_for(name)

    def is_placed(self, name: str) -> bool:
        return name in self._scopes

    def scope_for(self, name: str) -> str:
        """Return the scope that a name was placed in, or else its stand-in."""
        if name in self._scopes:
            return self._scopes[name]
        if name not in self._stand_ins:
            self._add_stand_in(name, "No folder was recorded for it.")
        self._used_stand_ins[name] = self._stand_ins[name]
        return self._stand_ins[name].scope

    def unplaced(self) -> Iterator[UnplacedScope]:
        """Yield the stand-ins that records were given."""
        for name in self._used_stand_ins:
            yield self._stand_ins[name]

    def _add_stand_in(self, name: str, why: str) -> None:
        short_name = one_line(name, 200).replace(" ", "-")
        scope = Scope.of_project(f"unplaced:{self._tool}/{short_name}")
        self._stand_ins[name] = UnplacedScope(name, scope, why)


def _folder_with_slug(path: Path, slug: str) -> Path:
    """Return the folder that a slug names, which is a recorded one or lies above it. By default, the recorded one."""
    for folder in (path, *path.parents):
        if folder_slug(str(folder)) == slug:
            return folder
    return path
