"""Which project an MCP call is about. Where nothing says so, the call has none: a project is never guessed."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from lore.admin.open_context import open_context
from lore.agents import registry
from lore.base import files, project_id
from lore.core.context import Context
from lore.core.gate import NO_PROJECT, Actor, GrantWithoutProject
from lore.errors import LoreError, MatchAmbiguous, Usage


class Workspace:
    """What a server knows from its start: the folder that it runs in, its client's name, and any --folder."""

    def __init__(self, env: Mapping[str, str], cwd: Path, engine: str, fixed_folder: Path | None) -> None:
        self._env = env
        self._cwd = Path(os.path.realpath(cwd))
        self._client = registry.get(engine).mcp
        self._fixed_folder = fixed_folder
        self._store = Path(files.store_root(env))
        self._home = Path(os.path.realpath(files.home(env)))

    def context(self, actor: Actor, roots: Sequence[Path], chosen: str) -> Context:
        """Open the store for one call. `roots` are the folders that the client has open, and `chosen` names one."""
        folders = self._open_folders(roots)
        if chosen and folders:
            return open_context(self._env, _folder_named(chosen, folders), actor)
        if self._cwd in folders and self._client.starts_in_conversation_folder:
            return open_context(self._env, self._cwd, actor)  # the others were added to its conversation
        if len(folders) == 1:
            return open_context(self._env, folders[0], actor)
        projects = {self._checkout(folder).project for folder in folders}
        if len(projects) == 1:
            return open_context(self._env, self._checkout(folders[0]).top, actor)
        grant = GrantWithoutProject()
        grant.problem = _why_unknown(folders)
        return open_context(self._env, self._store, actor._replace(grant=grant), project=NO_PROJECT)

    def _open_folders(self, roots: Sequence[Path]) -> list[Path]:
        if self._fixed_folder:
            return [self._fixed_folder]
        if not self._client.starts_in_conversation_folder:
            roots = [root for root in roots if not self._is_default_folder(root)]
        if roots:
            return list(roots)
        if self._was_started_in_project():
            return [self._cwd]
        return []

    def _was_started_in_project(self) -> bool:
        if self._client.starts_in_unrelated_folder:
            return False
        if not self._client.gives_roots and self._cwd == self._home:
            return True  # it has no other way to say that the home folder is open
        if self._client.starts_in_conversation_folder:
            return not self._is_default_folder(self._cwd)
        top = self._checkout(self._cwd).top
        return (top / ".git").exists() and not self._is_default_folder(top)

    def _is_default_folder(self, folder: Path) -> bool:
        """Return whether this is where a desktop program runs when it has no folder open."""
        return folder in (self._home, Path(folder.anchor))

    def _checkout(self, folder: Path) -> project_id.Checkout:
        return project_id.locate_cached(self._store, folder, self._env)


def _folder_named(name: str, folders: Sequence[Path]) -> Path:
    """Return the open folder that has this name, or else the innermost one that holds this path."""
    if os.path.isabs(name) and "\0" not in name:
        path = Path(os.path.realpath(name))
        holding = [folder for folder in folders if path.is_relative_to(folder)]
        matches = sorted(holding)[-1:]
    else:
        matches = [folder for folder in folders if folder.name == name]
    if len(matches) != 1:
        raise Usage("`folder` does not name one open folder.", hint=_how_to_choose(folders))
    return matches[0]


def _why_unknown(folders: Sequence[Path]) -> LoreError:
    if folders:
        return MatchAmbiguous("Several projects are open.", hint=_how_to_choose(folders))
    return Usage(
        "No project is open: the client did not name a folder.",
        hint="User and machine memory work without one. The user can open the project's folder, or add "
        "`--folder PATH` to the arguments of lore's MCP server.",
    )


def _how_to_choose(folders: Sequence[Path]) -> str:
    return f"Set `folder` to the one that the task is about: {', '.join(map(str, folders))}"
