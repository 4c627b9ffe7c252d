"""The sync commands that set up keys, tokens and remotes."""

import os
import shlex

import click

from lore.admin import approve_variables
from lore.base import remote_address
from lore.base.text import counted
from lore.cli.options import answering, apply_option, read_secret, secret_lines
from lore.cli.respond import Answer
from lore.cli.sync import keys_and_bundles, run
from lore.cli.sync.confirm_merge import confirmer, yes_option
from lore.core.context import Context
from lore.core.wake_after_write import sync_soon
from lore.sync import invite as pairing
from lore.sync import join as joining
from lore.sync import keys_and_bundles as syncing
from lore.sync import rotate_key, sync_remotes
from lore.sync.keyring import Keyring
from lore.wire import calls

_KEEP = "That is your sync key. Whoever has it can read and change your memory, so keep it in a password manager."


def _joined(ctx: Context, joined: joining.Joined, *steps: str, show_key: bool = False) -> Answer:
    outcomes = sync_remotes.run(ctx, [joined.address], run.progress())
    if len(ctx.settings.remotes) > 1:
        sync_soon(ctx)
    shape = {"status": "applied", "kid": joined.kid, "url": str(joined.address)}
    remarks = [*joined.remarks, *approve_variables.approve_unless_merging(ctx, confirmer(ctx))]
    if ctx.settings.syncs_by_itself and not outcomes[0].error:
        remarks.append("From now on this machine syncs by itself.")
    remarks += steps
    if not (joined.made and show_key):
        return run.report(ctx, outcomes, shape, remarks=remarks)
    return run.report(ctx, outcomes, shape | {"key": joined.made}, [f"Sync key: {joined.made}"], [_KEEP, *remarks])


@click.command()
@click.argument("remote", required=False)
@yes_option
@answering
def init(ctx: Context, remote: str | None, yes: bool) -> Answer:
    """Set up your first machine: make the sync key, and sync to REMOTE.

    REMOTE is a hub's https:// URL (it asks for the token), ssh://HOST, a shared folder, or git+ and the URL of a
    private repository. Without one, only the key is made.
    """
    if remote is not None:
        joined = joining.join(ctx, remote, secret_lines(), confirmer(ctx), first=True)
        has_hub = sync_remotes.tokens(ctx).is_hub(joined.address)
        step = "`lore sync invite` here" if has_hub else f"`lore sync join {shlex.quote(str(joined.address))}` there"
        return _joined(ctx, joined, f"To add a machine, run {step}.", show_key=True)
    made = syncing.init(ctx)
    if not made.key:
        line = f"There is already a sync key, with the id {made.kid}. `lore config get sync_hmac_key` prints it."
        return Answer({"status": "unchanged", "kid": made.kid}, [line])
    step = "Next: `lore sync init REMOTE` for automatic sync, or `lore sync export FILE` for a bundle to carry."
    return Answer({"status": "applied", "kid": made.kid, "key": made.key}, [made.key], [_KEEP, step])


@click.command()
@click.argument("hub", required=False)
@click.option("--read-only", is_flag=True, help="The new machine can fetch from the hub, but not send.")
@click.option("--env", "as_env", is_flag=True, help="Print the variables for containers instead. They hold the key.")
@click.option("--yes", is_flag=True, help="Confirm from a script, which has no terminal.")
@answering
def invite(ctx: Context, hub: str | None, read_only: bool, as_env: bool, yes: bool) -> Answer:
    """Print a code with which another machine joins your hub. It works once, for ten minutes."""
    code = pairing.invite(ctx, hub, read_only=read_only)
    remarks = []
    if remote_address.parse(code.url).is_loopback:
        remarks.append("The hub's address is loopback. Elsewhere, put the one that reaches it in its place.")
    if as_env:
        variables = pairing.variables(ctx, code)
        remarks.append(
            "These hold your sync key and do not expire. Keep them in a secret store, not in an image or a repository."
        )
        return Answer({"env": variables}, [f"{name}={value}" for name, value in variables.items()], remarks, exact=True)
    step = f"On the other machine, within ten minutes: lore sync join {shlex.quote(str(code))}"
    return Answer({"code": str(code), "expires_in": calls.INVITE_SECONDS}, [str(code)], [step, *remarks])


