"""Letting hooks, the MCP server and the worker use the variables of a person's or a script's own environment."""

from typing import TYPE_CHECKING

from lore.admin import guarded_environment
from lore.agents import detect_caller
from lore.base import settings
from lore.core.context import Context
from lore.errors import LoreError

if TYPE_CHECKING:
    from lore.sync.detect_merge import ConfirmMerge

_UNDER_DIRENV = (
    "A direnv file is loaded here, so hooks and the worker will not use this shell's variables. "
    "To let them, run this in a folder that has none."
)


def approve_variables(ctx: Context, *, for_sync: bool) -> list[str]:
    """Approve the caller's variables, and return remarks for the person.

    Of lore's own variables, only those of sync are approved, and only if `for_sync`.
    """
    if not detect_caller.trusts_environment(ctx.actor, ctx.inherited_env):
        return []
    if ctx.env.get("DIRENV_DIR"):
        return [_UNDER_DIRENV]
    names = [name for name in ctx.env if not name.startswith("LORE_")]
    sync_names = _sync_variables(ctx) if for_sync else []
    guarded_environment.ApprovedVariables(ctx.root).add(names + sync_names, ctx.env)
    if not sync_names:
        return []
    return [f"From now on the worker uses {', '.join(sync_names)}, wherever they have these same values."]


def approve_without_sync(ctx: Context) -> list[str]:
    """Approve the caller's variables, but none of lore's own. Return remarks for the person."""
    return approve_variables(ctx, for_sync=False)


def approve_unless_merging(ctx: Context, confirm: "ConfirmMerge") -> list[str]:
    """Approve the caller's variables, but those of sync only if they merge no two memories that `confirm` refuses."""
    if not _sync_variables(ctx):
        return approve_without_sync(ctx)
    from lore.sync import detect_merge

    try:
        detect_merge.check_new_remotes(ctx, confirm)
    except LoreError as error:
        remark = f"{error.message} The worker will not use LORE_SYNC_* until you run `lore sync bootstrap`."
        return [*approve_without_sync(ctx), remark]
    return approve_variables(ctx, for_sync=True)


def _sync_variables(ctx: Context) -> list[str]:
    return sorted(name for name in ctx.env if name.startswith(settings.SYNC_VARIABLE_PREFIX))
