"""Saying why a sync with a remote failed and what to do next, above all for a wrong key or a missing token."""

import shlex
import sqlite3
from contextlib import suppress

from lore.base.remote_address import Address
from lore.core.context import Context
from lore.core.store import unverified
from lore.errors import LoreError, NoKey, Unauthorized, WrongKey
from lore.sync import hub_tokens
from lore.sync.keyring import KEY_VARIABLE, Keyring

NOTHING_SAVED_HINT = "Nothing was saved. Check the address and the network, and try again."
ONE_KEY_PER_PERSON = "A key is one person's: a teammate needs a remote and a key of their own."
RETIRED_KEY_HINT = (
    "This machine has retired that key. If the remote is another machine, run `lore sync join` there, to one of this "
    "machine's remotes. For a hub, folder or git remote, see what `lore sync rotate --repin` would do."
)


def explain(ctx: Context, address: Address, error: LoreError, *, has_token: bool) -> LoreError:
    """Return the error with the address in its message, and with the next step that fits this machine."""
    their_kid = error.details.pop("kid", None)
    our_key = None
    with suppress(LoreError):
        our_key = Keyring.of(ctx).current()
    if isinstance(their_kid, bytes) and our_key and their_kid != our_key.kid:
        error = _wrong_key_error(ctx, address, their_kid, our_key.kid)
    elif isinstance(error, Unauthorized) and address.kind == "http" and not has_token:
        error.message = "It needs a token, and this machine has none for it."
    variable = _variable_at_fault(ctx, address, error)
    if variable:
        error.hint = f"Set {variable} afresh: `lore sync invite --env` prints it on a machine that syncs."
    error.message = f"{address}: {error.message}"
    return error


def _wrong_key_error(ctx: Context, address: Address, their_kid: bytes, our_kid: bytes) -> WrongKey:
    """Return the error for a remote with another key. A key that this machine never had is also noted for review."""
    message = f"It has key {their_kid.hex()}, and this machine has {our_kid.hex()}. Nothing was sent."
    if Keyring.of(ctx).find_retired(their_kid):
        return WrongKey(message, hint=RETIRED_KEY_HINT)
    with suppress(sqlite3.OperationalError):
        unverified.note_other_key(ctx.store.db(), their_kid.hex(), ctx.clock())
    hint = (
        f"{ONE_KEY_PER_PERSON} If that remote is yours, `lore sync join {shlex.quote(str(address))}` takes its key, "
        "and merges the two memories."
    )
    return WrongKey(message, hint=hint)


def _variable_at_fault(ctx: Context, address: Address, error: LoreError) -> str:
    """Return the variable to correct, if any. Where the environment sets sync up, pairing again would mend nothing."""
    is_set_up_by_variables = ctx.settings.source("sync_url") == "environment"
    if isinstance(error, WrongKey | NoKey):
        keyring = Keyring.of(ctx)
        if keyring.is_overridden or (is_set_up_by_variables and not keyring.current_text()):
            return KEY_VARIABLE
    if isinstance(error, Unauthorized):
        tokens = hub_tokens.HubTokens(ctx.root, ctx.env, ctx.settings.remotes)
        if address != tokens.first_hub:
            return ""
        if tokens.is_overridden(address) or (is_set_up_by_variables and not tokens.get(address)):
            return hub_tokens.TOKEN_VARIABLE
    return ""
