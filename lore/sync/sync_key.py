"""Making the sync key, and setting it to one that a person gives."""

from pathlib import Path

from msgspec import Struct

from lore.core import gate
from lore.core.context import Context
from lore.core.gate import Action
from lore.errors import InvalidValue, WrongKey
from lore.sync import bundle_import, remote_state
from lore.sync.keyring import KEY_VARIABLE, Keyring
from lore.wire import keys


class KeyChange(Struct, frozen=True):
    kid: str
    key: str = ""  # only when it was just made
    verified: int = 0  # staged ops that the key proves


def ensure_key(ctx: Context) -> KeyChange:
    """Make a sync key, unless there is one."""
    gate.require(ctx.actor, Action.CONFIGURE, "set up sync")
    keyring = Keyring.of(ctx)
    existing = keyring.current()
    if existing:
        return KeyChange(existing.kid.hex())
    if keyring.is_overridden:
        raise InvalidValue(f"{KEY_VARIABLE} is set but empty, which turns sync off.", hint="Unset it, then try again.")
    key_text = keys.generate()
    change = set_key(ctx, key_text)
    return KeyChange(change.kid, key_text)


def set_key(ctx: Context, text: str, *, for_bundle: Path | None = None) -> KeyChange:
    """Save a sync key, and accept the staged ops that it proves. With `for_bundle`, it has to open that bundle."""
    gate.require(ctx.actor, Action.CONFIGURE, "change the sync key")
    if len(text.strip().splitlines()) > 1:
        raise InvalidValue("A sync key is one line.", hint="Give only the key.")
    key = keys.SyncKey(text)
    if for_bundle:
        kid = bundle_import.read_key_id(for_bundle)
        if kid and kid != key.kid:
            raise WrongKey(
                f"That is key {key.kid.hex()}, but the bundle is sealed under {kid.hex()}. It was not saved."
            )
    Keyring.of(ctx).save(text.strip())
    remote_state.end_back_off(ctx.store.db())
    newly_proven = bundle_import.accept_newly_proven(ctx.store.journal(create=False), key)
    return KeyChange(key.kid.hex(), verified=newly_proven)
