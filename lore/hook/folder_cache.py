"""The cache of a folder's project, host and settings. Light: the hook imports it.

Working them out costs a call of git and most of lore's imports.
"""

from __future__ import annotations

import os

from lore import __version__
from lore.base import files
from lore.core.store import facts_in_force
from lore.errors import LoreError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypedDict

    from lore.base.settings import Settings
    from lore.core.context import Context

    class FolderSettings(TypedDict):
        """All that the hook needs to know of a folder. It holds no text of any fact."""

        project: str
        host: str
        caps: dict[str, int]
        refresh: bool  # whether prompts bring changes of memory
        inject: bool  # whether conversations get memory at all
        problem: str  # why git could not name the project
        sync: dict[str, Any]  # `urls` and `every`, in seconds; or `trouble`, an error's code; or nothing
        index: bool  # whether conversations are indexed
        review_at: list[str]  # the events that ask for a review
        graph: list[int]  # the cap and the hops for beliefs, or nothing where prompts get none
        gate: str
        withheld: list[str]  # the variables of settings that are ignored
        unread: list[str]  # the variables that lead to conversations which are not indexed


_FORMAT = 3  # raised with the form of ids, or of a cached answer


def lookup(root: str, cwd: str, env: dict[str, str], *, fresh: bool = False) -> FolderSettings:
    """Return the folder's settings: from the cache, unless that is out of date or `fresh` is asked for."""
    path = files.cache_for(root, files.PLACES, cwd)
    host = os.uname().nodename if hasattr(os, "uname") else ""
    key = [_FORMAT, __version__, facts_in_force.VERSION, cwd, os.path.realpath(cwd), host]
    if not fresh:
        cached = _current_answer(files.read_cache(path), key, env)
        if cached is not None:
            return cached
    entry = _make_entry(root, cwd, env)
    settings: FolderSettings = entry["answer"]
    if not settings["problem"]:
        files.write_cache(path, entry | {"key": key})
        files.hide_from_git(root)  # that may have made the store's folder
    return settings


def _current_answer(entry: Any, key: list[object], env: dict[str, str]) -> FolderSettings | None:
    """Return the settings in an entry of the cache, if no variable or file that decided them has changed."""
    try:
        if entry["key"] != key:
            return None
        if any(env.get(name) != value for name, value in entry["env"].items()):
            return None
        if any(_stamp(path) != stamp for path, stamp in entry["stamps"].items()):
            return None
        settings: FolderSettings = {**entry["answer"]}  # type: ignore[typeddict-item]
    except (LookupError, TypeError, AttributeError):
        return None  # there is none, or it is not lore's
    return settings


def _stamp(path: str) -> list[int] | None:
    # The database changes with every commit; it only matters that it is still the same one.
    return files.stamp(path, only_identity=path.endswith(facts_in_force.FILE))


def _make_entry(root: str, cwd: str, env: dict[str, str]) -> dict[str, Any]:
    """Work out the folder's settings. Return them with the variables and the stamps of the files that decide them."""
    from pathlib import Path

    from lore.admin import history_folders
    from lore.admin.open_context import open_context
    from lore.base import settings
    from lore.core.gate import Actor

    store_files = [os.path.join(root, name) for name in (settings.FILE, facts_in_force.FILE, files.APPROVED_VARIABLES)]
    stamps = {path: _stamp(path) for path in store_files}
    variables = [*map(settings.variable, settings.SETTINGS), *history_folders.LOCATIONS]
    with open_context(env, Path(cwd), Actor("job", "hook"), timeout=facts_in_force.HOOK_PATIENCE) as ctx:
        stamps |= {path: _stamp(path) for path in ctx.checkout.watched}
        answer = _folder_settings(ctx, history_folders.ignored(env, ctx.env))
        # Opening the store migrates it, and follows a change of project id.
        ctx.store.journal(create=False)
        if not ctx.store.is_caught_up:
            stamps[root] = None  # never true of a root that holds a store, so the next call tries again
    return {"env": {name: env.get(name) for name in variables}, "stamps": stamps, "answer": answer}


def _folder_settings(ctx: Context, unread_variables: list[str]) -> FolderSettings:
    location = ctx.scopes.place
    settings = ctx.settings
    return {
        "project": location.project,
        "host": location.host,
        "caps": location.caps,
        "refresh": settings["refresh_on_change"],
        "inject": not settings["disable_inject"],
        "problem": ctx.checkout.problem,
        "sync": _sync_settings(settings),
        "index": _is_enabled(settings, "disable_index"),
        "review_at": _review_events(settings),
        "graph": _belief_limits(settings),
        "gate": _write_gate(settings),
        "withheld": settings.withheld,
        "unread": unread_variables,
    }


def _is_enabled(settings: Settings, *off_switches: str) -> bool:
    """Return whether none of these switches is set.

    A bad setting turns its own feature off, and must not keep memory from a conversation.
    """
    try:
        return not any(settings[switch] for switch in off_switches)
    except LoreError:
        return False


def _write_gate(settings: Settings) -> str:
    try:
        return str(settings.in_file("write_gate"))
    except LoreError:
        return "on"  # as the command line takes it


def _review_events(settings: Settings) -> list[str]:
    if not _is_enabled(settings, "disable_review", "disable_beliefs"):
        return []
    if not _is_enabled(settings, "disable_precompact"):
        return ["SessionEnd"]
    return ["SessionEnd", "PreCompact"]


def _belief_limits(settings: Settings) -> list[int]:
    """Return the cap and the hops, or nothing where prompts get no beliefs."""
    try:
        if not settings["graph_context"] or settings["disable_beliefs"]:
            return []
        return [settings["graph_context_cap"], settings["graph_context_hops"]]
    except LoreError:
        return []


def _sync_settings(settings: Settings) -> dict[str, Any]:
    """Return what syncs by itself, if anything. A bad sync setting must not keep memory from a conversation."""
    try:
        if not settings.syncs_by_itself:
            return {}
        return {"urls": list(map(str, settings.remotes)), "every": settings["sync_pull_secs"]}
    except LoreError as error:
        return {"trouble": error.code}
