"""A hub's tokens and invitations, and leaving a remote."""

import shutil

from lore.base import project_id, remote_address, settings
from lore.base.remote_address import Address
from lore.core import gate
from lore.core.context import Context
from lore.core.gate import Act
from lore.core.wake_after_write import sync_soon
from lore.errors import InvalidValue, NoRemote, Unauthorized
from lore.sync import hub_tokens, keyring, remote_state, sync_remotes
from lore.sync.keyring import Keyring
from lore.wire import calls, invitation


def save_remotes(ctx: Context, every: list[Address]) -> None:
    ctx.settings.save({"sync_url": list(dict.fromkeys(each.url for each in every)) or None})
    ctx.reload_settings()


def login(ctx: Context, token: str | None, url: str | None = None) -> Address:
    """Save a hub's token or, given None, forget it. No request is made."""
    gate.require(ctx.actor, Act.CONFIGURE, "change the sync token")
    saved = sync_remotes.tokens(ctx)
    address = remote_address.parse(url) if url else saved.first_hub
    if address is None or address.kind != "http":
        raise NoRemote("A token belongs to a hub, and none is named.", hint="Run `lore sync login --url https://HOST`.")
    saved.save(address, "" if token is None else hub_tokens.checked(token))
    if url:
        save_remotes(ctx, [*ctx.settings.saved_remotes, address])
    remote_state.end_back_off(ctx.store.db())
    if token and Keyring.of(ctx).text():
        sync_soon(ctx)
    return address


def leave(ctx: Context, name: str) -> Address:
    gate.require(ctx.actor, Act.CONFIGURE, "remove a remote")
    (address,) = sync_remotes.select(ctx, name)
    if address not in ctx.settings.saved_remotes:
        raise InvalidValue(f"{address} comes from {settings.variable('sync_url')}.", hint="Change that variable.")
    sync_remotes.tokens(ctx).save(address, "")
    save_remotes(ctx, [each for each in ctx.settings.saved_remotes if each != address])
    remote_state.forget(ctx.store.db(), str(address))
    shutil.rmtree(sync_remotes.dialer(ctx).git_copy(address), ignore_errors=True)
    return address


def invite(ctx: Context, name: str | None, *, read_only: bool) -> invitation.Invitation:
    """Syncs first, so that the new machine finds everything."""
    gate.require(ctx.actor, Act.REVEAL, "invite a machine")
    ring, chosen = Keyring.of(ctx), sync_remotes.select(ctx, name)
    hub = next(filter(sync_remotes.tokens(ctx).is_hub, chosen), None)
    if hub is None:
        hint = (
            f"On the other machine run `lore sync join {chosen[0]}`. "
            "If it asks for the key, `lore config get sync_hmac_key` prints it here; "
            "a container needs that as LORE_SYNC_HMAC_KEY, and the address as LORE_SYNC_URL."
        )
        raise NoRemote("A code needs a hub, and this machine has a token for none.", hint=hint)
    code = invitation.make(ring.require().kid, hub.url)
    if len(wrapped := code.wrap(ring.text())) > calls.MAX_WRAPPED:
        raise InvalidValue("The passphrase is too long for an invitation.", hint="Make a key: `lore sync rotate`.")
    with sync_remotes.running(ctx) as session:
        session.sync([hub])
        with session.connect(hub) as remote:
            if not remote.ask(calls.Hello()).writable:
                raise Unauthorized("A read-only token cannot invite.", hint="Invite from another machine.")
            remote.ask(calls.Invite(ring.require().kid, code.lookup, wrapped, read_only))
    return code


def variables(ctx: Context, code: invitation.Invitation) -> dict[str, str]:
    """What a container needs, with a token of its own that can be revoked alone."""
    with sync_remotes.dialer(ctx).connect(remote_address.parse(code.url)) as hub:
        token = hub.ask(calls.Redeem(code.lookup, f"containers of {project_id.host_name()}"[:64])).token
    return {
        settings.variable("sync_url"): code.url,
        hub_tokens.VARIABLE: token,
        keyring.VARIABLE: Keyring.of(ctx).text(),
    }
