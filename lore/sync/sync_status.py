"""`lore sync status`: what is unsent, waiting or failing. Nothing here uses the network."""

from msgspec import Struct

from lore.base import sqlite
from lore.core.context import Context
from lore.core.scope import Scope
from lore.core.store import log, op_authors, unverified
from lore.history import excluded_projects
from lore.sync import bundle_export, remote_state
from lore.sync.keyring import Keyring

_Stream = tuple[str, str]  # a class and a scope


class RemoteFailure(Struct, frozen=True):
    code: str
    message: str
    since: int
    attempts: int
    retry_at: int


class RemoteStatus(Struct, frozen=True):
    url: str
    synced_at: int | None
    unsent: int
    lost: int
    read_only: bool
    failure: RemoteFailure | None


class MachineStatus(Struct, frozen=True):
    name: str
    current: bool
    last_write: int
    ops: int


class SyncStatus(Struct, frozen=True):
    kid: str | None
    remotes: list[RemoteStatus]
    machines: list[MachineStatus]
    automatic: bool
    classes: list[str]
    projects: list[str]
    excluded_projects: list[str]
    ops: int
    quarantined: int
    needs_newer_lore: int
    set_aside: int
    unsent: int
    missing: list[str]
    unverified: int
    damaged_envelopes: int
    fingerprints: dict[str, str]


def status(ctx: Context) -> SyncStatus:
    key = Keyring.of(ctx).current()
    db = ctx.store.db()
    selection = excluded_projects.sync_selection(ctx)
    remotes = remote_statuses(ctx)
    if remotes:
        unsent_count = max(remote.unsent for remote in remotes)
    else:
        exported_through = int(sqlite.get_meta(db, bundle_export.EXPORTED_THROUGH) or 0)
        unsent_count = _count_added_since(ctx, exported_through, _selected_streams(ctx), only_local=True)
    return SyncStatus(
        kid=key.kid.hex() if key else None,
        remotes=remotes,
        machines=[MachineStatus(*row) for row in op_authors.last_writes(db)],
        automatic=ctx.settings.syncs_automatically,
        classes=sorted(selection.classes),
        projects=sorted(Scope(scope).name for scope in selection.only),
        excluded_projects=sorted(Scope(scope).name for scope in selection.excluded),
        unsent=unsent_count,
        missing=sorted(log.gaps(db)),
        unverified=len(unverified.waiting(db)) + len(unverified.other_keys(db)),
        damaged_envelopes=unverified.count_broken(db),
        fingerprints=log.digests_by_class(db),
        **log.counts(db),
    )


def remote_statuses(ctx: Context) -> list[RemoteStatus]:
    statuses = []
    for address in ctx.settings.remotes:
        state = remote_state.get(ctx.store.db(), str(address))
        failure = None
        if state.failures:
            failure = RemoteFailure(state.code, state.cause, state.failing_since, state.failures, state.retry_at)
        statuses.append(
            RemoteStatus(
                url=state.url,
                synced_at=state.synced_at or None,
                unsent=count_unsent(ctx, state),
                lost=state.lost,
                read_only=bool(state.read_only),
                failure=failure,
            )
        )
    return statuses


def count_quarantined(ctx: Context) -> int:
    """Return how many ops wait for others that are missing."""
    return log.counts(ctx.store.db())["quarantined"]


def count_unsent(ctx: Context, state: remote_state.RemoteState) -> int:
    """Return how many of this machine's ops a remote is not known to hold."""
    key = Keyring.of(ctx).current()
    streams = _selected_streams(ctx)
    sent_lanes = state.sent_lanes()
    sent_streams = {stream for stream in streams if key and key.lane(*stream) in sent_lanes}
    count = _count_added_since(ctx, 0, streams - sent_streams)
    if sent_streams:
        count += _count_added_since(ctx, state.sent_through, sent_streams) + state.held_back
    return count


def _selected_streams(ctx: Context) -> set[_Stream]:
    selection = excluded_projects.sync_selection(ctx)
    return {stream for stream in log.streams(ctx.store.db()) if selection.includes_stream(*stream)}


def _count_added_since(ctx: Context, seq: int, streams: set[_Stream], *, only_local: bool = False) -> int:
    if not streams:
        return 0
    counts = log.added_since(ctx.store.db(), seq, local=only_local)
    return sum(count for cls, scope, count in counts if (cls, scope) in streams)
