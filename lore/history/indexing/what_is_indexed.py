"""The person's choice of what is indexed and for how long."""

import os
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, NamedTuple

from lore.base import forge_urls, project_id
from lore.base.language import shell_commands
from lore.core.model.conversations import OWN_FOLDER, Entry, Thread, is_under

if TYPE_CHECKING:
    from lore.history.indexing.forgotten import Forgotten


class Policy(NamedTuple):
    projects: Collection[str]  # excluded, under each id that they have had
    paths: Collection[str]  # excluded, with all that is below
    cutoff: int = 0  # nothing older is kept
    syncs: bool = False
    excludes_untold: bool = False  # a conversation whose project cannot be told may be an excluded one's
    plain_folders: Collection[str] = ()  # ids of folders that are known to have been no worktree

    @property
    def exclusions(self) -> str:
        return " ".join(map(ascii, sorted([*self.projects, *self.paths])))

    def excludes(self, thread: Thread) -> bool:
        if os.path.basename(thread.cwd).startswith(OWN_FOLDER):
            return True
        if self.excludes_project(thread.project):
            return True
        if self.excludes_untold and not thread.machine and project_id.is_untold(thread.project, self.plain_folders):
            return True
        return any(is_under(thread.cwd, path) or is_under(thread.folder, path) for path in self.paths)

    def excludes_project(self, project: str) -> bool:
        return bool(self.projects) and (project in self.projects or forge_urls.canonical(project) in self.projects)

    def admitted(self, thread: Thread, found: Iterable[Entry], forgotten: "Forgotten") -> list[Entry]:
        """Of entries that come with no transcript. The indexer asks each part on its own, to read and scrub less."""
        if self.excludes(thread) or forgotten.covers(thread):
            return []
        return [each for each in found if each.at >= self.cutoff and not forgotten.is_unblanked(thread, each)]

    def bars(self, entry: Entry, cwd: str) -> bool:
        """In a conversation that is indexed: what happens in an excluded folder, or names something in one."""
        if any(is_under(cwd, path) for path in self.paths):
            return True
        named = [entry.file]
        for word in shell_commands.words(entry.text) if entry.role in ("command", "tool") else ():
            named += [word, word.partition("=")[2]]
        home = os.path.expanduser("~")
        named = [each.replace("${HOME}", home).replace("$HOME", home) for each in named if each and "\0" not in each]
        whole = [os.path.normpath(os.path.join(cwd, home + each[1:] if each[0] == "~" else each)) for each in named]
        return any(is_under(each, path) for each in whole for path in self.paths)
