"""What the exclusion of a project covers: every id that it has, and whatever may be it. Light: a search imports it."""

import os
import sqlite3
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from lore.base import forge_urls, project_id
from lore.base.text import visible
from lore.core.context import Context
from lore.core.model.conversations import is_under
from lore.core.store import checkouts
from lore.errors import LoreError
from lore.history.db import index_database, indexed_projects

if TYPE_CHECKING:
    from lore.core.what_syncs import SyncSelection


def all_ids(ctx: Context, names: Collection[str]) -> set[str]:
    """Return each id that these projects have had or have now, also after a change of remote."""
    projects = {project_id.from_name(name) for name in names}
    projects.update(filter(project_id.is_full_id, names))  # it may be stored under that very spelling
    if not projects:
        return projects
    indexed = _indexed_places(ctx)
    with ctx.store.read_only_db() as log:
        known = {project for project, _ in indexed}
        if log:
            known.update(checkouts.projects_in_log(log))
        while True:
            related = _other_spellings(projects, known)
            related |= _ids_by_index(ctx, log, indexed, projects)
            if log:
                for project in projects:
                    related |= _ids_by_store(ctx, log, indexed, project)
            if related <= projects:
                return projects
            projects |= related


def _other_spellings(projects: set[str], known: set[str]) -> set[str]:
    """Return the canonical ids of these projects, and the known ids that stand for one of those."""
    canonical = {forge_urls.canonical_id(project) for project in projects}
    return canonical | {project for project in known if forge_urls.canonical_id(project) in canonical}


def _ids_by_store(ctx: Context, log: sqlite3.Connection, indexed: indexed_projects.LastSeen, project: str) -> set[str]:
    """Return a project's recorded ids, and those that its checkouts have got since lore last ran in them."""
    related = {*checkouts.aliases(log, project), *checkouts.later_remotes(log, project)}
    for earlier in checkouts.earlier_remotes(log, project):
        if not _is_in_use(ctx, log, indexed, earlier):
            related.add(earlier)
    for folder in checkouts.folders(log, project):
        checkout = _checkout_at(ctx, folder)
        if checkout and checkout.project != project:
            from lore.core.follow_project_id import is_another_clone

            if not is_another_clone(log, checkout, ctx.env):
                related.add(checkout.project)
    return related


def _is_in_use(ctx: Context, log: sqlite3.Connection, indexed: indexed_projects.LastSeen, project: str) -> bool:
    """Return whether a checkout on this machine still has this id."""
    folders = set(checkouts.folders(log, project))
    folders.update(folder for owner, folder in indexed if owner == project)
    for folder in folders:
        checkout = _checkout_at(ctx, folder)
        if checkout and checkout.project == forge_urls.canonical_id(project):
            return True
    return False


def _ids_by_index(
    ctx: Context, log: sqlite3.Connection | None, indexed: indexed_projects.LastSeen, projects: set[str]
) -> set[str]:
    """Return the present ids of those checkouts of these projects that lore knows only from transcripts."""
    related = set()
    for (project, folder), last_at in indexed.items():
        if project not in projects:
            continue
        if log and checkouts.project_at(log, visible(folder)):
            continue
        checkout = _checkout_at(ctx, folder)
        if checkout is None or checkout.project in projects:
            continue
        if not _is_cloned_since(checkout, last_at, ctx.env):
            related.add(checkout.project)
    return related


def _is_cloned_since(checkout: project_id.Checkout, at: int, env: Mapping[str, str]) -> bool:
    """Return whether the reflog says that this checkout was cloned in that second or later."""
    options = ("--walk-reflogs", "--grep-reflog=^clone:", "--no-show-signature", "--date=unix", "--format=%gd")
    try:
        entry = project_id.run_git(checkout.folder, env, "log", *options, "HEAD", "--")
    except project_id.GitFailed:
        return False
    seconds = entry.removeprefix("HEAD@{").removesuffix("}")
    return seconds.isdecimal() and int(seconds) >= at // 1000


