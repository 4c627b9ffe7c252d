"""Joining a remote: agreeing on one key with it, and saving its address and token."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from lore.base import project_id, remote_address, settings
from lore.base.remote_address import Address
from lore.core import gate
from lore.core.context import Context
from lore.core.gate import Action
from lore.errors import Damaged, LoreError, NoKey, Unauthorized, Unreachable, WrongKey
from lore.sync import detect_merge, edit_remotes, hub_tokens, sync_key, sync_remotes
from lore.sync.explain_failure import NOTHING_SAVED_HINT, ONE_KEY_PER_PERSON, RETIRED_KEY_HINT
from lore.sync.invite_machine import MAX_TOKEN_LABEL
from lore.sync.keyring import KEY_VARIABLE, Keyring
from lore.wire import calls, invitation, keys

AskSecret = Callable[[str], str]
_KEY_PROMPT = "Sync key (from `lore config get sync_hmac_key` on another machine of yours)"
_TOKEN_PROMPT = "Token (from `lore-hub token create`)"


class JoinResult(NamedTuple):
    address: Address
    kid: str
    new_key: str  # only if the key was made just now
    remarks: list[str]


def join_remote(
    ctx: Context,
    target: str,
    ask: AskSecret,
    confirm: detect_merge.ConfirmMerge,
    *,
    is_first_machine: bool = False,
    force: bool = False,
) -> JoinResult:
    """Take the key of the remote that a code or an address names, or give it ours. Nothing is saved on a failure."""
    gate.require(ctx.actor, Action.CONFIGURE, "set up sync")
    code = invitation.parse(target)
    address = remote_address.parse(code.url) if code else sync_remotes.parse_typed_address(ctx, target)
    if Keyring.of(ctx).is_overridden:
        Keyring.of(ctx).require()
    ctx.store.journal()  # a store that cannot be written should not use up a code
    pairing = _Pairing(ctx, address, ask, confirm, is_first_machine=is_first_machine, force=force)
    try:
        if code:
            key_text = pairing.key_by_code(code)
        elif address.kind == "ssh":
            key_text = pairing.key_by_ssh()
        else:
            key_text = pairing.key_by_asking()
        pairing.check_merge(key_text)
    except LoreError as error:
        error.details.pop("kid", None)
        error.message = f"{address}: {error.message}"
        if error.hint == Unreachable.hint:
            error.hint = NOTHING_SAVED_HINT
        raise
    return pairing.save(key_text)


class _Pairing:
    """One attempt to join. Each `key_by_` method returns the text of the key that both sides will have."""

    def __init__(
        self,
        ctx: Context,
        address: Address,
        ask: AskSecret,
        confirm: detect_merge.ConfirmMerge,
        *,
        is_first_machine: bool,
        force: bool,
    ) -> None:
        self._ctx = ctx
        self._address = address
        self._ask = ask
        self._confirm = confirm
        self._is_first_machine = is_first_machine
        self._force = force
        self._our_key = Keyring.of(ctx).current()
        self._connector = sync_remotes.connector_for(ctx)
        self._new_token = ""
        self._new_key_text = ""
        self._remarks: list[str] = []
        self._is_merge_checked = False

    def key_by_code(self, code: invitation.Invitation) -> str:
        self._check_may_take_key(code.kid)
        with self._connector.connect(self._address) as hub:
            redeemed = hub.ask(calls.RedeemCall(code.lookup, project_id.host_name()[:MAX_TOKEN_LABEL]))
        self._new_token = redeemed.token
        key_text = code.unwrap(redeemed.wrapped)
        if keys.SyncKey(key_text).kid != code.kid:
            raise Damaged("The code has a typo.", hint="Run `lore sync invite` again.")
        return key_text

    def key_by_ssh(self) -> str:
        host = self._connector.ssh_host(self._address)
        their_key_text = host.read_key()
        if their_key_text:
            self._check_may_take_key(keys.SyncKey(their_key_text).kid)
            return their_key_text
        # Before that store gets the key, with which it could read this machine's remotes.
        detect_merge.check_user_facts(self._ctx, host.user_facts, self._confirm)
        self._is_merge_checked = True
        key_text = self._our_key_or_new()
        host.set_key(key_text)
        self._remarks.append("The store there had no sync key, and now has this machine's.")
        return key_text

    def key_by_asking(self) -> str:
        their_kid = self._read_pinned_kid()
        if their_kid is None:
            return self._key_for_empty_remote()
        if self._our_key and self._our_key.kid == their_kid:
            return self._our_key_or_new()
        self._check_may_take_key(their_kid)
        key_text = self._ask(_KEY_PROMPT).strip()
        if not key_text:
            hint = f"{ONE_KEY_PER_PERSON} Enter yours at the prompt, pipe it in, or set {KEY_VARIABLE}."
            raise NoKey("It already has a key, which this machine lacks.", hint=hint)
        given_kid = keys.SyncKey(key_text).kid
        if given_kid != their_kid:
            hint = f"{ONE_KEY_PER_PERSON} `lore config get sync_hmac_key` prints yours on a machine that syncs there."
            message = f"It has key {their_kid.hex()}, and that is {given_kid.hex()}. Nothing was saved."
            raise WrongKey(message, hint=hint)
        return key_text

    def check_merge(self, key_text: str) -> None:
        if self._is_merge_checked or not detect_merge.local_user_facts(self._ctx):
            return
        key = keys.SyncKey(key_text)
        token = self._new_token
        if not token and self._address.kind == "http":
            token = sync_remotes.tokens_for(self._ctx).get(self._address) or key.peer_token
        with self._connector.connect(self._address, token) as remote:
            detect_merge.check_remote(self._ctx, remote, key, self._confirm)

    def save(self, key_text: str) -> JoinResult:
        """Save the key, the token and the address."""
        ctx = self._ctx
        if not Keyring.of(ctx).is_overridden:
            sync_key.set_key(ctx, key_text)
        if self._new_token:
            sync_remotes.tokens_for(ctx).save(self._address, self._new_token)
        edit_remotes.add_remote(ctx, self._address)

        kid = Keyring.of(ctx).require().kid
        remarks = self._remarks
        if self._our_key and self._our_key.kid != kid:
            old_kid = self._our_key.kid.hex()
            remarks.append(f"This machine's key was {old_kid}. That one is retired; its memory is kept.")
        if self._address not in ctx.settings.remotes:
            remarks.append(
                f"{settings.variable_name('sync_url')} is set in this environment, and overrides what was saved."
            )
        if self._new_token and sync_remotes.tokens_for(ctx).get(self._address) != self._new_token:
            remarks.append(f"{hub_tokens.TOKEN_VARIABLE} is set in this environment, and overrides what was saved.")
        return JoinResult(self._address, kid.hex(), self._new_key_text, remarks)

    def _key_for_empty_remote(self) -> str:
        if not self._is_first_machine:
            if not self._our_key:
                hint = f"Run `lore sync init {self._address}` on the first machine, or let its files arrive."
                raise NoKey("Nothing has been synced there yet.", hint=hint)
            self._remarks.append("That remote was empty: no other machine syncs there yet.")
        return self._our_key_or_new()

    def _our_key_or_new(self) -> str:
        if self._our_key:
            return Keyring.of(self._ctx).current_text()
        self._new_key_text = keys.generate()
        return self._new_key_text

    def _check_may_take_key(self, their_kid: bytes) -> None:
        """Raise if this machine has another key, and should keep it."""
        our_key = self._our_key
        if our_key is None or our_key.kid == their_kid:
            return
        keyring = Keyring.of(self._ctx)
        clash = f"It has key {their_kid.hex()}, and this machine has {our_key.kid.hex()}"
        if keyring.is_overridden:
            raise WrongKey(f"{clash} from {KEY_VARIABLE}.", hint="Correct or unset that variable.")
        if self._force:
            return
        if keyring.find_retired(their_kid):
            # Going back would let a lost machine in again.
            raise WrongKey(f"{clash}.", hint=f"{RETIRED_KEY_HINT} With --force, this machine goes back to that key.")
        other_remotes = [address for address in self._ctx.settings.remotes if address != self._address]
        cut_off = [str(address) for address in other_remotes if self._is_pinned_to(address, our_key.kid)]
        if cut_off:
            hint = f"{ONE_KEY_PER_PERSON} If both are yours, join from the other side. With --force, this one changes."
            raise WrongKey(f"{clash}. Taking it would cut this machine off from {', '.join(cut_off)}.", hint=hint)

    def _is_pinned_to(self, address: Address, kid: bytes) -> bool:
        with suppress(LoreError), sync_remotes.locked_session(self._ctx) as session, session.connect(address) as remote:
            return remote.ask(calls.HelloCall()).kid == kid
        return False

    def _read_pinned_kid(self) -> bytes | None:
        """Return the remote's key id, if it has one. On the way, find a token that a hub accepts."""
        if self._address.kind != "http":
            return self._ask_for_kid("")
        tokens = sync_remotes.tokens_for(self._ctx)
        try:
            return self._ask_for_kid(tokens.get(self._address))
        except Unauthorized as refusal:
            # Only a peer tells its key id to a stranger. Its token comes from the key.
            kid = refusal.details.get("kid")
            if isinstance(kid, bytes):
                return kid

        token = ""
        if not tokens.first_hub:  # with no hub yet, the variable can only mean this one
            token = self._ctx.env.get(hub_tokens.TOKEN_VARIABLE, "")
        if not token:
            token = self._ask(_TOKEN_PROMPT)
        if not token.strip():
            raise Unauthorized("It needs a token.", hint="Enter it at the prompt or pipe it in, or join by a code.")
        self._new_token = hub_tokens.validate_token(token.strip())
        return self._ask_for_kid(self._new_token)

    def _ask_for_kid(self, token: str) -> bytes | None:
        with self._connector.connect(self._address, token) as remote:
            return remote.ask(calls.HelloCall()).kid