@click.command()
@click.argument("target")
@click.option(
    "--force", is_flag=True, help="Take its key although other remotes have this machine's, or it is retired."
)
@yes_option
@answering
def join(ctx: Context, target: str, force: bool, yes: bool) -> Answer:
    """Pair this machine, or add a remote to it. It merges, and wipes nothing.

    TARGET is a code from `lore sync invite`, ssh://HOST, a hub's or a peer's URL, a shared folder, git+ and a
    repository's URL, or a bundle. It asks for the token and the key if it needs them, or reads them from stdin, one
    to a line. If both sides have user facts of their own, it shows them and asks.
    """
    if os.path.isfile(bundle := ctx.cwd / target):
        return keys_and_bundles.joined(ctx, bundle)
    return _joined(ctx, joining.join(ctx, target, secret_lines(), confirmer(ctx), force=force))


@click.command()
@click.argument("token", required=False)
@click.option("--url", help="The hub that it is for, which is added to the remotes. By default, the first hub.")
@answering
def login(ctx: Context, token: str | None, url: str | None) -> Answer:
    """Save a hub's token. Leave it out to be asked for it, or to pipe it in."""
    hub = pairing.login(ctx, read_secret("Token") if token is None else token, url)
    step = "lore sync" if Keyring.of(ctx).text() else f"lore sync init {hub}"
    return Answer({"status": "applied", "url": str(hub)}, [f"Saved the token for {hub}."], [f"Next: `{step}`."])


@click.command()
@click.argument("remote")
@answering
def leave(ctx: Context, remote: str) -> Answer:
    """Stop syncing with a remote, and forget its token. Nothing is deleted, here or there."""
    left = pairing.leave(ctx, remote)
    return Answer({"status": "applied", "url": str(left)}, [f"This machine no longer syncs with {left}."])


@click.command()
@apply_option
@click.option("--repin", is_flag=True, help="Make no key; move remotes that still have a former one to the present.")
@click.option("--force", is_flag=True, help="Go on although a remote fails, or holds ops that this machine lacks.")
@click.option("--yes", is_flag=True, help="Confirm from a script, which has no terminal.")
@answering
def rotate(ctx: Context, apply: bool, repin: bool, force: bool, yes: bool) -> Answer:
    """Change the sync key, as after losing a machine. The others then have to join again."""
    if not apply:
        shelves, _ = rotate_key.plan(ctx)
        first = "look for remotes with a former key" if repin else "make a new key and retire the present one"
        lines = [
            f"With --apply, this would {first}.",
            *(f"{each} would be emptied and filled again{', if it has one' if repin else ''}." for each in shelves),
            "What this machine has not fetched yet would wait for review.",
            "A hub then revokes its other tokens, and every other machine has to join again.",
        ]
        return Answer({"applied": False, "remotes": [{"url": str(each)} for each in shelves]}, lines)
    done = rotate_key.rotate(ctx, run.progress(), new_key=not repin, force=force)
    shape = {"applied": True, "kid": done.kid, "revoked": done.revoked} | ({"key": done.key} if done.key else {})
    remarks = [_KEEP, "Now pair every other machine again, with `lore sync join` there."] if done.key else []
    if done.key:
        remarks.append("What arrived earlier is in force. `lore sync status` and `lore sync undo` show who wrote it.")
    if done.left_out:
        remarks.append(
            f"Left out {counted(done.left_out, 'op')} that cannot be reviewed, such as beliefs and erasures. "
            "A machine that has them sends them once it has joined."
        )
    remarks += [f"Revoked {counted(done.revoked, 'other token')}."] if done.revoked else []
    remarks += [f"{each} has its own copy of the key, and syncs again once it has joined." for each in done.peers]
    return run.report(ctx, done.outcomes, shape, [f"Sync key: {done.key}"] if done.key else [], remarks)
