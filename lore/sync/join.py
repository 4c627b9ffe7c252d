"""Joining a remote: agreeing on one key with it, and saving its address and token."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from lore.base import project_id, remote_address, settings
from lore.base.remote_address import Address
from lore.core import gate
from lore.core.context import Context
from lore.core.gate import Act
from lore.errors import Damaged, LoreError, NoKey, Unauthorized, Unreachable, WrongKey
from lore.sync import detect_merge, hub_tokens, invite, keyring, keys_and_bundles, sync_remotes
from lore.sync.keyring import Keyring
from lore.wire import calls, invitation, keys

AskSecret = Callable[[str], str]
_ASK_KEY = "Sync key (from `lore config get sync_hmac_key` on another machine of yours)"
_ASK_TOKEN = "Token (from `lore-hub token create`)"


class Joined(NamedTuple):
    address: Address
    kid: str
    made: str  # the key, if it was made just now
    remarks: list[str]


def join(
    ctx: Context,
    target: str,
    ask: AskSecret,
    confirm: detect_merge.Confirm,
    *,
    first: bool = False,
    force: bool = False,
) -> Joined:
    """Takes the remote's key, or gives it ours. Nothing is saved on a failure."""
    gate.require(ctx.actor, Act.CONFIGURE, "set up sync")
    code = invitation.parse(target)
    address = remote_address.parse(code.url) if code else sync_remotes.typed(ctx, target)
    if Keyring.of(ctx).overridden:
        Keyring.of(ctx).require()
    ctx.store.journal()  # a store that cannot be written should not use up a code
    joining = _Joining(ctx, address, ask, confirm, first=first, force=force)
    try:
        if code:
            key = joining.by_code(code)
        elif address.kind == "ssh":
            key = joining.by_ssh()
        else:
            key = joining.by_asking()
        joining.check_merge(key)
    except LoreError as error:
        error.details.pop("kid", None)
        error.message = f"{address}: {error.message}"
        if error.hint == Unreachable.hint:
            error.hint = "Nothing was saved. Check the address and the network, and try again."
        raise
    return joining.save(key)


