"""Changing the sync key, so that a lost machine can neither read what comes next nor write."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from msgspec.structs import replace

from lore.base.remote_address import Address
from lore.base.text import counted
from lore.core import gate
from lore.core.context import Context
from lore.core.gate import Act, Actor
from lore.core.model import ops, skill_file
from lore.core.model.facts import Draft
from lore.core.model.ops import Op, Propose
from lore.core.store import facts_apply, unverified
from lore.core.write.changes import Change
from lore.errors import InvalidValue, LoreError, Unauthorized, WrongKey
from lore.sync import keyring, keys_and_bundles, sync_remotes
from lore.sync.exchange import Progress, Tally, incomplete
from lore.sync.keyring import Keyring
from lore.wire import calls, envelope_store, keys


class Rotated(NamedTuple):
    kid: str
    key: str  # only when it was just made
    outcomes: list[sync_remotes.Outcome]
    peers: list[Address]  # they hold a key of their own, and have to join again
    revoked: int
    left_out: int  # ops that came under the old key, and of a kind that cannot be reviewed


def plan(ctx: Context) -> tuple[list[Address], list[Address]]:
    """The remotes that can be re-pinned from here, and the peers."""
    gate.require(ctx.actor, Act.CONFIGURE, "change the sync key")
    Keyring.of(ctx).require()
    every, saved = ctx.settings.remotes, sync_remotes.tokens(ctx)
    peers = [each for each in every if each.kind in ("ssh", "http") and not saved.is_hub(each)]
    return [each for each in every if each not in peers], peers


def rotate(ctx: Context, progress: Progress, *, new_key: bool, force: bool) -> Rotated:
    """Without `new_key` it finishes a rotation that was cut short, or that a restored remote has forgotten."""
    shelves, peers = plan(ctx)
    gate.require(ctx.actor, Act.OVERRULE, "rotate the sync key")
    text = keys.generate() if new_key else ""
    if new_key:
        if Keyring.of(ctx).overridden:
            raise InvalidValue(f"{keyring.VARIABLE} gives the key, so lore cannot change it.", hint="Unset it first.")
        with sync_remotes.running(ctx, progress) as session:
            _check_remotes(ctx, session, shelves, force=force)
            keys_and_bundles.set_key(ctx, text)
    outcomes, revoked = [], 0
    left_out: set[str] = set()
    with sync_remotes.running(ctx, progress) as session:
        for address in shelves:
            salvaged = Tally()
            try:
                with session.connect(address) as remote:
                    revoked += _repin(ctx, session, remote, salvaged, left_out, new_key=new_key, force=force)
                outcomes += session.sync([address])
            except LoreError as error:
                error.hint += " Then run `lore sync rotate --repin --apply`."
                outcomes.append(sync_remotes.Outcome(address, error=error))
            outcomes[-1].tally.unverified += salvaged.unverified
    return Rotated(Keyring.of(ctx).require().kid.hex(), text, outcomes, peers, revoked, len(left_out))


def _check_remotes(ctx: Context, session: sync_remotes.Session, shelves: list[Address], *, force: bool) -> None:
    """See that each remote can be emptied. Fetch nothing: until the key is retired, what comes would be trusted."""
    own = keys_and_bundles.holdings(ctx)
    with _unless(force, "The key was not changed. "):
        for address in shelves:
            with session.connect(address) as remote:
                greeting = remote.ask(calls.Hello())
                if greeting.kid not in (None, own.key.kid):
                    raise WrongKey("The remote is pinned to another key.", kid=greeting.kid)
                _require_whole(greeting, own.wants)


def _repin(
    ctx: Context,
    session: sync_remotes.Session,
    remote: calls.Remote,
    tally: Tally,
    left_out: set[str],
    *,
    new_key: bool,
    force: bool,
) -> int:
    """Returns how many tokens that revoked. Adds to `left_out` the ops that are neither staged nor proposed."""
    kid, greeting = Keyring.of(ctx).require().kid, remote.ask(calls.Hello())
    if greeting.kid == kid or (greeting.kid is None and not new_key):
        return 0
    if greeting.kid and (former := Keyring.of(ctx).retired(greeting.kid)):
        with _unless(force):
            own = keys_and_bundles.holdings(ctx, former)
            others = session.exchange(own, remote, tally).salvage(greeting)
            left_out.update(op.id for op in others if not isinstance(op.body, Propose))
            _propose_again(ctx, others)
            _require_whole(greeting, own.wants, tally.other_key + tally.excluded)
            if tally.damaged or tally.withheld:
                raise incomplete(tally, "It was not re-pinned.")
            if excess := tally.unverified_without_room:
                hint = "Decide what waits in `lore pending --all`."
                raise InvalidValue(f"It holds {counted(excess, 'op')} more than can wait for review.", hint=hint)
    elif greeting.kid and not (new_key and force):
        # That key may be the newer one, and ours the one that was lost.
        raise WrongKey("The remote is pinned to another key.", kid=greeting.kid)
    return remote.ask(calls.Repin(kid, envelope_store.fingerprint(greeting.lanes))).count


def _propose_again(ctx: Context, salvaged: list[Op]) -> None:
    """Keep the open proposals among ops under the old key. They are written anew, since an op can drop others."""
    staged = map(ops.decode, unverified.ops_staged(ctx.store.db()))
    decided = {op_id for op in (*salvaged, *staged) for op_id in op.frame.drops}
    with ctx.store.journal().transaction():
        for op in salvaged:
            if isinstance(op.body, Propose) and op.id not in decided:
                with suppress(LoreError):  # a malformed one must not stop a rotation
                    ctx.store.writer().stage(_proposed_change(ctx, op, op.body), Actor("job", "sync"))


def _proposed_change(ctx: Context, op: Op, proposal: Propose) -> Change:
    space, target = ctx.scopes.space_of(op.item.cls, op.item.scope), facts_apply.fact(ctx.store.db(), op.item)
    change = Change(space, None, target, op.item, why=proposal.why, evidence=proposal.evidence)
    if proposal.value is None:
        return change
    if proposal.value.skill:
        return replace(change, content=skill_file.read(proposal.value.body))
    return replace(change, content=Draft.of(proposal.value))


def _require_whole(greeting: calls.Greeting, is_held: Callable[[bytes], bool], unread: int = 0) -> None:
    if not greeting.writable:
        raise Unauthorized("This machine may only read there.", hint="Rotate on another machine.")
    if left_out := unread + sum(summary.count for lane, summary in greeting.lanes.items() if not is_held(lane)):
        raise InvalidValue(
            f"It holds {counted(left_out, 'op')} of classes, projects or keys that this machine does not sync.",
            hint="Rotate on a machine that syncs everything.",
        )


@contextmanager
def _unless(force: bool, outcome: str = "") -> Iterator[None]:
    try:
        yield
    except LoreError as error:
        if not force:
            error.hint = f"{outcome}{error.hint} With --force it goes on; what only the remote holds is then lost."
            raise
