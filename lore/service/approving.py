"""Letting hooks, the MCP server and the worker use the variables of a person's or a script's own environment."""

from lore import config
from lore.agents import environment
from lore.service.context import Context

_UNDER_DIRENV = (
    "A direnv file is loaded here, so hooks and the worker will not use this shell's variables. "
    "To let them, run this in a folder that has none."
)


def approve_variables(ctx: Context, *, for_sync: bool) -> list[str]:
    """Approve the caller's variables; of lore's own, only those of sync, and only if `for_sync`. Returns remarks."""
    if not ctx.heeds_variables:
        return []
    if ctx.env.get("DIRENV_DIR"):
        return [_UNDER_DIRENV]
    names = [name for name in ctx.env if not name.startswith("LORE_")]
    of_sync = sorted(name for name in ctx.env if for_sync and name.startswith(config.SYNC_VARIABLES))
    environment.Approved(ctx.root).add(names + of_sync, ctx.env)
    if not of_sync:
        return []
    return [f"From now on the worker uses {', '.join(of_sync)}, wherever they have these same values."]