def _checkout_at(ctx: Context, folder: str) -> project_id.Checkout | None:
    if folder and os.path.exists(os.path.join(folder, ".git")):
        return project_id.locate_cached(ctx.root, Path(folder), ctx.env)
    return None


def plain_folder_ids(ctx: Context) -> set[str]:
    """Return the ids of the folders that lore has seen to be in no repository, or in one without a commit."""
    with ctx.store.read_only_db() as log:
        if log is None:
            return set()
        return {project for _, project in checkouts.list_checkouts(log) if project.startswith("path:")}


def unidentified_ids(ctx: Context) -> set[str]:
    """Return the ids under which this machine keeps conversations whose project cannot be told."""
    plain = plain_folder_ids(ctx)
    with ctx.store.read_only_db() as log:
        identified = checkouts.identified_projects(log) if log else set()
    doubtful = {project for project in _indexed_ids(ctx) if project_id.may_be_any_project(project, plain)}
    return doubtful - identified


def record_plain_folders(ctx: Context) -> None:
    """Remember the plain folders that have conversations, so that those still sync once a folder is deleted."""
    unrecorded = _indexed_ids(ctx) - checkouts.identified_projects(ctx.store.db())
    for project in unrecorded:
        if project.startswith("path:") and not project_id.may_be_any_project(project, ()):
            checkouts.record_identified(ctx.store.db(), project)


def contains_repository(ctx: Context, paths: Collection[str]) -> bool:
    """Return whether one of these paths is a checkout, or has one below it that lore knows."""
    if not paths:
        return False
    folders = list(paths)
    with ctx.store.read_only_db() as log:
        if log:
            folders += [folder for folder, _ in checkouts.list_checkouts(log)]
    folders += [folder for _, folder in _indexed_places(ctx)]
    for folder in folders:
        is_inside = any(is_under(folder, path) for path in paths)
        if is_inside and os.path.exists(os.path.join(folder, ".git")):
            return True
    return False


def locate_checkout(ctx: Context, cwd: Path) -> project_id.Checkout:
    """Return the checkout in which a conversation was held, also if that was a worktree which is gone."""
    checkout = project_id.locate_cached(ctx.root, cwd, ctx.env)
    if os.path.isdir(cwd):
        return checkout
    with ctx.store.read_only_db() as log:
        recorded = _recorded_checkout(log, cwd) if log else None
    if recorded:
        return recorded
    if str(checkout.top) == os.path.realpath(ctx.settings.expand_home("~")):
        # A repository of dotfiles lies around every folder, and so says nothing about one that is gone.
        return project_id.outside_git(cwd)
    return checkout


def _recorded_checkout(log: sqlite3.Connection, gone: Path) -> project_id.Checkout | None:
    """Return the clone or the worktree that a folder was in when lore last ran there."""
    for top in (gone, *gone.parents):
        if os.path.isdir(top):
            break
        main = checkouts.main_checkout_of(log, visible(str(top)))
        project = checkouts.project_at(log, main)
        if project and not project.startswith("path:"):
            return project_id.Checkout(project, top, Path(main), [])
    return None


def _indexed_ids(ctx: Context) -> set[str]:
    return {project for project, _ in _indexed_places(ctx)}


def _indexed_places(ctx: Context) -> indexed_projects.LastSeen:
    # Memory syncs even while the index is damaged; nothing is read from the index then.
    with suppress(LoreError), index_database.reading(ctx.root) as index:
        return indexed_projects.last_seen(index)
    return {}


def sync_selection(ctx: Context) -> "SyncSelection":
    """Return which classes and projects sync, with each exclusion followed to all that it covers."""
    from lore.core.what_syncs import select

    only = ctx.settings["sync_projects"]
    excluded = all_ids(ctx, ctx.settings["sync_exclude_projects"])
    if excluded:
        excluded |= unidentified_ids(ctx)
    # As they are written too: memory may be stored under that spelling.
    included = [*project_ids(only), *filter(project_id.is_full_id, only)]
    return select(ctx.store.db(), ctx.settings["sync_classes"], included, excluded)


def project_ids(names: list[str]) -> list[str]:
    return [project_id.from_name(name) for name in names]
