"""The folders in which lore looks for histories that lie inside projects. It never walks the disk for them."""

import os
from pathlib import Path

from lore.core.context import Context
from lore.core.store import checkouts
from lore.history.db import index_database, indexed_projects


def around(cwd: Path) -> list[str]:
    """Return a folder and those above it, up to the top of its checkout. Outside a checkout, return it alone."""
    folders = []
    for folder in (cwd, *cwd.parents):
        folders.append(str(folder))
        if os.path.exists(folder / ".git"):
            return folders
    return folders[:1]


def all_known(ctx: Context) -> list[str]:
    """Return the checkouts in which lore has run, and those of the conversations that it has indexed."""
    folders = []
    with ctx.store.read_only_db() as log:
        if log is not None:
            folders += [folder for folder, _ in checkouts.list_checkouts(log)]
    with index_database.reading(ctx.root) as index:
        folders += [folder for _, folder in indexed_projects.last_seen(index)]
    return [folder for folder in folders if os.path.isabs(folder)]
