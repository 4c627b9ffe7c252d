"""lore sync rotate"""

import click

from lore.base.text import pluralize
from lore.cli.options import apply_option, prints_output
from lore.cli.run_command import CommandOutput
from lore.cli.sync import run
from lore.cli.sync.pairing import KEEP_THE_KEY_SAFE
from lore.core.context import Context
from lore.sync import rotate_key


@click.command()
@apply_option
@click.option("--repin", is_flag=True, help="Make no key; move remotes that still have a former one to the present.")
@click.option("--force", is_flag=True, help="Go on although a remote fails, or holds ops that this machine lacks.")
@click.option("--yes", is_flag=True, help="Confirm from a script, which has no terminal.")
@prints_output
def rotate(ctx: Context, apply: bool, repin: bool, force: bool, yes: bool) -> CommandOutput:
    """Change the sync key.

    Use it after losing a machine or leaking the key. Your other machines then need `lore sync join` again. To take back
    what the lost machine changed, use `lore sync undo`.
    """
    if not apply:
        return _preview(ctx, repin=repin)
    result = rotate_key.rotate(ctx, run.progress_printer(), new_key=not repin, force=force)
    shape = {"applied": True, "kid": result.kid, "revoked": result.revoked}
    lines = []
    remarks = []
    if result.new_key:
        shape["key"] = result.new_key
        lines.append(f"Sync key: {result.new_key}")
        remarks += [
            KEEP_THE_KEY_SAFE,
            "Now pair every other machine again, with `lore sync join` there.",
            "What arrived earlier is in force. `lore sync status` and `lore sync undo` show who wrote it.",
        ]
    if result.left_out:
        remarks.append(
            f"Left out {pluralize(result.left_out, 'op')} that cannot be reviewed, such as beliefs and erasures. "
            "A machine that has them sends them once it has joined."
        )
    if result.revoked:
        remarks.append(f"Revoked {pluralize(result.revoked, 'other token')}.")
    remarks += [f"{peer} has its own copy of the key, and syncs again once it has joined." for peer in result.peers]
    return run.answer_with_sync(ctx, result.outcomes, shape, lines, remarks)


def _preview(ctx: Context, *, repin: bool) -> CommandOutput:
    remotes, _ = rotate_key.remotes_and_peers(ctx)
    if repin:
        lines = ["With --apply, this would look for remotes with a former key."]
        lines += [f"{address} would be emptied and filled again, if it has one." for address in remotes]
    else:
        lines = ["With --apply, this would make a new key and retire the present one."]
        lines += [f"{address} would be emptied and filled again." for address in remotes]
    lines.append("What this machine has not fetched yet would wait for review.")
    lines.append("A hub then revokes its other tokens, and every other machine has to join again.")
    shape = {"applied": False, "remotes": [{"url": str(address)} for address in remotes]}
    return CommandOutput(shape, lines)
