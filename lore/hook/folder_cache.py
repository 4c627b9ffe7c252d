"""The cache of a folder's project, host and settings. Light: the hook imports it.

Working them out costs a call of git and most of lore's imports.
"""

from __future__ import annotations

import os

from lore import __version__
from lore.base import files
from lore.core.store import facts_in_force

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from lore.hook.folder_settings import FolderSettings

_FORMAT = 4  # raised with the form of ids, or of a cached answer


def lookup(root: str, cwd: str, env: dict[str, str], *, fresh: bool = False, reader: str = "") -> FolderSettings:
    """Return the folder's settings: from the cache, unless that is out of date or `fresh` is asked for.

    A `reader` other than the hook has an entry of its own, or different variables would keep evicting the hook's.
    """
    path = files.cache_path(root, files.LOCATIONS_CACHE, reader + cwd)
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
    return files.change_stamp(path, only_identity=path.endswith(facts_in_force.FILE))


def _make_entry(root: str, cwd: str, env: dict[str, str]) -> dict[str, Any]:
    """Work out the folder's settings. Return them with the variables and the stamps of the files that decide them."""
    from pathlib import Path

    from lore.admin import history_folders
    from lore.admin.open_context import open_context
    from lore.base import settings
    from lore.core.gate import Actor
    from lore.hook import folder_settings

    store_files = [os.path.join(root, name) for name in (settings.FILE, facts_in_force.FILE, files.APPROVED_VARIABLES)]
    stamps = {path: _stamp(path) for path in store_files}
    variables = [*map(settings.variable_name, settings.SETTINGS), *history_folders.variables()]
    with open_context(env, Path(cwd), Actor("job", "hook"), timeout=facts_in_force.HOOK_TIMEOUT) as ctx:
        stamps |= {path: _stamp(path) for path in ctx.checkout.watched}
        answer = folder_settings.read(ctx)
        # Opening the store migrates it, and follows a change of project id.
        ctx.store.journal(create=False)
        if not ctx.store.is_caught_up:
            stamps[root] = None  # never true of a root that holds a store, so the next call tries again
    return {"env": {name: env.get(name) for name in variables}, "stamps": stamps, "answer": answer}
