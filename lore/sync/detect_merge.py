"""Telling, before a join, that it would merge two memories which may be two people's."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lore.core.context import Context
from lore.core.model.merge import ItemState
from lore.core.model.ops import Item, Op
from lore.core.store import facts_apply, log
from lore.errors import Damaged, Unreachable
from lore.history import excluded_projects
from lore.sync import bundle_import, remote_state, sync_remotes
from lore.sync.keyring import Keyring
from lore.wire import bundle, calls, envelope, envelope_store
from lore.wire.keys import SyncKey

_USER_MEMORY = ("memory", "user")


class Merge(NamedTuple):
    """The user facts on each side."""

    ours: list[str]
    theirs: list[str]


Confirm = Callable[[Merge], None]  # raises unless the person agrees


def check_remote(ctx: Context, remote: calls.Remote, key: SyncKey, confirm: Confirm) -> None:
    _check_ops(ctx, _opened(_envelopes(remote, key.lane(*_USER_MEMORY)), key), confirm)


def check_new_remotes(ctx: Context, confirm: Confirm) -> None:
    """Check each remote that this store has never synced with. Without user facts, none is contacted."""
    if not own_facts(ctx):
        return
    session = sync_remotes.Session(ctx, sync_remotes.quietly)
    for address in ctx.settings.remotes:
        if remote_state.get(ctx.store.db(), str(address)).synced_at:
            continue
        try:
            with session.connect(address) as remote:
                check_remote(ctx, remote, Keyring.of(ctx).require(), confirm)
        except Unreachable as error:
            error.hint = "Nothing was saved. Check the address and the network, and try again."
            raise


def check_bundle(ctx: Context, path: Path, key_text: str, confirm: Confirm) -> None:
    """A bundle that this key does not open is left for the import to report."""
    if not key_text.strip():
        return
    key = SyncKey(key_text)
    if bundle_import.sealed_under(path) == key.kid:
        _check_ops(ctx, _opened(_in_bundle(path, key), key), confirm)


def check_texts(ctx: Context, theirs: Callable[[], list[str]], confirm: Confirm) -> None:
    """For a store whose ops cannot be read yet, since it has no key."""
    if ours := own_facts(ctx):
        _ask(Merge(ours, theirs()), confirm)


def _check_ops(ctx: Context, found: Iterator[Op], confirm: Confirm) -> None:
    ours = own_facts(ctx)
    if not ours:
        return
    theirs = [op for op in found if (op.frame.cls, op.frame.scope) == _USER_MEMORY]
    # With one op in common they have been merged before, as for a machine that joins again after a rotation.
    if not any(log.get(ctx.store.db(), op.id) for op in theirs):
        _ask(Merge(ours, _facts(theirs)), confirm)


def _ask(merge: Merge, confirm: Confirm) -> None:
    if merge.theirs and set(merge.ours) != set(merge.theirs):
        confirm(merge)


def own_facts(ctx: Context) -> list[str]:
    """Return this machine's user facts, if they sync."""
    if not excluded_projects.choice(ctx).admits(*_USER_MEMORY):
        return []
    return [fact.text for fact in facts_apply.facts(ctx.store.db(), ctx.scopes.spaces()["user"])]


def _facts(ops: list[Op]) -> list[str]:
    dropped = {op_id for op in ops for op_id in op.frame.drops}
    live: dict[Item, list[Op]] = {}
    for op in sorted(ops, key=lambda op: op.frame.at):
        if op.id not in dropped:
            live.setdefault(op.item, []).append(op)
    values = [ItemState(item, versions).value for item, versions in live.items()]
    return [value.statement for value in values if value]


def _envelopes(remote: calls.Remote, lane: bytes) -> Iterator[bytes]:
    start = 0
    while start < calls.BUCKETS:
        answer = remote.ask(calls.Diff(lane, envelope_store.bucket_digests([]), start))
        if answer.declined:
            return
        names = sorted(name for _, bucket in envelope_store.listed(answer, start) for name in bucket)
        while names:
            given = remote.ask(calls.Get(lane, names[: calls.PAGE])).envelopes
            if not any(given):
                hint = "Let its files arrive, or sync a machine that has them. Then join again."
                raise Damaged("It lists user facts that it does not deliver.", hint=hint)
            yield from given
            names = names[len(given) :]
        start = answer.next


def _in_bundle(path: Path, key: SyncKey) -> Iterator[bytes]:
    with open(path, "rb") as file, suppress(Damaged):
        file.read(len(bundle.MAGIC))
        bundle.read_kid(file)
        yield from bundle.read(file, key)


def _opened(envelopes: Iterable[bytes], key: SyncKey) -> Iterator[Op]:
    """Pass over damaged ones. The sync that follows reports them."""
    for sealed in envelopes:
        with suppress(Damaged):
            yield envelope.unseal(sealed, key)