class _Joining:
    """Each `by_` method returns the key that both sides will have."""

    def __init__(
        self, ctx: Context, address: Address, ask: AskSecret, confirm: detect_merge.Confirm, *, first: bool, force: bool
    ) -> None:
        self._ctx, self._address, self._ask, self._first, self._force = ctx, address, ask, first, force
        self._ours, self._dialer = Keyring.of(ctx).current(), sync_remotes.dialer(ctx)
        self._token = self._made = ""
        self._remarks: list[str] = []
        self._confirm = confirm
        self._is_merge_checked = False

    def by_code(self, code: invitation.Invitation) -> str:
        self._may_take(code.kid)
        with self._dialer.connect(self._address) as hub:
            redeemed = hub.ask(calls.Redeem(code.lookup, project_id.host_name()[:64]))
        self._token, text = redeemed.token, code.unwrap(redeemed.wrapped)
        if keys.SyncKey(text).kid != code.kid:
            raise Damaged("The code has a typo.", hint="Run `lore sync invite` again.")
        return text

    def by_ssh(self) -> str:
        host = self._dialer.host(self._address)
        if text := host.key():
            self._may_take(keys.SyncKey(text).kid)
            return text
        # Before that store gets the key, with which it could read this machine's remotes.
        detect_merge.check_texts(self._ctx, host.user_facts, self._confirm)
        self._is_merge_checked = True
        host.set_key(text := self._own_key())
        self._remarks.append("The store there had no sync key, and now has this machine's.")
        return text

    def by_asking(self) -> str:
        if (kid := self._pinned()) is None:
            if not self._first and not self._ours:
                hint = f"Run `lore sync init {self._address}` on the first machine, or let its files arrive."
                raise NoKey("Nothing has been synced there yet.", hint=hint)
            if not self._first:
                self._remarks.append("That remote was empty: no other machine syncs there yet.")
            return self._own_key()
        if self._ours and self._ours.kid == kid:
            return self._own_key()
        self._may_take(kid)
        if not (text := self._ask(_ASK_KEY).strip()):
            hint = f"{sync_remotes.ONE_PERSONS} Enter yours at the prompt, pipe it in, or set {keyring.VARIABLE}."
            raise NoKey("It already has a key, which this machine lacks.", hint=hint)
        if (given := keys.SyncKey(text).kid) != kid:
            step = "`lore config get sync_hmac_key` prints yours on a machine that syncs there."
            hint = f"{sync_remotes.ONE_PERSONS} {step}"
            raise WrongKey(f"It has key {kid.hex()}, and that is {given.hex()}. Nothing was saved.", hint=hint)
        return text

    def check_merge(self, text: str) -> None:
        if self._is_merge_checked or not detect_merge.own_facts(self._ctx):
            return
        key, token = keys.SyncKey(text), self._token
        if self._address.kind == "http":
            token = token or sync_remotes.tokens(self._ctx).get(self._address) or key.peer_token
        with self._dialer.connect(self._address, token) as remote:
            detect_merge.check_remote(self._ctx, remote, key, self._confirm)

    def save(self, text: str) -> Joined:
        ctx, address, remarks = self._ctx, self._address, self._remarks
        if not Keyring.of(ctx).overridden:
            keys_and_bundles.set_key(ctx, text)
        if self._token:
            sync_remotes.tokens(ctx).save(address, self._token)
        invite.save_remotes(ctx, [*ctx.settings.saved_remotes, address])
        kid = Keyring.of(ctx).require().kid
        if self._ours and self._ours.kid != kid:
            remarks.append(f"This machine's key was {self._ours.kid.hex()}. That one is retired; its memory is kept.")
        if address not in ctx.settings.remotes:
            remarks.append(f"{settings.variable('sync_url')} is set in this environment, and overrides what was saved.")
        if self._token and sync_remotes.tokens(ctx).get(address) != self._token:
            remarks.append(f"{hub_tokens.VARIABLE} is set in this environment, and overrides what was saved.")
        return Joined(address, kid.hex(), self._made, remarks)

    def _own_key(self) -> str:
        self._made = "" if self._ours else keys.generate()
        return self._made or Keyring.of(self._ctx).text()

    def _may_take(self, kid: bytes) -> None:
        ring, ours = Keyring.of(self._ctx), self._ours
        if ours is None or ours.kid == kid:
            return
        clash = f"It has key {kid.hex()}, and this machine has {ours.kid.hex()}"
        if ring.overridden:
            raise WrongKey(f"{clash} from {keyring.VARIABLE}.", hint="Correct or unset that variable.")
        if self._force:
            return
        if ring.retired(kid):
            # Going back would let a lost machine in again.
            hint = sync_remotes.FORMER_KEY + " With --force, this machine goes back to that key."
            raise WrongKey(f"{clash}.", hint=hint)
        if working := [str(each) for each in self._ctx.settings.remotes if self._has_key(each, ours.kid)]:
            step = "If both are yours, join from the other side. With --force, this one changes."
            hint = f"{sync_remotes.ONE_PERSONS} {step}"
            raise WrongKey(f"{clash}. Taking it would cut this machine off from {', '.join(working)}.", hint=hint)

    def _has_key(self, other: Address, kid: bytes) -> bool:
        if other == self._address:
            return False
        with suppress(LoreError), sync_remotes.running(self._ctx) as session, session.connect(other) as remote:
            return remote.ask(calls.Hello()).kid == kid
        return False

    def _pinned(self) -> bytes | None:
        """The remote's key id. On the way it finds a token that a hub accepts."""

        def hello(token: str) -> bytes | None:
            with self._dialer.connect(self._address, token) as remote:
                return remote.ask(calls.Hello()).kid

        if self._address.kind != "http":
            return hello("")
        saved = sync_remotes.tokens(self._ctx)
        try:
            return hello(saved.get(self._address))
        except Unauthorized as refusal:
            # Only a peer tells its key id to a stranger. Its token comes from the key.
            if isinstance(kid := refusal.details.get("kid"), bytes):
                return kid
        # With no hub yet, the variable can only mean this one.
        given = "" if saved.first_hub else self._ctx.env.get(hub_tokens.VARIABLE, "")
        if not (given := (given or self._ask(_ASK_TOKEN)).strip()):
            raise Unauthorized("It needs a token.", hint="Enter it at the prompt or pipe it in, or join by a code.")
        self._token = hub_tokens.checked(given)
        return hello(self._token)
