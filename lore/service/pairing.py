"""A hub's tokens and invitations, and leaving a remote."""

import shutil

from lore import config, identity
from lore.errors import InvalidValue, NoRemote, Unauthorized
from lore.model import address as addresses
from lore.model import gate
from lore.model.address import Address
from lore.model.gate import Act
from lore.service import remotes
from lore.service.context import Context
from lore.store import remotes as records
from lore.sync import keyring, tokens
from lore.wire import calls, invitation


def save_remotes(ctx: Context, every: list[Address]) -> None:
    ctx.settings.save({"sync_url": list(dict.fromkeys(each.url for each in every)) or None})
    ctx.reload_settings()


def login(ctx: Context, token: str | None, url: str | None = None) -> Address:
    """Save a hub's token or, given None, forget it. No request is made."""
    gate.require(ctx.actor, Act.CONFIGURE, "change the sync token")
    saved = remotes.tokens(ctx)
    address = addresses.parse(url) if url else saved.first_hub
    if address is None or address.kind != "http":
        raise NoRemote("A token belongs to a hub, and none is named.", hint="Run `lore sync login --url https://HOST`.")
    saved.save(address, "" if token is None else tokens.checked(token))
    if url:
        save_remotes(ctx, [*ctx.settings.saved_remotes, address])
    records.end_back_off(ctx.db)
    if token and ctx.keyring.text():
        ctx.sync_soon()
    return address


def leave(ctx: Context, name: str) -> Address:
    gate.require(ctx.actor, Act.CONFIGURE, "remove a remote")
    (address,) = remotes.select(ctx, name)
    if address not in ctx.settings.saved_remotes:
        raise InvalidValue(f"{address} comes from {config.variable('sync_url')}.", hint="Change that variable.")
    remotes.tokens(ctx).save(address, "")
    save_remotes(ctx, [each for each in ctx.settings.saved_remotes if each != address])
    records.forget(ctx.db, str(address))
    shutil.rmtree(remotes.dialer(ctx).git_copy(address), ignore_errors=True)
    return address


def invite(ctx: Context, name: str | None, *, read_only: bool) -> invitation.Invitation:
    """Syncs first, so that the new machine finds everything."""
    gate.require(ctx.actor, Act.REVEAL, "invite a machine")
    ring, chosen = ctx.keyring, remotes.select(ctx, name)
    hub = next(filter(remotes.tokens(ctx).is_hub, chosen), None)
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
    with remotes.running(ctx) as session:
        session.sync([hub])
        with session.connect(hub) as remote:
            if not remote.ask(calls.Hello()).writable:
                raise Unauthorized("A read-only token cannot invite.", hint="Invite from another machine.")
            remote.ask(calls.Invite(ring.require().kid, code.lookup, wrapped, read_only))
    return code


def variables(ctx: Context, code: invitation.Invitation) -> dict[str, str]:
    """What a container needs, with a token of its own that can be revoked alone."""
    with remotes.dialer(ctx).connect(addresses.parse(code.url)) as hub:
        token = hub.ask(calls.Redeem(code.lookup, f"containers of {identity.host_name()}"[:64])).token
    return {config.variable("sync_url"): code.url, tokens.VARIABLE: token, keyring.VARIABLE: ctx.keyring.text()}
