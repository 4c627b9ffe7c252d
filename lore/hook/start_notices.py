"""What the person is told at a start, beside the memory that the agent gets. Light: the hook imports it."""

from __future__ import annotations

import os
import time

from lore.base import fast_sqlite
from lore.core.store import damage_notices, facts_in_force

TYPE_CHECKING = False
if TYPE_CHECKING:
    import sqlite3

    from lore.core.caps_and_overflow import CapGroup
    from lore.hook.delivery import LoadedMemory
    from lore.hook.folder_settings import FolderSettings
    from lore.hook.hook_call import HookCall

_MAX_SETTINGS = 1 << 20


def message(store_notices: list[str], settings: FolderSettings, delivery_remark: str) -> str:
    """Return the one line that holds all notices. It is empty if all is well."""
    notices = [*store_notices, *_about_settings(settings), delivery_remark]
    if settings["problem"]:
        notices.append("git could not say which project this is; run `lore doctor`.")
    return " ".join(filter(None, notices))


def about_damage(db: sqlite3.Connection | None, root: str, groups: dict[str, CapGroup]) -> str:
    """Return what is lost or damaged, if anything."""
    now = int(time.time() * 1000)
    sentences = [damage_notices.lost_index_notice(root, now)]
    try:
        if db:
            sentences += [
                damage_notices.damage_notice(db, root, groups.values()),
                damage_notices.blocked_ops_notice(db),
                damage_notices.lost_ops_notice(db, root, now),
            ]
    except fast_sqlite.Error:
        sentences.append("lore.db is damaged.")
    if not any(sentences):
        return ""
    return " ".join([*filter(None, sentences), "Run `lore doctor`."])


def about_queue_and_sync(
    call: HookCall,
    db: sqlite3.Connection,
    groups: dict[str, CapGroup],
    loaded: LoadedMemory,
    now: int,
    *,
    count_to: int,
) -> list[str]:
    """Return a notice of how much awaits review, and one of a sync that fails. Either may be empty."""
    sync = loaded.settings["sync"]
    error_code = sync.get("trouble")
    try:
        if "urls" in sync:
            error_code = facts_in_force.sync_error_code(db, sync["urls"], now)
        waiting = facts_in_force.count_waiting(db, groups, now, count_to) + loaded.overflow
    except fast_sqlite.Error:
        return ["Could not count what awaits review; run `lore doctor`."]  # memory matters more than the count
    return [_about_queue(call, waiting, count_to), about_sync(error_code)]


def about_hooks(call: HookCall) -> str:
    """Return a notice if lore's hooks were installed by an earlier lore, and miss tool calls."""
    support = call.hooks.tool_calls
    if not support:
        return ""
    path = call.hooks_file
    remedy = "Run `lore setup` again."
    if call.is_from_plugin:
        path = os.path.join(call.env.get("CLAUDE_PLUGIN_ROOT", ""), "hooks", "hooks.json")
        remedy = "Update lore's plugin, and run `lore setup` again."
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            installed = file.read(_MAX_SETTINGS)
    except OSError:
        return ""
    if "--engine" not in installed or support.matcher("PreToolUse") in installed:
        return ""
    return f"Guards and path facts do not act here yet. {remedy}"


def about_sync(error_code: str | None) -> str:
    if not error_code:
        return ""
    return f"Sync is failing ({error_code}); run `lore sync`."


def _about_queue(call: HookCall, waiting: int, count_to: int) -> str:
    if not waiting:
        return ""
    if waiting == 1:
        count = "1 proposal awaits"
    elif waiting < count_to:
        count = f"{waiting} proposals await"
    else:
        count = f"{count_to}+ proposals await"
    if call.takes_typed_commands:
        return f"{count} review. Type `lore pending` to see."
    return f"{count} review. Run `lore pending` in a terminal."


def _about_settings(settings: FolderSettings) -> list[str]:
    """Return notices of an open gate, and of the variables in this environment that are ignored."""
    notices = []
    if settings["gate"] != "on":
        notices.append(
            f"The write gate is {settings['gate']}, so agents can change memory unreviewed. "
            "`lore config unset write_gate` ends that."
        )
    if settings["withheld"]:
        notices.append(f"Ignored in an agent's environment: {', '.join(settings['withheld'])}. See docs/settings.md.")
    if settings["unread"] and settings["index"]:
        names = ", ".join(settings["unread"])
        notices.append(f"Conversations under {names} are not indexed. If you set that yourself, run `lore setup`.")
    return notices
