"""The person's choice of what is indexed and for how long: excluded projects and paths, and the retention period."""

import os
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, NamedTuple

from lore.base import forge_urls, project_id, settings
from lore.base.clocks import DAY
from lore.core.context import Context
from lore.core.model.conversations import MODEL_CALL_FOLDER_PREFIX, Thread, ThreadEntry, is_under

if TYPE_CHECKING:
    from lore.history.indexing.forgotten_filter import ForgottenFilter


class IndexPolicy(NamedTuple):
    """What stays out of the index, and whether what is in it syncs."""

    excluded_projects: Collection[str]  # under each id that they have had
    excluded_paths: Collection[str]  # with all that is below
    cutoff: int = 0  # nothing older is kept
    syncs: bool = False
    excludes_unidentified: bool = False  # a conversation whose project cannot be told may be an excluded one's
    plain_folders: Collection[str] = ()  # ids of folders that are known to have been no worktree

    @property
    def exclusions_key(self) -> str:
        """A value that changes whenever the exclusions do. It is empty if there are none."""
        return " ".join(map(ascii, sorted([*self.excluded_projects, *self.excluded_paths])))

    def excludes(self, thread: Thread) -> bool:
        """Return whether a whole thread stays out. lore's own calls of a model always do."""
        if os.path.basename(thread.cwd).startswith(MODEL_CALL_FOLDER_PREFIX):
            return True
        if self.excludes_project(thread.project):
            return True
        if (
            self.excludes_unidentified
            and not thread.machine
            and project_id.may_be_any_project(thread.project, self.plain_folders)
        ):
            return True
        return any(is_under(thread.cwd, path) or is_under(thread.folder, path) for path in self.excluded_paths)

    def excludes_project(self, project: str) -> bool:
        if not self.excluded_projects:
            return False
        if project in self.excluded_projects:
            return True
        return forge_urls.canonical_id(project) in self.excluded_projects

    def admitted_entries(
        self, thread: Thread, entries: Iterable[ThreadEntry], forgotten: "ForgottenFilter"
    ) -> list[ThreadEntry]:
        """Return those of a thread's entries that may be stored, where they come with no transcript.

        The indexer makes each of these tests on its own, to read and scrub less.
        """
        if self.excludes(thread) or forgotten.covers(thread):
            return []
        return [
            entry
            for entry in entries
            if entry.at >= self.cutoff and not forgotten.may_hold_erased_secret(thread, entry)
        ]

    def excludes_entry(self, entry: ThreadEntry, cwd: str) -> bool:
        """Return whether an entry of an indexed conversation happened in an excluded folder, or names a path in one."""
        if any(is_under(cwd, path) for path in self.excluded_paths):
            return True
        for named in _paths_named(entry, cwd):
            if any(is_under(named, excluded) for excluded in self.excluded_paths):
                return True
        return False


def current_policy(ctx: Context) -> IndexPolicy:
    """Return what the settings keep out of the index now, and whether conversations sync."""
    days = ctx.settings["index_retention_days"]
    # A thread keeps this mark for good, so a variable that narrows the classes only holds back the sending.
    classes = ctx.settings["sync_classes"].split(",")
    classes += ctx.settings.saved_value("sync_classes").split(",")
    cutoff = max(ctx.clock() - days * DAY, 0) if days else 0
    exclusions = policy_excluding(ctx, ctx.settings["index_exclude"])
    return exclusions._replace(cutoff=cutoff, syncs=settings.OPT_IN_CLASS in classes)


def policy_excluding(ctx: Context, names: list[str]) -> IndexPolicy:
    """Return a policy that excludes these projects and paths, which are named as a person lists them."""
    if not names:
        return IndexPolicy((), ())
    from lore.history import excluded_projects

    paths = [os.path.normpath(ctx.settings.expand_home(name)) for name in names if is_path(name)]
    projects = excluded_projects.all_ids(ctx, [name for name in names if not is_path(name)])
    policy = IndexPolicy(projects, {*paths, *map(os.path.realpath, paths)})
    if projects or excluded_projects.contains_repository(ctx, policy.excluded_paths):
        plain_folders = excluded_projects.plain_folder_ids(ctx)
        return policy._replace(excludes_unidentified=True, plain_folders=plain_folders)
    return policy


def is_path(name: str) -> bool:
    """Return whether an exclusion names a path, and not a project."""
    return os.path.isabs(name) or name.startswith("~")


def _paths_named(entry: ThreadEntry, cwd: str) -> list[str]:
    """Return an entry's file, and each word of a command or of a tool's arguments, as whole paths."""
    names = [entry.file]
    if entry.role in ("command", "tool"):
        from lore.base.language import shell_commands  # here, since every search loads the policy

        for word in shell_commands.words(entry.text):
            option_value = word.partition("=")[2]
            names += [word, option_value]
    home = os.path.expanduser("~")
    paths = []
    for name in names:
        if not name or "\0" in name:
            continue
        expanded = name.replace("${HOME}", home).replace("$HOME", home)
        if expanded[0] == "~":
            expanded = home + expanded[1:]
        paths.append(os.path.normpath(os.path.join(cwd, expanded)))
    return paths
