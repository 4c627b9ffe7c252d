"""What `lore sync verify`, `resign` and `skip-gaps` do to a log that is damaged, unsigned or has ops missing."""

from typing import NamedTuple

from lore.core import gate
from lore.core.context import Context
from lore.core.gate import Action
from lore.core.model.ops import Op
from lore.core.store import log
from lore.core.write import erase
from lore.errors import Damaged
from lore.sync import bundle_import, local_envelopes, verify_log
from lore.sync.keyring import Keyring
from lore.sync.local_envelopes import LOST_KEY_HINT

_MAX_LISTED = 100


class ResignResult(NamedTuple):
    unsealed: int  # ops that had no seal under the sync key
    forced: list[Op]  # those that `force` vouches for
    newly_proven: int  # staged ops that the key proves


def verify(ctx: Context, *, apply: bool = False) -> verify_log.LogCheck:
    """Check the log, and with `apply` repair it. Raise if something is wrong and was not repaired."""
    check = verify_log.verify(ctx.store.journal(create=False))
    if check.ok:
        return check
    problem = f"Ops that fail their check: {len(check.damaged):,} of {check.ops:,}."
    if check.store_key_lost:
        raise Damaged(problem, hint=LOST_KEY_HINT)
    if not apply:
        if not check.damaged:
            problem = "The log is sound, but the stored state does not match it."
        raise Damaged(
            problem,
            hint="`lore sync verify --apply` sets such ops aside and rebuilds the state from the log.",
            damaged=check.damaged[:_MAX_LISTED],
        )
    if check.damaged:
        gate.require(ctx.actor, Action.CONFIGURE, "set ops aside")
    verify_log.repair(ctx.store.journal())
    return check


def resign(ctx: Context, *, apply: bool, force: bool) -> ResignResult:
    """Seal the log's ops under the sync key. With `force`, first vouch for those that fail the store key's check."""
    journal = ctx.store.journal(create=False)
    forced = []
    if force:
        key = Keyring.of(ctx).current()
        gate.require(ctx.actor, Action.CONFIGURE, "vouch for ops that fail their check")
        forced = [op for op, _ in verify_log.unsigned_ops(journal)]
        if apply and forced:
            verify_log.sign_again(journal)
    else:
        key = Keyring.of(ctx).require()
    if key is None:
        return ResignResult(0, forced, 0)
    newly_proven = 0
    if apply:
        newly_proven = bundle_import.accept_newly_proven(journal, key)
    unsealed, _ = local_envelopes.record_envelope_names(journal, key, apply=apply)
    return ResignResult(unsealed, forced, newly_proven)


def skip_gaps(ctx: Context, *, apply: bool) -> list[str]:
    """Return the ids of the missing ops that others wait for. With `apply`, give up on them."""
    missing = log.gaps(ctx.store.db())
    if not apply or not missing:
        return sorted(missing)
    gate.require(ctx.actor, Action.CONFIGURE, "give up on missing ops")
    journal = ctx.store.journal()
    with journal.transaction():
        return erase.skip_gaps(journal)
