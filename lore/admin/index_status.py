"""What the index holds and what it could not read, and choosing what it leaves out."""

import os
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

from lore.admin import change_settings
from lore.agents import registry
from lore.base import project_id
from lore.base.text import pluralize
from lore.core import gate
from lore.core.context import Context
from lore.core.gate import Action
from lore.errors import Damaged
from lore.history import excluded_projects
from lore.history.db import bookmarks, index_database, threads
from lore.history.db.bookmarks import Bookmark
from lore.history.indexing import what_is_indexed
from lore.history.search import find_conversation

_SETTING = "index_exclude"


class IndexStatus(NamedTuple):
    agents: dict[str, int]  # how many conversations each has
    projects: dict[str, int]  # likewise
    size: int  # of the index, in bytes
    hidden: int  # conversations that are stored, but excluded
    folders: list[str]  # where transcripts are looked for
    troubled: list[Bookmark]  # the transcripts that could not be read in full


def status(ctx: Context) -> IndexStatus:
    policy = what_is_indexed.current_policy(ctx)
    path = ctx.root / index_database.FILE
    with index_database.reading(ctx.root) as db:
        all_threads = threads.without_documents(db)
        troubled = bookmarks.with_problems(db)
    conversations = find_conversation.main_threads(all_threads)
    visible = [thread for thread in conversations if not policy.excludes(thread)]
    folders = []
    for reader in registry.readers():
        folders += reader.folders(ctx.settings, ctx.env)
    return IndexStatus(
        agents=dict(Counter(thread.engine for thread in visible).most_common()),
        projects=dict(Counter(thread.project for thread in visible).most_common()),
        size=path.stat().st_size if path.exists() else 0,
        hidden=len(conversations) - len(visible),
        folders=list(map(str, folders)),
        troubled=troubled,
    )


def describe_trouble(bookmark: Bookmark) -> str:
    if bookmark.is_unreadable:
        return f"{bookmark.path} is not indexed. {bookmark.problem}"
    return f"{bookmark.path}: skipped {pluralize(bookmark.skipped, 'record')} that could not be read."


def set_indexed(ctx: Context, name: str | None, *, indexed: bool) -> tuple[list[str], list[str]]:
    """Leave a project or a path out, or stop doing so. Return the names that changed, and remarks for the person."""
    gate.require(ctx.actor, Action.CONFIGURE, "choose what is indexed")
    exclusions = ctx.settings.saved_value(_SETTING)
    if name is None:
        name = str(ctx.checkout.top)
    is_literal = name in exclusions and not os.path.exists(ctx.cwd / name)
    names = [name] if is_literal else _names_to_exclude(ctx, name)
    if indexed:
        changed = _exclusions_covering(ctx, exclusions, names)
        new_exclusions = [exclusion for exclusion in exclusions if exclusion not in changed]
    else:
        changed = [new_name for new_name in names if new_name not in exclusions]
        new_exclusions = [*exclusions, *changed]
    ctx.settings.save({_SETTING: new_exclusions or None})
    ctx.reload_settings()
    return changed, change_settings.override_remarks(ctx, _SETTING)


def _exclusions_covering(ctx: Context, exclusions: list[str], names: list[str]) -> list[str]:
    """Return the exclusions that are among `names`, and then those that are another id of such a project."""
    covering = [name for name in names if name in exclusions]
    for exclusion in exclusions:
        if exclusion in names or what_is_indexed.is_path(exclusion):
            continue
        if excluded_projects.all_ids(ctx, [exclusion]).intersection(names):
            covering.append(exclusion)
    return covering


def _names_to_exclude(ctx: Context, name: str) -> list[str]:
    """Return the project's id or the path that a person means by `name`.

    The top of a checkout gives both: its id covers other clones and worktrees, and its path a later id.
    """
    path = os.path.normpath(ctx.cwd / ctx.settings.expand_home(name))
    ids = _indexed_projects(ctx)
    checkout = find_conversation.checkout_named(ctx, name, ids)
    if checkout:
        is_top = os.path.realpath(path) == str(checkout.top)
        if is_top and not checkout.project.startswith("path:"):
            return [checkout.project, path]
        return [path]
    # Unlike a search, this can name a file, and a folder or a project that is not there yet.
    if name not in ids and (os.path.lexists(path) or what_is_indexed.is_path(name) or name.startswith(".")):
        return [path]
    if project_id.is_full_id(name) or project_id.from_remote_url(name):
        return [project_id.from_name(name)]
    return [find_conversation.project_id_named(ids, name)]


def _indexed_projects(ctx: Context) -> set[str]:
    """Return the projects in the index. A damaged one has none, so that one can exclude before it is made again."""
    with suppress(Damaged), index_database.reading(ctx.root) as db:
        return {thread.project for thread in threads.without_documents(db)}
    return set()
