"""lore sync verify, resign and skip-gaps"""

import click
from msgspec.structs import asdict

from lore.base.text import pluralize, short_id
from lore.cli.options import apply_option, prints_output
from lore.cli.run_command import CommandOutput
from lore.cli.sync.bundles import NEWLY_PROVEN_LINE
from lore.core.context import Context
from lore.sync import render_sync, repair_log


@click.command()
@click.option("--apply", is_flag=True, help="Set damaged ops aside, and rebuild the state from the log.")
@prints_output
def verify(ctx: Context, apply: bool) -> CommandOutput:
    """Check that the log of changes is whole and unaltered.

    Use it if you doubt this machine's store. It checks every op's hash and signature, and compares the state with a
    replay of the log. To check the agents and the index too, use `lore doctor`.
    """
    check = repair_log.verify(ctx, apply=apply)
    if check.ok:
        lines = [f"{pluralize(check.ops, 'op')} verified; the state matches the log."]
    else:
        lines = [f"Set aside {pluralize(len(check.damaged), 'op')}, and rebuilt the state from the log."]
        if check.damaged:
            lines.append("Those that a backup had are back. For the others, sync or import a bundle.")
    return CommandOutput(asdict(check) | {"ok": check.ok}, lines)


@click.command()
@apply_option
@click.option("--force", is_flag=True, help="Also vouch for ops that fail the store key's check, as when it was lost.")
@prints_output
def resign(ctx: Context, apply: bool, force: bool) -> CommandOutput:
    """Seal the log's ops under the present sync key.

    A sync does this by itself, so you need it only after the store key was lost. To change the sync key, use
    `lore sync rotate`.
    """
    result = repair_log.resign(ctx, apply=apply, force=force)
    lines = []
    for op in result.forced:
        statement = op.value.statement if op.value else ""
        lines.append(f"{short_id(op.id)}  {op.frame.verb} in {op.frame.scope}  {statement}")
    if result.forced:
        vouched = "Vouched" if apply else "With --apply, this would vouch"
        lines.append(f"{vouched} for the {pluralize(len(result.forced), 'op')} above.")
    sealed = "Sealed" if apply else "With --apply, this would seal"
    lines.append(f"{sealed} {pluralize(result.unsealed, 'op')}.")
    lines += render_sync.nonzero_counts((result.newly_proven, NEWLY_PROVEN_LINE))
    shape = {
        "applied": apply,
        "ops": result.unsealed,
        "forced": [op.id for op in result.forced],
        "verified": result.newly_proven,
    }
    return CommandOutput(shape, lines)


@click.command("skip-gaps")
@apply_option
@prints_output
def skip_gaps(ctx: Context, apply: bool) -> CommandOutput:
    """Give up on changes that are lost on every machine.

    Use it when `lore sync status` still reports missing ops after all your machines have synced. The ops that wait
    behind them then apply.
    """
    missing = repair_log.skip_gaps(ctx, apply=apply)
    summary = f"{pluralize(len(missing), 'missing op')}: {', '.join(map(short_id, missing))}."
    if not missing:
        line = "No op is missing."
    elif apply:
        line = f"Skipped {summary}"
    else:
        line = f"With --apply, this would skip {summary}"
    return CommandOutput({"applied": apply, "missing": missing}, [line])
