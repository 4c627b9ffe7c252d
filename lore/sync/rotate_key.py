"""Rotating the sync key, so that a lost machine can neither read what comes next nor write."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from msgspec.structs import replace

from lore.base.remote_address import Address
from lore.base.text import pluralize
from lore.core import gate
from lore.core.context import Context
from lore.core.gate import Action, Actor
from lore.core.model import ops, skill_file
from lore.core.model.facts import FactDraft
from lore.core.model.ops import Op, Propose
from lore.core.store import facts_query, unverified
from lore.core.write.changes import Change
from lore.errors import InvalidValue, LoreError, Unauthorized, WrongKey
from lore.sync import sync_key, sync_remotes
from lore.sync.exchange import Progress, SyncCounts, incomplete_run_error
from lore.sync.keyring import KEY_VARIABLE, Keyring
from lore.sync.local_envelopes import LocalEnvelopes
from lore.wire import calls, envelope_store, keys


class RotationResult(NamedTuple):
    kid: str
    new_key: str  # only when it was just made
    outcomes: list[sync_remotes.SyncOutcome]
    peers: list[Address]  # they hold a key of their own, and have to join again
    revoked: int  # tokens
    left_out: int  # ops that came under the old key, and of a kind that cannot be reviewed


def remotes_and_peers(ctx: Context) -> tuple[list[Address], list[Address]]:
    """Return the remotes that can be re-pinned from here, and the peers, which cannot."""
    gate.require(ctx.actor, Action.CONFIGURE, "change the sync key")
    Keyring.of(ctx).require()
    tokens = sync_remotes.tokens_for(ctx)
    remotes = []
    peers = []
    for address in ctx.settings.remotes:
        if address.kind in ("ssh", "http") and not tokens.is_hub(address):
            peers.append(address)
        else:
            remotes.append(address)
    return remotes, peers


def rotate(ctx: Context, progress: Progress, *, new_key: bool, force: bool) -> RotationResult:
    """Make a new key, and empty and fill each remote again under it.

    Without `new_key`, finish a rotation that was cut short, or that a restored remote has forgotten.
    """
    remotes, peers = remotes_and_peers(ctx)
    gate.require(ctx.actor, Action.OVERRULE, "rotate the sync key")
    key_text = ""
    if new_key:
        if Keyring.of(ctx).is_overridden:
            raise InvalidValue(f"{KEY_VARIABLE} gives the key, so lore cannot change it.", hint="Unset it first.")
        key_text = keys.generate()
        with sync_remotes.locked_session(ctx, progress) as session:
            _check_remotes(ctx, session, remotes, force=force)
            sync_key.set_key(ctx, key_text)
    with sync_remotes.locked_session(ctx, progress) as session:
        repinner = _Repinner(ctx, session, has_new_key=new_key, force=force)
        outcomes = [repinner.repin_and_sync(address) for address in remotes]
    kid = Keyring.of(ctx).require().kid
    left_out = len(repinner.left_out_ids)
    return RotationResult(kid.hex(), key_text, outcomes, peers, repinner.revoked_tokens, left_out)


def _check_remotes(ctx: Context, session: sync_remotes.SyncSession, remotes: list[Address], *, force: bool) -> None:
    """See that each remote can be emptied. Fetch nothing: until the key is retired, what comes would be trusted."""
    local = LocalEnvelopes.of(ctx)
    with _ignoring_errors_if(force, consequence="The key was not changed. "):
        for address in remotes:
            with session.connect(address) as remote:
                greeting = remote.ask(calls.HelloCall())
                if greeting.kid not in (None, local.key.kid):
                    raise WrongKey("The remote is pinned to another key.", kid=greeting.kid)
                _require_can_refill(greeting, local.wants_lane)


class _Repinner:
    """What moves remotes to the current key, one after another."""

    def __init__(self, ctx: Context, session: sync_remotes.SyncSession, *, has_new_key: bool, force: bool) -> None:
        self.revoked_tokens = 0
        self.left_out_ids: set[str] = set()  # of ops that are neither staged nor proposed
        self._ctx = ctx
        self._session = session
        self._has_new_key = has_new_key
        self._force = force

    def repin_and_sync(self, address: Address) -> sync_remotes.SyncOutcome:
        salvaged = SyncCounts()
        try:
            with self._session.connect(address) as remote:
                self._repin(remote, salvaged)
            (outcome,) = self._session.sync([address])
        except LoreError as error:
            error.hint += " Then run `lore sync rotate --repin --apply`."
            outcome = sync_remotes.SyncOutcome(address, error=error)
        outcome.counts.unverified += salvaged.unverified
        return outcome

    def _repin(self, remote: calls.Remote, salvaged: SyncCounts) -> None:
        keyring = Keyring.of(self._ctx)
        kid = keyring.require().kid
        greeting = remote.ask(calls.HelloCall())
        if greeting.kid == kid or (greeting.kid is None and not self._has_new_key):
            return
        if greeting.kid:
            retired_key = keyring.find_retired(greeting.kid)
            if retired_key:
                with _ignoring_errors_if(self._force):
                    self._salvage(remote, greeting, retired_key, salvaged)
            elif not (self._has_new_key and self._force):
                # That key may be the newer one, and ours the one that was lost.
                raise WrongKey("The remote is pinned to another key.", kid=greeting.kid)
        answer = remote.ask(calls.RepinCall(kid, envelope_store.fingerprint(greeting.lanes)))
        self.revoked_tokens += answer.count

    def _salvage(
        self, remote: calls.Remote, greeting: calls.Greeting, retired_key: keys.SyncKey, counts: SyncCounts
    ) -> None:
        """Fetch for review what only the remote holds. Raise if emptying it would still lose something."""
        local = LocalEnvelopes.of(self._ctx, retired_key)
        not_staged = self._session.exchange(local, remote, counts).salvage(greeting)
        self.left_out_ids.update(op.id for op in not_staged if not isinstance(op.body, Propose))
        _propose_again(self._ctx, not_staged)
        _require_can_refill(greeting, local.wants_lane, unread=counts.other_key + counts.excluded)
        if counts.damaged or counts.withheld:
            raise incomplete_run_error(counts, "It was not re-pinned.")
        if counts.unverified_without_room:
            raise InvalidValue(
                f"It holds {pluralize(counts.unverified_without_room, 'op')} more than can wait for review.",
                hint="Decide what waits in `lore pending --all`.",
            )


def _propose_again(ctx: Context, salvaged: list[Op]) -> None:
    """Keep the open proposals among ops under the old key. They are written anew, since an op can drop others."""
    staged = [ops.decode(data) for data in unverified.staged_bytes(ctx.store.db())]
    decided_ids: set[str] = set()
    for op in salvaged + staged:
        decided_ids.update(op.frame.drops)
    with ctx.store.journal().transaction():
        for op in salvaged:
            if isinstance(op.body, Propose) and op.id not in decided_ids:
                with suppress(LoreError):  # a malformed one must not stop a rotation
                    ctx.store.writer().stage(_proposed_change(ctx, op, op.body), Actor("job", "sync"))


def _proposed_change(ctx: Context, op: Op, proposal: Propose) -> Change:
    group = ctx.scopes.group_holding(op.item.cls, op.item.scope)
    target = facts_query.get(ctx.store.db(), op.item)
    change = Change(group, None, target, op.item, why=proposal.why, evidence=proposal.evidence)
    if proposal.value is None:
        return change
    if proposal.value.is_skill:
        return replace(change, content=skill_file.parse(proposal.value.body))
    return replace(change, content=FactDraft.from_value(proposal.value))


def _require_can_refill(greeting: calls.Greeting, wants_lane: Callable[[bytes], bool], unread: int = 0) -> None:
    """Raise unless this machine may write to the remote, and syncs all that it holds."""
    if not greeting.writable:
        raise Unauthorized("This machine may only read there.", hint="Rotate on another machine.")
    in_other_lanes = sum(summary.count for lane, summary in greeting.lanes.items() if not wants_lane(lane))
    left_out = unread + in_other_lanes
    if left_out:
        raise InvalidValue(
            f"It holds {pluralize(left_out, 'op')} of classes, projects or keys that this machine does not sync.",
            hint="Rotate on a machine that syncs everything.",
        )


@contextmanager
def _ignoring_errors_if(force: bool, consequence: str = "") -> Iterator[None]:
    try:
        yield
    except LoreError as error:
        if not force:
            error.hint = f"{consequence}{error.hint} With --force it goes on; what only the remote holds is then lost."
            raise
