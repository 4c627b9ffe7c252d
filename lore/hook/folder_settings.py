"""Working out what the hook needs to know of a folder. folder_cache.py keeps the answer."""

from typing import Any, TypedDict

from lore.admin import history_folders
from lore.base import project_id
from lore.base.settings import Settings
from lore.core.context import Context
from lore.errors import LoreError


class FolderSettings(TypedDict):
    """All that the hook needs to know of a folder. It holds no text of any fact."""

    project: str
    host: str
    caps: dict[str, int]
    top: str  # of the checkout, or the folder itself
    # For guards and path facts, which a project's variables must not put out of force.
    rule_hosts: list[str]
    rule_caps: dict[str, int]
    refresh: bool  # whether prompts bring changes of memory
    inject: bool  # whether conversations get memory at all
    problem: str  # why git could not name the project
    sync: dict[str, Any]  # `is_paired`, with `urls` and `every` (seconds) if it syncs by itself; or `trouble`, a code
    index: bool  # whether conversations are indexed
    review_at: list[str]  # the events that ask for a review
    graph: list[int]  # the cap and the hops for beliefs, or nothing where prompts get none
    gate: str
    withheld: list[str]  # the variables of settings that are ignored
    unread: list[str]  # the variables that lead to conversations which are not indexed


def read(ctx: Context) -> FolderSettings:
    """Return the settings for the folder that `ctx` is in."""
    location = ctx.scopes.location
    settings = ctx.settings
    saved = Settings(ctx.root, {})
    return {
        "project": location.project,
        "host": location.host,
        "caps": location.caps,
        "top": str(ctx.checkout.top),
        "rule_hosts": list(dict.fromkeys([location.host, saved["machine_id"] or project_id.host_id()])),
        "rule_caps": {group: max(cap, saved.caps[group]) for group, cap in location.caps.items()},
        "refresh": settings["refresh_on_change"],
        "inject": not settings["disable_inject"],
        "problem": ctx.checkout.problem,
        "sync": _sync_settings(settings),
        "index": _is_enabled(settings, "disable_index"),
        "review_at": _review_events(settings),
        "graph": _belief_limits(settings),
        "gate": _write_gate(settings),
        "withheld": settings.ignored_variables,
        "unread": history_folders.unread_variables(ctx.inherited_env, ctx.env),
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
        return str(settings.saved_value("write_gate"))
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
        if not settings.syncs_automatically:
            return {"is_paired": bool(settings["sync_url"])}
        return {"is_paired": True, "urls": list(map(str, settings.remotes)), "every": settings["sync_pull_secs"]}
    except LoreError as error:
        return {"trouble": error.code}
