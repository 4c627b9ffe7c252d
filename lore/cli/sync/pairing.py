"""lore sync init, invite, join, login and leave"""

import os
import shlex

import click

from lore.admin import approve_variables
from lore.base import remote_address
from lore.cli.options import prints_output, read_secret, secret_reader
from lore.cli.run_command import CommandOutput
from lore.cli.sync import bundles, run
from lore.cli.sync.confirm_merge import merge_confirmer, yes_option
from lore.core.context import Context
from lore.core.wake_after_write import sync_soon
from lore.sync import edit_remotes, invite_machine, sync_key, sync_remotes
from lore.sync.join import JoinResult, join_remote
from lore.sync.keyring import Keyring
from lore.wire import calls

KEEP_THE_KEY_SAFE = (
    "That is your sync key. Whoever has it can read and change your memory, so keep it in a password manager."
)


def _first_sync(ctx: Context, joined: JoinResult, *next_steps: str, show_key: bool = False) -> CommandOutput:
    """Sync with a remote that was just joined, and report on both."""
    outcomes = sync_remotes.run(ctx, [joined.address], run.progress_printer())
    if len(ctx.settings.remotes) > 1:
        sync_soon(ctx)
    shape = {"status": "applied", "kid": joined.kid, "url": str(joined.address)}
    lines = []
    remarks = []
    if joined.new_key and show_key:
        shape["key"] = joined.new_key
        lines.append(f"Sync key: {joined.new_key}")
        remarks.append(KEEP_THE_KEY_SAFE)
    remarks += joined.remarks
    remarks += approve_variables.approve_unless_merging(ctx, merge_confirmer(ctx))
    if ctx.settings.syncs_automatically and not outcomes[0].error:
        remarks.append("From now on this machine syncs by itself.")
    remarks += next_steps
    return run.answer_with_sync(ctx, outcomes, shape, lines, remarks)


@click.command()
@click.argument("remote", required=False)
@yes_option
@prints_output
def init(ctx: Context, remote: str | None, yes: bool) -> CommandOutput:
    """Set up sync on your first machine.

    It makes the sync key, and syncs to REMOTE. On each further machine, use `lore sync join`.

    REMOTE is a hub's https:// URL (it asks for the token), ssh://HOST, a shared folder, or git+ and the URL of a
    private repository. Without one, only the key is made.

    \b
    Examples:
      lore sync init https://hub.example.com
    """
    if remote is None:
        return _make_key(ctx)
    joined = join_remote(ctx, remote, secret_reader(), merge_confirmer(ctx), is_first_machine=True)
    if sync_remotes.tokens_for(ctx).is_hub(joined.address):
        next_step = "To add a machine, run `lore sync invite` here."
    else:
        next_step = f"To add a machine, run `lore sync join {shlex.quote(str(joined.address))}` there."
    return _first_sync(ctx, joined, next_step, show_key=True)


def _make_key(ctx: Context) -> CommandOutput:
    change = sync_key.ensure_key(ctx)
    if not change.key:
        line = f"There is already a sync key, with the id {change.kid}. `lore config get sync_hmac_key` prints it."
        return CommandOutput({"status": "unchanged", "kid": change.kid}, [line])
    next_step = "Next: `lore sync init REMOTE` for automatic sync, or `lore sync export FILE` for a bundle to carry."
    shape = {"status": "applied", "kid": change.kid, "key": change.key}
    return CommandOutput(shape, [change.key], [KEEP_THE_KEY_SAFE, next_step])


@click.command()
@click.argument("hub", required=False)
@click.option("--read-only", is_flag=True, help="The new machine can fetch from the hub, but not send.")
@click.option("--env", "as_env", is_flag=True, help="Print the variables for containers instead. They hold the key.")
@click.option("--yes", is_flag=True, help="Confirm from a script, which has no terminal.")
@prints_output
def invite(ctx: Context, hub: str | None, read_only: bool, as_env: bool, yes: bool) -> CommandOutput:
    """Print a code with which another machine joins your hub.

    Run it on a machine that syncs already, and give the code to `lore sync join` on the new one. The code works once,
    for ten minutes. Other kinds of remote need no code.
    """
    code = invite_machine.create_invitation(ctx, hub, read_only=read_only)
    remarks = []
    if remote_address.parse(code.url).is_loopback:
        remarks.append("The hub's address is loopback. Elsewhere, put the one that reaches it in its place.")
    if as_env:
        variables = invite_machine.container_variables(ctx, code)
        remarks.append(
            "These hold your sync key and do not expire. Keep them in a secret store, not in an image or a repository."
        )
        lines = [f"{name}={value}" for name, value in variables.items()]
        return CommandOutput({"env": variables}, lines, remarks, verbatim=True)
    next_step = f"On the other machine, within ten minutes: lore sync join {shlex.quote(str(code))}"
    shape = {"code": str(code), "expires_in": calls.INVITE_SECONDS}
    return CommandOutput(shape, [str(code)], [next_step, *remarks])


@click.command()
@click.argument("target")
@click.option(
    "--force", is_flag=True, help="Take its key although other remotes have this machine's, or it is retired."
)
@yes_option
@prints_output
def join(ctx: Context, target: str, force: bool, yes: bool) -> CommandOutput:
    """Pair this machine with your others, or add a remote.

    Use it on each machine after the first; on the first, use `lore sync init`. It merges, and wipes nothing.

    TARGET is a code from `lore sync invite`, ssh://HOST, a hub's or a peer's URL, a shared folder, git+ and a
    repository's URL, or a bundle. It asks for the token and the key if it needs them, or reads them from stdin, one to
    a line. If both sides have user facts of their own, it shows them and asks.

    \b
    Examples:
      lore sync join ssh://workstation
    """
    path = ctx.cwd / target
    if os.path.isfile(path):
        return bundles.join_by_bundle(ctx, path)
    joined = join_remote(ctx, target, secret_reader(), merge_confirmer(ctx), force=force)
    return _first_sync(ctx, joined)


@click.command()
@click.argument("token", required=False)
@click.option("--url", help="The hub that it is for, which is added to the remotes. By default, the first hub.")
@prints_output
def login(ctx: Context, token: str | None, url: str | None) -> CommandOutput:
    """Save a hub's token.

    Use it when the hub has given you a new token. To pair a new machine, use `lore sync join`. Leave TOKEN out to be
    asked for it, or to pipe it in.
    """
    if token is None:
        token = read_secret("Token")
    hub = edit_remotes.login(ctx, token, url)
    next_command = "lore sync" if Keyring.of(ctx).current_text() else f"lore sync init {hub}"
    shape = {"status": "applied", "url": str(hub)}
    return CommandOutput(shape, [f"Saved the token for {hub}."], [f"Next: `{next_command}`."])


@click.command()
@click.argument("remote")
@prints_output
def leave(ctx: Context, remote: str) -> CommandOutput:
    """Stop syncing with a remote, and forget its token.

    Nothing is deleted, here or there. To stop syncing only one project, use `lore sync exclude`.
    """
    address = edit_remotes.leave(ctx, remote)
    shape = {"status": "applied", "url": str(address)}
    return CommandOutput(shape, [f"This machine no longer syncs with {address}."])
