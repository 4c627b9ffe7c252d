"""The instruction files of any project that has a checkout on this machine, also where there is no working folder."""

import os
from pathlib import Path

from lore.base import project_id
from lore.core.context import Context
from lore.core.scope import Scope
from lore.core.store import checkouts
from lore.review import file_lines
from lore.review.compare_with_lines import LineIndex
from lore.review.file_lines import FileLine

_MAX_CHARS = 300_000  # of a checkout's files, the widest first. A person waits for a card.


class ProjectLines:
    """A reader of projects' instruction files. It reads each checkout once."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._tops: dict[str, Path | None] = {}
        self._indexes: dict[Path, LineIndex] = {}

    def of_scope(self, scope: str, folder: str = "") -> LineIndex:
        """Return the lines for a project's scope. There are none for any other scope, or if its checkout is gone."""
        top = self.top_of(scope, folder)
        if not top:
            return LineIndex()
        if top not in self._indexes:
            self._indexes[top] = LineIndex(self._read(top))
        return self._indexes[top]

    def top_of(self, scope: str, folder: str = "") -> Path | None:
        """Return the top of a project's checkout: the one found before, or that of `folder`, or any that is known."""
        project = Scope(scope).project
        if not project or not self._ctx.actor.grant.includes(scope):
            return None
        if not self._tops.get(project):
            self._tops[project] = self._find_top(project, folder)
        return self._tops[project]

    def _find_top(self, project: str, first_choice: str) -> Path | None:
        ctx = self._ctx
        for folder in [first_choice, str(ctx.cwd), *checkouts.folders(ctx.store.db(), project)]:
            if os.path.isdir(folder):
                checkout = project_id.locate_cached(ctx.root, Path(folder), ctx.env)
                if checkout.project == project and not checkout.problem:  # the folder may hold another by now
                    return checkout.top
        return None

    def _read(self, top: Path) -> list[FileLine]:
        lines = file_lines.read_lines(file_lines.instruction_files(top).files, _MAX_CHARS)
        if self._ctx.actor.grant.scopes is not None:
            return [line for line in lines if not line.is_private]
        return lines
