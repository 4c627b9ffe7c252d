"""Reading the files that LORE, the tool before this one, left in the store's folder. They are never changed."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from lore.base import files


class Source(NamedTuple):
    path: Path
    space: str  # user, machine, project or filemap
    owner: str  # the slug of a host or a project


def sources(root: Path) -> Iterator[Source]:
    yield from (Source(path, "user", "") for path in root.glob("USER.md"))
    yield from (Source(path, "machine", path.stem) for path in sorted(root.glob("machines/*.md")))
    yield from (Source(path, "project", path.parent.name) for path in sorted(root.glob("projects/*/MEMORY.md")))
    yield from (Source(path, "filemap", path.stem) for path in sorted(root.glob("filemap/*.md")))


def entries(path: Path) -> Iterator[tuple[int, str]]:
    """As LORE reads them: one to a line, after a dash. Each comes with its line's number."""
    for number, line in enumerate(re.split(r"\r\n|[\r\n]", files.read_text(path) or ""), 1):
        if found := re.fullmatch(r"[-*+•]\s+(.+)", line.strip(), re.DOTALL):
            yield number, found[1]


def host_slug(name: str) -> str:
    return re.sub("[^a-z0-9]+", "-", name.lower()).strip("-")


def folder_slug(folder: str) -> str:
    """As Claude Code names a folder too. It cannot be reversed, and different folders can share one."""
    return re.sub("[^A-Za-z0-9]", "-", folder)


def folders(root: Path, slug: str) -> list[str]:
    """Where that project's conversations ran."""
    try:
        with closing(sqlite3.connect(f"{(root / 'state.db').as_uri()}?immutable=1&mode=ro", uri=True)) as db:
            query = "SELECT DISTINCT cwd FROM sessions WHERE project = ? AND typeof(cwd) = 'text' LIMIT 100"
            return [cwd for (cwd,) in db.execute(query, (slug,))]
    except sqlite3.Error:
        return []
