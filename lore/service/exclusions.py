"""What the exclusion of a project covers: every id that it has, and whatever may be it. Light: a search imports it."""

import os
import sqlite3
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from lore import identity
from lore.errors import LoreError
from lore.model import forges
from lore.model.sources import is_under
from lore.model.text import visible
from lore.service.context import Context
from lore.store import checkouts
from lore.store.index import database, places


def ids(ctx: Context, names: Collection[str]) -> set[str]:
    """Return each id that these projects have had or have now, also after a change of remote."""
    projects = {identity.project_id(name) for name in names}
    projects.update(filter(identity.is_whole_id, names))  # it may be stored under that very spelling
    if not projects:
        return projects
    indexed = _indexed_places(ctx)
    with ctx.glance() as log:
        known = {project for project, _ in indexed}.union(checkouts.projects_in_log(log) if log else ())
        while True:
            found = {forges.canonical(project) for project in projects}
            found |= {project for project in known if forges.canonical(project) in found}
            found |= _ids_by_index(ctx, log, indexed, projects)
            if log:
                found.update(*(_ids_by_store(ctx, log, indexed, project) for project in projects))
            if found <= projects:
                return projects
            projects |= found


def _ids_by_store(ctx: Context, log: sqlite3.Connection, indexed: places.Places, project: str) -> set[str]:
    """Return a project's recorded ids, and those that its checkouts have got since lore last ran in them."""
    found = {*checkouts.aliases(log, project), *checkouts.later_remotes(log, project)}
    for earlier in checkouts.earlier_remotes(log, project):
        if not _is_in_use(ctx, log, indexed, earlier):
            found.add(earlier)
    for folder in checkouts.folders(log, project):
        checkout = _checkout_at(ctx, folder)
        if checkout and checkout.project != project and not is_another_clone(log, checkout, ctx.env):
            found.add(checkout.project)
    return found


def _is_in_use(ctx: Context, log: sqlite3.Connection, indexed: places.Places, project: str) -> bool:
    """Whether a checkout on this machine still has this id."""
    folders = {*checkouts.folders(log, project), *(folder for owner, folder in indexed if owner == project)}
    present = (_checkout_at(ctx, folder) for folder in folders)
    return any(checkout and checkout.project == forges.canonical(project) for checkout in present)


def _ids_by_index(ctx: Context, log: sqlite3.Connection | None, indexed: places.Places, projects: set[str]) -> set[str]:
    """Return the present ids of those checkouts of these projects that lore knows only from transcripts."""
    found = set()
    for (project, folder), last_at in indexed.items():
        if project not in projects or (log and checkouts.project_at(log, visible(folder))):
            continue
        checkout = _checkout_at(ctx, folder)
        if checkout and checkout.project not in projects and not _is_cloned_since(checkout, last_at, ctx.env):
            found.add(checkout.project)
    return found


def _is_cloned_since(checkout: identity.Checkout, at: int, env: Mapping[str, str]) -> bool:
    """Whether the reflog says that this checkout was cloned in that second or later."""
    options = ("--walk-reflogs", "--grep-reflog=^clone:", "--no-show-signature", "--date=unix", "--format=%gd")
    try:
        entry = identity.git(checkout.folder, env, "log", *options, "HEAD", "--")
    except identity.GitFailed:
        return False
    seconds = entry.removeprefix("HEAD@{").removesuffix("}")
    return seconds.isdecimal() and int(seconds) >= at // 1000


def _checkout_at(ctx: Context, folder: str) -> identity.Checkout | None:
    if folder and os.path.exists(os.path.join(folder, ".git")):
        return identity.remembered(ctx.root, Path(folder), ctx.env)
    return None


def is_another_clone(log: sqlite3.Connection, checkout: identity.Checkout, env: Mapping[str, str]) -> bool:
    """Whether the checkout that lore last saw in this folder has been replaced by a fresh clone."""
    before = checkouts.clone_mark(log, visible(str(checkout.folder)))
    return before is not None and identity.clone_mark(checkout.folder, env) not in ("", before)


def plain_folders(ctx: Context) -> set[str]:
    """Return the ids of the folders that lore has seen to be in no repository, or in one without a commit."""
    with ctx.glance() as log:
        every = checkouts.every(log) if log else []
    return {project for _, project in every if project.startswith("path:")}


def untold(ctx: Context) -> set[str]:
    """Return the ids under which this machine keeps conversations whose project cannot be told."""
    plain = plain_folders(ctx)
    with ctx.glance() as log:
        told = checkouts.told(log) if log else set()
    return {project for project, _ in _indexed_places(ctx) if identity.is_untold(project, plain)} - told


def note_plain_folders(ctx: Context) -> None:
    """Remember the plain folders that have conversations, so that those still sync once a folder is deleted."""
    unnoted = {project for project, _ in _indexed_places(ctx)} - checkouts.told(ctx.db)
    for project in unnoted:
        if project.startswith("path:") and not identity.is_untold(project, ()):
            checkouts.record_told(ctx.db, project)


def holds_a_repository(ctx: Context, paths: Collection[str]) -> bool:
    """Whether one of these paths is a checkout, or has one below it that lore knows."""
    if not paths:
        return False
    with ctx.glance() as log:
        recorded = checkouts.every(log) if log else []
    folders = [*paths, *(folder for folder, _ in recorded), *(folder for _, folder in _indexed_places(ctx))]
    inside = [folder for folder in folders if any(is_under(folder, path) for path in paths)]
    return any(os.path.exists(os.path.join(folder, ".git")) for folder in inside)


def locate(ctx: Context, cwd: Path) -> identity.Checkout:
    """Return the checkout in which a conversation was held, also if that was a worktree which is gone."""
    checkout = identity.remembered(ctx.root, cwd, ctx.env)
    if os.path.isdir(cwd):
        return checkout
    with ctx.glance() as log:
        if log and (recorded := _recorded_checkout(log, cwd)):
            return recorded
    if str(checkout.top) == os.path.realpath(ctx.settings.expanded("~")):
        # A repository of dotfiles lies around every folder, and so says nothing about one that is gone.
        return identity.outside_git(cwd)
    return checkout


def _recorded_checkout(log: sqlite3.Connection, gone: Path) -> identity.Checkout | None:
    """Return the clone or the worktree that a folder was in when lore last ran there."""
    for top in (gone, *gone.parents):
        if os.path.isdir(top):
            break
        main = checkouts.main_of(log, visible(str(top)))
        project = checkouts.project_at(log, main)
        if project and not project.startswith("path:"):
            return identity.Checkout(project, top, Path(main), [])
    return None


def _indexed_places(ctx: Context) -> places.Places:
    # Memory syncs even while the index is damaged; nothing is read from the index then.
    with suppress(LoreError), database.reading(ctx.root) as index:
        return places.own(index)
    return {}
