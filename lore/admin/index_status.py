"""What the index holds and what it could not read, and choosing what it leaves out."""

import os
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

from lore.admin import change_settings
from lore.base import project_id
from lore.base.text import pluralize
from lore.core import gate
from lore.core.context import Context
from lore.core.gate import Action
from lore.errors import Damaged
from lore.history import excluded_projects
from lore.history.db import bookmarks, index_database, threads
from lore.history.db.bookmarks import Bookmark
from lore.history.indexing import update_index
from lore.history.indexing.find_transcripts import READERS
from lore.history.search import find_conversation

_SETTING = "index_exclude"


class IndexStatus(NamedTuple):
    agents: dict[str, int]  # conversations
    projects: dict[str, int]
    size: int
    hidden: int  # conversations that are stored, but excluded
    folders: list[str]
    troubled: list[Bookmark]


def status(ctx: Context) -> IndexStatus:
    chosen, path = update_index.current_policy(ctx), ctx.root / index_database.FILE
    with index_database.reading(ctx.root) as db:
        every, troubled = threads.without_documents(db), bookmarks.with_problems(db)
    mains = find_conversation.main_threads(every)
    shown = [each for each in mains if not chosen.excludes(each)]
    return IndexStatus(
        dict(Counter(each.engine for each in shown).most_common()),
        dict(Counter(each.project for each in shown).most_common()),
        path.stat().st_size if path.exists() else 0,
        len(mains) - len(shown),
        [str(folder) for reader in READERS for folder in reader.folders(ctx.settings, ctx.env)],
        troubled,
    )


def describe_trouble(mark: Bookmark) -> str:
    if mark.is_unreadable:
        return f"{mark.path} is not indexed. {mark.problem}"
    return f"{mark.path}: skipped {pluralize(mark.skipped, 'record')} that could not be read."


def set_indexed(ctx: Context, name: str | None, *, indexed: bool) -> tuple[list[str], list[str]]:
    """Leave a project or a path out, or stop doing so. Returns the names that changed, and remarks for the person."""
    gate.require(ctx.actor, Action.CONFIGURE, "choose what is indexed")
    before = ctx.settings.saved_value(_SETTING)
    name = str(ctx.checkout.top) if name is None else name
    names = [name] if name in before and not os.path.exists(ctx.cwd / name) else _names(ctx, name)
    changed = [each for each in names if (each in before) == indexed]
    if indexed:  # it may have been excluded under another of its ids
        others = [each for each in before if each not in changed and not update_index.is_path(each)]
        changed += [each for each in others if excluded_projects.all_ids(ctx, [each]).intersection(names)]
    after = [each for each in before if each not in changed] if indexed else [*before, *changed]
    ctx.settings.save({_SETTING: after or None})
    ctx.reload_settings()
    return changed, change_settings.override_remarks(ctx, _SETTING)


def _names(ctx: Context, name: str) -> list[str]:
    """The top of a checkout gives both: its id covers other clones and worktrees, and its path a later id."""
    path, ids = os.path.normpath(ctx.cwd / ctx.settings.expand_home(name)), _indexed_projects(ctx)
    if checkout := find_conversation.checkout_named(ctx, name, ids):
        is_top = os.path.realpath(path) == str(checkout.top) and not checkout.project.startswith("path:")
        return [checkout.project, path] if is_top else [path]
    # Unlike a search, this can name a file, and a folder or a project that is not there yet.
    if name not in ids and (os.path.lexists(path) or update_index.is_path(name) or name.startswith(".")):
        return [path]
    if project_id.is_full_id(name) or project_id.from_remote_url(name):
        return [project_id.from_name(name)]
    return [find_conversation.project_id_named(ids, name)]


def _indexed_projects(ctx: Context) -> set[str]:
    """Something can be excluded before a damaged index is made again."""
    with suppress(Damaged), index_database.reading(ctx.root) as db:
        return {each.project for each in threads.without_documents(db)}
    return set()
