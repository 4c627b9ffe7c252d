"""Adding a remote, bringing a new machine in, and leaving."""

import os
from collections.abc import Callable
from typing import NamedTuple

from lore import config, identity
from lore.errors import InvalidValue, NoKey, NoRemote, Unauthorized, WrongKey
from lore.model import address as addresses
from lore.model import gate
from lore.model.address import Address
from lore.model.gate import Act
from lore.service import remotes, syncing
from lore.service.context import Context
from lore.store import remotes as records
from lore.sync import keyring, tokens
from lore.wire import calls, invitation, keys

AskSecret = Callable[[str], str]
_ASK_KEY = "Sync key (from `lore config get sync_hmac_key` on a machine that has it)"
_ASK_TOKEN = "Token (from `lore-hub token create`)"


class Paired(NamedTuple):
    address: Address
    kid: str
    made: str  # the key, if it was made just now
    remarks: list[str]


def named(ctx: Context, text: str) -> Address:
    """As typed at a shell, where a folder may be relative."""
    prefix, rest = ("git+", text[4:]) if text.startswith("git+") else ("", text)
    if rest.strip() and (rest.startswith(("./", "../")) or os.path.isdir(ctx.cwd / rest)):
        text = prefix + str((ctx.cwd / rest).absolute())
    return addresses.parse(text)


def join(ctx: Context, target: str, ask: AskSecret, *, first: bool = False) -> Paired:
    """Takes the remote's key, or gives it ours. Only the `first` machine makes one. Nothing is saved on a failure."""
    gate.require(ctx.actor, Act.CONFIGURE, "set up sync")
    ring, code = ctx.keyring, invitation.parse(target)
    address = addresses.parse(code.url) if code else named(ctx, target)
    if ring.overridden:
        ring.require()
    ctx.journal()  # a store that cannot be written should not use up a code
    ours, made, token = ring.text(), "", ""
    if code:
        key, token = _redeem(ctx, address, code)
    elif address.kind == "ssh":
        host = remotes.dialer(ctx).host(address)
        if not (key := host.key()):
            made = "" if ours else keys.generate()
            host.set_key(key := ours or made)
    else:
        kid, token = _probe(ctx, address, ask)
        if kid is None and not ours and not first:
            hint = f"Run `lore sync init {address}` on the first machine, or let its files arrive; then join again."
            raise NoKey(f"Nothing has been synced to {address} yet.", hint=hint)
        made = keys.generate() if kid is None and not ours else ""
        key = made or ours
        if kid and not (ours and ring.require().kid == kid):
            _refuse_former(ctx, address, kid)
            key = _asked_key(ask, kid)
    return _save(ctx, address, key, token)._replace(made=made)


def _asked_key(ask: AskSecret, kid: bytes) -> str:
    if not (text := ask(_ASK_KEY).strip()):
        hint = f"Enter it at the prompt, pipe it in, or set {keyring.VARIABLE}."
        raise NoKey("That remote already has a key, which this machine lacks.", hint=hint)
    if (given := keys.SyncKey(text).kid) != kid:
        hint = "Print it with `lore config get sync_hmac_key` on a machine that syncs there."
        raise WrongKey(f"That is key {given.hex()}, but the remote has {kid.hex()}. Nothing was saved.", hint=hint)
    return text


def _refuse_former(ctx: Context, address: Address, kid: bytes) -> None:
    """Going back to a retired key would let a lost machine in again."""
    ring = ctx.keyring
    if not ring.text() or not ring.retired(kid):
        return
    hint = (
        "On another machine, run `lore sync join` there instead. For a hub, folder or git remote, add it with "
        "`lore config set sync_url` and run `lore sync rotate --repin`. To go back, `lore config set sync_hmac_key`."
    )
    raise WrongKey(f"{address} has key {kid.hex()}, which this machine has retired.", hint=hint)


