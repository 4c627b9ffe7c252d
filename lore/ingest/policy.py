"""The person's choice of what is indexed and for how long."""

import os
from collections.abc import Collection
from typing import NamedTuple

from lore.model.sources import Entry, Thread, is_under


class Policy(NamedTuple):
    projects: Collection[str]  # excluded, under each id that they have had
    paths: Collection[str]  # excluded, with all that is below
    cutoff: int  # nothing older is kept
    syncs: bool

    @property
    def exclusions(self) -> str:
        return " ".join(map(ascii, sorted([*self.projects, *self.paths])))

    def excludes(self, thread: Thread) -> bool:
        return thread.project in self.projects or any(
            is_under(thread.cwd, path) or is_under(thread.folder, path) for path in self.paths
        )

    def bars(self, entry: Entry, cwd: str) -> bool:
        """In a conversation that is indexed: what happens in an excluded folder, or names something in one."""
        if any(is_under(cwd, path) for path in self.paths):
            return True
        words = entry.text[:5000].replace("=", " ").split() if entry.role in ("command", "tool") else []
        named = [
            os.path.normpath(os.path.join(cwd, os.path.expanduser(each.strip("\"'();<>"))))
            for each in (entry.file, *words)
            if each and "\0" not in each
        ]
        return any(is_under(each, path) for each in named for path in self.paths)
