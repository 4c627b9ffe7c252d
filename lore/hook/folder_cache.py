"""The project, host and settings for a folder. Cached, since working them out costs git and most of lore's imports."""

from __future__ import annotations

import os

from lore import __version__
from lore.base import files
from lore.core.store import facts_in_force
from lore.errors import LoreError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from lore.base.settings import Settings

_FORMAT = 3  # raised with the form of ids, or of a cached answer


def lookup(root: str, cwd: str, env: dict[str, str], *, fresh: bool = False) -> dict[str, Any]:
    """The `answer` of `_work_out`. It holds no text of any fact."""
    path = files.cache_for(root, files.PLACES, cwd)
    key = [
        _FORMAT,
        __version__,
        facts_in_force.VERSION,
        cwd,
        os.path.realpath(cwd),
        os.uname().nodename if hasattr(os, "uname") else "",
    ]
    cached = None if fresh else files.read_cache(path)
    try:
        if (
            cached is not None
            and cached["key"] == key
            and all(env.get(name) == value for name, value in cached["env"].items())
            and all(_stamp(each) == stamp for each, stamp in cached["stamps"].items())
        ):
            return dict(cached["answer"])
    except (LookupError, TypeError, AttributeError):
        pass  # not a cache of ours
    entry = _work_out(root, cwd, env)
    if not entry["answer"]["problem"]:
        files.write_cache(path, entry | {"key": key})
        files.hide_from_git(root)  # that may have made the store's folder
    return dict(entry["answer"])


def _stamp(path: str) -> list[int] | None:
    # The database changes with every commit; it only matters that it is still the same one.
    return files.stamp(path, only_identity=path.endswith(facts_in_force.FILE))


def _work_out(root: str, cwd: str, env: dict[str, str]) -> dict[str, Any]:
    from pathlib import Path

    from lore.admin import history_folders
    from lore.admin.open_context import open_context
    from lore.base import settings as config
    from lore.core.gate import Actor

    deciding = [os.path.join(root, name) for name in (config.FILE, facts_in_force.FILE, files.APPROVED_VARIABLES)]
    stamps = {path: _stamp(path) for path in deciding}
    with open_context(env, Path(cwd), Actor("job", "hook"), timeout=facts_in_force.HOOK_PATIENCE) as ctx:
        place, settings = ctx.scopes.place, ctx.settings
        stamps |= {path: _stamp(path) for path in ctx.checkout.watched}
        # Opening the store migrates it, and follows a change of project id.
        ctx.store.journal(create=False)
        if not ctx.store.is_caught_up:
            stamps[root] = None  # never true of a root that holds a store, so the next call tries again
        return {
            "env": {
                name: env.get(name) for name in (*map(config.variable, config.SETTINGS), *history_folders.LOCATIONS)
            },
            "stamps": stamps,
            "answer": {
                "project": place.project,
                "host": place.host,
                "caps": place.caps,
                "refresh": settings["refresh_on_change"],
                "inject": not settings["disable_inject"],
                "problem": ctx.checkout.problem,
                "sync": _sync(settings),
                "index": _is_off(settings, "disable_index"),
                "review_at": _review_at(settings),
                "graph": _graph(settings),
                "gate": _gate(settings),
                "withheld": settings.withheld,
                "unread": history_folders.ignored(env, ctx.env),
            },
        }


def _is_off(settings: Settings, *switches: str) -> bool:
    """A bad setting turns its own feature off, and must not keep memory from a conversation."""
    try:
        return not any(settings[each] for each in switches)
    except LoreError:
        return False


def _gate(settings: Settings) -> str:
    try:
        return str(settings.in_file("write_gate"))
    except LoreError:
        return "on"  # as the command line takes it


def _review_at(settings: Settings) -> list[str]:
    compaction = ["PreCompact"] if _is_off(settings, "disable_precompact") else []
    return ["SessionEnd", *compaction] if _is_off(settings, "disable_review", "disable_beliefs") else []


def _graph(settings: Settings) -> list[int]:
    """The cap and the hops, or nothing where prompts get no beliefs."""
    try:
        is_on = settings["graph_context"] and not settings["disable_beliefs"]
        return [settings["graph_context_cap"], settings["graph_context_hops"]] if is_on else []
    except LoreError:
        return []


def _sync(settings: Settings) -> dict[str, Any]:
    """Empty when nothing syncs by itself. A bad sync setting must not keep memory from a conversation."""
    try:
        if not settings.syncs_by_itself:
            return {}
        return {"urls": list(map(str, settings.remotes)), "every": settings["sync_pull_secs"]}
    except LoreError as error:
        return {"trouble": error.code}
