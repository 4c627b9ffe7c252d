"""Changing the saved remotes: `lore sync login` and `lore sync leave`."""

import shutil

from lore.base import remote_address, settings
from lore.base.remote_address import Address
from lore.core import gate
from lore.core.context import Context
from lore.core.gate import Action
from lore.core.wake_after_write import sync_soon
from lore.errors import InvalidValue, NoRemote
from lore.sync import hub_tokens, remote_state, sync_remotes
from lore.sync.keyring import Keyring


def add_remote(ctx: Context, address: Address) -> None:
    """Save an address among the remotes, unless it is one of them."""
    _save_remotes(ctx, [*ctx.settings.saved_remotes, address])


def login(ctx: Context, token: str | None, url: str | None = None) -> Address:
    """Save a hub's token or, given None, forget it. No request is made."""
    gate.require(ctx.actor, Action.CONFIGURE, "change the sync token")
    tokens = sync_remotes.tokens_for(ctx)
    address = remote_address.parse(url) if url else tokens.first_hub
    if address is None or address.kind != "http":
        raise NoRemote("A token belongs to a hub, and none is named.", hint="Run `lore sync login --url https://HOST`.")
    if token is None:
        tokens.save(address, "")
    else:
        tokens.save(address, hub_tokens.validate_token(token))
    if url:
        add_remote(ctx, address)
    remote_state.end_back_off(ctx.store.db())
    if token and Keyring.of(ctx).current_text():
        sync_soon(ctx)
    return address


def leave(ctx: Context, name: str) -> Address:
    """Remove a remote, with its token, its state and its git copy."""
    gate.require(ctx.actor, Action.CONFIGURE, "remove a remote")
    (address,) = sync_remotes.select_remotes(ctx, name)
    if address not in ctx.settings.saved_remotes:
        raise InvalidValue(f"{address} comes from {settings.variable_name('sync_url')}.", hint="Change that variable.")
    sync_remotes.tokens_for(ctx).save(address, "")
    _save_remotes(ctx, [other for other in ctx.settings.saved_remotes if other != address])
    remote_state.forget(ctx.store.db(), str(address))
    shutil.rmtree(sync_remotes.connector_for(ctx).git_copy_path(address), ignore_errors=True)
    return address


def _save_remotes(ctx: Context, remotes: list[Address]) -> None:
    urls = list(dict.fromkeys(address.url for address in remotes))
    ctx.settings.save({"sync_url": urls or None})
    ctx.reload_settings()
