"""What is unsent, waiting or failing. Nothing here uses the network."""

from msgspec import Struct

from lore.base import sqlite
from lore.core.context import Context
from lore.core.store import log, op_authors, unverified
from lore.history.excluded_projects import choice
from lore.sync import bundle_export, remote_state
from lore.sync.keyring import Keyring


class Failure(Struct, frozen=True):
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
    failure: Failure | None


class Machine(Struct, frozen=True):
    name: str
    current: bool
    last_write: int
    ops: int


class Status(Struct, frozen=True):
    kid: str | None
    remotes: list[RemoteStatus]
    machines: list[Machine]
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


def quarantined(ctx: Context) -> int:
    return log.counts(ctx.store.db())["quarantined"]


def unsent(ctx: Context, record: remote_state.Record) -> int:
    """How many of this machine's ops that remote is not known to hold."""
    key, streams, lanes = Keyring.of(ctx).current(), _streams(ctx), record.sent_lanes()
    sent = {each for each in streams if key and key.lane(*each) in lanes}
    new = _added_since(ctx, record.sent_through, sent) + _added_since(ctx, 0, streams - sent)
    return new + (record.held_back if sent else 0)


def _streams(ctx: Context) -> set[tuple[str, str]]:
    chosen = choice(ctx)
    return {each for each in log.streams(ctx.store.db()) if chosen.admits(*each)}


def _added_since(ctx: Context, seq: int, streams: set[tuple[str, str]], *, local: bool = False) -> int:
    counts = log.added_since(ctx.store.db(), seq, local=local) if streams else []
    return sum(count for stream, scope, count in counts if (stream, scope) in streams)


def remote_statuses(ctx: Context) -> list[RemoteStatus]:
    found = []
    for each in (remote_state.get(ctx.store.db(), str(address)) for address in ctx.settings.remotes):
        failure = Failure(each.code, each.cause, each.failing_since, each.failures, each.retry_at)
        state = each.synced_at or None, unsent(ctx, each), each.lost, bool(each.read_only)
        found.append(RemoteStatus(each.url, *state, failure if each.failures else None))
    return found


def status(ctx: Context) -> Status:
    key, db, chosen = Keyring.of(ctx).current(), ctx.store.db(), choice(ctx)
    every = remote_statuses(ctx)
    exported = int(sqlite.get_meta(db, bundle_export.EXPORTED) or 0)
    return Status(
        kid=key.kid.hex() if key else None,
        remotes=every,
        machines=[Machine(*row) for row in op_authors.last_writes(db)],
        automatic=ctx.settings.syncs_by_itself,
        classes=sorted(chosen.classes),
        projects=sorted(scope.removeprefix("project:") for scope in chosen.only),
        excluded_projects=sorted(scope.removeprefix("project:") for scope in chosen.excluded),
        unsent=max(each.unsent for each in every) if every else _added_since(ctx, exported, _streams(ctx), local=True),
        missing=sorted(log.gaps(db)),
        unverified=len(unverified.waiting(db)) + len(unverified.other_keys(db)),
        damaged_envelopes=unverified.count_broken(db),
        fingerprints=log.fingerprints(db),
        **log.counts(db),
    )
