"""Detecting, before a join, that it would merge two memories which may be two people's."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lore.core.context import Context
from lore.core.model import op_classes
from lore.core.model.merge_and_conflicts import ItemState
from lore.core.model.ops import ItemId, Op
from lore.core.scope import USER
from lore.core.store import facts_query, log
from lore.errors import Damaged, Unreachable
from lore.history import excluded_projects
from lore.sync import bundle_import, remote_state, sync_remotes
from lore.sync.explain_failure import NOTHING_SAVED_HINT
from lore.sync.keyring import Keyring
from lore.wire import bundle, calls, envelope, envelope_store
from lore.wire.keys import SyncKey

_USER_MEMORY = (op_classes.MEMORY, USER)  # a class and a scope


class MemoryMerge(NamedTuple):
    """The user facts on each side."""

    ours: list[str]
    theirs: list[str]


ConfirmMerge = Callable[[MemoryMerge], None]  # raises unless the person agrees


def check_remote(ctx: Context, remote: calls.Remote, key: SyncKey, confirm: ConfirmMerge) -> None:
    """Call `confirm` if the remote holds other user facts than this machine does."""
    envelopes = _fetch_lane(remote, key.lane(*_USER_MEMORY))
    _check_ops(ctx, _unseal_all(envelopes, key), confirm)


def check_new_remotes(ctx: Context, confirm: ConfirmMerge) -> None:
    """Check each remote that this store has never synced with. Without user facts, none is contacted."""
    if not local_user_facts(ctx):
        return
    session = sync_remotes.SyncSession(ctx, sync_remotes.no_progress)
    for address in ctx.settings.remotes:
        if remote_state.get(ctx.store.db(), str(address)).synced_at:
            continue
        try:
            with session.connect(address) as remote:
                check_remote(ctx, remote, Keyring.of(ctx).require(), confirm)
        except Unreachable as error:
            error.hint = NOTHING_SAVED_HINT
            raise


def check_bundle(ctx: Context, path: Path, key_text: str, confirm: ConfirmMerge) -> None:
    """Check a bundle. One that this key does not open is left for the import to report."""
    if not key_text.strip():
        return
    key = SyncKey(key_text)
    if bundle_import.read_key_id(path) == key.kid:
        envelopes = _bundle_envelopes(path, key)
        _check_ops(ctx, _unseal_all(envelopes, key), confirm)


def check_user_facts(ctx: Context, read_theirs: Callable[[], list[str]], confirm: ConfirmMerge) -> None:
    """Check a store by the texts of its user facts. Its ops cannot be read yet, since it has no key."""
    ours = local_user_facts(ctx)
    if ours:
        _confirm_if_different(MemoryMerge(ours, read_theirs()), confirm)


def local_user_facts(ctx: Context) -> list[str]:
    """Return this machine's user facts, if they sync."""
    if not excluded_projects.sync_selection(ctx).includes_stream(*_USER_MEMORY):
        return []
    facts = facts_query.in_group(ctx.store.db(), ctx.scopes.cap_groups()["user"])
    return [fact.text for fact in facts]


def _check_ops(ctx: Context, their_ops: Iterator[Op], confirm: ConfirmMerge) -> None:
    ours = local_user_facts(ctx)
    if not ours:
        return
    user_ops = [op for op in their_ops if (op.frame.cls, op.frame.scope) == _USER_MEMORY]
    # With one op in common they have been merged before, as for a machine that joins again after a rotation.
    if any(log.get(ctx.store.db(), op.id) for op in user_ops):
        return
    _confirm_if_different(MemoryMerge(ours, _facts_in_force(user_ops)), confirm)


def _confirm_if_different(merge: MemoryMerge, confirm: ConfirmMerge) -> None:
    if merge.theirs and set(merge.ours) != set(merge.theirs):
        confirm(merge)


def _facts_in_force(ops: list[Op]) -> list[str]:
    dropped: set[str] = set()
    for op in ops:
        dropped.update(op.frame.drops)
    live_versions: dict[ItemId, list[Op]] = {}
    for op in sorted(ops, key=lambda op: op.frame.at):
        if op.id not in dropped:
            live_versions.setdefault(op.item, []).append(op)
    values = [ItemState(item, versions).value for item, versions in live_versions.items()]
    return [value.statement for value in values if value]


def _fetch_lane(remote: calls.Remote, lane: bytes) -> Iterator[bytes]:
    start = 0
    while start < calls.BUCKETS:
        answer = remote.ask(calls.DiffCall(lane, envelope_store.bucket_digests([]), start))
        if answer.declined:
            return
        names: list[bytes] = []
        for _, bucket in envelope_store.names_by_bucket(answer, start):
            names += bucket
        names.sort()
        while names:
            delivered = remote.ask(calls.GetCall(lane, names[: calls.PAGE])).envelopes
            if not any(delivered):
                hint = "Let its files arrive, or sync a machine that has them. Then join again."
                raise Damaged("It lists user facts that it does not deliver.", hint=hint)
            yield from delivered
            names = names[len(delivered) :]
        start = answer.next


def _bundle_envelopes(path: Path, key: SyncKey) -> Iterator[bytes]:
    with open(path, "rb") as file, suppress(Damaged):
        file.read(len(bundle.MAGIC))
        bundle.read_kid(file)
        yield from bundle.read(file, key)


def _unseal_all(envelopes: Iterable[bytes], key: SyncKey) -> Iterator[Op]:
    """Yield the op of each sound envelope. The sync that follows reports the damaged ones."""
    for sealed in envelopes:
        with suppress(Damaged):
            yield envelope.unseal(sealed, key)