def _probe(ctx: Context, address: Address, ask: AskSecret) -> tuple[bytes | None, str]:
    """The key id that a remote is pinned to, and the token that it accepts."""

    def hello(bearer: str) -> bytes | None:
        with remotes.dialer(ctx).connect(address, bearer) as remote:
            return remote.ask(calls.Hello()).kid

    if address.kind != "http":
        return hello(""), ""
    try:
        return hello(remotes.tokens(ctx).get(address)), ""
    except Unauthorized as refusal:
        # Only a peer tells its key id to a stranger. Its token comes from the key.
        if isinstance(kid := refusal.details.get("kid"), bytes):
            return kid, ""
    # With no hub yet, the variable can only mean this one.
    given = "" if remotes.tokens(ctx).first_hub else ctx.env.get(tokens.VARIABLE, "")
    if not (token := (given or ask(_ASK_TOKEN)).strip()):
        raise Unauthorized(f"{address} needs a token.", hint="Enter it at the prompt or pipe it in, or join by a code.")
    return hello(tokens.checked(token)), tokens.checked(token)


def _redeem(ctx: Context, address: Address, code: invitation.Invitation) -> tuple[str, str]:
    with remotes.dialer(ctx).connect(address) as hub:
        redeemed = hub.ask(calls.Redeem(code.lookup, identity.host_name()[:64]))
    return code.unwrap(redeemed.wrapped), redeemed.token


def _save(ctx: Context, address: Address, text: str, token: str) -> Paired:
    ring, remarks = ctx.keyring, []
    before, kid = ring.current(), keys.SyncKey(text).kid
    if before and before.kid != kid:
        if ring.overridden:
            raise WrongKey(f"The remote has key {kid.hex()}, but {keyring.VARIABLE} gives another.", hint="Unset it.")
        _refuse_former(ctx, address, kid)
        remarks.append(f"This machine's key was {before.kid.hex()}. That one is retired, and its memory is kept.")
    if not ring.overridden:
        syncing.set_key(ctx, text)
    if token:
        remotes.tokens(ctx).save(address, token)
    _save_remotes(ctx, [*ctx.settings.saved_remotes, address])
    if address not in ctx.settings.remotes:
        remarks.append(f"{config.variable('sync_url')} is set in this environment, and overrides what was saved.")
    if token and remotes.tokens(ctx).get(address) != token:
        remarks.append(f"{tokens.VARIABLE} is set in this environment, and overrides what was saved.")
    return Paired(address, kid.hex(), "", remarks)


def _save_remotes(ctx: Context, every: list[Address]) -> None:
    ctx.settings.save({"sync_url": list(dict.fromkeys(each.url for each in every)) or None})
    del ctx.settings


def login(ctx: Context, token: str | None, url: str | None = None) -> Address:
    """Save a hub's token or, given None, forget it. No request is made."""
    gate.require(ctx.actor, Act.CONFIGURE, "change the sync token")
    saved = remotes.tokens(ctx)
    address = addresses.parse(url) if url else saved.first_hub
    if address is None or address.kind != "http":
        raise NoRemote("A token belongs to a hub, and none is named.", hint="Run `lore sync login --url https://HOST`.")
    saved.save(address, "" if token is None else tokens.checked(token))
    if url:
        _save_remotes(ctx, [*ctx.settings.saved_remotes, address])
    records.end_back_off(ctx.db)
    return address


def leave(ctx: Context, name: str) -> Address:
    gate.require(ctx.actor, Act.CONFIGURE, "remove a remote")
    (address,) = remotes.select(ctx, name)
    if address not in ctx.settings.saved_remotes:
        raise InvalidValue(f"{address} comes from {config.variable('sync_url')}.", hint="Change that variable.")
    remotes.tokens(ctx).save(address, "")
    _save_remotes(ctx, [each for each in ctx.settings.saved_remotes if each != address])
    records.forget(ctx.db, str(address))
    return address


def invite(ctx: Context, name: str | None, *, read_only: bool) -> invitation.Invitation:
    """Syncs first, so that the new machine finds everything."""
    gate.require(ctx.actor, Act.CONFIGURE, "invite a machine")
    ring, chosen = ctx.keyring, remotes.select(ctx, name)
    hub = next((each for each in chosen if each.kind == "http" and remotes.tokens(ctx).get(each)), None)
    if hub is None:
        hint = (
            f"On the other machine run `lore sync join {chosen[0]}`. "
            "If it asks for the key, `lore config get sync_hmac_key` prints it here."
        )
        raise NoRemote("A code needs a hub, and this machine has a token for none.", hint=hint)
    code = invitation.make(hub.url)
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
